//! What the controller does while it leads.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use kimo_core::context::network::NetworkConfig;
use kimo_notify::Outbox;
use kimo_runtime::{Admin, LeaderSession, LeaseGuard, Scope};

use crate::context::Context;
use crate::dispatch::Dispatcher;
use crate::expiry;
use crate::metrics::Metrics;

/// How long the lists of children wait for overdue instances to be marked Expired, as they would slow
/// those writes down.
const HEAD_START: Duration = Duration::from_secs(1);

/// Each session lists everything afresh: caches that a standby had kept might lag behind the last
/// leader's writes, and a quota would be exceeded.
///
/// Instances and what their deadlines depend on come first, even before the Lease is free. A write
/// that is still under way then only makes the conditional write of an end fail.
pub(crate) struct Session {
    scope: Scope,
    network: NetworkConfig,
    admin: Admin,
    metrics: Metrics,
    outbox: OnceLock<Arc<Outbox>>,
}

impl Session {
    pub(crate) fn new(
        scope: &Scope,
        network: &NetworkConfig,
        admin: &Admin,
        metrics: &Metrics,
    ) -> Self {
        let (network, admin, metrics) = (network.clone(), admin.clone(), metrics.clone());
        Self { scope: scope.clone(), network, admin, metrics, outbox: OnceLock::new() }
    }
}

impl LeaderSession for Session {
    async fn work(&self, guard: LeaseGuard) -> anyhow::Error {
        let client = match kimo_runtime::connect().await {
            Ok(client) => guard.fence(client),
            Err(error) => return error,
        };
        let outbox = Outbox::open(&client, guard.clone(), self.metrics.events.clone()).await;
        let sync = Box::pin(Context::sync(
            client,
            &self.scope.namespaces,
            self.network.clone(),
            Arc::clone(&outbox),
            self.metrics.clone(),
        ));
        let begin = async {
            guard.acquired().await;
            self.admin.set_ready(false);
            self.metrics.begin_session();
            outbox.read_stored().await
        };
        let ((ctx, watches), stored) = tokio::join!(sync, begin);
        self.outbox.get_or_init(|| outbox).begin(stored);
        let dispatcher = Dispatcher::new(Arc::clone(&ctx));
        let sync_children = Box::pin(async {
            let _ = tokio::time::timeout(HEAD_START, dispatcher.end_overdue()).await;
            ctx.sync_children(&self.scope.namespaces).await
        });
        let child_watches = tokio::select! {
            biased;
            watches = sync_children => watches,
            never = dispatcher.keep_deadlines() => match never {},
        };
        if !self.scope.expiry_kinds.is_empty() {
            tokio::spawn(expiry::run(ctx, self.scope.expiry_kinds.clone()));
        }
        self.admin.set_ready(true);
        let report = async {
            loop {
                self.metrics.set_leading(guard.holds());
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        };
        tokio::select! {
            () = dispatcher.run(watches, child_watches) => {}
            () = report => {}
        }
        anyhow::anyhow!("the watches have ended")
    }

    async fn flush(&self) {
        if let Some(outbox) = self.outbox.get() {
            outbox.close().await;
        }
    }

    fn end(&self) {
        self.metrics.end_session();
    }
}
