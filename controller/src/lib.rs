//! KIMO's controller: it takes instances through their phases and ends each on time.
//!
//! It holds no rule. Watches fill caches, `dispatch` enqueues the worker that a change concerns, and
//! each worker observes the caches, asks [`kimo_core::plan`] for the next step, and takes it.

mod children;
mod context;
mod discovery;
mod dispatch;
mod events;
mod expiry;
mod index;
mod instance;
mod limiter;
mod metrics;
mod policy;
mod queue;
mod round;
mod routes;
mod rush;
mod secrets;
mod session;
mod settings;
mod slots;
mod sources;
mod status;
mod template;

use std::net::SocketAddr;

use kimo_core::context::network::NetworkConfig;
use kimo_runtime::{Admin, Scope};
use prometheus_client::registry::Registry;

use session::Session;

/// KIMO's controller. It uses KUBECONFIG, or else its pod's service account.
#[derive(Debug, clap::Parser)]
#[command(name = "kimo-controller", version)]
pub struct Options {
    /// Where to serve /healthz, /readyz and /metrics
    #[arg(long, value_name = "ADDR", default_value = "0.0.0.0:8081")]
    admin_listen: SocketAddr,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    settings: settings::Settings,
}

/// Runs the controller until the process is asked to stop. It stands by while another leads.
///
/// It can stop at any point: all its state is in the cluster, and each write stands on its own.
pub async fn run(options: Options) -> anyhow::Result<()> {
    let network = NetworkConfig::from(options.settings);
    let mut registry = Registry::with_prefix("kimo");
    let metrics = metrics::Metrics::register(&mut registry);
    let admin = Admin::serve(options.admin_listen, registry).await?;
    kimo_runtime::run_as_leader(&admin, || Session::new(&options.scope, &network, &admin, &metrics))
        .await
}
