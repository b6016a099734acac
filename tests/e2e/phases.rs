//! Each phase, each cause of it, and the Events that mark the way.

use chrono::{TimeDelta, Utc};
use futures::future::join_all;
use k8s_openapi::api::core::v1::{Pod, ResourceQuota};
use k8s_openapi::api::events::v1::Event;
use kimo_core::Phase::{
    self, Creating, Expired, Expiring, Failed, Finished, Pending, Running, Unhealthy,
};
use kimo_core::{ChallengeInstance, ChallengeTemplate, time};
use kimo_tests::kubelet::PodState;
use kube::ResourceExt;
use kube::api::DeleteParams;
use kube::runtime::watcher::Config;
use serde_json::json;

use crate::fixture::{Sandbox, assert_mentions, condition, from_now, in_phase, phases_of};

const CRASHING: PodState = PodState::Waiting { reason: "CrashLoopBackOff", message: "back-off" };

fn because(phase: Phase, reason: &str) -> impl Fn(&ChallengeInstance) -> bool {
    move |instance| instance.phase() == phase && instance.status().reason.as_deref() == Some(reason)
}

fn message(instance: &ChallengeInstance) -> &str {
    instance.status().message.as_deref().unwrap()
}

/// The instance `alpha` and its pod, which waits to be told what to do.
async fn launch(template: serde_json::Value) -> (Sandbox, Pod) {
    let sandbox = Sandbox::new().await;
    sandbox.drive_pods_by_hand().await;
    sandbox.template("web", template).await;
    sandbox.instance("alpha", json!({})).await;
    let pod = sandbox.wait_pod("alpha", &[]).await;
    (sandbox, pod)
}

#[tokio::test]
async fn each_transition_is_one_status_write_and_one_event() {
    let sandbox = Sandbox::new().await;
    sandbox.drive_pods_by_hand().await;
    sandbox.template("web", json!({"flagSecretRef": {"name": "flag"}})).await;
    sandbox
        .wait("web", |template: &ChallengeTemplate| {
            template.status.as_ref().is_some_and(|status| !status.conditions.is_empty())
        })
        .await;
    let mut life = sandbox.record("alpha").await;
    let mut events = sandbox
        .record_all::<Event>(Config::default().fields("reportingController=kimo-controller"))
        .await;

    sandbox.instance("alpha", json!({})).await;
    assert_mentions(message(&life.until(because(Pending, "TemplateNotReady")).await), &["flag"]);
    sandbox.kubectl().stdout(["create", "secret", "generic", "flag"]).await.unwrap();
    assert_eq!(life.until(in_phase(Creating)).await.status().started_at, None);
    let pod = sandbox.wait_pod("alpha", &[]).await;
    for (state, phase) in
        [(PodState::Ready, Running), (PodState::NotReady, Unhealthy), (PodState::Ready, Running)]
    {
        sandbox.set_pod(&pod, state).await;
        life.until(in_phase(phase)).await;
    }
    sandbox.edit("alpha", json!({"ttlOverride": "60s"})).await;
    sandbox.cut_short("alpha").await;
    life.until_deleted().await;

    // Only an instance that someone else deletes gets a Deleted Event.
    sandbox.instance("beta", json!({})).await;
    sandbox.wait("beta", in_phase(Creating)).await;
    sandbox.kubectl().stdout(["delete", "challengeinstance", "beta"]).await.unwrap();

    let phases = [Pending, Creating, Running, Unhealthy, Running, Expiring, Expired];
    assert_eq!(phases_of(life.versions()), phases);
    // Until the last edit, which may move the deadline a moment before it passes.
    let mut statuses: Vec<_> = life
        .versions()
        .iter()
        .map(ChallengeInstance::status)
        .filter(|s| s.phase.is_some())
        .collect();
    statuses.retain(|status| status.observed_generation < Some(3));
    statuses.dedup();
    assert_eq!(statuses.len(), phases.len() - 1, "{statuses:#?}");

    let mut expected = phases.map(|phase| format!("alpha {phase}")).to_vec();
    expected.extend(["beta Creating".to_owned(), "beta Deleted".to_owned()]);
    let mut seen = Vec::new();
    for _ in &expected {
        seen.push(events.until(|it| it.reason.as_deref() != Some("DeadlineChanged")).await);
    }
    seen.sort_by_key(|event| event.event_time.clone());
    let describe = |event: Event| {
        format!("{} {}", event.regarding.unwrap().name.unwrap(), event.reason.unwrap())
    };
    assert_eq!(seen.into_iter().map(describe).collect::<Vec<_>>(), expected);
}

#[tokio::test]
async fn a_missing_template_is_waited_for_and_fails_the_instance_after_30_seconds() {
    let sandbox = Sandbox::new().await;
    let began = Utc::now();
    for name in ["late", "never"] {
        sandbox.instance(name, json!({"templateRef": name})).await;
        sandbox.wait(name, because(Pending, "TemplateNotFound")).await;
    }
    sandbox.template("late", json!({})).await;

    let failed = sandbox.wait("never", because(Failed, "TemplateNotFound")).await;
    assert!(Utc::now() - began >= TimeDelta::seconds(30));
    assert_eq!(condition(&failed, "Finished"), "True: TemplateNotFound");
    sandbox.wait("late", in_phase(Running)).await;
}

#[tokio::test]
async fn creating_shows_what_holds_the_pod_up() {
    let (sandbox, pod) = launch(json!({})).await;
    let no_image = PodState::Waiting { reason: "ImagePullBackOff", message: "no such image" };
    for (state, reason, detail) in [
        (PodState::Unschedulable, "Unschedulable", "Insufficient cpu"),
        (no_image, "ImagePullBackOff", "no such image"),
        (PodState::NotReady, "ProbeFailing", "readiness probe"),
        (CRASHING, "CrashLoopBackOff", "code 1"),
    ] {
        sandbox.set_pod(&pod, state).await;
        let alpha = sandbox.wait("alpha", because(Creating, reason)).await;
        assert_mentions(message(&alpha), &[detail]);
        let status = alpha.status();
        assert_eq!((status.started_at, status.expires_at, &status.endpoint), (None, None, &None));
    }

    sandbox.set_pod(&pod, PodState::Ready).await;
    let alpha = sandbox.wait("alpha", in_phase(Running)).await;
    let status = alpha.status();
    assert_eq!(condition(&alpha, "Ready"), "True: Ready");
    assert_eq!(condition(&alpha, "Finished"), "False: NotFinished");
    assert_eq!(status.endpoint, Some(format!("alpha.{}.svc:8080", sandbox.namespace)));
    assert_eq!((&status.pod_name, status.ttl.as_deref()), (&pod.metadata.name, Some("30m")));
    assert_eq!(status.expires_at.unwrap() - status.started_at.unwrap(), TimeDelta::minutes(30));
}

#[tokio::test]
async fn creating_shows_a_quota_until_it_is_raised() {
    let sandbox = Sandbox::new().await;
    sandbox.kubectl().stdout(["create", "quota", "tight", "--hard=pods=0"]).await.unwrap();
    sandbox.wait("tight", |quota: &ResourceQuota| json!(quota.status)["used"]["pods"] == "0").await;
    let kinds = [("deployment", "Always"), ("pod", "Never")];
    for (name, restart) in kinds {
        sandbox.template(name, json!({"container": {"restartPolicy": restart}})).await;
        sandbox.instance(name, json!({"templateRef": name})).await;
    }
    for (name, _) in kinds {
        let held = sandbox.wait(name, because(Creating, "FailedCreate")).await;
        assert_mentions(message(&held), &["exceeded quota: tight"]);
    }

    let raise = json!({"spec": {"hard": {"pods": "2"}}});
    sandbox.patch::<ResourceQuota>("tight", raise).await.accepted();
    for (name, _) in kinds {
        sandbox.wait(name, in_phase(Running)).await;
    }
}

#[tokio::test]
async fn a_restarted_evicted_or_deleted_pod_keeps_the_start_and_the_deadline() {
    join_all(["Always", "OnFailure", "Never"].map(async |restart| {
        let (sandbox, mut pod) = launch(json!({"container": {"restartPolicy": restart}})).await;
        sandbox.set_pod(&pod, PodState::Ready).await;
        sandbox.wait("alpha", in_phase(Running)).await;
        // A second stamp within the same second would not show.
        let start = from_now(-300);
        sandbox.backdate("alpha", json!({"startedAt": start})).await;
        let mut life = sandbox.record("alpha").await;

        let mut lost = Vec::new();
        for blow in [Some(PodState::NotReady), Some(CRASHING), Some(PodState::Evicted), None] {
            let is_lost = matches!(blow, Some(PodState::Evicted) | None);
            if let Some(state) = blow {
                sandbox.set_pod(&pod, state).await;
            } else {
                let pods = sandbox.api::<Pod>();
                pods.delete(&pod.name_any(), &DeleteParams::default()).await.unwrap();
            }
            assert!(
                condition(&life.until(in_phase(Unhealthy)).await, "Ready").starts_with("False")
            );
            if is_lost {
                // A Deployment leaves an evicted pod where it is.
                lost.push(pod);
                pod = sandbox.wait_pod("alpha", &lost.iter().collect::<Vec<_>>()).await;
            }
            sandbox.set_pod(&pod, PodState::Ready).await;
            let alpha = life.until(in_phase(Running)).await;
            assert_eq!(alpha.status().pod_name, pod.metadata.name, "{restart}");
            assert_eq!(alpha.status().started_at, Some(start), "{restart}");
            assert_eq!(alpha.status().expires_at, Some(start + TimeDelta::minutes(30)));
        }
        assert_eq!(phases_of(life.versions())[1..], [Unhealthy, Running].repeat(4), "{restart}");
    }))
    .await;
}

#[tokio::test]
async fn the_last_minute_is_expiring_healthy_or_not_and_an_extension_takes_it_back() {
    let (sandbox, pod) = launch(json!({"ttl": "63s"})).await;
    let mut life = sandbox.record("alpha").await;
    sandbox.set_pod(&pod, PodState::Ready).await;
    let expiring = life.until(in_phase(Expiring)).await;
    assert!(expiring.status().expires_at.unwrap() - Utc::now() <= TimeDelta::seconds(60));
    assert!(expiring.status().endpoint.is_some());

    sandbox.set_pod(&pod, PodState::NotReady).await;
    life.until(because(Expiring, "ProbeFailing")).await;
    sandbox.set_pod(&pod, PodState::Ready).await;
    life.until(because(Expiring, "DeadlineNear")).await;

    let until = from_now(3600);
    sandbox.edit("alpha", json!({"extendedUntil": time::format(until)})).await;
    let rescued = life.until(in_phase(Running)).await;
    assert_eq!(rescued.status().expires_at, Some(until));
    assert_eq!(rescued.status().started_at, expiring.status().started_at);
    assert!(phases_of(life.versions()).ends_with(&[Running, Expiring, Running]));
}

#[tokio::test]
async fn a_ttl_under_a_minute_passes_through_running() {
    let (sandbox, pod) =
        launch(json!({"ttl": "59s", "container": {"restartPolicy": "Never"}})).await;
    sandbox.wait("alpha", in_phase(Creating)).await;
    let mut life = sandbox.record("alpha").await;
    sandbox.set_pod(&pod, PodState::Ready).await;
    life.until(in_phase(Expiring)).await;
    sandbox.set_pod(&pod, PodState::Succeeded).await;
    life.until(in_phase(Finished)).await;
    assert_eq!(phases_of(life.versions()), [Creating, Running, Expiring, Finished]);
}

#[tokio::test]
async fn a_pod_that_completes_unseen_starts_and_finishes_its_instance() {
    let (sandbox, pod) = launch(json!({"container": {"restartPolicy": "OnFailure"}})).await;
    sandbox.set_pod(&pod, PodState::Succeeded).await;
    let alpha = sandbox.wait("alpha", in_phase(Finished)).await;
    let status = alpha.status();
    assert_eq!(condition(&alpha, "Finished"), "True: PodSucceeded");
    assert_eq!(condition(&alpha, "Ready"), "False: PodSucceeded");
    assert_eq!(status.expires_at.unwrap() - status.started_at.unwrap(), TimeDelta::minutes(30));
}

#[tokio::test]
async fn a_failed_pod_fails_its_instance() {
    let (sandbox, pod) = launch(json!({"container": {"restartPolicy": "Never"}})).await;
    sandbox.set_pod(&pod, PodState::Ready).await;
    sandbox.wait("alpha", in_phase(Running)).await;
    sandbox.set_pod(&pod, PodState::Failed { exit_code: 3 }).await;
    let alpha = sandbox.wait("alpha", because(Failed, "PodFailed")).await;
    assert_mentions(message(&alpha), &["code 3"]);
    assert_eq!(condition(&alpha, "Finished"), "True: PodFailed");
    assert_eq!(alpha.status().endpoint, None);
}

#[tokio::test]
async fn a_pod_that_is_not_ready_in_time_fails_its_instance_and_is_stopped() {
    let (sandbox, pod) = launch(json!({})).await;
    sandbox.set_pod(&pod, PodState::Unschedulable).await;
    sandbox.wait("alpha", because(Creating, "Unschedulable")).await;
    let patch = json!({"spec": {"startupTimeout": "3s"}});
    sandbox.patch::<ChallengeTemplate>("web", patch).await.accepted();

    let alpha = sandbox.wait("alpha", because(Failed, "StartupTimeout")).await;
    assert!(Utc::now() - alpha.status().launched_at.unwrap() >= TimeDelta::seconds(3));
    assert_mentions(message(&alpha), &["3s", "Unschedulable"]);
    sandbox.wait_gone::<Pod>(&pod.name_any()).await;
}
