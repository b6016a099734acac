//! An HTTP proxy on loopback, in front of the real API server, that fails at random.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use fastrand::Rng;
use futures::StreamExt;
use http::StatusCode;
use kube::{Client, Config};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tempfile::NamedTempFile;
use tokio::net::TcpListener;
use tokio::sync::watch;

use crate::MARKED_PREFIX;

pub(crate) struct Proxy {
    shared: Arc<Shared>,
    kubeconfig: NamedTempFile,
}

struct Shared {
    upstream: Client,
    sabotage: bool,
    /// Whether watches carry nothing for now.
    is_silent: watch::Sender<bool>,
    dice: Mutex<Dice>,
}

struct Dice {
    random: Rng,
    is_cast: bool,
    tampered: u32,
}

#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Passed,
    Refused(StatusCode),
    ReplyLost,
    NeverAnswered,
}

impl Proxy {
    /// Passes calls on as the account of `upstream`.
    pub(crate) async fn start(upstream: &Path, random: Rng, sabotage: bool) -> Result<Self> {
        let shared = Arc::new(Shared {
            upstream: Client::try_from(config_in(upstream).await?)?,
            sabotage,
            is_silent: watch::Sender::new(false),
            dice: Mutex::new(Dice { random, is_cast: false, tampered: 0 }),
        });
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let kubeconfig = NamedTempFile::new()?;
        let text = json!({
            "clusters": [{"name": "proxy", "cluster": {"server": format!("http://{}", listener.local_addr()?)}}],
            "contexts": [{"name": "proxy", "context": {"cluster": "proxy"}}],
            "current-context": "proxy",
        });
        std::fs::write(&kubeconfig, text.to_string())?;
        let routes = axum::Router::new().fallback(relay).with_state(Arc::clone(&shared));
        tokio::spawn(axum::serve(listener, routes).into_future());
        Ok(Self { shared, kubeconfig })
    }

    pub(crate) fn kubeconfig(&self) -> PathBuf {
        self.kubeconfig.path().to_owned()
    }

    pub(crate) async fn config(&self) -> Result<Config> {
        config_in(self.kubeconfig.path()).await
    }

    /// Whether about one call in fourteen fails.
    pub(crate) fn misbehave(&self, does: bool) {
        self.shared.dice.lock().is_cast = does;
    }

    /// Holds back what watches carry, so that caches fall behind while other calls go through.
    pub(crate) async fn silence_watches(&self, span: Duration) {
        self.shared.is_silent.send_replace(true);
        tokio::time::sleep(span).await;
        self.shared.is_silent.send_replace(false);
    }

    pub(crate) fn tampered(&self) -> u32 {
        self.shared.dice.lock().tampered
    }
}

/// The proxy decides what is retried, so its clients do not.
async fn config_in(kubeconfig: &Path) -> Result<Config> {
    let mut config = kimo_tests::client_config(kubeconfig).await?;
    config.default_retry = false;
    Ok(config)
}

impl Dice {
    fn cast(&mut self, is_read: bool) -> Fate {
        let fate = match self.random.u8(..200) {
            _ if !self.is_cast => Fate::Passed,
            0..4 => Fate::Refused(StatusCode::TOO_MANY_REQUESTS),
            4..8 => Fate::Refused(StatusCode::INTERNAL_SERVER_ERROR),
            8..14 => Fate::ReplyLost,
            14 if !is_read => Fate::NeverAnswered,
            _ => Fate::Passed,
        };
        self.tampered += u32::from(fate != Fate::Passed);
        fate
    }
}

async fn relay(
    State(shared): State<Arc<Shared>>,
    request: Request,
) -> Result<Response, StatusCode> {
    let (mut head, body) = request.into_parts();
    let is_watch = head.uri.query().is_some_and(|query| query.contains("watch=true"));
    let fate = shared.dice.lock().cast(head.method.is_safe());
    if let Fate::Refused(status) = fate {
        return Err(status);
    }
    let body = axum::body::to_bytes(body, usize::MAX).await.map_err(|_| StatusCode::BAD_REQUEST)?;
    let is_marked = head.uri.path().contains(&format!("/configmaps/{MARKED_PREFIX}"));
    let stripped = if is_marked { unconditional_delete(&body) } else { unconditional_patch(&body) };
    let body = stripped.filter(|_| shared.sabotage).unwrap_or_else(|| body.to_vec());
    head.headers.remove(http::header::CONTENT_LENGTH);
    let reply = shared.upstream.send(http::Request::from_parts(head, body.into())).await;
    let (head, body) = reply.map_err(|_| StatusCode::BAD_GATEWAY)?.into_parts();
    match fate {
        Fate::ReplyLost => return Err(StatusCode::GATEWAY_TIMEOUT),
        Fate::NeverAnswered => std::future::pending().await,
        _ => {}
    }
    let chunks = Body::new(body).into_data_stream().then(move |chunk| {
        let mut is_silent = shared.is_silent.subscribe();
        async move {
            let _ = is_silent.wait_for(|is_silent| !(is_watch && *is_silent)).await;
            chunk
        }
    });
    Ok((head, Body::from_stream(chunks)).into_response())
}

/// A patch that records Expired, less the operation that ties it to the version that was judged.
fn unconditional_patch(body: &[u8]) -> Option<Vec<u8>> {
    let mut patch: Vec<Value> = serde_json::from_slice(body).ok()?;
    patch.retain(|operation| operation["path"] != "/metadata/resourceVersion");
    (patch.first()?["value"]["phase"] == "Expired").then(|| json!(patch).to_string().into_bytes())
}

/// The options of a delete, less the version that was judged.
fn unconditional_delete(body: &[u8]) -> Option<Vec<u8>> {
    let mut options: Value = serde_json::from_slice(body).ok()?;
    options.as_object_mut()?.remove("preconditions")?;
    Some(options.to_string().into_bytes())
}
