//! What every request has at hand.

use std::time::Duration;

use kimo_client::Client;
use tokio::sync::{Semaphore, SetOnce};

use crate::auth::Keys;
use crate::error::Error;
use crate::reader::Reader;

/// Less than a whole request gets, so that the caller hears the cause and not only that time ran out.
const CALL_TIMEOUT: Duration = Duration::from_secs(8);
/// Leaves a relaunch the time to create its instance afterwards.
const DELETION_TIMEOUT: Duration = Duration::from_secs(5);
/// For a request that comes right after the start.
const SYNC_TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) struct App {
    /// The one namespace that is served.
    pub(crate) namespace: String,
    pub(crate) keys: Keys,
    /// For KIMO's own kinds.
    pub(crate) client: Client,
    /// For watches and other kinds. It has no time limit of its own.
    pub(crate) kube: kube::Client,
    /// The one permit to render a long list.
    pub(crate) long_lists: Semaphore,
    reader: SetOnce<Reader>,
}

impl App {
    pub(crate) async fn connect(namespace: String, keys: Keys) -> anyhow::Result<Self> {
        let kube = kimo_runtime::connect().await?;
        let server = kube::Config::infer().await?.cluster_url.to_string();
        // A connection of its own, so that no write waits behind a watch.
        let client =
            Client::over(kimo_runtime::connect().await?, server.trim_end_matches('/').into())
                .within(CALL_TIMEOUT)
                .awaiting_deletion_for(DELETION_TIMEOUT);
        Ok(Self {
            namespace,
            keys,
            client,
            kube,
            long_lists: Semaphore::new(1),
            reader: SetOnce::new(),
        })
    }

    /// Fills the caches, trying for as long as it takes.
    pub(crate) async fn sync(&self) {
        let _ = self.reader.set(Reader::sync(&self.kube, &self.client, &self.namespace).await);
    }

    /// Waits for the caches if they are still filling.
    pub(crate) async fn reader(&self) -> Result<&Reader, Error> {
        tokio::time::timeout(SYNC_TIMEOUT, self.reader.wait()).await.map_err(|_| {
            Error::unavailable(
                "unreachable",
                "this replica has not been able to read the cluster yet",
            )
        })
    }
}
