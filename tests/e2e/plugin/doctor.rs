//! `kubectl kimo doctor`, on a cluster that is broken piece by piece.

use axum::extract::Request;
use axum::response::Response;
use k8s_openapi::ByteString;
use kimo_tests::{Kubectl, Rights};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use super::relay::Relay;
use super::{kimo, running};
use crate::fixture::Sandbox;

/// Each check by its name. The exit status must agree with them.
async fn doctor(kubectl: &Kubectl, flags: &str) -> Value {
    let output = kimo(kubectl, &format!("doctor -o json {flags}")).await;
    let report: Value = serde_json::from_str(&output.stdout).expect(&output.stderr);
    let checks = report["checks"].as_array().unwrap();
    let has_failed = checks.iter().any(|check| check["result"] == "failed");
    assert_eq!(output.code, i32::from(has_failed), "{output:?}");
    checks.iter().map(|check| (check["name"].as_str().unwrap(), check.clone())).collect()
}

#[track_caller]
fn assert_is(report: &Value, check: &str, result: &str, words: &str) {
    let check = &report[check];
    assert!(check["result"] == result && check.to_string().contains(words), "{report:#}");
    assert!(result != "failed" || check["remedy"].is_string(), "{check:#}");
}

/// Passes requests on to the API server, and dates its replies in 2001. Returns its URL.
async fn wrong_clock(client: kube::Client) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let pass = move |request: Request| async move {
        let (head, body) = request.into_parts();
        let body = axum::body::to_bytes(body, usize::MAX).await.unwrap();
        let reply = client.send(Request::from_parts(head, body.into())).await.unwrap();
        let reply_head = Response::builder().status(reply.status());
        let body = axum::body::Body::from(reply.into_body().collect_bytes().await.unwrap());
        reply_head.header("date", "Mon, 15 Jan 2001 08:00:00 GMT").body(body).unwrap()
    };
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(pass)).into_future());
    url
}

#[tokio::test]
async fn every_check_can_pass_and_fail() {
    let sandbox = Sandbox::private().await;
    let kubectl = sandbox.kubectl();
    let patch = async |target: &str, operation: Value| {
        let patch = format!("--patch={}", json!([operation]));
        kubectl
            .stdout(["patch", "--type=json", &patch].into_iter().chain(target.split(' ')))
            .await
            .unwrap();
    };
    assert_is(&doctor(&kubectl, "").await, "controller", "ok", "leads");
    sandbox.template("web", json!({})).await;
    running(&sandbox, "alpha", json!({})).await;
    let report = doctor(&kubectl, "-A").await;
    assert!(
        report.as_object().unwrap().values().all(|check| check["result"] == "ok"),
        "{report:#}"
    );

    let rule = json!({"apiGroups": ["kimo.kimo.io"], "resources": ["*"], "verbs": ["get", "list"]});
    let reader = sandbox.account("reader", Rights::Namespace(json!([rule]))).await;
    let report = doctor(&kubectl.clone().kubeconfig(reader), "").await;
    assert_is(&report, "controller", "ok", "it wrote a status");
    for check in ["crds", "admission", "webhook", "certificate"] {
        assert_is(&report, check, "skipped", "you may not");
    }
    assert_is(&report, "permissions", "warning", "patch challengeinstances, for extend");
    assert_is(&doctor(&kubectl, "--as stranger").await, "permissions", "failed", "no right");

    let server = format!("--server {}", wrong_clock(sandbox.client.clone()).await);
    assert_is(&doctor(&kubectl, &server).await, "clock", "failed", "ahead of the cluster");
    let relay = Relay::before(&sandbox).await;
    let report = relay.hang_up_on_all(doctor(&relay.kubectl, "")).await.value;
    assert_is(&report, "cluster", "failed", "unreachable");

    sandbox.cluster.controller().kill();
    sandbox.cluster.webhook().kill();
    patch(
        "networkpolicy/kimo.default-deny",
        json!({"op": "add", "path": "/spec/egress", "value": [{}]}),
    )
    .await;
    let past = json!({"op": "add", "path": "/status/expiresAt", "value": "2020-01-01T00:00:00Z"});
    patch("challengeinstance/alpha --subresource=status", past).await;
    let field = "/spec/versions/0/schema/openAPIV3Schema/properties/status/properties/window";
    patch("crd/challengeinstances.kimo.kimo.io", json!({"op": "remove", "path": field})).await;
    let mut authority = rcgen::CertificateParams::default();
    authority.not_after = rcgen::date_time_ymd(2020, 1, 1);
    let expired = authority.self_signed(&rcgen::KeyPair::generate().unwrap()).unwrap().pem();
    let (field, value) = ("/webhooks/0/clientConfig/caBundle", ByteString(expired.into()));
    patch(
        "validatingwebhookconfiguration/kimo",
        json!({"op": "add", "path": field, "value": value}),
    )
    .await;
    let report = doctor(&kubectl, "").await;
    assert_is(&report, "controller", "failed", "past its deadline");
    assert_is(&report, "isolation", "failed", "it has been edited");
    assert_is(&report, "webhook", "failed", "does not answer");
    assert_is(&report, "crds", "failed", "ChallengeInstance lacks .status.window");
    assert_is(&report, "certificate", "failed", "expired at 2020-01-01T00:00:00Z");

    sandbox.cluster.remove_admission().await.unwrap();
    kubectl.stdout(["delete", "crd", "challengesets.kimo.kimo.io"]).await.unwrap();
    let report = doctor(&kubectl, "").await;
    assert_is(&report, "admission", "failed", "the mutating webhook is not configured");
    assert_is(&report, "webhook", "failed", "was accepted");
    assert_is(&report, "crds", "failed", "ChallengeSet is missing");
}
