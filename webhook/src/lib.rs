//! KIMO's admission webhook: it stamps defaults, resolves extensions and refuses bad objects.
//!
//! The rules are in [`kimo_core::admission`]. This crate fetches what they need and speaks HTTP.

mod drain;
mod intake;
mod lookup;
mod marks;
mod metrics;
mod policy_report;
mod request;
mod review;
mod tls;
mod warn_events;

use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::Context;
use axum_server::Handle;
use axum_server::accept::NoDelayAcceptor;
use axum_server::tls_rustls::RustlsAcceptor;
use chrono::TimeDelta;
use kimo_runtime::{Admin, Scope};
use prometheus_client::registry::Registry;

use drain::Drain;
#[cfg(feature = "fuzz")]
pub use request::fuzz;
use tls::{CertResolver, CertRotator, Files, Lifetime};

/// KIMO's admission webhook. It uses KUBECONFIG, or else its pod's service account.
#[derive(Debug, clap::Parser)]
#[command(name = "kimo-webhook", version)]
// The chart's `extraArgs` come last, and may repeat one of its own flags.
#[command(args_override_self = true)]
pub struct Options {
    /// Where to serve /mutate, /validate and /mark, over TLS
    #[arg(long, value_name = "ADDR", default_value = "0.0.0.0:8443")]
    listen: SocketAddr,
    /// The certificate chain to serve, as PEM. It is read again when it changes. Without it, the
    /// replicas issue and renew their own, and keep the caBundle of both configurations
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key, as PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// How long a certificate that the replicas issue is valid: at least 30s
    #[arg(long, value_name = "DURATION", default_value = "8760h")]
    cert_lifetime: Lifetime,
    /// How long to go on accepting connections after SIGTERM, while the cluster routes them away
    #[arg(long, value_name = "DURATION", default_value = "5s", value_parser = kimo_core::duration::parse)]
    shutdown_delay: TimeDelta,
    /// Where to serve /healthz, /readyz and /metrics
    #[arg(long, value_name = "ADDR", default_value = "0.0.0.0:8082")]
    admin_listen: SocketAddr,
    #[command(flatten)]
    scope: Scope,
}

/// Serves admission until the process is asked to stop.
pub async fn run(options: Options) -> anyhow::Result<()> {
    let Options { listen, tls_cert, tls_key, cert_lifetime, shutdown_delay, admin_listen, scope } =
        options;
    let mut registry = Registry::with_prefix("kimo");
    let metrics = metrics::Metrics::register(&mut registry);
    let resolver = CertResolver::register(&mut registry);
    let files = match tls_cert.zip(tls_key) {
        Some((chain, key)) => Some(Files::load(chain, key, &resolver).await?),
        None => None,
    };
    let admin = Admin::serve(admin_listen, registry).await?;
    let client = kimo_runtime::connect().await?;
    match files {
        Some(files) => tokio::spawn(files.follow()),
        None => tokio::spawn(CertRotator::new(&client, cert_lifetime, &resolver).run()),
    };

    let mut stop = std::pin::pin!(kimo_runtime::stop_requested());
    let lookup = tokio::select! {
        lookup = lookup::Lookup::sync(&client, scope) => lookup,
        stopped = &mut stop => return stopped,
    };
    let (handle, drain) = (Handle::new(), Drain::default());
    let mut server = axum_server::bind(listen)
        .acceptor(RustlsAcceptor::new(resolver.config()?).acceptor(NoDelayAcceptor::new()))
        .handle(handle.clone());
    (server.http_builder().http2())
        .max_concurrent_streams(intake::MAX_STREAMS)
        .initial_stream_window_size(intake::STREAM_WINDOW)
        .initial_connection_window_size(intake::CONNECTION_WINDOW);
    let routes = intake::limit(review::routes(lookup, metrics));
    let serve = server.serve(drain.wrap(routes).into_make_service());
    let serve = async {
        serve.await.with_context(|| format!("cannot listen on {listen}; set another --listen"))
    };
    let report_readiness = async {
        if handle.listening().await.is_some() {
            resolver.report_trust(|is_trusted| admin.set_ready(is_trusted)).await;
        }
    };
    let supervise = async {
        tokio::select! {
            stopped = stop => stopped?,
            () = report_readiness => return Ok(()),
        }
        admin.set_ready(false);
        drain.run(&handle, shutdown_delay.to_std()?).await;
        Ok(())
    };
    tokio::try_join!(serve, supervise).map(drop)
}
