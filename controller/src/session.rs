//! What the controller does while it leads.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use kimo_core::context::network::NetworkConfig;
use kimo_notify::Outbox;
use kimo_runtime::{Admin, LeaderSession, LeaseGuard, Scope};

use crate::context::Context;
use crate::metrics::Metrics;
use crate::{dispatch, expiry};

/// Each session lists everything afresh. Caches that a standby had kept might lag behind the last
/// leader's writes, and a quota would be exceeded.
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
        metrics.begin_session();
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
        let (ctx, watches) = Box::pin(Context::sync(
            client,
            &self.scope.namespaces,
            self.network.clone(),
            Arc::clone(&outbox),
            self.metrics.clone(),
        ))
        .await;
        self.outbox.get_or_init(|| outbox).begin().await;
        if !self.scope.expiry_kinds.is_empty() {
            tokio::spawn(expiry::run(Arc::clone(&ctx), self.scope.expiry_kinds.clone()));
        }
        self.admin.set_ready(true);
        let report = async {
            loop {
                self.metrics.set_leading(guard.holds());
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        };
        tokio::select! {
            () = dispatch::run(ctx, watches) => {}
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
