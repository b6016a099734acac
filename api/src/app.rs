//! What every request has at hand.

use std::time::Duration;

use anyhow::Context;
use kimo_client::Client;
use tokio::sync::SetOnce;

use crate::auth::Keys;
use crate::error::Error;
use crate::mirror::Mirror;

/// Less than a whole request gets, so that the caller hears the cause and not only that time ran out.
const CALL_LIMIT: Duration = Duration::from_secs(8);
/// Leaves a relaunch the time to create its instance afterwards.
const DELETION_LIMIT: Duration = Duration::from_secs(5);
/// For a request that comes right after the start.
const FILLING_LIMIT: Duration = Duration::from_secs(5);

pub(crate) struct App {
    /// The one namespace that is served.
    pub(crate) namespace: String,
    pub(crate) keys: Keys,
    /// For KIMO's own kinds.
    pub(crate) client: Client,
    /// For watches and other kinds. It has no time limit of its own.
    pub(crate) kube: kube::Client,
    mirror: SetOnce<Mirror>,
}

impl App {
    pub(crate) async fn connect(namespace: String, keys: Keys) -> anyhow::Result<Self> {
        let kube = kimo_runtime::connect().await?;
        let client = Client::new(kube::Config::infer().await?)
            .context("cannot use the cluster's credentials")?
            .within(CALL_LIMIT)
            .awaiting_deletion_for(DELETION_LIMIT);
        Ok(Self { namespace, keys, client, kube, mirror: SetOnce::new() })
    }

    /// Fills the caches, trying for as long as it takes.
    pub(crate) async fn fill(&self) {
        let _ = self.mirror.set(Mirror::fill(&self.kube, &self.client, &self.namespace).await);
    }

    /// Waits for the caches if they are still filling.
    pub(crate) async fn mirror(&self) -> Result<&Mirror, Error> {
        tokio::time::timeout(FILLING_LIMIT, self.mirror.wait()).await.map_err(|_| {
            Error::unavailable(
                "unreachable",
                "this replica has not been able to read the cluster yet",
            )
        })
    }
}
