//! `launch`: which name an instance gets, and waiting for it.

use http::Method;
use kimo_core::{ChallengeInstance, Phase};
use kimo_tests::Rights;
use kube::ResourceExt;
use serde_json::json;

use super::gateway::{Fate, interrupt};
use super::{Outcome, kimo, reaches, sandbox};
use crate::fixture::assert_mentions;

#[tokio::test]
async fn a_launch_replaces_only_its_own_predecessor_and_only_once_that_has_ended() {
    let sandbox = sandbox().await;
    let kubectl = sandbox.kubectl();
    sandbox.template("pwn", json!({"lifecycle": {"shutdownPolicy": "Retain"}})).await;
    let missing = kimo(&kubectl, "launch wbe --team a").await;
    assert_mentions(missing.failed("not_found"), &[r#"did you mean "web"?"#]);
    kimo(&kubectl, "launch web --team a --ttl 2days").await.failed("invalid_ttl");

    let lost = interrupt(&sandbox, "launch web --team a-b", Method::POST, async { Fate::Lost });
    assert_eq!(lost.await.succeeded(), "web-a-b: launched\n");
    kimo(&kubectl, "launch web --team a-b").await.failed("already_exists");
    let namesake = kimo(&kubectl, "launch web --team a --player b -o json").await.json();
    assert!(namesake["metadata"]["name"].as_str().unwrap().starts_with("web-a-b-"), "{namesake}");
    assert_eq!(sandbox.get::<ChallengeInstance>("web-a-b").await.spec.team, "a-b");
    kimo(&kubectl, "stop web-a-b").await.succeeded();
    kimo(&kubectl, "launch web --team a --player b").await.failed("already_exists");

    kimo(&kubectl, "launch pwn --team c --ttl 1s").await.succeeded();
    let ended = reaches(&sandbox, "pwn-c", Phase::Expired).await;
    let late = "launch pwn --team c --expires-at 2001-01-01T00:00:00Z";
    kimo(&kubectl, late).await.failed("invalid_expires_at");
    assert_eq!(sandbox.get::<ChallengeInstance>("pwn-c").await.uid(), ended.uid());

    let rule = json!({
        "apiGroups": ["kimo.kimo.io"], "resources": ["challengeinstances"],
        "verbs": ["get", "create", "delete"],
    });
    let account = sandbox.account("launcher", Rights::Namespace(json!([rule]))).await;
    let again = kimo(&kubectl.kubeconfig(account), "launch pwn --team c --wait").await;
    let endpoint = format!("pwn-c.{}.svc:8080\n", sandbox.namespace);
    assert_eq!((again.code, &again.stdout), (0, &endpoint), "{again:?}");
    assert_ne!(sandbox.get::<ChallengeInstance>("pwn-c").await.uid(), ended.uid());
}

#[tokio::test]
async fn waiting_ends_with_the_cause_or_at_the_timeout() {
    let sandbox = sandbox().await;
    let kubectl = sandbox.kubectl();
    sandbox.drive_pods_by_hand().await;
    sandbox.template("slow", json!({"startupTimeout": "2s"})).await;

    let (failed, timed_out) = tokio::join!(
        kimo(&kubectl, "launch slow --team a --wait"),
        kimo(&kubectl, "launch web --team a --wait --timeout 1s"),
    );

    for output in [&failed, &timed_out] {
        assert_eq!((output.code, output.stdout.as_str()), (1, ""), "{output:?}");
    }
    let said = ["slow-a: Creating (", "error: instance_expired: ", "StartupTimeout"];
    assert_mentions(&failed.stderr, &said);
    assert_mentions(&timed_out.stderr, &["error: not_started: ", "--timeout"]);
    reaches(&sandbox, "web-a", Phase::Creating).await;
}
