//! The status of a template, and what a change to one does to its instances.

use chrono::TimeDelta;
use k8s_openapi::api::core::v1::Pod;
use kimo_core::{ChallengeInstance, ChallengeTemplate, Phase, TemplateStatus, time};
use kimo_tests::kubelet::PodState;
use serde_json::json;

use crate::fixture::{Sandbox, assert_mentions, from_now, in_phase};

fn has(wanted: impl Fn(&TemplateStatus) -> bool) -> impl Fn(&ChallengeTemplate) -> bool {
    move |template| template.status.as_ref().is_some_and(&wanted)
}

fn lifetime(instance: &ChallengeInstance) -> Option<TimeDelta> {
    Some(instance.status().expires_at? - instance.status().started_at?)
}

#[tokio::test]
async fn a_template_is_ready_while_its_flag_secret_exists() {
    let sandbox = Sandbox::new().await;
    let kubectl = sandbox.kubectl();
    sandbox.template("web", json!({"flagSecretRef": {"name": "web-flag"}})).await;
    let missing =
        sandbox.wait("web", has(|status| !status.conditions.is_empty())).await.status.unwrap();
    assert_eq!((missing.ready, missing.conditions[0].status.as_str()), (false, "False"));
    assert_mentions(missing.message.unwrap(), &["Secret", "web-flag"]);

    sandbox.instance("alpha", json!({})).await;
    kubectl.stdout(["create", "secret", "generic", "web-flag"]).await.unwrap();
    let ready = sandbox.wait("web", has(|status| status.ready)).await.status.unwrap();
    assert_eq!((ready.message, ready.observed_generation), (None, Some(1)));
    kubectl.stdout(["wait", "--for=condition=Ready", "challengetemplate/web"]).await.unwrap();
    sandbox.wait("alpha", in_phase(Phase::Running)).await;

    kubectl.stdout(["delete", "secret", "web-flag"]).await.unwrap();
    sandbox.wait("web", has(|status| !status.ready)).await;
    sandbox.instance("beta", json!({})).await;
    let beta = sandbox.wait("beta", in_phase(Phase::Pending)).await;
    assert_eq!(beta.status().reason.as_deref(), Some("TemplateNotReady"));
    assert_eq!(sandbox.get::<ChallengeInstance>("alpha").await.phase(), Phase::Running);
}

#[tokio::test]
async fn the_instance_count_drops_with_each_way_to_end() {
    let sandbox = Sandbox::new().await;
    let count = |n| sandbox.wait("web", has(move |status| status.instance_count == n));
    let (container, kept) =
        (json!({"restartPolicy": "Never"}), json!({"shutdownPolicy": "Retain"}));
    sandbox.template("web", json!({"container": container, "lifecycle": kept})).await;
    sandbox.template("other", json!({})).await;
    sandbox.instance("bystander", json!({"templateRef": "other"})).await;
    for name in ["expired", "failed", "deleted"] {
        sandbox.instance(name, json!({})).await;
        sandbox.wait(name, in_phase(Phase::Running)).await;
    }
    count(3).await;

    sandbox.cut_short("expired").await;
    count(2).await;
    sandbox.set_pod(&sandbox.get("failed").await, PodState::Failed { exit_code: 1 }).await;
    count(1).await;
    sandbox.kubectl().stdout(["delete", "challengeinstance", "deleted"]).await.unwrap();
    count(0).await;
}

#[tokio::test]
async fn a_longer_ttl_reaches_instances_that_have_none_of_their_own_and_a_shorter_one_does_not() {
    let sandbox = Sandbox::new().await;
    sandbox.template("web", json!({})).await;
    for (name, spec) in [("alpha", json!({})), ("own", json!({"ttlOverride": "1h"}))] {
        sandbox.instance(name, spec).await;
        sandbox.wait(name, in_phase(Phase::Running)).await;
    }
    let edits =
        [("3s", Some(30)), ("2h", Some(120)), ("1s", Some(120)), ("0s", None), ("10m", None)];
    for ((ttl, minutes), number) in edits.into_iter().zip(1..) {
        // The second field shows when the controller has seen the edit.
        let spec = json!({"ttl": ttl, "lifecycle": {"ttlSecondsAfterFinished": number}});
        sandbox.patch::<ChallengeTemplate>("web", json!({"spec": spec})).await.accepted();
        let has_seen =
            |i: &ChallengeInstance| i.status().ttl_seconds_after_finished == Some(number);
        let alpha = sandbox.wait("alpha", has_seen).await;
        assert_eq!(lifetime(&alpha), minutes.map(TimeDelta::minutes), "{ttl}");
    }
    assert_eq!(lifetime(&sandbox.get("own").await), Some(TimeDelta::hours(1)));
}

#[tokio::test]
async fn a_started_instance_outlives_its_template_and_can_be_extended() {
    let sandbox = Sandbox::new().await;
    sandbox.template("web", json!({"ttl": "45m"})).await;
    sandbox.instance("alpha", json!({})).await;
    sandbox.wait("alpha", in_phase(Phase::Running)).await;
    sandbox.kubectl().stdout(["delete", "challengetemplate", "web"]).await.unwrap();
    // Shows that the controller has seen the template go.
    sandbox.instance("beta", json!({})).await;
    let orphaned = |i: &ChallengeInstance| i.status().reason.as_deref() == Some("TemplateNotFound");
    sandbox.wait("beta", orphaned).await;

    let alpha = sandbox.edit("alpha", json!({"lifecycle": {"ttlSecondsAfterFinished": 5}})).await;
    assert_eq!((alpha.phase(), alpha.status().ttl.as_deref()), (Phase::Running, Some("45m")));
    assert_eq!(lifetime(&alpha), Some(TimeDelta::minutes(45)));
    let until = from_now(7200);
    let alpha = sandbox.edit("alpha", json!({"extendedUntil": time::format(until)})).await;
    assert_eq!((alpha.phase(), alpha.status().expires_at), (Phase::Running, Some(until)));
}

#[tokio::test]
async fn the_lifecycle_of_a_template_that_comes_late_still_applies() {
    let sandbox = Sandbox::new().await;
    sandbox.drive_pods_by_hand().await;
    sandbox.instance("alpha", json!({})).await;
    let lifecycle = json!({"shutdownPolicy": "Retain", "ttlSecondsAfterFinished": 0});
    let container = json!({"restartPolicy": "Never"});
    sandbox.template("web", json!({"lifecycle": lifecycle, "container": container})).await;
    sandbox.set_pod(&sandbox.wait_pod("alpha", &[]).await, PodState::Succeeded).await;

    sandbox.wait_gone::<Pod>("alpha").await;
    assert_eq!(sandbox.get::<ChallengeInstance>("alpha").await.phase(), Phase::Expired);
}
