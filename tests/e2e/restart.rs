//! Deadlines hold when something is down or stuck.

use chrono::Utc;
use futures::future::join_all;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::events::v1::Event;
use k8s_openapi::api::rbac::v1::ClusterRole;
use kimo_core::extension::Change;
use kimo_core::{ChallengeInstance, ChallengeTemplate, Phase};
use kimo_tests::kubelet::PodState;
use kube::api::{Patch, PatchParams};
use kube::runtime::watcher::Config;
use kube::{Api, ResourceExt};
use serde_json::{Value, json};

use crate::fixture::{Sandbox, StallingWebhook, in_phase, signal, sleep_until};

/// One test, since each private cluster is costly.
#[tokio::test]
async fn outages_end_no_instance_early_and_keep_none_alive() {
    let sandbox = Sandbox::private().await;
    sandbox.template("web", json!({})).await;

    a_new_controller_catches_up_and_leaves_the_rest_alone(&sandbox).await;
    a_new_controller_expires_instances_before_it_has_listed_their_children(&sandbox).await;
    a_frozen_controller_honours_the_time_granted_meanwhile(&sandbox).await;
    instances_end_while_the_webhook_is_dead(&sandbox).await;
}

fn ending_by(policy: &str) -> Value {
    json!({"lifecycle": {"shutdownPolicy": policy}})
}

async fn wait_expired(sandbox: &Sandbox, name: &str) -> ChallengeInstance {
    sandbox.wait(name, in_phase(Phase::Expired)).await
}

async fn a_new_controller_catches_up_and_leaves_the_rest_alone(sandbox: &Sandbox) {
    let mut events = sandbox.record_all::<Event>(Config::default()).await;
    sandbox.template("steady", json!({})).await;
    let steady = sandbox.run_instance("steady", json!({"templateRef": "steady"})).await;
    events.until(|event| event.reason.as_deref() == Some("Running")).await;
    let is_counted = |t: &ChallengeTemplate| t.status.iter().any(|s| s.instance_count == 1);
    sandbox.wait("steady", is_counted).await;
    let (deleted, retained, orphaned) = tokio::join!(
        sandbox.run_instance("deleted", ending_by("Delete")),
        sandbox.run_instance("retained", ending_by("Retain")),
        sandbox.run_instance("orphaned", json!({})),
    );

    sandbox.cluster.controller().kill();
    sandbox.expire_in("deleted", 1).await;
    let deadline = sandbox.expire_in("retained", 1).await;
    let orphan = ["delete", "challengeinstance", "orphaned", "--cascade=orphan"];
    sandbox.kubectl().stdout(orphan).await.unwrap();
    assert_eq!(sandbox.get::<Deployment>("orphaned").await.owner_references(), []);
    sleep_until(deadline).await;
    sandbox.move_deadline("retained", Change::By("1h".into())).await.refused("instance_expired");
    let restarted = Utc::now();
    sandbox.cluster.controller().start().await.unwrap();

    // Nothing changes from here on, so only the start itself can bring these about.
    sandbox.wait_gone::<ChallengeInstance>("deleted").await;
    assert_eq!(wait_expired(sandbox, "retained").await.status().expires_at, Some(deadline));
    for instance in [&deleted, &retained, &orphaned] {
        sandbox.wait_no_leftovers(instance).await;
    }
    let mut writes = sandbox.writes();
    writes.retain(|write| write.at > restarted);
    assert!(writes.iter().any(|write| write.name == "retained"), "{writes:#?}");
    assert!(writes.iter().all(|write| !write.name.starts_with("steady")), "{writes:#?}");
    assert_eq!(sandbox.get::<ChallengeInstance>("steady").await, steady);
}

/// The controller is kept from listing pods until the instance has expired.
async fn a_new_controller_expires_instances_before_it_has_listed_their_children(sandbox: &Sandbox) {
    let mut events = sandbox.record_all::<Event>(Config::default()).await;
    let (overdue, spared) = tokio::join!(
        sandbox.run_instance("overdue", ending_by("Delete")),
        sandbox.run_instance("spared", json!({})),
    );
    let api = Api::<ClusterRole>::all(sandbox.client.clone());
    let rules = api.get("kimo-controller").await.unwrap().rules.unwrap();
    let grant = async |rules| {
        let patch = Patch::Merge(json!({"rules": rules}));
        api.patch("kimo-controller", &PatchParams::default(), &patch).await.unwrap();
    };
    let mut without_pods = rules.clone();
    for resources in without_pods.iter_mut().filter_map(|rule| rule.resources.as_mut()) {
        resources.iter_mut().filter(|it| *it == "pods").for_each(|it| it.push_str("/none"));
    }

    sandbox.cluster.controller().kill();
    grant(without_pods).await;
    sandbox.expire_in("overdue", 1).await;
    let (started, ()) = tokio::join!(sandbox.cluster.controller().start(), async {
        wait_expired(sandbox, "overdue").await;
        assert!(sandbox.cluster.controller().log().contains("cannot list resource \\\"pods"));
        grant(rules).await;
    });
    started.unwrap();

    sandbox.wait_gone::<ChallengeInstance>("overdue").await;
    let is_its_end = |event: &Event| {
        event.reason.as_deref() == Some("Expired")
            && event.regarding.iter().any(|it| it.uid == overdue.uid())
    };
    events.until(is_its_end).await;
    assert_eq!(sandbox.get::<ChallengeInstance>("spared").await.status(), spared.status());
}

/// On waking, its timers are overdue and its caches are behind.
async fn a_frozen_controller_honours_the_time_granted_meanwhile(sandbox: &Sandbox) {
    let (by_template, _, _) = tokio::join!(
        sandbox.run_on_template_ttl("by-template", 25),
        sandbox.run_instance("by-request", json!({})),
        sandbox.run_instance("unsaved", json!({})),
    );
    let deadlines = tokio::join!(
        async { by_template.status().expires_at.unwrap() },
        sandbox.expire_in("by-request", 20),
        sandbox.expire_in("unsaved", 20),
    );
    for name in ["by-template", "by-request"] {
        sandbox.wait(name, in_phase(Phase::Expiring)).await;
    }

    signal(sandbox.cluster.controller(), "STOP");
    sandbox.move_deadline("by-request", Change::By("1h".into())).await.accepted();
    sandbox.set_template_ttl("by-template", "1h").await;
    sleep_until(deadlines.0.max(deadlines.1).max(deadlines.2)).await;
    signal(sandbox.cluster.controller(), "CONT");

    sandbox.wait_gone::<ChallengeInstance>("unsaved").await;
    for name in ["by-template", "by-request"] {
        sandbox.wait(name, in_phase(Phase::Running)).await;
    }
}

async fn instances_end_while_the_webhook_is_dead(sandbox: &Sandbox) {
    sandbox.drive_pods_by_hand().await;
    let mut launched = Vec::new();
    for policy in ["Delete", "DeleteForeground", "Retain"] {
        let name = policy.to_lowercase();
        let spec = json!({"ttlOverride": "2s", "lifecycle": {"shutdownPolicy": policy}});
        let instance = serde_json::from_value(sandbox.instance(&name, spec).await).unwrap();
        launched.push((instance, sandbox.wait_pod(&name, &[]).await));
    }

    sandbox.cluster.webhook().kill();
    for (_, pod) in &launched {
        sandbox.set_pod(pod, PodState::Ready).await;
    }

    for (instance, _) in &launched {
        sandbox.wait_no_leftovers(instance).await;
    }
    sandbox.wait_gone::<ChallengeInstance>("delete").await;
    sandbox.wait_gone::<ChallengeInstance>("deleteforeground").await;
    wait_expired(sandbox, "retain").await;
}

#[tokio::test]
async fn a_stuck_teardown_delays_no_other_and_is_tried_again() {
    let sandbox = Sandbox::new().await;
    sandbox.template("web", json!({})).await;
    sandbox.template("unready", json!({"flagSecretRef": {"name": "missing"}})).await;
    let (stuck, free) = tokio::join!(
        sandbox.run_instance("stuck", json!({})),
        sandbox.run_instance("free", json!({})),
    );
    // More than the controller tears down at once.
    let crowd: Vec<_> = (0..20).map(|index| format!("also-stuck-{index}")).collect();
    join_all(crowd.iter().map(|name| sandbox.instance(name, json!({"templateRef": "unready"}))))
        .await;
    let stalled = [&crowd[..], &["stuck".to_owned()]].concat();
    let webhook = StallingWebhook::start(&sandbox, &stalled).await;
    join_all(crowd.iter().map(|name| sandbox.expire_in(name, 1))).await;
    join_all(crowd.iter().map(|name| webhook.wait_calls(name, 1))).await;
    sandbox.expire_in("stuck", 1).await;
    webhook.wait_calls("stuck", 1).await;

    sandbox.expire_in("free", 1).await;
    sandbox.wait_gone::<ChallengeInstance>("free").await;
    assert_eq!(webhook.calls("stuck"), 1, "it went only after the stuck call was cut off");
    sandbox.wait_no_leftovers(&free).await;

    // Once that call is cut off, the workload is stopped though the instance cannot go.
    sandbox.wait_no_leftovers(&stuck).await;
    assert_eq!(sandbox.get::<ChallengeInstance>("stuck").await.phase(), Phase::Expired);
    webhook.wait_calls("stuck", 2).await;

    // A refusal with this status must not pass for "it is gone already".
    webhook.answer(409);
    webhook.wait_calls("stuck", webhook.calls("stuck") + 1).await;

    webhook.answer(200);
    for name in &stalled {
        sandbox.wait_gone::<ChallengeInstance>(name).await;
    }
    webhook.remove().await;
}
