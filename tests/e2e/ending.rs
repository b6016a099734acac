//! When an instance ends, and what is left of it.

use chrono::{TimeDelta, Utc};
use futures::future::join_all;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{Pod, Service};
use k8s_openapi::api::networking::v1::NetworkPolicy;
use kimo_core::Phase::{Creating, Expired, Failed, Finished, Pending, Running};
use kimo_core::{ChallengeInstance, time};
use kimo_tests::kubelet::PodState;
use kube::ResourceExt;
use serde_json::{Value, json};

use crate::fixture::{Sandbox, condition, from_now, in_phase, instance, phases_of, tracked};

/// A sandbox whose template `web` runs to completion, and keeps its instances.
async fn one_shot() -> Sandbox {
    let sandbox = Sandbox::new().await;
    sandbox.drive_pods_by_hand().await;
    let (container, kept) =
        (json!({"restartPolicy": "Never"}), json!({"shutdownPolicy": "Retain"}));
    sandbox.template("web", json!({"container": container, "lifecycle": kept})).await;
    sandbox
}

async fn launch(sandbox: &Sandbox, name: &str, spec: Value, state: PodState) -> Pod {
    sandbox.instance(name, spec).await;
    sandbox.set_pod(&sandbox.wait_pod(name, &[]).await, state).await
}

async fn wait_torn_down(sandbox: &Sandbox, name: &str, pod: &Pod) {
    sandbox.wait_gone::<Pod>(&pod.name_any()).await;
    sandbox.wait_gone::<Deployment>(name).await;
    sandbox.wait_gone::<Service>(name).await;
    sandbox.wait_gone::<NetworkPolicy>(name).await;
}

#[tokio::test]
async fn the_deadline_of_an_instance_with_no_ttl_that_finished_30_seconds_ago() {
    enum Deadline {
        None,
        SecondsLeft(i64),
        ShutdownTime,
    }
    let sandbox = &one_shot().await;
    let rows = [
        ("neither", None, None, Deadline::None, Finished),
        ("lingers", None, Some(120), Deadline::SecondsLeft(90), Finished),
        ("overdue", None, Some(0), Deadline::SecondsLeft(-30), Expired),
        ("early-stop", Some(5), Some(120), Deadline::ShutdownTime, Expired),
        ("late-stop", Some(300), Some(120), Deadline::SecondsLeft(90), Finished),
    ];
    join_all(rows.map(async |(name, shutdown_in, after_finished, deadline, phase)| {
        launch(sandbox, name, json!({"ttlOverride": "0s"}), PodState::Succeeded).await;
        let mut conditions =
            sandbox.wait(name, in_phase(Finished)).await.status.unwrap().conditions;
        let now = from_now(0);
        let finished = conditions.iter_mut().find(|c| c.r#type == "Finished").unwrap();
        finished.last_transition_time = Some(now - TimeDelta::seconds(30));
        sandbox.backdate(name, json!({"conditions": conditions})).await;

        sandbox.edit(name, json!({"lifecycle": {"ttlSecondsAfterFinished": after_finished}})).await;
        let mut shutdown_time = None;
        if let Some(seconds) = shutdown_in {
            shutdown_time = Some(sandbox.shut_down_in(name, seconds).await);
            sandbox.edit(name, json!({})).await;
        }
        let expected = match deadline {
            Deadline::None => None,
            Deadline::SecondsLeft(seconds) => Some(now + TimeDelta::seconds(seconds)),
            Deadline::ShutdownTime => shutdown_time,
        };
        let outcome = sandbox.wait(name, in_phase(phase)).await;
        assert_eq!(outcome.status().expires_at, expected, "{name}");
    }))
    .await;
}

#[tokio::test]
async fn an_absolute_expiry_is_rounded_up_and_a_ttl_of_zero_is_none() {
    let sandbox = Sandbox::new().await;
    sandbox.template("web", json!({})).await;
    let rounded = json!("2099-03-01T12:30:01Z");
    for (name, spec, deadline) in [
        ("absolute", json!({"expiresAt": "2099-03-01t18:00:00.25+05:30"}), rounded),
        ("endless", json!({"ttlOverride": "0s"}), Value::Null),
    ] {
        sandbox.instance(name, spec).await;
        sandbox.wait(name, in_phase(Running)).await;
        let path = format!("/apis/kimo.kimo.io/v1alpha1/namespaces/{}", sandbox.namespace);
        let request = http::Request::get(format!("{path}/challengeinstances/{name}"));
        let stored = sandbox.send(request.body(Vec::new()).unwrap()).await.accepted();
        assert_eq!(stored["status"]["expiresAt"], deadline);
    }
}

#[tokio::test]
async fn a_shutdown_time_ends_any_phase_and_no_extension_passes_it() {
    let sandbox = &one_shot().await;
    sandbox.template("held", json!({"flagSecretRef": {"name": "none"}})).await;
    let spec = json!({"extendedUntil": time::format(from_now(7200))});
    let kept = json!({"templateRef": "held", "lifecycle": {"shutdownPolicy": "Retain"}});
    sandbox.instance("pending", kept).await;
    launch(sandbox, "creating", spec.clone(), PodState::Unschedulable).await;
    launch(sandbox, "running", spec.clone(), PodState::Ready).await;
    launch(sandbox, "finished", spec, PodState::Succeeded).await;

    join_all([Pending, Creating, Running, Finished].map(async |phase| {
        let name = &phase.as_str().to_lowercase();
        sandbox.wait(name, in_phase(phase)).await;
        let at = sandbox.shut_down_in(name, 3).await;
        let expired = sandbox.wait(name, in_phase(Expired)).await;
        assert!(Utc::now() >= at, "{name} ended early");
        assert_eq!(expired.status().expires_at, Some(at), "{name}");
    }))
    .await;
}

#[tokio::test]
async fn delete_does_not_wait_for_the_pod_and_delete_foreground_does() {
    let sandbox = &Sandbox::new().await;
    sandbox.template("web", json!({})).await;
    let hold = |finalizers: Value| json!({"metadata": {"finalizers": finalizers}});
    join_all([("back", "Delete"), ("fore", "DeleteForeground")].map(async |(name, policy)| {
        let mut life = sandbox.record(name).await;
        sandbox.instance(name, json!({"lifecycle": {"shutdownPolicy": policy}})).await;
        life.until(in_phase(Running)).await;
        let pod = sandbox.wait_pod(name, &[]).await;
        sandbox.patch::<Pod>(&pod.name_any(), hold(json!(["example.org/hold"]))).await.accepted();

        sandbox.cut_short(name).await;
        assert!(!life.until(in_phase(Expired)).await.is_deleted(), "Expired must come first");
        sandbox.wait(&pod.name_any(), |pod: &Pod| pod.metadata.deletion_timestamp.is_some()).await;
        let visible = sandbox.api::<ChallengeInstance>().get_opt(name).await.unwrap();
        assert_eq!(visible.is_some(), policy == "DeleteForeground", "{policy}");

        sandbox.patch::<Pod>(&pod.name_any(), hold(Value::Null)).await.accepted();
        life.until_deleted().await;
        wait_torn_down(sandbox, name, &pod).await;
    }))
    .await;
}

#[tokio::test]
async fn retain_keeps_only_the_instance_and_so_does_a_tracked_delete() {
    let sandbox = &Sandbox::new().await;
    sandbox.template("web", json!({})).await;
    let with = |name, policy| instance(name, json!({"lifecycle": {"shutdownPolicy": policy}}));
    let rows = [("kept", with("kept", "Retain")), ("git", tracked(with("git", "Delete")))];
    join_all(rows.map(async |(name, object)| {
        sandbox.create(object).await.accepted();
        sandbox.wait(name, in_phase(Running)).await;
        let pod = sandbox.wait_pod(name, &[]).await;
        sandbox.cut_short(name).await;
        wait_torn_down(sandbox, name, &pod).await;

        let left: ChallengeInstance = sandbox.get(name).await;
        assert_eq!((left.phase(), left.is_deleted()), (Expired, false));
        if name == "kept" {
            assert_eq!(condition(&left, "Ready"), "False: Expired");
        } else {
            assert!(left.status().conditions.iter().all(|it| it.r#type != "Ready"), "{left:?}");
        }
        assert_eq!((&left.status().endpoint, &left.status().pod_name), (&None, &None));
    }))
    .await;
}

#[tokio::test]
async fn a_failed_instance_keeps_its_pod_for_600_seconds_or_until_a_hard_stop() {
    let sandbox = one_shot().await;
    let stop = from_now(300);
    for (name, hard_stop) in [("unbounded", None), ("bounded", Some(stop))] {
        // Its TTL no longer counts.
        let spec = json!({"ttlOverride": "1s", "lifecycle": {"shutdownTime": hard_stop}});
        let pod = launch(&sandbox, name, spec, PodState::Failed { exit_code: 3 }).await;
        let failed = sandbox.wait(name, in_phase(Failed)).await;
        let default = failed.status().finished_at().unwrap() + TimeDelta::seconds(600);
        assert_eq!(failed.status().expires_at, Some(hard_stop.unwrap_or(default)));

        sandbox.wait_gone::<Service>(name).await;
        sandbox.wait_gone::<NetworkPolicy>(name).await;
        assert_eq!(sandbox.get::<Pod>(name).await.uid(), pod.uid());
        assert_eq!(failed.status().pod_name, pod.metadata.name);
    }
}

#[tokio::test]
async fn a_failed_instance_meets_its_shutdown_policy_and_stays_failed() {
    let sandbox = &one_shot().await;
    join_all([("gone", "Delete"), ("kept", "Retain")].map(async |(name, policy)| {
        let mut life = sandbox.record(name).await;
        let spec = json!({"lifecycle": {"ttlSecondsAfterFinished": 2, "shutdownPolicy": policy}});
        let pod = launch(sandbox, name, spec, PodState::Failed { exit_code: 3 }).await;
        let failed = life.until(in_phase(Failed)).await;
        wait_torn_down(sandbox, name, &pod).await;
        assert!(Utc::now() - failed.status().finished_at().unwrap() >= TimeDelta::seconds(2));

        if policy == "Delete" {
            life.until_deleted().await;
        } else {
            let left = life.until(|instance| instance.status().pod_name.is_none()).await;
            assert_eq!(left.status().message, failed.status().message);
        }
        let phases = phases_of(life.versions());
        assert!(phases.ends_with(&[Failed]) && !phases.contains(&Expired), "{phases:?}");
    }))
    .await;
}
