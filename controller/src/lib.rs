//! KIMO's controller: it takes instances through their phases and ends each on time.
//!
//! It holds no rule. Watches fill caches, `dispatch` wakes the worker that a change concerns, and
//! each worker observes the caches, asks [`kimo_core::plan`] for the next step, and takes it.

mod children;
mod context;
mod dispatch;
mod election;
mod events;
mod freshness;
mod instance;
mod lanes;
mod metrics;
mod outbox;
mod patch;
mod queue;
mod retry;
mod routes;
mod set;
mod settings;
mod status;
mod template;
mod term;
mod worker;

use std::net::SocketAddr;
use std::pin::pin;

use kimo_core::context::network::NetworkConfig;
use kimo_runtime::Admin;
use prometheus_client::registry::Registry;

use election::Elector;
use term::{CLOSING_STEP, Term};

/// KIMO's controller. It uses KUBECONFIG, or else its pod's service account.
#[derive(Debug, clap::Parser)]
#[command(name = "kimo-controller", version)]
pub struct Options {
    /// Where to serve /healthz, /readyz and /metrics
    #[arg(long, value_name = "ADDR", default_value = "0.0.0.0:8081")]
    admin_listen: SocketAddr,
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
    let identity = election::identity(admin.address());
    let mut elector = Elector::new(&kimo_runtime::connect().await?, identity.clone());
    let mut stop = pin!(kimo_runtime::stop_requested());

    let outcome = loop {
        let tenure = tokio::select! {
            tenure = elector.campaign(|| admin.set_ready(true)) => tenure,
            stopped = &mut stop => break stopped,
        };
        tracing::info!(identity, "leading");
        let mut term = Term::begin(&tenure, &network, &admin, &metrics)?;
        let outcome = tokio::select! {
            () = elector.defend(&tenure) => None,
            error = term.failure() => Some(Err(error)),
            stopped = &mut stop => Some(stopped),
        };
        match (outcome, term.end().await) {
            (Some(outcome), true) => break outcome,
            // A write could land after the next leader has listed, so the Lease must run out.
            (Some(outcome), false) => return outcome,
            (None, _) => tracing::warn!(identity, "another controller has taken over; standing by"),
        }
    };
    let _ = tokio::time::timeout(CLOSING_STEP * 5, elector.resign()).await;
    outcome
}
