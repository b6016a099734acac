//! Who did what: the Events in `status NAME`, and `history`.

use anyhow::ensure;
use kimo_core::{ChallengeInstance, time};
use kimo_tests::Rights;
use serde_json::json;

use super::{Outcome, kimo, running, sandbox};
use crate::fixture::{assert_mentions, eventually};

#[tokio::test]
async fn a_life_is_told_with_its_authors_and_is_listed_after_its_end() {
    let sandbox = sandbox().await;
    let kubectl = sandbox.kubectl();
    let empty = kimo(&kubectl, "history").await;
    assert_eq!((empty.code, empty.stdout.as_str()), (0, ""), "{empty:?}");
    assert_mentions(empty.stderr, &["No ended instances", "by default an hour"]);

    let alpha = running(&sandbox, "alpha", json!({"team": "=1+1,\"x\""})).await;
    running(&sandbox, "beta", json!({})).await;
    running(&sandbox, "alive", json!({})).await;
    let rule =
        json!({"apiGroups": ["kimo.kimo.io"], "resources": ["*"], "verbs": ["get", "patch"]});
    let alice = sandbox.account("alice", Rights::Namespace(json!([rule]))).await;
    kimo(&kubectl.clone().kubeconfig(alice), "extend alpha --by 5m").await.succeeded();
    eventually(async || {
        let detail = kubectl.stdout(["kimo", "status", "alpha"]).await?;
        let names_her = |line: &str| line.starts_with("DeadlineChanged") && line.contains("alice");
        ensure!(detail.lines().any(names_her), "{detail}");
        Ok(())
    })
    .await;

    kimo(&kubectl, "stop alpha").await.succeeded();
    sandbox.cut_short("beta").await;
    sandbox.wait_gone::<ChallengeInstance>("beta").await;
    eventually(async || {
        let all = kimo(&kubectl, "history --challenge web -o json").await.json();
        ensure!(all["lives"].as_array().unwrap().len() == 2, "{all:#}");
        Ok(())
    })
    .await;

    let beta = kimo(&kubectl, "history --team beta -o json").await.json();
    let [life] = beta["lives"].as_array().unwrap().as_slice() else { panic!("{beta:#}") };
    assert_eq!((&life["name"], &life["cause"]), (&json!("beta"), &json!("Expired")));
    assert_eq!(kimo(&kubectl, "history --challenge pwn -o json").await.json()["lives"], json!([]));
    assert_mentions(kimo(&kubectl, "history").await.stdout, &["EXTENSIONS", "alpha", "Expired"]);

    let csv = kimo(&kubectl, "history -o csv").await.stdout;
    assert!(csv.starts_with(r#""namespace","name","#) && csv.lines().count() == 3, "{csv}");
    let start = time::format(alpha.status().started_at.unwrap());
    let cells = format!(r#""alpha","web","'=1+1,""x""","","{start}","#);
    assert!(csv.lines().any(|line| line.contains(&cells) && line.ends_with(",1")), "{csv}");
}
