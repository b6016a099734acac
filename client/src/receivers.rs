//! Reading the receivers of backend events, and what each is owed.
//!
//! `kimo-notify` defines these objects, and is too large for a client to depend on. A URL can hold
//! a password or a token, so neither it nor the secret leaves this file.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kimo_core::time::Time;
use kube::ResourceExt;
use kube::api::ListParams;
use serde::Deserialize;

use crate::{Client, Error, Reply};

const RECEIVERS: &str = "kimo.io/receiver=true";
const LEDGERS: &str = "kimo.io/ledger=v1";
const LEDGER_KEY: &str = "ledger.json";

/// How a receiver is doing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ReceiverStatus {
    /// The name of its Secret.
    pub name: String,
    /// What its Secret plainly lacks. The controller checks more, and logs what it finds.
    pub problem: Option<&'static str>,
    /// `None` if it is owed nothing.
    pub backlog: Option<Backlog>,
}

/// The events that a receiver has not accepted yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Backlog {
    /// How many there are.
    pub events: usize,
    /// When the oldest happened.
    pub since: Time,
}

#[derive(Deserialize)]
struct Ledger {
    undelivered: Vec<PendingEvent>,
}

#[derive(Deserialize)]
struct PendingEvent {
    event: Timestamped,
    receivers: Vec<String>,
}

#[derive(Deserialize)]
struct Timestamped {
    timestamp: Time,
}

impl Client {
    /// Lists the receivers of the KIMO that is installed in `namespace`.
    pub async fn receivers(&self, namespace: &str) -> Result<Reply<Vec<ReceiverStatus>>, Error> {
        let labelled = |selector| ListParams::default().labels(selector);
        let secrets =
            self.list_with::<Secret>("Secret", Some(namespace), labelled(RECEIVERS)).await?;
        if secrets.value.items.is_empty() {
            return secrets.try_map(|_| Ok(Vec::new()));
        }
        self.list_with("ConfigMap", Some(namespace), labelled(LEDGERS)).await?.try_map(|ledgers| {
            let backlogs = backlogs(&ledgers.items);
            let status = |secret: &Secret| ReceiverStatus {
                name: secret.name_any(),
                problem: problem(secret),
                backlog: backlogs.get(&secret.name_any()).copied(),
            };
            Ok(secrets.value.items.iter().map(status).collect())
        })
    }
}

/// Passes over a ledger that cannot be read, as the controller does.
fn backlogs(stored: &[ConfigMap]) -> BTreeMap<String, Backlog> {
    let read =
        |map: &ConfigMap| serde_json::from_str::<Ledger>(map.data.as_ref()?.get(LEDGER_KEY)?).ok();
    let mut backlogs = BTreeMap::new();
    for pending in stored.iter().filter_map(read).flat_map(|ledger| ledger.undelivered) {
        let since = pending.event.timestamp;
        for receiver in pending.receivers {
            let backlog = backlogs.entry(receiver).or_insert(Backlog { events: 0, since });
            *backlog = Backlog { events: backlog.events + 1, since: backlog.since.min(since) };
        }
    }
    backlogs
}

fn problem(secret: &Secret) -> Option<&'static str> {
    let value = |key| {
        let value = secret.data.as_ref().and_then(|data| data.get(key));
        value.map(|value| value.0.trim_ascii()).unwrap_or_default()
    };
    let url = value("url").to_ascii_lowercase();
    if url.is_empty() {
        Some("its Secret has no url")
    } else if !url.starts_with(b"http:") && !url.starts_with(b"https:") {
        Some("its url starts with neither http:// nor https://")
    } else if value("secret").is_empty() {
        Some("its Secret has no key named secret")
    } else {
        None
    }
}
