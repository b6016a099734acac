//! Who moved a deadline or restarted a pod, as Kubernetes Events and backend events tell it.

use anyhow::ensure;
use chrono::TimeDelta;
use k8s_openapi::api::events::v1::Event;
use kimo_core::extension::Change;
use kimo_core::history::{DEADLINE_CHANGED, END_LABEL, LIFE_ANNOTATION, Life};
use kimo_core::keys::{CHALLENGE_LABEL, TEAM_LABEL};
use kimo_core::{ChallengeInstance, time};
use kimo_tests::Rights;
use kimo_tests::kubelet::PodState;
use kimo_tests::receiver::Receiver;
use kube::ResourceExt;
use kube::api::{DeleteParams, ListParams};
use serde_json::json;

use super::{about, wait_story};
use crate::fixture::{Sandbox, assert_mentions, eventually};

/// Waits until the instance has so many Kubernetes Events with this reason, and returns their notes.
async fn wait_notes(sandbox: &Sandbox, name: &str, reason: &str, count: usize) -> String {
    let params = ListParams::default().fields(&format!("regarding.name={name},reason={reason}"));
    let mut notes = Vec::new();
    eventually(async || {
        let events = sandbox.api::<Event>().list(&params).await?;
        notes = events.into_iter().filter_map(|event| event.note).collect();
        ensure!(notes.len() == count, "{notes:#?}");
        Ok(())
    })
    .await;
    notes.join("\n")
}

pub(super) async fn each_change_of_a_deadline_is_told_with_its_author(
    sandbox: &Sandbox,
    to: &Receiver,
) {
    let rule =
        json!({"apiGroups": ["kimo.kimo.io"], "resources": ["*"], "verbs": ["get", "patch"]});
    let account = sandbox.account("alice", Rights::Namespace(json!([rule]))).await;
    let alice = sandbox.kubectl().kubeconfig(account);
    sandbox.template("timed", json!({"ttl": "30m"})).await;
    let running = sandbox.run_instance("moved", json!({"templateRef": "timed"})).await;
    let start = running.status().started_at.unwrap();
    let after = |minutes| time::format(start + TimeDelta::minutes(minutes));

    sandbox.set_template_ttl("timed", "1h").await;
    wait_story(to, "moved", "creating running extended").await;
    let longer = r#"--patch={"spec": {"ttlOverride": "2h"}}"#;
    let line = ["patch", "challengeinstance", "moved", "--type=merge", longer];
    eventually(async || alice.stdout(line).await.map(drop)).await;
    let all = wait_story(to, "moved", "creating running extended extended").await;
    let event = about(&all, "moved").last().unwrap().event();
    assert_eq!(
        (&event["started_at"], &event["expires_at"]),
        (&json!(after(0)), &json!(after(120)))
    );
    assert_eq!(
        (&event["reason"], &event["endpoints"][0]["name"]),
        (&json!(DEADLINE_CHANGED), &json!("http"))
    );
    assert_mentions(
        wait_notes(sandbox, "moved", DEADLINE_CHANGED, 2).await,
        &[
            &format!("the template timed moved the deadline from {} to {}", after(30), after(60)),
            &format!(":alice moved the deadline from {} to {}", after(60), after(120)),
        ],
    );

    sandbox.api::<ChallengeInstance>().delete("moved", &DeleteParams::default()).await.unwrap();
    wait_notes(sandbox, "moved", "Deleted", 1).await;
    let labels = format!("{END_LABEL},{CHALLENGE_LABEL}=timed,{TEAM_LABEL}=moved");
    let ends = sandbox.api::<Event>().list(&ListParams::default().labels(&labels)).await.unwrap();
    assert_eq!(ends.items.len(), 1);
    let record: Life = serde_json::from_str(&ends.items[0].annotations()[LIFE_ANNOTATION]).unwrap();
    assert_eq!((&*record.cause, record.started_at, record.extensions), ("Deleted", Some(start), 1));
    let log = sandbox.cluster.controller().log();
    let is_end = |line: &&str| line.contains("life ended") && line.contains("timed");
    assert_eq!(log.lines().filter(is_end).count(), 1, "{log}");
}

pub(super) async fn changes_made_while_no_controller_ran_are_told(
    sandbox: &Sandbox,
    to: &Receiver,
) {
    sandbox.run_instance("twice", json!({})).await;
    wait_story(to, "twice", "creating running").await;
    sandbox.cluster.controller().kill();
    for _ in 0..2 {
        sandbox.move_deadline("twice", Change::By("10m".into())).await.accepted();
    }
    sandbox.cluster.controller().start().await.unwrap();
    wait_notes(sandbox, "twice", DEADLINE_CHANGED, 2).await;
    wait_story(to, "twice", "creating running extended").await;
}

/// From here on, the namespace's pods are driven by hand.
pub(super) async fn a_restart_reaches_the_backend_with_its_reason(
    sandbox: &Sandbox,
    to: &Receiver,
) {
    sandbox.run_instance("renewed", json!({})).await;
    let old = sandbox.wait_pod("renewed", &[]).await;
    sandbox.drive_pods_by_hand().await;
    let restart = json!({"metadata": {"annotations": {"kimo.io/restart": "1"}}});
    sandbox.patch::<ChallengeInstance>("renewed", restart).await.accepted();
    let all = wait_story(to, "renewed", "creating running unhealthy").await;
    assert_eq!(about(&all, "renewed").last().unwrap().event()["reason"], "Restarting");
    sandbox.set_pod(&sandbox.wait_pod("renewed", &[&old]).await, PodState::Ready).await;
    wait_story(to, "renewed", "creating running unhealthy running").await;
}
