//! Reads, watches and writes the Secret and the two configurations.

use anyhow::{Context, Result};
use futures::{Stream, StreamExt, stream};
use k8s_openapi::ByteString;
use k8s_openapi::api::admissionregistration::v1::{
    MutatingWebhookConfiguration, ValidatingWebhookConfiguration, WebhookClientConfig,
};
use k8s_openapi::api::core::v1::Secret;
use kimo_core::names::FIELD_MANAGER;
use kimo_runtime::Watchable;
use kube::api::{Patch, PatchParams, PostParams};
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Client, ResourceExt};
use serde_json::json;

use super::configuration::Callers;
use super::plan::Observation;
use super::record::Record;

const SECRET: &str = "kimo-webhook-tls";
const CONFIGURATION: &str = "kimo";
const ROTATE_ANNOTATION: &str = "kimo.io/rotate";

pub(super) struct Store {
    namespace: String,
    secrets: Api<Secret>,
    mutating: Api<MutatingWebhookConfiguration>,
    validating: Api<ValidatingWebhookConfiguration>,
}

/// The objects that a decision rests on. A write fails if its object has changed since.
pub(super) struct Snapshot {
    secret: Secret,
    mutating: Configuration,
    validating: Configuration,
}

#[derive(Default)]
struct Configuration {
    version: Option<String>,
    webhooks: Vec<(String, WebhookClientConfig)>,
}

impl Store {
    pub(super) fn new(client: &Client, namespace: String) -> Self {
        Self {
            secrets: Api::namespaced(client.clone(), &namespace),
            mutating: Api::all(client.clone()),
            validating: Api::all(client.clone()),
            namespace,
        }
    }

    /// Yields whenever one of the three objects may have changed.
    pub(super) fn changes(&self) -> impl Stream<Item = ()> + use<> {
        stream::select_all([
            changes(self.secrets.clone(), SECRET).boxed(),
            changes(self.mutating.clone(), CONFIGURATION).boxed(),
            changes(self.validating.clone(), CONFIGURATION).boxed(),
        ])
    }

    /// Asks the API server and no cache, and for the Secret last. It is then no older than the
    /// bundles, so a slow replica cannot take a new authority out of them again.
    pub(super) async fn read(&self) -> Result<(Snapshot, Observation)> {
        let (mutating, validating) = tokio::try_join!(
            self.mutating.get_opt(CONFIGURATION),
            self.validating.get_opt(CONFIGURATION)
        )
        .context("cannot read the webhook configurations")?;
        let mutating = mutating.map_or_else(Configuration::default, |it| Configuration {
            version: it.metadata.resource_version,
            webhooks: it
                .webhooks
                .into_iter()
                .flatten()
                .map(|w| (w.name, w.client_config))
                .collect(),
        });
        let validating = validating.map_or_else(Configuration::default, |it| Configuration {
            version: it.metadata.resource_version,
            webhooks: it
                .webhooks
                .into_iter()
                .flatten()
                .map(|w| (w.name, w.client_config))
                .collect(),
        });
        let secret = self.secret().await.with_context(|| self.about_secret("cannot get"))?;

        let record = secret.data.as_ref().and_then(|data| {
            let complain =
                |error: &_| tracing::warn!("{}: {error:#}", self.about_secret("replacing"));
            Record::decode(data).inspect_err(complain).ok()
        });
        let webhooks = mutating.webhooks.iter().chain(&validating.webhooks);
        let seen = Observation {
            record,
            request: secret.annotations().get(ROTATE_ANNOTATION).cloned(),
            callers: Callers::new(&self.namespace, webhooks.map(|(_, client)| client)),
        };
        Ok((Snapshot { secret, mutating, validating }, seen))
    }

    /// Returns whether it was stored: another replica may have been first.
    pub(super) async fn write(&self, snapshot: Snapshot, record: &Record) -> Result<bool> {
        let secret = Secret { data: Some(record.encode()?), ..snapshot.secret };
        let options = PostParams { field_manager: Some(FIELD_MANAGER.into()), dry_run: false };
        let outcome = self.secrets.replace(SECRET, &options, &secret).await;
        has_won(outcome).with_context(|| self.about_secret("cannot write"))
    }

    pub(super) async fn publish(&self, snapshot: &Snapshot, bundle: Vec<u8>) -> Result<()> {
        let bundle = ByteString(bundle);
        let (mutating, validating) = tokio::join!(
            publish(&self.mutating, &snapshot.mutating, &bundle),
            publish(&self.validating, &snapshot.validating, &bundle)
        );
        mutating.and(validating)
    }

    /// Only an apply can be held to one name by RBAC, and it cannot be told to fail if the object
    /// exists. So it makes an empty Secret, which racing replicas may all do, and an update fills it.
    async fn secret(&self) -> kube::Result<Secret> {
        if let Some(secret) = self.secrets.get_opt(SECRET).await? {
            return Ok(secret);
        }
        let empty = json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": SECRET, "labels": {"app.kubernetes.io/part-of": "kimo"}},
            "type": "Opaque",
        });
        self.secrets.patch(SECRET, &PatchParams::apply(FIELD_MANAGER), &Patch::Apply(empty)).await
    }

    fn about_secret(&self, action: &str) -> String {
        format!("{action} the Secret {}/{SECRET}", self.namespace)
    }
}

async fn publish<K: Watchable>(
    api: &Api<K>,
    found: &Configuration,
    bundle: &ByteString,
) -> Result<()> {
    let wrong =
        found.webhooks.iter().filter(|(_, client)| client.ca_bundle.as_ref() != Some(bundle));
    let webhooks: Vec<_> = wrong
        .map(|(name, _)| json!({"name": name, "clientConfig": {"caBundle": bundle}}))
        .collect();
    if webhooks.is_empty() {
        return Ok(());
    }
    let patch = json!({"metadata": {"resourceVersion": found.version}, "webhooks": webhooks});
    let options =
        PatchParams { field_manager: Some(FIELD_MANAGER.into()), ..PatchParams::default() };
    let outcome = api.patch(CONFIGURATION, &options, &Patch::Strategic(patch)).await;
    let kind = K::kind(&());
    if has_won(outcome).with_context(|| format!("cannot set the caBundle of the {kind}"))? {
        tracing::info!(%kind, "set the caBundle");
    }
    Ok(())
}

fn has_won<T>(outcome: kube::Result<T>) -> kube::Result<bool> {
    match outcome {
        Ok(_) => Ok(true),
        Err(kube::Error::Api(status)) if matches!(status.code, 404 | 409) => Ok(false),
        Err(error) => Err(error),
    }
}

fn changes<K: Watchable>(api: Api<K>, name: &str) -> impl Stream<Item = ()> + use<K> {
    let config = watcher::Config::default().fields(&format!("metadata.name={name}"));
    watcher(api, config).default_backoff().map(|event| {
        if let Err(error) = event {
            tracing::warn!(kind = %K::kind(&()), "cannot watch: {error}");
        }
    })
}
