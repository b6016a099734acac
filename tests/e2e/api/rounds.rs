//! What the end of a round means to a backend.

use kimo_core::{ChallengeInstance, ChallengeSet, time};
use serde_json::json;

use super::Backend;
use crate::fixture::{Sandbox, assert_mentions, eventually, from_now};

#[tokio::test]
async fn the_end_of_a_round_is_the_latest_deadline_and_nothing_is_launched_after_it() {
    let sandbox = Sandbox::new().await;
    sandbox.template("web", json!({"ttl": "10m"})).await;
    let end = time::format(from_now(1800));
    let spec = json!({"challenges": ["web"], "schedule": {"endAt": end}});
    let set = json!({"apiVersion": "kimo.kimo.io/v1alpha1", "kind": "ChallengeSet", "metadata": {"name": "finals"}, "spec": spec});
    sandbox.create(set).await.accepted();
    let backend = Backend::start(&sandbox).await;
    sandbox.run_instance("alpha", json!({})).await;

    let allowance = backend.get("instances/alpha").await.success(200)["allowance"].take();
    assert_eq!(allowance, json!({"latest": end}));
    let extended = backend.patch("instances/alpha/extend", json!({"until": end})).await;
    assert_eq!(extended.success(200)["expires_at"], end);

    let over = json!({"spec": {"schedule": {"endAt": from_now(-1)}}});
    sandbox.patch::<ChallengeSet>("finals", over).await.accepted();
    sandbox.wait_gone::<ChallengeInstance>("alpha").await;
    eventually(async || {
        let probe = crate::fixture::instance("probe", json!({})).to_string();
        let dry_run = ["create", "--dry-run=server", "--field-manager=kimo", "--filename=-"];
        anyhow::ensure!(sandbox.kubectl().stdin(probe).run(dry_run).await?.code != 0, "not yet");
        Ok(())
    })
    .await;
    let launched = backend.post("instances", json!({"template": "web", "team": "beta"})).await;
    assert_mentions(launched.refused(409, "round_over"), &["its last round ended at"]);
    let launched = sandbox.kubectl().run(["kimo", "launch", "web", "--team=beta"]).await.unwrap();
    assert_eq!((launched.code, launched.stdout.as_str()), (1, ""));
    assert_mentions(launched.stderr, &["error: round_over"]);
    assert_eq!(backend.names("instances").await, [""; 0]);
}
