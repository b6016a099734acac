//! `logs`. The real API server passes the request on to a stand-in for a kubelet, on loopback.

use axum_server::tls_rustls::RustlsConfig;
use http::Uri;
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::api::{DeleteParams, PostParams};
use kube::{Api, Resource, ResourceExt};
use serde_json::json;

use super::{Outcome, kimo, running, sandbox};
use crate::fixture::{Sandbox, assert_mentions};

/// Registers a node named like the namespace. Its every log is the request for that log.
pub(super) async fn start_node(sandbox: &Sandbox) {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let status = json!({
        "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
        "daemonEndpoints": {"kubeletEndpoint": {"Port": listener.local_addr().unwrap().port()}},
    });
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let (cert, key) = (identity.cert.pem(), identity.signing_key.serialize_pem());
    let tls = RustlsConfig::from_pem(cert.into(), key.into()).await.unwrap();
    let echo = axum::Router::new().fallback(async |uri: Uri| format!("\u{1b}[1m{uri}\n"));
    tokio::spawn(
        axum_server::from_tcp_rustls(listener, tls).unwrap().serve(echo.into_make_service()),
    );

    let node = json!({"metadata": {"name": sandbox.namespace}, "status": status});
    let node: Node = serde_json::from_value(node).unwrap();
    let stored = Api::all(sandbox.client.clone()).create(&PostParams::default(), &node).await;
    // Without its port, the API server would try the default one, which is not this test's.
    assert_eq!(json!(stored.unwrap().status)["daemonEndpoints"], status["daemonEndpoints"]);
}

/// Puts a pod on the node of [`start_node`].
pub(super) async fn bind(sandbox: &Sandbox, pod: &str) {
    let binding = json!({"metadata": {"name": pod}, "target": {"name": sandbox.namespace}});
    let pods = kube::core::Request::new(Pod::url_path(&(), Some(&sandbox.namespace)));
    let bind =
        pods.create_subresource("binding", pod, &PostParams::default(), binding.to_string().into());
    sandbox.send(bind.unwrap()).await.accepted();
}

pub(super) async fn remove_node(sandbox: &Sandbox) {
    let nodes = Api::<Node>::all(sandbox.client.clone());
    nodes.delete(&sandbox.namespace, &DeleteParams::default()).await.unwrap();
}

#[tokio::test]
async fn logs_come_from_the_pod_of_the_instance() {
    let sandbox = sandbox().await;
    let kubectl = sandbox.kubectl();
    running(&sandbox, "alpha", json!({})).await;
    running(&sandbox, "beta", json!({})).await;
    let pod = sandbox.wait_pod("alpha", &[]).await.name_any();
    assert_mentions(
        kimo(&kubectl, "logs alpha").await.failed("not_started"),
        &["no pod on a node"],
    );

    start_node(&sandbox).await;
    bind(&sandbox, &pod).await;

    let output = kimo(&kubectl, "logs alpha -f --previous --tail 7").await;
    let path = format!("/containerLogs/{}/{pod}/challenge?", sandbox.namespace);
    let parts = ["\u{1b}[1m", &path, "follow=true", "previous=true", "tailLines=7"];
    assert_mentions(output.succeeded(), &parts);
    remove_node(&sandbox).await;
}
