//! KIMO's controller: it takes instances through their phases and ends each on time.
//!
//! It holds no rule. Watches fill caches, `dispatch` wakes the worker that a change concerns, and
//! each worker observes the caches, asks [`kimo_core::plan`] for the next step, and takes it.

mod children;
mod cluster;
mod dispatch;
mod events;
mod freshness;
mod instance;
mod lanes;
mod metrics;
mod outbox;
mod queue;
mod retry;
mod set;
mod status;
mod template;
mod worker;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use kimo_service::Admin;
use prometheus_client::registry::Registry;

/// How long a controller that was asked to stop goes on storing which events it has delivered.
const CLOSING_TIME: Duration = Duration::from_millis(500);

/// KIMO's controller. It uses KUBECONFIG, or else its pod's service account.
#[derive(Debug, clap::Parser)]
#[command(name = "kimo-controller", version)]
pub struct Options {
    /// Where to serve /healthz, /readyz and /metrics
    #[arg(long, value_name = "ADDR", default_value = "0.0.0.0:8081")]
    admin_listen: SocketAddr,
}

/// Runs the controller until the process is asked to stop.
///
/// It can stop at any point: all its state is in the cluster, and each write stands on its own.
pub async fn run(options: Options) -> anyhow::Result<()> {
    let mut registry = Registry::with_prefix("kimo");
    let metrics = metrics::Metrics::register(&mut registry);
    let outbox_metrics = outbox::Metrics::register(&mut registry);
    let admin = Admin::serve(options.admin_listen, registry).await?;
    let client = kimo_service::connect().await?;
    let mut begun = None;
    let control = async {
        let outbox = outbox::Outbox::open(&client, outbox_metrics).await;
        let (cluster, feeds) = cluster::Cluster::fill(client, Arc::clone(&outbox), metrics).await;
        begun.insert(outbox).begin().await;
        admin.set_ready(true);
        dispatch::run(cluster, feeds).await;
    };
    tokio::select! {
        () = control => anyhow::bail!("the watches have ended"),
        stopped = kimo_service::stop_requested() => stopped?,
    }
    if let Some(outbox) = begun {
        let _ = tokio::time::timeout(CLOSING_TIME, outbox.close()).await;
    }
    Ok(())
}
