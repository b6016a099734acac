//! `extend`, `set-expiry` and `stop` on many instances at once.

use http::Method;
use kimo_core::{ChallengeInstance, Phase};
use kimo_tests::workspace;
use kube::ResourceExt;
use kube::api::{DeleteParams, ListParams};
use serde_json::{Value, json};

use super::gateway::{Fate, interrupt, interrupt_at};
use super::{HOUR, MINUTE, Outcome, deadline, expiry_fields, kimo, moved, reaches, running};
use super::{sandbox, settled, tracked};
use crate::fixture::{Sandbox, assert_mentions};

async fn names(sandbox: &Sandbox) -> Vec<String> {
    let all = sandbox.api::<ChallengeInstance>().list(&ListParams::default()).await.unwrap();
    all.iter().map(ResourceExt::name_any).collect()
}

#[tokio::test]
async fn each_instance_is_moved_once_whatever_becomes_of_the_others() {
    let sandbox = sandbox().await;
    let kubectl = sandbox.kubectl();
    let retained = json!({"ttlOverride": "1s", "lifecycle": {"shutdownPolicy": "Retain"}});
    sandbox.instance("ended", retained).await;
    let alpha = running(&sandbox, "alpha", json!({})).await;
    let beta = running(&sandbox, "beta", json!({"ttlOverride": "20m", "team": "B, 2"})).await;
    running(&sandbox, "gamma", json!({"ttlOverride": "3h"})).await;
    reaches(&sandbox, "ended", Phase::Expired).await;

    let dry = kimo(&kubectl, "extend --all 2h --dry-run -o json").await;
    let report: Value = serde_json::from_str(&dry.stdout).unwrap();
    let order: Vec<_> =
        report["items"].as_array().unwrap().iter().map(|i| &i["metadata"]["name"]).collect();
    assert_eq!(order, ["beta", "alpha"]);
    assert_eq!((dry.code, &report["failures"][0]["name"]), (1, &json!("gamma")));
    assert_mentions(&dry.stderr, &["Skipping 1 instance", "error: not_an_extension: gamma: "]);
    assert!(kimo(&kubectl, "extend alpha 2h --dry-run").await.succeeded().ends_with("(dry run)\n"));
    assert_eq!(expiry_fields(&sandbox.get("alpha").await), json!({}));

    let named = kimo(&kubectl, "extend alpha gamam beta alpha --by 5m").await;
    assert_eq!((named.code, named.stdout.lines().count()), (1, 2), "{named:?}");
    assert_mentions(&named.stderr, &["error: not_found: gamam: ", r#"did you mean "gamma"?"#]);
    for before in [&alpha, &beta] {
        let (name, old) = (before.name_any(), deadline(before));
        assert_mentions(&named.stdout, &[&moved(&name, old, old + MINUTE * 5)]);
        assert_eq!(deadline(&settled(&sandbox, &name).await), old + MINUTE * 5);
    }

    let (reader, closed) = std::io::pipe().unwrap();
    drop(reader);
    let mut plugin =
        tokio::process::Command::new(workspace::program("kubectl-kimo").await.unwrap());
    plugin.env_clear().env("KUBECONFIG", sandbox.cluster.control_plane().kubeconfig());
    plugin.args(["extend", "-n", &sandbox.namespace, "alpha", "beta", "2h"]).stdout(closed);
    assert!(plugin.stderr(std::process::Stdio::null()).status().await.unwrap().success());
    for before in [&alpha, &beta] {
        let end = before.status().started_at.unwrap() + HOUR * 2;
        assert_eq!(deadline(&settled(&sandbox, &before.name_any()).await), end);
    }

    let everywhere = ["kimo", "set-expiry", "-A", "--team", "B, 2", "--never"];
    let line = kubectl.stdout(everywhere).await.unwrap();
    assert!(line.starts_with(&format!("{}/beta: ", sandbox.namespace)), "{line}");
    assert_eq!(expiry_fields(&sandbox.get("beta").await), json!({"ttlOverride": "0s"}));

    let nothing = kimo(&kubectl, "extend --team ended --by 5m").await;
    assert_mentions(nothing.failed("not_found"), &["nothing matches", "1 instance that had ended"]);
    for words in [
        &["--team", ""][..],
        &["-l", " "],
        &["--all", "alpha"],
        &["-A"],
        &[],
        &["--all", "-n", ""],
        &["--team", "a", "--team", "b"],
    ] {
        let output = kubectl.run([&["kimo", "stop", "--yes"], words].concat()).await.unwrap();
        assert_eq!(output.code, 2, "{words:?}: {output:?}");
    }
}

#[tokio::test]
async fn a_selected_instance_that_is_relaunched_meanwhile_is_not_touched() {
    let sandbox = sandbox().await;
    running(&sandbox, "alpha", json!({})).await;
    for (line, method) in [("extend --all 2h", Method::PATCH), ("stop --all", Method::DELETE)] {
        let relaunch = async {
            let api = sandbox.api::<ChallengeInstance>();
            api.delete("alpha", &DeleteParams::default()).await.unwrap();
            sandbox.wait_gone::<ChallengeInstance>("alpha").await;
            sandbox.instance("alpha", json!({})).await;
            Fate::Delivered
        };
        let output = interrupt(&sandbox, line, method, relaunch).await;
        assert_mentions(output.failed("not_found"), &["relaunched meanwhile"]);
        assert_eq!(expiry_fields(&sandbox.get("alpha").await), json!({}));
    }
}

#[tokio::test]
async fn a_selection_skips_what_has_not_started_and_a_name_does_not() {
    let sandbox = Sandbox::new().await;
    sandbox.template("web", json!({"maxInstances": 1})).await;
    let old = deadline(&running(&sandbox, "alpha", json!({})).await);
    sandbox.instance("queued", json!({})).await;
    let kubectl = sandbox.kubectl();

    let all = kimo(&kubectl, "extend --all --by 30m").await;
    assert_eq!(all.code, 0, "{all:?}");
    assert!(all.stdout.starts_with(&moved("alpha", old, old + MINUTE * 30)), "{all:?}");
    assert_eq!(all.stderr, "Skipped 1 instance (queued) that had not started.\n");

    let only = kimo(&kubectl, "extend --team queued +30m -o json").await;
    let report: Value = serde_json::from_str(&only.stdout).unwrap();
    assert_eq!((only.code, &report["failures"]), (0, &json!([])));
    assert_eq!(report["skipped"][0]["name"], "queued");

    let named = kimo(&kubectl, "extend alpha queued --by 30m").await;
    assert_eq!(named.code, 1, "{named:?}");
    assert_mentions(&named.stderr, &["error: not_started: queued: "]);
}

#[tokio::test]
async fn an_instance_that_ends_meanwhile_is_not_offered_for_another_try() {
    let sandbox = sandbox().await;
    for name in ["alpha", "beta"] {
        running(&sandbox, name, json!({})).await;
    }
    let expire = async {
        sandbox.expire_in("alpha", 1).await;
        sandbox.wait_gone::<ChallengeInstance>("alpha").await;
        Fate::Delivered
    };

    let late =
        interrupt_at(&sandbox, "extend --all --by 5m", Method::PATCH, "/alpha", expire).await;

    assert_eq!((late.code, late.stdout.lines().count()), (1, 1), "{late:?}");
    assert_mentions(
        &late.stderr,
        &["not_found: alpha: ", "ended or was deleted", "; 1 had ended."],
    );
    assert!(!late.stderr.contains("again"), "{late:?}");
}

#[tokio::test]
async fn stop_ends_many_only_when_told_to() {
    let sandbox = sandbox().await;
    let kubectl = sandbox.kubectl();
    for name in ["alpha", "beta"] {
        sandbox.instance(name, json!({})).await;
    }
    tracked(&sandbox, "synced").await;

    assert_mentions(kimo(&kubectl, "stop --all").await.failed("invalid_request"), &["--yes"]);
    assert_mentions(kimo(&kubectl, "stop alhpa").await.failed("not_found"), &[r#""alpha"?"#]);
    assert_eq!(kimo(&kubectl, "stop --all --dry-run").await.stdout.matches("(dry run)").count(), 3);
    assert_eq!(names(&sandbox).await, ["alpha", "beta", "synced"]);

    assert_eq!(kimo(&kubectl, "stop alpha").await.succeeded(), "alpha: stopped\n");
    let rest = kimo(&kubectl, "stop --challenge web --yes").await;
    assert_eq!(rest.code, 0, "{rest:?}");
    assert_mentions(&rest.stderr, &["Warning: synced: ", "stays as a record"]);
    for name in ["alpha", "beta"] {
        sandbox.wait_gone::<ChallengeInstance>(name).await;
    }
    sandbox.wait("synced", crate::fixture::in_phase(Phase::Expired)).await;
}

#[tokio::test]
async fn every_selector_counts_and_a_short_ttl_points_to_by() {
    let sandbox = Sandbox::new().await;
    sandbox.template("web", json!({})).await;
    sandbox.run_instance("alpha", json!({})).await;
    let kubectl = sandbox.kubectl();

    kimo(&kubectl, "stop --yes -l round=quals -l kimo.io/team=alpha").await.failed("not_found");
    let short = kubectl.run(["kimo", "extend", "--all", "10m"]).await.unwrap();
    assert_mentions(short.stderr, &["not_an_extension", "--by"]);
}
