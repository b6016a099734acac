//! The start and the end of a server process.

use std::io::IsTerminal;
use std::process::ExitCode;

use anyhow::Context;
use tokio::runtime::Runtime;
use tracing_subscriber::EnvFilter;

/// Requests spend their time waiting, and a thread for each core of a large node only costs memory.
const WORKER_THREADS: usize = 2;

/// kube logs each failed request, and some of those are routine, such as a lost race.
const DEFAULT_LOG_FILTER: &str = "info,kube_client=off";

/// Sets up logs and a runtime, and runs `server` to its end.
///
/// `RUST_LOG` filters the logs, and `KIMO_LOG_FORMAT` is `text` or `json`.
pub fn run(server: impl Future<Output = anyhow::Result<()>>) -> ExitCode {
    match start_logs().and_then(|()| runtime()?.block_on(server)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            tracing::error!("{error:#}");
            ExitCode::FAILURE
        }
    }
}

/// Logs work even if this fails, so that the failure can be reported.
fn start_logs() -> anyhow::Result<()> {
    let logs = tracing_subscriber::fmt()
        .with_env_filter(EnvFilter::try_from_default_env().unwrap_or(DEFAULT_LOG_FILTER.into()))
        .with_writer(std::io::stderr);
    let format = std::env::var("KIMO_LOG_FORMAT").unwrap_or_default();
    if format == "json" {
        logs.json().flatten_event(true).init();
    } else {
        logs.with_ansi(std::io::stderr().is_terminal()).init();
    }
    let is_known = matches!(format.as_str(), "" | "text" | "json");
    anyhow::ensure!(is_known, "KIMO_LOG_FORMAT is {format:?}; set it to text or json");
    Ok(())
}

/// A runtime of the size that suits a server.
pub(crate) fn runtime() -> anyhow::Result<Runtime> {
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    builder.worker_threads(WORKER_THREADS).enable_all().build().context("cannot start the runtime")
}

/// The namespace that KIMO itself is installed in: `KIMO_SYSTEM_NAMESPACE`, else `kimo-system`.
pub fn system_namespace() -> String {
    let named = std::env::var("KIMO_SYSTEM_NAMESPACE").ok().filter(|name| !name.is_empty());
    named.unwrap_or_else(|| kimo_core::names::SYSTEM_NAMESPACE.to_owned())
}

/// Resolves on SIGTERM or Ctrl-C.
pub async fn stop_requested() -> anyhow::Result<()> {
    #[cfg(unix)]
    {
        use tokio::signal::unix::{SignalKind, signal};
        let mut terminate = signal(SignalKind::terminate())?;
        tokio::select! {
            _ = terminate.recv() => {}
            interrupt = tokio::signal::ctrl_c() => interrupt?,
        }
    }
    #[cfg(not(unix))]
    tokio::signal::ctrl_c().await?;
    tracing::info!("stopping");
    Ok(())
}
