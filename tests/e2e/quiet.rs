//! The controller writes what a change calls for, and nothing else.
//!
//! No watch reports that nothing happened, so these tests let time pass and read the audit log.

use anyhow::ensure;
use chrono::{TimeDelta, Utc};
use futures::future::join_all;
use k8s_openapi::api::core::v1::Pod;
use kimo_core::extension::Change;
use kimo_core::{ChallengeInstance, ChallengeTemplate, Phase};
use kimo_tests::kubelet::PodState;
use kube::ResourceExt;
use kube::api::ListParams;
use serde_json::json;

use crate::fixture::{Kind, Sandbox, eventually, has_checkpoint, sleep_until};

/// Longer than the interval at which a sleeping worker looks at the clock.
const SILENCE: TimeDelta = TimeDelta::seconds(12);
/// For a write that should not come.
const GRACE: TimeDelta = TimeDelta::seconds(3);

async fn reach(sandbox: &Sandbox, name: &str, phase: Phase) -> ChallengeInstance {
    sandbox.wait(name, |instance: &ChallengeInstance| instance.status().phase == Some(phase)).await
}

#[tokio::test]
async fn nothing_is_written_while_instances_rest_in_any_phase() {
    // On the shared cluster, its Events could wait behind those of other tests until after the silence.
    let sandbox = Sandbox::private().await;
    sandbox.drive_pods_by_hand().await;
    sandbox.template("web", json!({})).await;
    sandbox.template("job", json!({"container": {"restartPolicy": "Never"}})).await;
    sandbox.template("unready", json!({"flagSecretRef": {"name": "missing"}})).await;
    let phases = [
        Phase::Pending,
        Phase::Creating,
        Phase::Running,
        Phase::Unhealthy,
        Phase::Finished,
        Phase::Expired,
        Phase::Failed,
    ];
    join_all(phases.map(|phase| bring_to(&sandbox, phase))).await;
    // Last, as it rests for only a minute.
    let expiring = bring_to(&sandbox, Phase::Expiring).await;

    eventually(async || {
        let is_last_event =
            |name: &str| name.starts_with("expiring.") && name.ends_with(".expiring");
        ensure!(sandbox.writes().iter().any(|write| is_last_event(&write.name)), "no Event yet");
        Ok(())
    })
    .await;
    let mut last_write = Utc::now();
    loop {
        sleep_until(last_write + SILENCE).await;
        let writes = sandbox.writes();
        let Some(later) = writes.iter().filter(|write| write.at > last_write).max_by_key(|w| w.at)
        else {
            break;
        };
        assert!(Some(later.at) < expiring.status().expires_at, "it never rests: {writes:#?}");
        last_write = later.at;
    }

    // These wake the workers, and give them nothing to do.
    touch_all::<ChallengeInstance>(&sandbox).await;
    touch_all::<ChallengeTemplate>(&sandbox).await;
    touch_all::<Pod>(&sandbox).await;
    sleep_until(Utc::now() + GRACE).await;

    let mut writes = sandbox.writes();
    writes.retain(|write| write.at > last_write && Some(write.at) < expiring.status().expires_at);
    assert_eq!(writes, []);
}

/// Makes an instance that is named after `phase`, and stays in it.
async fn bring_to(sandbox: &Sandbox, phase: Phase) -> ChallengeInstance {
    let name = &phase.as_str().to_lowercase();
    let template = match phase {
        Phase::Pending => "unready",
        Phase::Finished | Phase::Failed => "job",
        _ => "web",
    };
    let spec = json!({"templateRef": template, "lifecycle": {"shutdownPolicy": "Retain"}});
    sandbox.instance(name, spec).await;
    if !matches!(phase, Phase::Pending | Phase::Creating) {
        let pod = sandbox.set_pod(&sandbox.wait_pod(name, &[]).await, PodState::Ready).await;
        reach(sandbox, name, Phase::Running).await;
        match phase {
            Phase::Unhealthy => drop(sandbox.set_pod(&pod, PodState::NotReady).await),
            Phase::Finished => drop(sandbox.set_pod(&pod, PodState::Succeeded).await),
            Phase::Failed => drop(sandbox.set_pod(&pod, PodState::Failed { exit_code: 1 }).await),
            Phase::Expiring => _ = sandbox.expire_in(name, 59).await,
            Phase::Expired => _ = sandbox.expire_in(name, 1).await,
            _ => {}
        }
    }
    reach(sandbox, name, phase).await
}

async fn touch_all<K: Kind>(sandbox: &Sandbox) {
    for object in sandbox.api::<K>().list(&ListParams::default()).await.unwrap() {
        let patch = json!({"metadata": {"annotations": {"example.org/note": "hello"}}});
        sandbox.patch::<K>(&object.name_any(), patch).await.accepted();
    }
}

#[tokio::test]
async fn a_whole_life_takes_one_write_for_each_child_one_checkpoint_and_two_for_each_transition() {
    let sandbox = Sandbox::new().await;
    sandbox.drive_pods_by_hand().await;
    sandbox.template("web", json!({})).await;
    wait_template(&sandbox, 0).await;

    sandbox.instance("alpha", json!({})).await;
    reach(&sandbox, "alpha", Phase::Creating).await;
    wait_template(&sandbox, 1).await;
    sandbox.set_pod(&sandbox.wait_pod("alpha", &[]).await, PodState::Ready).await;
    let running = reach(&sandbox, "alpha", Phase::Running).await;
    sandbox.wait("alpha", has_checkpoint).await;
    sandbox.expire_in("alpha", 59).await;
    reach(&sandbox, "alpha", Phase::Expiring).await;
    wait_template(&sandbox, 1).await;
    sandbox.move_deadline("alpha", Change::Stop).await.accepted();
    sandbox.wait_no_leftovers(&running).await;
    wait_template(&sandbox, 0).await;

    let expected = [
        "create networkpolicies kimo.default-deny 201",
        "create networkpolicies alpha 201",
        "create services alpha 201",
        "create deployments alpha 201",
        "patch challengeinstances/status alpha 200",
        "patch challengeinstances/status alpha 200",
        "patch challengeinstances alpha 200",
        "patch challengeinstances/status alpha 200",
        "patch challengeinstances/status alpha 200",
        "delete challengeinstances alpha 200",
    ];
    let compare = || {
        let (mut steps, mut events, mut template_writes) = (Vec::new(), Vec::new(), 0);
        let mut writes = sandbox.writes();
        writes.sort_by_key(|write| write.at);
        for write in &writes {
            match write.resource.as_str() {
                "events" => events.extend(write.name.rsplit('.').next()),
                "challengetemplates/status" => template_writes += 1,
                kind => steps.push(format!("{} {kind} {} {}", write.verb, write.name, write.code)),
            }
        }
        events.sort_unstable();
        ensure!(steps == expected, "{steps:#?}");
        let told = ["creating", "deadlinechanged", "expired", "expiring", "running"];
        ensure!(events == told, "{events:?}");
        // One for its spec, and one for each change of its count.
        ensure!(template_writes == 3, "{writes:#?}");
        Ok(())
    };
    eventually(async || compare()).await;
    sleep_until(Utc::now() + GRACE).await;
    compare().unwrap();
}

/// Waits until the status of the template is current, and counts this many instances.
async fn wait_template(sandbox: &Sandbox, count: i64) {
    let is_current = |template: &ChallengeTemplate| {
        template.status.as_ref().is_some_and(|status| {
            (status.observed_generation, status.instance_count)
                == (template.metadata.generation, count)
        })
    };
    sandbox.wait("web", is_current).await;
}
