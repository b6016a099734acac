//! Ways around `maxExtensions` and `extendWindow`, and that each is closed.

use chrono::TimeDelta;
use futures::future::join_all;
use kimo_core::extension::Change;
use kimo_core::policy::extensions_used;
use kimo_core::{ChallengeInstance, Phase, time};
use kimo_tests::kubelet::PodState;
use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};

use super::{deadline, in_minutes, limited};
use crate::fixture::{Reply, Sandbox, assert_mentions, from_now, in_phase, instance};

const LIMIT: &str = "maxExtensions";
const COUNT: &str = "kimo.io/extensions";

async fn extend(sandbox: &Sandbox) -> Reply {
    sandbox.move_deadline("alpha", Change::By("1m".into())).await
}

async fn used(sandbox: &Sandbox) -> u64 {
    extensions_used(&sandbox.get("alpha").await)
}

fn stop(at: Option<&str>) -> Value {
    json!({"lifecycle": {"shutdownTime": at}})
}

#[tokio::test]
async fn every_write_that_moves_the_deadline_later_counts() {
    let sandbox = limited(json!({LIMIT: 5})).await;
    sandbox.run_instance("alpha", json!({"ttlOverride": "10m"})).await;
    let later = [
        json!({"ttlOverride": null}),
        json!({"ttlOverride": "40m"}),
        json!({"extendedUntil": in_minutes(50)}),
        json!({"ttlOverride": null, "expiresAt": in_minutes(60)}),
        json!({"ttlOverride": "0s", "expiresAt": null}),
    ];
    for (spec, count) in later.iter().zip(1..) {
        sandbox.try_edit("alpha", spec.clone()).await.accepted();
        assert_eq!(used(&sandbox).await, count, "{spec}");
    }

    // Shortening is always allowed, and gives nothing back.
    sandbox.move_deadline("alpha", Change::ExpireIn("9m".into())).await.accepted();
    sandbox.try_edit("alpha", json!({"ttlOverride": "5m", "expiresAt": null})).await.accepted();
    for spec in later {
        sandbox.try_edit("alpha", spec).await.broke(LIMIT);
    }
    extend(&sandbox).await.broke(LIMIT);
    let refusal = sandbox.replace(&instance("alpha", json!({}))).await.unwrap_err();
    assert_mentions(refusal, &["policy_violation", LIMIT]);
}

#[tokio::test]
async fn the_count_cannot_be_forged_or_removed() {
    let sandbox = limited(json!({LIMIT: 1})).await;
    let mut manifest = instance("alpha", json!({}));
    manifest["metadata"]["annotations"] = json!({COUNT: "-5"});
    assert_eq!(
        sandbox.create(manifest.clone()).await.accepted()["metadata"]["annotations"].get(COUNT),
        None
    );
    sandbox.wait("alpha", in_phase(Phase::Running)).await;
    extend(&sandbox).await.accepted();

    for annotations in
        [json!({COUNT: "0"}), json!({COUNT: "many"}), json!({COUNT: null}), json!(null)]
    {
        let mut patch = json!({"metadata": {"annotations": annotations}});
        sandbox.patch::<ChallengeInstance>("alpha", patch.clone()).await.accepted();
        assert_eq!(used(&sandbox).await, 1, "{patch}");
        // Admission does not see a write to the status.
        let (api, params) = (sandbox.api::<ChallengeInstance>(), PatchParams::default());
        api.patch_status("alpha", &params, &Patch::Merge(&patch)).await.unwrap();
        assert_eq!(used(&sandbox).await, 1, "{patch}");
        patch["spec"] = json!({"ttlOverride": "2h"});
        patch["status"] = json!({"startedAt": null});
        sandbox.patch::<ChallengeInstance>("alpha", patch).await.broke(LIMIT);
    }

    let kubectl = sandbox.kubectl().stdin(manifest.to_string());
    kubectl.stdout(["apply", "--server-side", "--force-conflicts", "--filename=-"]).await.unwrap();
    sandbox.replace(&instance("alpha", json!({}))).await.unwrap();
    assert_eq!(used(&sandbox).await, 1);
    extend(&sandbox).await.broke(LIMIT);
}

#[tokio::test]
async fn concurrent_extensions_get_exactly_the_limit() {
    let sandbox = limited(json!({LIMIT: 3})).await;
    let old = deadline(&sandbox.run_instance("alpha", json!({})).await);

    let replies = join_all((0..10).map(|_| extend(&sandbox))).await;

    let refusals = replies.iter().filter(|reply| reply.status != 200);
    let messages: Vec<_> = refusals.map(|reply| reply.broke(LIMIT)).collect();
    assert_eq!(messages.len(), 7, "{messages:#?}");
    let alpha: ChallengeInstance = sandbox.get("alpha").await;
    assert_eq!(alpha.spec.extended_until, Some(time::format(old + TimeDelta::minutes(3))));
    assert_eq!(extensions_used(&alpha), 3);
}

#[tokio::test]
async fn a_change_before_the_start_is_no_extension() {
    let sandbox = limited(json!({LIMIT: 0, "extendWindow": "1m"})).await;
    sandbox.drive_pods_by_hand().await;
    sandbox.instance("alpha", json!({})).await;
    sandbox.move_deadline("alpha", Change::Ttl("1h".into())).await.accepted();

    let pod = sandbox.wait_pod("alpha", &[]).await;
    sandbox.set_pod(&pod, PodState::Ready).await;
    sandbox.wait("alpha", in_phase(Phase::Running)).await;
    assert_eq!(used(&sandbox).await, 0);
    extend(&sandbox).await.broke(LIMIT);
}

#[tokio::test]
async fn time_stored_behind_a_shutdown_time_counts_when_that_is_lifted() {
    let sandbox = limited(json!({LIMIT: 0, "extendWindow": "1m"})).await;
    sandbox.run_instance("alpha", stop(Some(&in_minutes(20)))).await;
    sandbox.try_edit("alpha", json!({"ttlOverride": "10h"})).await.accepted();

    for lifted in [stop(None), stop(Some(&in_minutes(25)))] {
        assert_mentions(sandbox.try_edit("alpha", lifted).await.broke(LIMIT), &["extendWindow"]);
    }
}

#[tokio::test]
async fn a_set_neither_hides_an_extension_nor_opens_the_window() {
    let sandbox = limited(json!({LIMIT: 0, "extendWindow": "15m"})).await;
    sandbox.run_instance("alpha", json!({})).await;
    sandbox.end_round_at(from_now(10 * 60), "alpha").await;

    let reply = sandbox.try_edit("alpha", json!({"ttlOverride": "10h"})).await;
    assert_mentions(reply.broke(LIMIT), &["extendWindow"]);
}
