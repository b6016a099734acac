//! Policies as `kubectl kimo` shows them.

use kimo_core::ChallengeTemplate;
use kimo_tests::{Output, Rights};
use serde_json::{Value, json};

use super::limited;
use crate::fixture::{Sandbox, assert_mentions};
use crate::plugin::{Outcome, kimo};

/// The findings of a failed audit that are in the sandbox, as `kind name limit mode`.
#[track_caller]
fn findings(sandbox: &Sandbox, audit: &Output) -> Vec<String> {
    assert_eq!(audit.code, 1, "{audit:#?}");
    assert_mentions(&audit.stderr, &["error: policy_violation: "]);
    let report: Value = serde_json::from_str(&audit.stdout).unwrap();
    let all = report["findings"].as_array().unwrap().iter();
    all.filter(|found| found["namespace"] == sandbox.namespace)
        .map(|found| {
            ["kind", "name", "limit", "mode"].map(|key| found[key].as_str().unwrap()).join(" ")
        })
        .collect()
}

#[tokio::test]
async fn extend_and_set_expiry_report_the_policy() {
    let sandbox = limited(json!({"maxLifetime": "1h", "maxExtensions": 1})).await;
    sandbox
        .impose("trial", json!({"mode": "Warn", "limits": {"minTTL": "1m", "extendWindow": "1m"}}))
        .await;
    sandbox.run_instance("alpha", json!({})).await;
    let (kubectl, policy) = (sandbox.kubectl(), sandbox.policy_name("main"));

    for line in ["extend alpha 2h", "set-expiry alpha --ttl 2h", "set-expiry alpha --never"] {
        let output = kimo(&kubectl, line).await;
        assert_mentions(output.failed("policy_violation"), &[&policy, "maxLifetime to 1h"]);
    }
    let warned = kimo(&kubectl, "extend alpha --by 5m").await;
    assert_eq!(warned.code, 0, "{warned:#?}");
    assert_mentions(&warned.stderr, &["Warning: policy_violation", "extendWindow to 1m"]);
    let output = kimo(&kubectl, "extend alpha --by 5m").await;
    assert_mentions(output.failed("policy_violation"), &["maxExtensions to 1"]);
}

#[tokio::test]
async fn policy_shows_what_admission_does() {
    let sandbox = limited(json!({"maxLifetime": "20m"})).await;
    let limits = json!({"minTTL": "1m", "maxExtensions": 2});
    let trial = json!({"mode": "Warn", "exempt": {"users": ["alice"]}, "limits": limits});
    sandbox.impose("trial", trial).await;
    let [main, trial] = ["main", "trial"].map(|suffix| sandbox.policy_name(suffix));
    let kubectl = sandbox.kubectl();

    let shown = kimo(&kubectl, "policy -o json").await.json();
    let stamped = sandbox.template("pwn", json!({})).await["spec"].take();
    assert_eq!(shown["defaults"]["ttl"], json!({"value": stamped["ttl"], "policy": main}));
    let built_in = json!({"value": stamped["startupTimeout"], "policy": null});
    assert_eq!(shown["defaults"]["startupTimeout"], built_in);
    assert_eq!(shown["limits"]["enforce"]["maxLifetime"], json!({"value": "20m", "policy": main}));
    assert_eq!(shown["limits"]["warn"]["maxExtensions"], json!({"value": 2, "policy": trial}));

    assert_mentions(kimo(&kubectl, "policy").await.succeeded(), &[&main, &trial, "alice"]);
    assert_mentions(kimo(&kubectl, "policy -n default").await.succeeded(), &["default: none"]);
}

#[tokio::test]
async fn audit_lists_what_a_new_policy_would_not_admit() {
    let sandbox = Sandbox::new().await;
    let kubectl = sandbox.kubectl();
    sandbox.template("web", json!({"ttl": "10h", "instanceMode": "perPlayer"})).await;
    sandbox.run_instance("long", json!({"team": "red", "player": "a"})).await;
    sandbox.run_instance("fine", json!({"team": "red", "player": "b", "ttlOverride": "1h"})).await;
    sandbox.impose("main", json!({"limits": {"maxLifetime": "1h"}})).await;
    sandbox
        .impose(
            "trial",
            json!({"mode": "Warn", "limits": {"minTTL": "1m", "maxInstancesPerTeam": 1}}),
        )
        .await;

    let expected = [
        "template web maxLifetime Enforce",
        "instance long maxLifetime Enforce",
        "team red maxInstancesPerTeam Warn",
    ];
    for line in ["audit -o json", "audit -A -n default -o json"] {
        assert_eq!(findings(&sandbox, &kimo(&kubectl, line).await), expected, "{line}");
    }
    let text = kimo(&kubectl, "audit").await;
    assert_eq!((text.code, text.stdout.lines().count()), (1, 1 + expected.len()), "{text:#?}");

    sandbox.patch::<ChallengeTemplate>("web", json!({"spec": {"ttl": "1h"}})).await.accepted();
    assert_eq!(findings(&sandbox, &kimo(&kubectl, "audit -o json").await), expected[1..]);
    kimo(&kubectl, "set-expiry long --ttl 30m").await.succeeded();
    assert_eq!(findings(&sandbox, &kimo(&kubectl, "audit -o json").await), expected[2..]);
    sandbox.apply_policy("trial", json!({"mode": "Warn"})).await.accepted();
    let clean = kimo(&kubectl, "audit").await;
    assert_eq!((clean.code, clean.stdout.as_str()), (0, ""), "{clean:#?}");
    assert_mentions(clean.stderr, &["Nothing breaks", "1 template and 2 instances"]);
}

#[tokio::test]
async fn a_missing_right_or_namespace_is_named() {
    let sandbox = Sandbox::new().await;
    let list = json!({"apiGroups": ["kimo.kimo.io"], "resources": ["*"], "verbs": ["list"]});
    let get = json!({"apiGroups": [""], "resources": ["namespaces"], "verbs": ["get"]});
    let account =
        async |name, rights| sandbox.kubectl().kubeconfig(sandbox.account(name, rights).await);
    let local = account("local", Rights::Namespace(json!([list, get]))).await;
    let blind = account("blind", Rights::Cluster(json!([list]))).await;
    let reader = account("reader", Rights::Cluster(json!([list, get]))).await;

    for line in ["policy", "audit"] {
        assert_mentions(kimo(&local, line).await.failed("forbidden"), &["list lifecyclepolicies"]);
        assert_mentions(kimo(&blind, line).await.failed("forbidden"), &["get this namespace"]);
        kimo(&reader, &format!("{line} -o json")).await.json();
        let typo = kimo(&reader, &format!("{line} -n nowhere")).await;
        assert_mentions(typo.failed("not_found"), &[r#"no namespace "nowhere""#]);
    }
    assert_mentions(kimo(&reader, "audit -A").await.failed("forbidden"), &["list namespaces"]);
}
