//! Counts are exact, and the queue is fair.

use std::collections::HashSet;
use std::sync::Arc;

use futures::future::join_all;
use futures::{StreamExt, TryStreamExt};
use k8s_openapi::api::apps::v1::Deployment;
use kimo_core::{ChallengeInstance, ChallengeTemplate, Phase, quota};
use kube::ResourceExt;
use kube::api::{DeleteParams, ListParams, WatchEvent, WatchParams};
use serde_json::json;

use crate::fixture::{Sandbox, assert_mentions, in_phase, instance};

fn waits_for(reason: &'static str) -> impl Fn(&ChallengeInstance) -> bool {
    move |i| i.phase() == Phase::Pending && i.status().reason.as_deref() == Some(reason)
}

async fn delete(sandbox: &Sandbox, name: &str) {
    sandbox.api::<ChallengeInstance>().delete(name, &DeleteParams::background()).await.unwrap();
}

/// Waits until each of `names` is launched or told to wait, and returns the former, oldest first.
async fn launched_among(sandbox: &Sandbox, names: &[String]) -> Vec<String> {
    let is_placed = |i: &ChallengeInstance| i.is_live() || quota::is_queued(i);
    let mut placed = Vec::new();
    for name in names {
        placed.push(sandbox.wait(name, is_placed).await);
    }
    placed.sort_by(|a, b| quota::queue_order(a).cmp(&quota::queue_order(b)));
    placed.iter().filter(|i| i.is_live()).map(ResourceExt::name_any).collect()
}

/// The most Deployments that existed at once, until `total` have been made.
async fn most_workloads(sandbox: Arc<Sandbox>, since: String, total: usize) -> usize {
    let (api, params) = (sandbox.api::<Deployment>(), WatchParams::default());
    let mut events = api.watch(&params, &since).await.unwrap().boxed();
    let (mut present, mut made, mut most) = (HashSet::new(), 0, 0);
    while made < total {
        match events.try_next().await.unwrap().expect("the watch ended") {
            WatchEvent::Added(workload) => made += usize::from(present.insert(workload.uid())),
            WatchEvent::Deleted(workload) => drop(present.remove(&workload.uid())),
            _ => {}
        }
        most = most.max(present.len());
    }
    most
}

#[tokio::test]
async fn a_hundred_launches_never_exceed_a_cap_of_ten_even_across_restarts() {
    let sandbox = Arc::new(Sandbox::private().await);
    let controller = sandbox.cluster.controller();
    sandbox.template("web", json!({"maxInstances": 10})).await;
    let list = sandbox.api::<Deployment>().list(&ListParams::default()).await.unwrap();
    let since = list.metadata.resource_version.unwrap();
    let most = tokio::spawn(most_workloads(Arc::clone(&sandbox), since, 40));

    // The controller dies as soon as it has begun to launch.
    let names: Vec<_> = (0..100).map(|number| format!("team-{number}")).collect();
    let mut workloads =
        sandbox.record_all::<Deployment>(kube::runtime::watcher::Config::default()).await;
    tokio::join!(join_all(names.iter().map(|name| sandbox.instance(name, json!({})))), async {
        workloads.until(|_| true).await;
        controller.kill();
        controller.start().await.unwrap();
    });
    // A Pending from before the restart may yet turn into a launch, until all ten are counted.
    let is_full =
        |web: &ChallengeTemplate| web.status.as_ref().is_some_and(|s| s.instance_count == 10);
    sandbox.wait("web", is_full).await;
    let mut live = launched_among(&sandbox, &names).await;
    assert_eq!(live.len(), 10);

    let mut waiting =
        sandbox.api::<ChallengeInstance>().list(&ListParams::default()).await.unwrap().items;
    waiting.retain(ChallengeInstance::is_waiting);
    waiting.sort_by(|a, b| quota::queue_order(a).cmp(&quota::queue_order(b)));
    for (round, next) in waiting.chunks(10).take(3).enumerate() {
        // Slots are freed under a running controller, a dying one and a dead one.
        if round == 2 {
            controller.kill();
        }
        join_all(live.iter().map(|name| delete(&sandbox, name))).await;
        if round > 0 {
            controller.kill();
            for name in &live {
                sandbox.wait_gone::<Deployment>(name).await;
            }
            controller.start().await.unwrap();
        }
        live = next.iter().map(ResourceExt::name_any).collect();
        for name in &live {
            sandbox.wait(name, ChallengeInstance::is_live).await;
        }
    }

    assert_eq!(most.await.unwrap(), 10);
    for before in &waiting[30..] {
        let after: ChallengeInstance = sandbox.get(&before.name_any()).await;
        assert_eq!(after, *before, "a waiting instance was written to");
    }
}

#[tokio::test]
async fn the_oldest_goes_next_however_a_slot_is_freed() {
    let sandbox = Sandbox::new().await;
    sandbox.drive_pods_by_hand().await;
    let spec = json!({"maxInstances": 1, "container": {"restartPolicy": "Never"}});
    sandbox.template("web", spec).await;
    sandbox.instance("z", json!({})).await;
    sandbox.wait("z", in_phase(Phase::Creating)).await;
    // Within a second or so, and against the alphabet.
    for name in ["y", "x", "w", "v"] {
        sandbox.instance(name, json!({"lifecycle": {"shutdownPolicy": "Retain"}})).await;
    }
    let last = sandbox.wait("v", waits_for("TemplateAtCapacity")).await;

    delete(&sandbox, "z").await;
    let pod = sandbox.wait_pod("y", &[]).await;
    sandbox.set_pod(&pod, kimo_tests::kubelet::PodState::Failed { exit_code: 1 }).await;
    sandbox.wait("x", in_phase(Phase::Creating)).await;
    sandbox.expire_in("x", 1).await;
    sandbox.wait("w", in_phase(Phase::Creating)).await;
    assert_eq!(sandbox.get::<ChallengeInstance>("v").await, last);

    let raise = json!({"spec": {"maxInstances": 2}});
    sandbox.patch::<ChallengeTemplate>("web", raise).await.accepted();
    sandbox.wait("v", in_phase(Phase::Creating)).await;
}

#[tokio::test]
async fn a_team_at_its_limit_blocks_nobody_behind_it() {
    let sandbox = Sandbox::new().await;
    let (kubectl, name) = (sandbox.kubectl(), &sandbox.namespace);
    for template in ["web", "pwn"] {
        sandbox.template(template, json!({"maxInstances": 1})).await;
    }
    sandbox.run_instance("a-web", json!({"team": "a"})).await;
    sandbox.run_instance("c-pwn", json!({"team": "c", "templateRef": "pwn"})).await;
    sandbox.instance("a-pwn", json!({"team": "a", "templateRef": "pwn"})).await;
    sandbox.instance("b-pwn", json!({"team": "b", "templateRef": "pwn"})).await;
    let selector = json!({"matchLabels": {"kubernetes.io/metadata.name": name}});
    let policy = json!({
        "apiVersion": "kimo.kimo.io/v1alpha1",
        "kind": "LifecyclePolicy",
        "metadata": {"name": name},
        "spec": {"namespaceSelector": selector, "limits": {"maxInstancesPerTeam": 1}},
    });
    kubectl.apply(&[policy]).await.unwrap();
    sandbox.wait("a-pwn", waits_for("TeamAtLimit")).await;

    delete(&sandbox, "c-pwn").await;
    sandbox.wait("b-pwn", in_phase(Phase::Running)).await;
    assert!(waits_for("TeamAtLimit")(&sandbox.get("a-pwn").await));

    kubectl.stdout(["delete", "lifecyclepolicy", name]).await.unwrap();
    sandbox.wait("a-pwn", waits_for("TemplateAtCapacity")).await;
}

#[tokio::test]
async fn each_scope_has_one_instance() {
    let sandbox = Sandbox::new().await;
    let players = [("a", "x"), ("a", "x"), ("a", "y"), ("b", "x")];
    for (mode, launched) in [("shared", &[0][..]), ("perTeam", &[0, 3]), ("perPlayer", &[0, 2, 3])]
    {
        let template = mode.to_lowercase();
        sandbox.template(&template, json!({"instanceMode": mode})).await;
        let names: Vec<_> = (0..players.len()).map(|index| format!("{template}-{index}")).collect();
        for (name, (team, player)) in names.iter().zip(players) {
            sandbox
                .instance(name, json!({"templateRef": template, "team": team, "player": player}))
                .await;
        }
        let expected: Vec<_> = launched.iter().map(|index| names[*index].clone()).collect();
        assert_eq!(launched_among(&sandbox, &names).await, expected);
    }
    let late = sandbox.create(instance("late", json!({"templateRef": "shared"}))).await;
    late.accepted();
    assert_mentions(late.warnings.join(" "), &["will be Pending", "shared"]);
}
