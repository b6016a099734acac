//! One spell as the leader.
//!
//! A term has a runtime of its own. Ending it thus ends every task that it began, and no rush of
//! work can keep the Lease from being renewed. It lists everything afresh: caches that a standby had
//! kept might lag behind the last leader's writes, and a count would be exceeded.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use kimo_core::context::network::NetworkConfig;
use kimo_runtime::Admin;
use tokio::runtime::Runtime;
use tokio::task::JoinHandle;
use tokio::time::timeout;

use crate::context::Context;
use crate::dispatch;
use crate::election::Tenure;
use crate::metrics::Metrics;
use crate::outbox::Outbox;

/// For each step of a clean stop. The next leader waits for them all.
pub(crate) const CLOSING_STEP: Duration = Duration::from_millis(400);
/// For writes under way, which take this long only on an API server that is in trouble.
const DRAIN: Duration = Duration::from_secs(5);

pub(crate) struct Term {
    runtime: Runtime,
    work: JoinHandle<anyhow::Result<()>>,
    outbox: Arc<OnceLock<Arc<Outbox>>>,
    tenure: Tenure,
    metrics: Metrics,
}

impl Term {
    pub(crate) fn begin(
        tenure: &Tenure,
        network: &NetworkConfig,
        admin: &Admin,
        metrics: &Metrics,
    ) -> anyhow::Result<Self> {
        let (runtime, outbox) = (kimo_runtime::runtime()?, Arc::default());
        admin.set_ready(false);
        metrics.begin_term();
        let work = lead(
            tenure.clone(),
            network.clone(),
            admin.clone(),
            metrics.clone(),
            Arc::clone(&outbox),
        );
        let work = runtime.spawn(work);
        Ok(Self { runtime, work, outbox, tenure: tenure.clone(), metrics: metrics.clone() })
    }

    /// Resolves only if the work cannot go on.
    pub(crate) async fn failure(&mut self) -> anyhow::Error {
        match (&mut self.work).await {
            Ok(Ok(())) => anyhow::anyhow!("the watches have ended"),
            Ok(Err(error)) => error,
            Err(panic) => panic.into(),
        }
    }

    /// Stores which events were delivered, if it still may, and lets the writes under way land.
    /// Returns whether they all have.
    pub(crate) async fn end(self) -> bool {
        self.work.abort();
        if let Some(outbox) = self.outbox.get().filter(|_| self.tenure.holds()) {
            let _ = timeout(CLOSING_STEP, outbox.close()).await;
        }
        let has_drained = timeout(DRAIN, self.tenure.end()).await.is_ok();
        let stop = move || self.runtime.shutdown_timeout(CLOSING_STEP);
        let _ = tokio::task::spawn_blocking(stop).await;
        self.metrics.end_term();
        has_drained
    }
}

async fn lead(
    tenure: Tenure,
    network: NetworkConfig,
    admin: Admin,
    metrics: Metrics,
    opened: Arc<OnceLock<Arc<Outbox>>>,
) -> anyhow::Result<()> {
    let client = tenure.fence(kimo_runtime::connect().await?);
    let outbox = Outbox::open(&client, tenure.clone(), metrics.events.clone()).await;
    let (ctx, feeds) = Context::fill(client, network, Arc::clone(&outbox), metrics.clone()).await;
    opened.get_or_init(|| outbox).begin().await;
    admin.set_ready(true);
    let report = async {
        loop {
            metrics.set_leading(tenure.holds());
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    };
    tokio::select! {
        () = dispatch::run(ctx, feeds) => {}
        () = report => {}
    }
    Ok(())
}
