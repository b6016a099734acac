//! `fork`, `snapshot`, `restore` and `restart`.

use kimo_core::{ChallengeInstance, ChallengeTemplate};
use kube::api::DeleteParams;
use serde_json::json;

use super::{Outcome, deadline, expiry_fields, kimo, running, settled};
use crate::fixture::{Sandbox, assert_mentions};

#[tokio::test]
async fn a_definition_is_copied_and_put_back_without_its_deadline() {
    let sandbox = Sandbox::new().await;
    let kubectl = sandbox.kubectl();
    let env = |value| json!([{"name": "LEVEL", "value": value}]);
    sandbox.template("web", json!({"container": {"env": env("1")}})).await;
    let spec =
        json!({"team": "no", "player": "007", "ttlOverride": "2h", "env": env("1e3\n\u{2028}")});
    let original = running(&sandbox, "alpha", spec).await;

    let forked = kimo(&kubectl, "fork alpha --team beta --wait").await;
    assert_eq!(forked.stdout, format!("web-beta.{}.svc:8080\n", sandbox.namespace), "{forked:?}");
    let fork: ChallengeInstance = sandbox.get("web-beta").await;
    assert_eq!((&fork.spec.env, expiry_fields(&fork)), (&original.spec.env, json!({})));

    let snapshot = kimo(&kubectl, "snapshot alpha").await.succeeded().to_owned();
    let elsewhere = Sandbox::new().await;
    elsewhere.template("web", json!({"container": {"env": env("1")}})).await;
    let apply = elsewhere.kubectl().stdin(snapshot.clone());
    apply.stdout(["apply", "--validate=strict", "--filename=-"]).await.unwrap();
    let mut expected = original.spec.clone();
    expected.ttl_override = None;
    assert_eq!(elsewhere.get::<ChallengeInstance>("alpha").await.spec, expected);

    let before = running(&sandbox, "gamma", json!({})).await;
    let first = sandbox.wait_pod("gamma", &[]).await;
    kimo(&kubectl.clone().stdin(snapshot.clone()), "restore gamma -f -").await.succeeded();
    let second = sandbox.wait_pod("gamma", &[&first]).await;
    assert_eq!(json!(second.spec)["containers"][0]["env"], env("1e3\n\u{2028}"));
    kimo(&kubectl, "restart gamma").await.succeeded();
    sandbox.wait_pod("gamma", &[&first, &second]).await;
    let after = settled(&sandbox, "gamma").await;
    assert_eq!((after.spec.team.as_str(), deadline(&after)), ("gamma", deadline(&before)));

    for file in [
        snapshot.replace("templateRef: web", "templateRef: pwn"),
        snapshot.replace("env:", "evn:"),
        String::new(),
    ] {
        kimo(&kubectl.clone().stdin(file), "restore gamma -f -").await.failed("invalid_request");
    }
    assert_mentions(kimo(&kubectl, "restart gama").await.failed("not_found"), &[r#""gamma"?"#]);
    sandbox.api::<ChallengeTemplate>().delete("web", &DeleteParams::default()).await.unwrap();
    assert_mentions(kimo(&kubectl, "restart gamma").await.failed("invalid_template"), &["is gone"]);
}
