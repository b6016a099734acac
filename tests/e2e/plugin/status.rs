//! `status`, as a table, in detail and as JSON; and `templates`.

use anyhow::ensure;
use chrono::Utc;
use kimo_core::{Phase, duration, quota, time};
use kimo_tests::kubelet::PodState;
use kimo_tests::{Output, Rights};
use serde_json::json;

use super::{Outcome, deadline, kimo, reaches, running, sandbox};
use crate::fixture::{Sandbox, assert_mentions, eventually};

fn cells(table: &str) -> Vec<Vec<&str>> {
    table.lines().map(|line| line.split_whitespace().collect()).collect()
}

#[tokio::test]
async fn the_list_puts_the_next_to_end_first() {
    let sandbox = sandbox().await;
    running(&sandbox, "a-endless", json!({"ttlOverride": "0s"})).await;
    running(&sandbox, "b-late", json!({"ttlOverride": "2h"})).await;
    let end = deadline(&running(&sandbox, "c-soon", json!({"team": "红队\u{1b}[2J"})).await);

    let asked = Utc::now();
    let table = kimo(&sandbox.kubectl(), "status").await;
    let list = kimo(&sandbox.kubectl(), "status -o json").await.json();
    let possible = (end - Utc::now()).num_seconds() - 1..=(end - asked).num_seconds() + 1;

    let (table, summary) = table.succeeded().split_once("\n\n").unwrap();
    assert_eq!(summary, "3 instances: 3 Running\n");
    let rows = cells(table);
    let names: Vec<_> = rows.iter().map(|row| row[0]).collect();
    assert_eq!(names, ["NAME", "c-soon", "b-late", "a-endless"]);
    assert_eq!(rows[1][1..4], ["web", r"红队\u{1b}[2J", "Running"]);
    assert!(possible.contains(&duration::parse(rows[1][4]).unwrap().num_seconds()), "{rows:?}");
    assert_eq!(rows[1][5], time::format(end));
    assert_eq!(rows[3][4..6], ["unlimited", "-"]);

    let items = list["items"].as_array().unwrap();
    let listed: Vec<_> = items.iter().map(|item| &item["metadata"]["name"]).collect();
    assert_eq!(listed, names[1..]);
    assert_eq!(items[0]["spec"]["team"], "红队\u{1b}[2J");
    assert_eq!(items[0]["expires_at"], time::format(end));
    assert!(possible.contains(&items[0]["seconds_left"].as_i64().unwrap()), "{list}");
    assert!(items[2]["expires_at"].is_null() && items[2]["seconds_left"].is_null(), "{list}");

    let kubectl = sandbox.kubectl();
    for (flags, expected) in [
        ("--expiring-within 1h", &["c-soon"][..]),
        ("--phase failed,running --expiring-within 3h", &["c-soon", "b-late"]),
        ("--phase Pending", &[]),
        ("--team b-late --challenge web -l kimo.io/team", &["b-late"]),
    ] {
        let output = kimo(&kubectl, &format!("status -o name {flags}")).await;
        let lines = output.succeeded().lines();
        let names = lines.map(|line| line.trim_start_matches("challengeinstance.kimo.kimo.io/"));
        assert_eq!(names.collect::<Vec<_>>(), expected, "{flags}");
    }
    let wide = kimo(&kubectl, "status -o wide --no-headers").await;
    let rows = cells(wide.succeeded());
    assert_eq!((rows.len(), rows[1][9]), (3, &*format!("b-late.{}.svc:8080", sandbox.namespace)));
    let yaml = kimo(&kubectl, "status -o yaml").await;
    let reader = kubectl.clone().stdin(yaml.succeeded());
    let teams = ["label", "--local", "-f-", "a=b", "-o", "jsonpath={.spec.team},"];
    assert_eq!(reader.stdout(teams).await.unwrap(), "红队\u{1b}[2J,b-late,a-endless,");
    for line in [
        "status b-late --team red",
        "status b-late --phase Running",
        "status --phase Runing",
        "status --expiring-within 2days",
        "policy -o wide",
    ] {
        let output = kimo(&kubectl, line).await;
        assert_eq!((output.code, output.stdout.as_str()), (2, ""), "{line}");
    }
}

#[tokio::test]
async fn one_instance_is_shown_with_its_cause_first() {
    let sandbox = sandbox().await;
    sandbox.drive_pods_by_hand().await;
    sandbox.instance("alpha", json!({})).await;
    let pod = sandbox.set_pod(&sandbox.wait_pod("alpha", &[]).await, PodState::Ready).await;
    reaches(&sandbox, "alpha", Phase::Running).await;
    let crash = PodState::Waiting { reason: "CrashLoopBackOff", message: "back-off 5m" };
    sandbox.set_pod(&pod, crash).await;
    let end = time::format(deadline(&reaches(&sandbox, "alpha", Phase::Unhealthy).await));

    let detail = kimo(&sandbox.kubectl(), "status alpha").await;
    let listed =
        sandbox.kubectl().stdout(["get", "challengeinstances", "-o", "name"]).await.unwrap();
    let object = kimo(&sandbox.kubectl(), &format!("status {listed} -o json")).await.json();

    let text = detail.succeeded();
    assert!(text.starts_with("alpha is Unhealthy (CrashLoopBackOff): "), "{text}");
    let endpoint = format!("alpha.{}.svc:8080", sandbox.namespace);
    for line in [vec!["Deadline:", &end], vec!["Endpoint:", &endpoint]] {
        assert!(cells(text).contains(&line), "{line:?} is not in {text}");
    }
    assert_eq!(object["kind"], "ChallengeInstance");
    assert_eq!(object["status"]["phase"], "Unhealthy");
    assert_eq!([&object["expires_at"], &object["ttl"]], [&end, "30m"]);
    assert_mentions(
        text,
        &["<- wins", "0/1 ready", "CrashLoopBackOff, 1 restart", "NetworkPolicy"],
    );
    let slip = kimo(&sandbox.kubectl(), "status alpah").await;
    assert_mentions(slip.failed("not_found"), &[r#"did you mean "alpha"?"#]);

    sandbox.cut_short("alpha").await;
    says(&sandbox, "status alpha", "ago: it reached the end of its TTL").await.failed("not_found");
    sandbox.instance("alpha", json!({})).await;
    let successor = says(&sandbox, "status alpha", "\nCreating ").await;
    assert!(!successor.succeeded().contains("Expired"), "{successor:?}");
}

/// Repeats a command until it prints `text`, as Events follow a transition by a moment.
async fn says(sandbox: &Sandbox, line: &str, text: &str) -> Output {
    let mut last = None;
    eventually(async || {
        let output = last.insert(kimo(&sandbox.kubectl(), line).await);
        ensure!(output.stdout.contains(text) || output.stderr.contains(text), "{output:?}");
        Ok(())
    })
    .await;
    last.unwrap()
}

#[tokio::test]
async fn a_queue_is_shown_as_far_as_the_rights_of_the_user_reach() {
    let sandbox = Sandbox::new().await;
    sandbox.template("web", json!({"maxInstances": 1})).await;
    running(&sandbox, "first", json!({})).await;
    for name in ["second", "third"] {
        sandbox.instance(name, json!({})).await;
        sandbox.wait(name, quota::is_queued).await;
    }
    says(&sandbox, "templates", "yes").await;
    let table = kimo(&sandbox.kubectl(), "templates").await;
    assert_eq!(cells(table.succeeded())[1], ["web", "yes", "perTeam", "30m", "1/1", "2", "-"]);

    let reader_of = async |resource: &str| {
        let rules = json!([{"apiGroups": ["kimo.kimo.io"], "resources": [resource], "verbs": ["get", "list"]}]);
        sandbox.kubectl().kubeconfig(sandbox.account(resource, Rights::Namespace(rules)).await)
    };
    let reader = reader_of("challengeinstances").await;
    assert_mentions(
        kimo(&reader, "status third").await.succeeded(),
        &["number 2 of 2 in the queue", "Not read (forbidden): policies, deployments, pods"],
    );
    let watch = kimo(&reader, "status --watch").await;
    assert!(watch.code == 1 && watch.stderr.starts_with("error: forbidden: "), "{watch:?}");

    let partial = kimo(&reader_of("challengetemplates").await, "templates -o json").await;
    let list: serde_json::Value = serde_json::from_str(&partial.stdout).unwrap();
    assert_eq!(list["items"][0].get("waiting"), Some(&json!(null)));
    assert!(partial.code == 0 && partial.stderr.contains("cannot count waiting"), "{partial:?}");
}

#[tokio::test]
async fn other_namespaces_are_reached_by_flags_on_either_side() {
    let (here, there) = (sandbox().await, sandbox().await);
    there.instance("alpha", json!({})).await;
    let (kubectl, namespace) = (here.kubectl(), there.namespace.as_str());

    let empty = kimo(&kubectl, "status").await;
    assert_eq!((empty.code, empty.stdout.as_str()), (0, ""));
    assert!(empty.stderr.starts_with("No instances in the namespace"), "{empty:?}");
    assert_eq!(kimo(&kubectl, "status -o json").await.json()["items"], json!([]));

    for line in ["status -n NS", "-n NS status", "status --namespace=NS", "-n other status -nNS"] {
        let output = kimo(&kubectl, &line.replace("NS", namespace)).await;
        assert_eq!(cells(output.succeeded())[1][0], "alpha", "{line}");
    }
    for line in ["status -A", "--all-namespaces status"] {
        // With the other tests' instances, this may come from the API server's cache.
        crate::fixture::eventually(async || {
            let output = kimo(&kubectl, line).await;
            let rows = cells(output.succeeded());
            assert_eq!(rows[0][..2], ["NAMESPACE", "NAME"]);
            anyhow::ensure!(
                rows.iter().any(|row| row[..2] == [namespace, "alpha"]),
                "{line}: {rows:?}"
            );
            Ok(())
        })
        .await;
    }
}
