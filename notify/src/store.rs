//! Where ledgers are stored: one ConfigMap each, in KIMO's own namespace.
//!
//! Nothing owns them and they have no finalizer, so they outlive an instance and its namespace, and
//! hold up no uninstall.

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::api::core::v1::ConfigMap;
use kimo_core::names::FIELD_MANAGER;
use kimo_runtime::retry::{Backoff, CallError, QUICK_CALL, SLOW_CALL, call};
use kimo_runtime::work_queue::sleep_until;
use kube::api::{DeleteParams, ListParams, ObjectMeta, PostParams, Preconditions};
use kube::{Api, Client, ResourceExt};

use crate::ledger::Ledger;

/// The label of each ConfigMap that holds undelivered events.
pub const LEDGER_LABEL: &str = "kimo.io/ledger";
/// The label that marks a ledger, and the version of its format.
const FORMAT: (&str, &str) = (LEDGER_LABEL, "v1");
const DATA_KEY: &str = "ledger.json";
const PAGE: u32 = 500;
/// How long an instance waits for its ledger: as long as for any one call, since a busy API server
/// is as slow with its status.
pub(crate) const STORE_TIMEOUT: Duration = QUICK_CALL;
pub(crate) const LONGEST_PAUSE: Duration = Duration::from_secs(10);

pub(crate) struct Store(Api<ConfigMap>);

/// A ConfigMap that exists, or may.
#[derive(Clone, Default)]
pub(crate) struct Stored {
    /// What it holds, if that is known.
    pub(crate) ledger: Option<Ledger>,
    version: Option<String>,
}

impl Stored {
    /// Notes that a write is under way, and returns the version for it to replace.
    pub(crate) fn invalidate(&mut self) -> Option<String> {
        self.ledger = None;
        self.version.clone()
    }
}

impl Store {
    pub(crate) fn new(client: &Client, namespace: &str) -> Self {
        Self(Api::namespaced(client.clone(), namespace))
    }

    /// Reads every ledger, trying for as long as it takes.
    pub(crate) async fn list_with_retries(&self) -> Vec<(Ledger, Stored)> {
        let mut backoff = Backoff::default();
        loop {
            match self.list().await {
                Ok(all) => return all,
                Err(error) => {
                    tracing::warn!(%error, "cannot read undelivered events; trying again");
                }
            }
            sleep_until(Some(backoff.after_failure(LONGEST_PAUSE))).await;
        }
    }

    pub(crate) async fn list(&self) -> Result<Vec<(Ledger, Stored)>, CallError> {
        let selector = format!("{}={}", FORMAT.0, FORMAT.1);
        let (mut all, mut params) =
            (Vec::new(), ListParams::default().labels(&selector).limit(PAGE));
        loop {
            let page = call(SLOW_CALL, self.0.list(&params)).await?;
            all.extend(page.items.iter().filter_map(read));
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(all);
            }
        }
    }

    /// Stores a ledger or removes it, and returns what is stored then.
    ///
    /// Each write names the version that it replaces, so one that was given up on cannot land late.
    pub(crate) async fn put(
        &self,
        name: &str,
        ledger: Option<Ledger>,
        version: Option<String>,
    ) -> Result<Option<Stored>, CallError> {
        let written = match self.replace(name, ledger.as_ref(), version).await {
            Err(error) if error.is_outdated() => {
                let found = call(QUICK_CALL, self.0.get_metadata_opt(name)).await?;
                match (&ledger, found.and_then(|found| found.resource_version())) {
                    (None, None) => None,
                    (ledger, version) => self.replace(name, ledger.as_ref(), version).await?,
                }
            }
            outcome => outcome?,
        };
        Ok(written.map(|written| Stored { ledger, version: written.resource_version() }))
    }

    async fn replace(
        &self,
        name: &str,
        ledger: Option<&Ledger>,
        version: Option<String>,
    ) -> Result<Option<ConfigMap>, CallError> {
        let Some(ledger) = ledger else {
            // No object has the version 0, so one of unknown version is read first.
            let resource_version = version.or_else(|| Some("0".to_owned()));
            let params = DeleteParams::default()
                .preconditions(Preconditions { resource_version, uid: None });
            return call(QUICK_CALL, self.0.delete(name, &params)).await.map(|_| None);
        };
        let one = |key: &str, value: String| Some(BTreeMap::from([(key.to_owned(), value)]));
        let object = ConfigMap {
            metadata: ObjectMeta {
                name: Some(name.to_owned()),
                labels: one(FORMAT.0, FORMAT.1.to_owned()),
                resource_version: version,
                ..ObjectMeta::default()
            },
            data: one(DATA_KEY, kimo_core::printable::json(&ledger)),
            ..ConfigMap::default()
        };
        let params = PostParams { field_manager: Some(FIELD_MANAGER.to_owned()), dry_run: false };
        match object.metadata.resource_version {
            Some(_) => call(QUICK_CALL, self.0.replace(name, &params, &object)).await,
            None => call(QUICK_CALL, self.0.create(&params, &object)).await,
        }
        .map(Some)
    }
}

fn read(object: &ConfigMap) -> Option<(Ledger, Stored)> {
    let name = object.name_any();
    let text = object.data.as_ref().and_then(|data| data.get(DATA_KEY));
    let ledger: Ledger = serde_json::from_str(text.map_or("", String::as_str))
        .inspect_err(|error| tracing::error!(name, %error, "ignoring a ledger that cannot be read"))
        .ok()?;
    // A copy under another name would never be updated, and would be delivered at each start.
    let stored = Stored { ledger: Some(ledger.clone()), version: object.resource_version() };
    (ledger.object_name() == name).then_some((ledger, stored))
}
