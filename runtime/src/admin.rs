//! `/healthz`, `/readyz` and `/metrics`.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Context;
use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;

const OPENMETRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// The probes and metrics of a server. It starts out alive but not ready.
#[derive(Clone, Debug)]
pub struct Admin {
    address: SocketAddr,
    ready: Arc<AtomicBool>,
    metrics: Arc<Registry>,
}

impl Admin {
    /// Serves on `address` for as long as the runtime lives.
    pub async fn serve(address: SocketAddr, metrics: Registry) -> anyhow::Result<Self> {
        let listener = TcpListener::bind(address)
            .await
            .with_context(|| format!("cannot listen on {address}; set another --admin-listen"))?;
        let admin = Self {
            address: listener.local_addr()?,
            ready: Arc::default(),
            metrics: Arc::new(metrics),
        };
        let routes = Router::new()
            .route("/healthz", get("ok\n"))
            .route("/readyz", get(readiness))
            .route("/metrics", get(encode_metrics))
            .with_state(admin.clone());
        tokio::spawn(axum::serve(listener, routes).into_future());
        Ok(admin)
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Sets what `/readyz` answers.
    pub fn set_ready(&self, ready: bool) {
        let was_ready = self.ready.swap(ready, Ordering::Relaxed);
        if ready && !was_ready {
            tracing::info!("ready");
        }
    }
}

async fn readiness(State(admin): State<Admin>) -> impl IntoResponse {
    if admin.ready.load(Ordering::Relaxed) {
        (StatusCode::OK, "ok\n")
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, "not ready\n")
    }
}

async fn encode_metrics(State(admin): State<Admin>) -> impl IntoResponse {
    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &admin.metrics)
        .map(|()| ([(header::CONTENT_TYPE, OPENMETRICS)], text))
        .map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)
}
