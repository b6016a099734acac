//! An HTTP proxy on loopback in front of the real API server, which lets a test act between two
//! requests of one command.

use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use http::{Method, StatusCode};
use kimo_tests::Output;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};

use super::{kimo, kubeconfig_of, save};
use crate::fixture::Sandbox;

/// What becomes of the reply to a request that has been passed on.
#[derive(PartialEq)]
pub(super) enum Fate {
    Delivered,
    Lost,
}

/// Runs `line`. Its first request with `method` is held until `meanwhile` is done.
pub(super) async fn interrupt(
    sandbox: &Sandbox,
    line: &str,
    method: Method,
    meanwhile: impl Future<Output = Fate>,
) -> Output {
    interrupt_at(sandbox, line, method, "", meanwhile).await
}

/// Runs `line`. Its first request with `method` whose path ends in `suffix` is held until
/// `meanwhile` is done.
pub(super) async fn interrupt_at(
    sandbox: &Sandbox,
    line: &str,
    method: Method,
    suffix: &'static str,
    meanwhile: impl Future<Output = Fate>,
) -> Output {
    let (arrivals, mut arrived) = mpsc::unbounded_channel::<oneshot::Sender<Fate>>();
    let client = sandbox.client.clone();
    let forward = move |request: Request| async move {
        let (sender, fate) = oneshot::channel();
        if request.method() == method && request.uri().path().ends_with(suffix) {
            let _ = arrivals.send(sender);
        } else {
            drop(sender);
        }
        let fate = fate.await.unwrap_or(Fate::Delivered);
        let (head, body) = request.into_parts();
        let body = axum::body::to_bytes(body, usize::MAX).await.unwrap();
        let reply = client.send(http::Request::from_parts(head, body.into())).await.unwrap();
        let reply: Response = reply.map(axum::body::Body::new);
        if fate == Fate::Lost { StatusCode::GATEWAY_TIMEOUT.into_response() } else { reply }
    };

    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mut kubeconfig = kubeconfig_of(sandbox);
    let url = format!("http://{}", listener.local_addr().unwrap());
    kubeconfig["clusters"][0]["cluster"] = json!({"server": url});
    kubeconfig["users"][0]["user"] = json!({});
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(forward)).into_future());
    let folder = tempfile::tempdir().unwrap();
    let kubectl = sandbox.kubectl().kubeconfig(save(&folder, "kubeconfig", &kubeconfig));

    let mut command = std::pin::pin!(kimo(&kubectl, line));
    let held = tokio::select! {
        held = arrived.recv() => held.unwrap(),
        output = &mut command => panic!("the command made no such request: {output:?}"),
    };
    drop(arrived);
    assert!(held.send(meanwhile.await).is_ok(), "the command did not wait");
    command.await
}
