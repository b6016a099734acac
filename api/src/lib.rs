//! KIMO's REST API, for scoring backends.
//!
//! Writes are the operations of [`kimo_client`], and the rules are in [`kimo_core`]. This crate
//! speaks HTTP, and keeps no state that a second replica would lack.

mod app;
mod auth;
mod connections;
mod error;
mod extract;
mod last_write;
mod limits;
mod metrics;
mod openapi;
mod pow;
mod reader;
mod router;
mod routes;
mod schema;
mod server;
mod view;

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::Context;
use kimo_runtime::{Admin, namespace_name};
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;

use app::App;
use auth::Keys;

const ENVIRONMENT: &str = "\
Environment:
  KIMO_API_KEY           The key that callers send as a bearer token. Required
  KIMO_API_KEY_PREVIOUS  A second key that is accepted too, while callers move to the first";

/// KIMO's REST API. It uses KUBECONFIG, or else its pod's service account.
#[derive(Debug, clap::Parser)]
#[command(name = "kimo-api", version, after_help = ENVIRONMENT)]
pub struct Options {
    /// Where to serve /api/v1
    #[arg(long, value_name = "ADDR", default_value = "0.0.0.0:8080")]
    listen: SocketAddr,
    /// The namespace of the templates and instances to serve
    #[arg(long, value_name = "NAME", default_value = "default", value_parser = namespace_name)]
    namespace: String,
    /// Where to serve /healthz, /readyz and /metrics
    #[arg(long, value_name = "ADDR", default_value = "0.0.0.0:8083")]
    admin_listen: SocketAddr,
}

/// Serves the API until the process is asked to stop, and then finishes the requests in flight.
pub async fn run(options: Options) -> anyhow::Result<()> {
    let Options { listen, namespace, admin_listen } = options;
    let app = Arc::new(App::connect(namespace, Keys::from_environment()?).await?);
    let mut registry = Registry::with_prefix("kimo");
    let metrics = metrics::Metrics::register(&mut registry);
    let admin = Admin::serve(admin_listen, registry).await?;
    // Before the caches are full, so that a cluster that is down from the start is a 503 too.
    let listener = TcpListener::bind(listen)
        .await
        .with_context(|| format!("cannot listen on {listen}; set another --listen"))?;

    let upkeep = tokio::spawn({
        let (app, admin) = (Arc::clone(&app), admin.clone());
        async move {
            app.sync().await;
            admin.set_ready(true);
            pow::sweep(app).await;
        }
    });
    let stop = async {
        let stopped = kimo_runtime::stop_requested().await;
        upkeep.abort();
        admin.set_ready(false);
        stopped
    };
    let keys = app.keys.clone();
    server::serve(listener, router::router(app, metrics), keys, server::MAX_CONNECTIONS, stop).await
}
