//! Mending a challenge in mid-event: what is outdated, and `restart` of many.

use k8s_openapi::api::core::v1::Pod;
use kimo_core::{ChallengeInstance, ChallengeTemplate, Phase};
use kimo_tests::kubelet::PodState;
use kube::ResourceExt;
use serde_json::{Value, json};

use super::{Outcome, kimo, reaches, running, sandbox};
use crate::fixture::{Sandbox, assert_mentions};

/// In the order of their deadlines, which is that of a restart.
const TEAMS: [&str; 4] = ["a", "b", "c", "d"];

/// A sandbox with a running instance for each team, and their pods.
async fn event() -> (Sandbox, Vec<Pod>) {
    let (sandbox, mut pods) = (sandbox().await, Vec::new());
    for team in TEAMS {
        running(&sandbox, team, json!({})).await;
        pods.push(sandbox.wait_pod(team, &[]).await);
    }
    (sandbox, pods)
}

/// Edits the template, and waits until every instance is outdated.
async fn set_image(sandbox: &Sandbox, image: &str) {
    let patch = json!({"spec": {"container": {"image": image}}});
    sandbox.patch::<ChallengeTemplate>("web", patch).await.accepted();
    for team in TEAMS {
        sandbox.wait(team, |it: &ChallengeInstance| !it.status().outdated.is_empty()).await;
    }
}

/// The teams for which a restart has been stored.
async fn restarted(sandbox: &Sandbox) -> Vec<&'static str> {
    let mut teams = Vec::new();
    for team in TEAMS {
        let instance: ChallengeInstance = sandbox.get(team).await;
        teams.extend(instance.annotations().contains_key("kimo.io/restart").then_some(team));
    }
    teams
}

#[tokio::test]
async fn an_edit_shows_until_it_is_rolled_out() {
    let (sandbox, pods) = event().await;
    let kubectl = sandbox.kubectl();
    assert!(!kimo(&kubectl, "status").await.succeeded().contains("OUTDATED"));
    kimo(&kubectl, "restart --outdated --yes").await.failed("not_found");

    set_image(&sandbox, "example.org/web:2").await;
    assert_mentions(kimo(&kubectl, "status").await.succeeded(), &["OUTDATED", "; 4 outdated"]);
    assert_mentions(
        kimo(&kubectl, "status a").await.succeeded(),
        &["Outdated:", "container.image"],
    );
    assert_mentions(kimo(&kubectl, "templates").await.succeeded(), &["OUTDATED"]);
    let templates = kimo(&kubectl, "templates --outdated -o json").await.json();
    assert_eq!(templates["items"][0]["outdated"], 4);

    let unasked = kimo(&kubectl, "restart --outdated").await;
    assert_mentions(unasked.failed("invalid_request"), &["restart 4 instances", "--yes"]);
    kimo(&kubectl, "restart a b missing --yes").await.failed("not_found");
    for line in ["restart", "restart a --outdated", "restart --all --parallel 0"] {
        assert_eq!(kimo(&kubectl, line).await.code, 2, "{line}");
    }
    let forecast = kimo(&kubectl, "restart --all --dry-run").await;
    assert_eq!(
        (forecast.code, forecast.stdout.matches("(dry run)").count()),
        (0, 4),
        "{forecast:?}"
    );
    assert!(restarted(&sandbox).await.is_empty());

    let one = kimo(&kubectl, "restart a --wait").await;
    assert_eq!((one.code, one.stdout.as_str()), (0, "a: restarted (1 of 1)\n"), "{one:?}");
    assert_eq!(kimo(&kubectl, "status --outdated -o name").await.succeeded().lines().count(), 3);
    let rest = kimo(&kubectl, "restart --challenge web --outdated --yes").await;
    assert!(rest.code == 0 && rest.stdout.starts_with("b: restarted (1 of 3)\n"), "{rest:?}");
    assert_mentions(rest.stderr, &["Done for 3 of 3 instances."]);
    for (team, old) in TEAMS.into_iter().zip(&pods) {
        let new = sandbox.wait_pod(team, &[old]).await;
        assert_eq!(json!(new.spec)["containers"][0]["image"], "example.org/web:2");
    }
    assert_eq!(kimo(&kubectl, "templates --outdated -o name").await.succeeded(), "");
}

#[tokio::test]
async fn a_mistyped_tag_costs_one_team_and_its_repair_starts_with_that_team() {
    let (sandbox, pods) = event().await;
    let kubectl = sandbox.kubectl();
    sandbox.drive_pods_by_hand().await;

    set_image(&sandbox, "example.org/web:tpyo").await;
    let kubelet = async {
        let pod = sandbox.wait_pod("a", &[&pods[0]]).await;
        let state = PodState::Waiting { reason: "ErrImagePull", message: "no such tag" };
        sandbox.set_pod(&pod, state).await
    };
    let (output, broken) =
        tokio::join!(kimo(&kubectl, "restart --outdated --yes -o json"), kubelet);
    assert_eq!(output.code, 1, "{output:?}");
    assert_mentions(
        &output.stderr,
        &["error: not_started: a: ", "no such tag", "(b, c, d) untouched"],
    );
    let report: Value = serde_json::from_str(&output.stdout).unwrap();
    let count = |key: &str| report[key].as_array().unwrap().len();
    assert_eq!(["items", "failures", "skipped"].map(count), [0, 1, 3]);
    assert_eq!(restarted(&sandbox).await, ["a"]);

    // Now the broken instance has the last deadline, and must still go first.
    kimo(&kubectl, "extend a --by 1h").await.succeeded();
    reaches(&sandbox, "a", Phase::Unhealthy).await;
    set_image(&sandbox, "example.org/web:2").await;
    let kubelet = async {
        let first = sandbox.wait_pod("a", &[&pods[0], &broken]).await;
        assert_eq!(restarted(&sandbox).await, ["a"]);
        sandbox.set_pod(&first, PodState::Ready).await;
        let second = sandbox.wait_pod("b", &[&pods[1]]).await;
        let third = sandbox.wait_pod("c", &[&pods[2]]).await;
        assert_eq!(restarted(&sandbox).await, ["a", "b", "c"]);
        sandbox.set_pod(&second, PodState::Ready).await;
        let fourth = sandbox.wait_pod("d", &[&pods[3]]).await;
        for pod in [third, fourth] {
            sandbox.set_pod(&pod, PodState::Ready).await;
        }
    };
    let (output, ()) = tokio::join!(kimo(&kubectl, "restart --outdated -y --parallel 2"), kubelet);
    assert_eq!((output.code, output.stdout.lines().count()), (0, 4), "{output:?}");
}

#[tokio::test]
async fn a_pod_that_never_gets_ready_stops_the_rest_at_the_timeout() {
    let (sandbox, _) = event().await;
    sandbox.drive_pods_by_hand().await;
    let output = kimo(&sandbox.kubectl(), "restart --all --yes --timeout 2s").await;
    assert_eq!((output.code, output.stdout.as_str()), (1, ""), "{output:?}");
    assert_mentions(output.stderr, &["not ready within --timeout", "Done for 0 of 4"]);
    assert_eq!(restarted(&sandbox).await, ["a"]);
}
