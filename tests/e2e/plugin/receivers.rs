//! What `doctor` says of receivers. Each hears of every namespace, so this has a cluster of its own.

use anyhow::ensure;
use http::StatusCode;
use k8s_openapi::api::core::v1::Secret;
use kimo_tests::receiver::{Answer, Receiver};
use kube::Api;
use kube::api::{Patch, PatchParams};
use serde_json::json;

use super::{kimo, running};
use crate::fixture::{Sandbox, assert_mentions, eventually, wait_metric};

const SECRET: &str = "a-secret-for-no-terminal";

#[tokio::test]
async fn a_backlog_and_a_bad_url_show_and_no_credential_does() {
    let sandbox = Sandbox::private().await;
    let kubectl = sandbox.kubectl();
    assert_mentions(kimo(&kubectl, "doctor").await.stdout, &["none is registered"]);

    let receiver = Receiver::start().await.unwrap();
    receiver.answer(Answer::new(StatusCode::SERVICE_UNAVAILABLE));
    receiver.register(&sandbox.client, "scores", SECRET).await.unwrap();
    let series = r#"kimo_events_backlog{receiver="scores"}"#;
    wait_metric(&sandbox.cluster.controller_admin_url(), series, |value| value.is_some()).await;
    sandbox.template("web", json!({})).await;
    running(&sandbox, "alpha", json!({})).await;
    eventually(async || {
        let report = kimo(&kubectl, "doctor").await.stdout;
        assert!(!report.contains(SECRET) && !report.contains(&receiver.url()), "{report}");
        ensure!(report.contains("scores: a backlog of 2,"), "{report}");
        Ok(())
    })
    .await;

    let url = receiver.url().replace("http://", "htp://kimo:hunter2@");
    let secrets = Api::<Secret>::namespaced(sandbox.client.clone(), "kimo-system");
    let patch = Patch::Merge(json!({"stringData": {"url": url}}));
    secrets.patch("scores", &PatchParams::default(), &patch).await.unwrap();
    let output = kimo(&kubectl, "doctor -o json").await;
    assert!(output.code == 1 && !format!("{output:?}").contains("hunter2"), "{output:?}");
    assert_mentions(output.stdout, &["a receiver cannot be used", "scores: its url starts with"]);
}
