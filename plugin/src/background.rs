//! What adds to a result, and which a user may have no right to read. None of it holds up a command.

use std::time::Duration;

use kimo_client::{ApiResource, Client, PolicyIndex, Webhook};
use kimo_core::time::Time;

use crate::console;

const TIMEOUT: Duration = Duration::from_secs(3);

/// The policies for one namespace or for all, if they can be read at once.
pub(crate) async fn policies(client: &Client, namespace: Option<&str>) -> Option<PolicyIndex> {
    let client = client.clone().without_retries();
    tokio::time::timeout(TIMEOUT, Box::pin(client.policy_index(namespace))).await.ok()?.ok()
}

/// When the oldest Event of any instance was made, if there is one and it can be found at once.
pub(crate) async fn oldest_event(client: &Client, namespace: Option<&str>) -> Option<Time> {
    let client = client.clone().without_retries();
    tokio::time::timeout(TIMEOUT, Box::pin(client.oldest_event(namespace))).await.ok()?.ok()?
}

/// What KIMO's webhooks tell of the installation.
pub(crate) struct Installation {
    webhooks: Option<Vec<Webhook>>,
}

impl Installation {
    pub(crate) async fn read(client: &Client) -> Self {
        let client = client.clone().without_retries();
        let webhooks = tokio::time::timeout(TIMEOUT, Box::pin(client.webhooks())).await;
        Self { webhooks: webhooks.ok().and_then(Result::ok) }
    }

    /// The namespace that KIMO is installed in.
    pub(crate) fn home(&self) -> &str {
        Webhook::home(self.webhooks.as_deref().unwrap_or_default())
    }

    /// Warns if it is known that no mark on this kind has any effect.
    pub(crate) fn warn_if_off(&self, resource: &ApiResource) {
        if self.webhooks.as_ref().is_some_and(|all| !all.iter().any(|it| it.sees(resource))) {
            let kind = resource.id();
            console::warn(&[format!("the chart's expiry.kinds lacks {kind}, so KIMO ends none")]);
        }
    }
}
