//! Writing the status of a template, a round or a policy.

use std::time::Duration;

use kimo_runtime::retry::Backoff;
use kimo_runtime::work_queue::Next;
use kimo_runtime::{Cache, Watchable};
use kube::ResourceExt;
use serde::Serialize;

use crate::context::Context;

/// The least time between two writes of a [`Publisher`], so that a rush of launches takes a few.
const WRITE_INTERVAL: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// Writes a status that only informs: no deadline waits for it.
#[derive(Default)]
pub(crate) struct Publisher(Backoff);

impl Publisher {
    /// Whether the write wins or loses, the cache changes and wakes the worker again.
    pub(crate) async fn publish<K: Watchable + PartialEq>(
        &mut self,
        ctx: &Context,
        cache: &Cache<K>,
        judged: &K,
        status: &impl Serialize,
    ) -> Next {
        if let Err(error) = cache.replace_status(judged, status).await {
            let (kind, namespace, name) = (K::kind(&()), judged.namespace(), judged.name_any());
            tracing::warn!(%kind, namespace, name, %error, "cannot write the status");
            ctx.metrics.errors.inc();
            return Next::At(Some(self.0.after_failure(LONGEST_PAUSE)));
        }
        self.0.reset();
        tokio::time::sleep(WRITE_INTERVAL).await;
        Next::At(None)
    }
}
