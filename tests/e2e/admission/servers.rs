//! The servers' own ports: big and bad bodies, lagging caches, probes and metrics.

use k8s_openapi::api::admissionregistration::v1::MutatingWebhookConfiguration;
use kimo_core::{ChallengeInstance, ChallengeTemplate};
use kimo_tests::Replica;
use kube::Api;
use serde_json::{Value, json};

use crate::fixture::{Link, Relay, Sandbox, assert_mentions, instance, template};

const MIB: usize = 1024 * 1024;

async fn answer(request: reqwest::RequestBuilder) -> (u16, String) {
    let response = request.send().await.unwrap();
    (response.status().as_u16(), response.text().await.unwrap())
}

async fn get(url: String) -> (u16, String) {
    answer(reqwest::Client::builder().no_proxy().build().unwrap().get(url)).await
}

/// A client that trusts the webhook, and the URL of the mutating one.
async fn mutating_webhook(sandbox: &Sandbox) -> (reqwest::Client, String) {
    let configurations = Api::<MutatingWebhookConfiguration>::all(sandbox.client.clone());
    let target =
        configurations.get("kimo").await.unwrap().webhooks.unwrap().remove(0).client_config;
    let ca = reqwest::Certificate::from_pem(&target.ca_bundle.unwrap().0).unwrap();
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([ca]).build().unwrap();
    (client, target.url.unwrap())
}

/// Posts to the mutating webhook, where the API server does.
async fn post(sandbox: &Sandbox, body: impl Into<reqwest::Body>) -> (u16, String) {
    let (client, url) = mutating_webhook(sandbox).await;
    answer(client.post(url).body(body)).await
}

/// The review of a new object.
fn review_of(namespace: Option<&str>, object: &Value) -> String {
    let (group, version) = ("kimo.kimo.io", "v1alpha1");
    let resource = format!("{}s", object["kind"].as_str().unwrap().to_lowercase());
    let request = json!({
        "uid": "1",
        "kind": {"group": group, "version": version, "kind": object["kind"]},
        "resource": {"group": group, "version": version, "resource": resource},
        "namespace": namespace,
        "name": object["metadata"]["name"],
        "operation": "CREATE",
        "userInfo": {},
        "object": object,
    });
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request})
        .to_string()
}

/// The review of a new template, padded to `size` bytes.
fn review(size: usize) -> Vec<u8> {
    let mut body = review_of(None, &template("web", json!({}))).into_bytes();
    body.resize(size, b' ');
    body
}

#[tokio::test]
async fn a_webhook_whose_watches_lag_asks_the_cluster_before_it_refuses() {
    let sandbox = Sandbox::new().await;
    sandbox.template("web", json!({})).await;
    let relay = Relay::start(&sandbox, "kimo-webhook").await;
    let deaf = Replica::through(&sandbox.cluster, &relay.kubeconfig).await.unwrap();
    deaf.daemon.start().await.unwrap();
    relay.switch(Link::Up);

    let env = json!({"env": [{"name": "LEVEL", "value": "1"}]});
    let review = review_of(Some(&sandbox.namespace), &instance("alpha", env.clone()));
    let (client, _) = mutating_webhook(&sandbox).await;
    let validate = async || {
        let request = client.post(format!("{}/validate", deaf.url())).body(review.clone());
        serde_json::from_str::<Value>(&answer(request).await.1).unwrap()["response"].take()
    };
    assert_mentions(validate().await["status"].to_string(), &["invalid_request", "LEVEL"]);
    let edit = json!({"spec": {"container": env}});
    sandbox.patch::<ChallengeTemplate>("web", edit).await.accepted();
    let response = validate().await;
    assert_eq!(response["allowed"], true, "{response}");
}

#[tokio::test]
async fn the_biggest_objects_get_a_refusal_that_names_the_limit() {
    let sandbox = Sandbox::new().await;
    let spec = |size| json!({"container": {"args": ["x".repeat(size)]}});
    sandbox.template("web", spec(MIB / 4 - 1024)).await;

    // The API server takes 3 MiB.
    for size in [MIB / 4, 3 * MIB - 4096] {
        let reply = sandbox.patch::<ChallengeTemplate>("web", json!({"spec": spec(size)})).await;
        assert_mentions(reply.refused("invalid_request"), &["limit of 256 KiB", "container"]);
        assert_eq!(reply.status, 400);
    }
}

#[tokio::test]
async fn large_reviews_that_come_together_all_get_their_turn() {
    let sandbox = Sandbox::new().await;
    let spec = json!({"env": [{"name": "A", "value": "x".repeat(MIB / 4)}]});
    let creates = (0..8).map(|_| sandbox.create(instance("large", spec.clone())));
    for reply in futures::future::join_all(creates).await {
        assert_mentions(reply.refused("invalid_request"), &["limit of 64 KiB"]);
    }
}

#[tokio::test]
async fn the_webhook_refuses_garbage_and_bodies_over_7_mib_and_carries_on() {
    let sandbox = Sandbox::new().await;
    let empty = r#"{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}"#;
    let garbage = [b"".to_vec(), b"\xff\x00".to_vec(), b"[".repeat(MIB), empty.into(), review(99)];
    for body in garbage {
        let (status, text) = post(&sandbox, body).await;
        assert_eq!(status, 400, "{text}");
        assert_mentions(text, &["not an AdmissionReview"]);
    }
    assert_eq!(post(&sandbox, review(7 * MIB + 1)).await.0, 413);

    let (status, text) = post(&sandbox, review(7 * MIB)).await;
    assert_eq!(status, 200, "{text}");
    assert_eq!(serde_json::from_str::<Value>(&text).unwrap()["response"]["allowed"], true);
}

#[tokio::test]
async fn both_servers_answer_probes_and_count_their_work() {
    let sandbox = Sandbox::new().await;
    let refusals = r#"kimo_admission_requests_total{webhook="validate",verdict="invalid_ttl"} "#;
    let servers = [
        (sandbox.cluster.webhook_admin_url(), refusals),
        (sandbox.cluster.controller_admin_url(), "kimo_expiry_lateness_seconds_count "),
    ];
    let count = async |(url, series): &(String, &str)| -> u64 {
        for probe in ["healthz", "readyz"] {
            assert_eq!(get(format!("{url}/{probe}")).await, (200, "ok\n".to_owned()));
        }
        let (status, text) = get(format!("{url}/metrics")).await;
        assert_eq!(status, 200);
        text.lines().find_map(|line| line.strip_prefix(series)).map_or(0, |n| n.parse().unwrap())
    };
    let before = [count(&servers[0]).await, count(&servers[1]).await];

    sandbox.template("web", json!({"ttl": "1s"})).await;
    sandbox.create(instance("alpha", json!({"ttlOverride": "2days"}))).await.refused("invalid_ttl");
    sandbox.instance("alpha", json!({})).await;
    sandbox.wait_gone::<ChallengeInstance>("alpha").await;

    for (server, before) in servers.iter().zip(before) {
        assert!(count(server).await > before, "{server:?} stayed at {before}");
    }
}
