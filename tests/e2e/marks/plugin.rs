//! `kubectl kimo` on objects of other kinds, and how it shows and mends violations.

use anyhow::ensure;
use chrono::{TimeDelta, Utc};
use kimo_core::time::{self, Time};
use kimo_tests::Rights;
use serde_json::{Value, json};

use super::{deadline_of, marked};
use crate::fixture::{Sandbox, assert_mentions, eventually, instance, tracked};
use crate::plugin::{Outcome, kimo};

async fn config_map(sandbox: &Sandbox, name: &str, ttl: Option<&str>) -> Option<Time> {
    deadline_of(&sandbox.create(marked("ConfigMap", name, ttl)).await.accepted())
}

async fn deadline(sandbox: &Sandbox, name: &str) -> Option<Time> {
    deadline_of(&sandbox.read(&format!("configmap/{name}")).await.unwrap())
}

/// Writes a policy for the sandbox's namespace. The plugin sees it at once, and admission may not.
async fn impose(sandbox: &Sandbox, mut spec: Value) {
    spec["namespaceSelector"] =
        json!({"matchLabels": {"kubernetes.io/metadata.name": sandbox.namespace}});
    sandbox.kubectl().apply(&[policy(&sandbox.namespace, &spec)]).await.unwrap();
}

fn policy(name: &str, spec: &Value) -> Value {
    json!({"apiVersion": "kimo.kimo.io/v1alpha1", "kind": "LifecyclePolicy", "metadata": {"name": name}, "spec": spec})
}

#[tokio::test]
async fn extend_and_set_expiry_take_any_spelling_of_a_kind_also_beside_instances() {
    let sandbox = Sandbox::with_expiry().await;
    let kubectl = sandbox.kubectl();
    let start = config_map(&sandbox, "a", Some("1h")).await.unwrap();
    for kind in ["configmaps", "ConfigMap", "cm"] {
        let output = kimo(&kubectl, &format!("extend {kind}/a --by 1d")).await;
        assert!(output.succeeded().starts_with("configmap/a: deadline "), "{output:?}");
    }
    let extended = start + TimeDelta::days(3);
    let forecast = kimo(&kubectl, "set-expiry cm/a --never --dry-run -o json").await.json();
    assert_eq!((&forecast["kind"], &forecast["expires_at"]), (&json!("ConfigMap"), &Value::Null));
    assert_eq!(forecast["previous_expires_at"], time::format(extended));
    let typo = kimo(&kubectl, "extend cm/a configmapz/a --by 1h").await;
    assert_mentions(typo.failed("invalid_request"), &[r#"did you mean "configmaps""#]);
    kimo(&kubectl, "extend cm/gone --by 1h").await.failed("not_found");
    assert_eq!(deadline(&sandbox, "a").await, Some(extended));

    sandbox.template("web", json!({})).await;
    sandbox.run_instance("alpha", json!({})).await;
    let line = "extend alpha challengeinstances/alpha cm/a configmap/a --by 1h";
    let mixed = kimo(&kubectl, line).await;
    assert_eq!((mixed.code, mixed.stdout.lines().count()), (0, 2), "{mixed:?}");
    assert_mentions(mixed.stderr, &["2 of 2 objects"]);
    assert_eq!(deadline(&sandbox, "a").await, Some(extended + TimeDelta::hours(1)));

    let namespace = format!("ns/{}", sandbox.namespace);
    let set = kimo(&kubectl, &format!("set-expiry {namespace} --ttl 7d -o json")).await.json();
    let shown = kimo(&kubectl, &format!("status {namespace} -o json")).await.json();
    assert!(set["expires_at"].is_string() && set["expires_at"] == shown["expires_at"], "{shown}");
}

#[tokio::test]
async fn a_kind_that_is_off_is_named_and_left_as_it_was() {
    let sandbox = Sandbox::with_expiry().await;
    sandbox.kubectl().apply(&[marked("Secret", "a", None)]).await.unwrap();
    let before = sandbox.read("secret/a").await.unwrap();
    let output = kimo(&sandbox.kubectl(), "set-expiry secret/a --ttl 1h").await;
    assert_mentions(output.failed("invalid_request"), &["add secrets to the chart's expiry.kinds"]);
    let after = sandbox.read("secret/a").await.unwrap();
    assert_eq!(after["metadata"]["annotations"], before["metadata"]["annotations"]);
    let listed = kimo(&sandbox.kubectl(), "status --kind secrets").await;
    assert_mentions(listed.stderr, &["expiry.kinds lacks secrets", "No marked secrets"]);
}

#[tokio::test]
async fn status_shows_what_ends_when_and_why_a_mark_is_ignored() {
    let sandbox = Sandbox::with_expiry().await;
    let kubectl = sandbox.kubectl();
    for (name, ttl) in [("late", Some("7d")), ("plain", None), ("soon", Some("1h"))] {
        config_map(&sandbox, name, ttl).await;
    }
    sandbox.create(tracked(marked("ConfigMap", "argo", Some("1h")))).await.accepted();
    impose(&sandbox, json!({"kinds": ["configmaps"], "limits": {"maxLifetime": "1d"}})).await;

    for (flags, expected) in [
        ("", "configmap/soon\nconfigmap/late\nconfigmap/argo\n"),
        ("--expiring-within 1d", "configmap/soon\n"),
        ("-l nothing=this", ""),
    ] {
        let output = kimo(&kubectl, &format!("status --kind cm -o name {flags}")).await;
        assert_eq!(output.succeeded(), expected);
    }
    let table = kimo(&kubectl, "status --kind cm -A -o wide").await;
    assert_mentions(table.succeeded(), &[&sandbox.namespace, "ignored", "Argo CD", "maxLifetime"]);
    let late = kimo(&kubectl, "status cm/late").await;
    assert_mentions(
        late.succeeded(),
        &["will be deleted in", "kimo.io/ttl=7d", "Violation (Enforce)", "At the latest"],
    );
    sandbox.wait_events(&sandbox.namespace, "argo", "MarkIgnored", 1).await;
    assert_mentions(
        kimo(&kubectl, "status cm/argo").await.succeeded(),
        &["is ignored", "MarkIgnored"],
    );
    kimo(&kubectl, "status cm/gone").await.failed("not_found");
    for flags in ["--kind cm --watch", "--kind cm --team a", "--kind cm soon", "cm/soon -A"] {
        assert_eq!(kimo(&kubectl, &format!("status {flags}")).await.code, 2, "{flags}");
    }

    let rules = json!([{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get", "list"]}]);
    let reader =
        sandbox.kubectl().kubeconfig(sandbox.account("reader", Rights::Namespace(rules)).await);
    assert_mentions(kimo(&reader, "status --kind cm").await.succeeded(), &["soon"]);
    assert_mentions(kimo(&reader, "status cm/late").await.succeeded(), &["Not read: policies"]);
}

#[tokio::test]
async fn audit_fix_shortens_only_marked_lives_and_only_when_told_to() {
    let sandbox = Sandbox::with_expiry().await;
    let kubectl = sandbox.kubectl();
    let long = config_map(&sandbox, "long", Some("7d")).await;
    let fine = config_map(&sandbox, "fine", Some("1h")).await;
    config_map(&sandbox, "plain", None).await;
    sandbox.create(tracked(marked("ConfigMap", "argo", Some("1h")))).await.accepted();
    impose(&sandbox, json!({"kinds": ["configmaps"], "limits": {"maxLifetime": "1d"}})).await;

    let audit = kimo(&kubectl, "audit -o json").await;
    let report: Value = serde_json::from_str(&audit.stdout).unwrap();
    assert_eq!((audit.code, report["findings"].as_array().unwrap().len()), (1, 1), "{audit:?}");
    assert!(report["findings"][0]["name"] == "long" && report["ignored"][0]["name"] == "argo");
    assert_mentions(kimo(&kubectl, "policy").await.succeeded(), &["Policies for configmaps"]);
    let coverage = kimo(&kubectl, "policy -A -o json").await.json();
    let uncovered = coverage["uncovered"].as_array().unwrap();
    assert!(
        uncovered.contains(&json!("default")) && !uncovered.contains(&json!(sandbox.namespace))
    );

    let unasked = kimo(&kubectl, "audit --fix").await;
    assert_mentions(unasked.stderr, &["To shorten configmaps long", "add --yes"]);
    assert_eq!((unasked.code, deadline(&sandbox, "long").await), (1, long));
    let fixed = kimo(&kubectl, "audit --fix --yes").await;
    assert_eq!(fixed.code, 0, "{fixed:?}");
    let cut = long.unwrap() - deadline(&sandbox, "long").await.unwrap();
    assert!((cut - TimeDelta::days(6)).abs() <= TimeDelta::seconds(1), "{cut}");
    assert_eq!((deadline(&sandbox, "fine").await, deadline(&sandbox, "plain").await), (fine, None));
    assert_eq!(kimo(&kubectl, "audit").await.code, 0);
}

#[tokio::test]
async fn violations_show_and_a_fix_leaves_ten_minutes_and_names_what_it_cannot_mend() {
    let sandbox = Sandbox::new().await;
    let kubectl = sandbox.kubectl();
    sandbox.template("web", json!({"ttl": "3h"})).await;
    sandbox.run_instance("long", json!({})).await;
    sandbox.run_instance("brief", json!({"ttlOverride": "9m"})).await;
    sandbox.create(tracked(instance("synced", json!({})))).await.accepted();
    eventually(async || {
        let synced = sandbox.read("challengeinstance/synced").await.unwrap();
        ensure!(synced["status"]["phase"] == "Running");
        Ok(())
    })
    .await;
    impose(&sandbox, json!({"limits": {"maxLifetime": "5m"}})).await;
    assert_mentions(kimo(&kubectl, "status").await.succeeded(), &["VIOLATES", "maxLifetime"]);
    assert_mentions(kimo(&kubectl, "status long").await.succeeded(), &["Violation (Enforce)"]);
    assert_mentions(kimo(&kubectl, "templates").await.succeeded(), &["is too long"]);

    let asked = Utc::now();
    let output = kimo(&kubectl, "audit --fix --yes -o json").await;
    assert_eq!(output.code, 1, "{output:?}");
    let said =
        ["Cannot fix template web", "Argo CD applies it", "ends soon anyway", "gets 10m from now"];
    assert_mentions(&output.stderr, &said);
    let list: Value = serde_json::from_str(&output.stdout).unwrap();
    assert_eq!(list["items"].as_array().unwrap().len(), 1, "{output:?}");
    let end = time::parse(list["items"][0]["expires_at"].as_str().unwrap()).unwrap();
    assert!((598..660).contains(&(end - asked).num_seconds()), "{end}");
}

#[tokio::test]
async fn validate_judges_marks_with_and_without_the_cluster() {
    let sandbox = Sandbox::with_expiry().await;
    let spec = json!({"kinds": ["configmaps"], "limits": {"maxLifetime": "1d"}});
    let documents = [
        marked("ConfigMap", "fine", Some("1h")),
        marked("ConfigMap", "long", Some("7d")),
        marked("ConfigMap", "plain", None),
        marked("Namespace", "default", Some("1h")),
        marked("Secret", "bad", Some("2days")),
        marked("Secret", "other", None),
        policy("short", &spec),
    ];
    let kubectl = sandbox.kubectl().stdin(documents.map(|it| it.to_string()).join("\n"));
    for flags in ["", "--cluster"] {
        let output = kimo(&kubectl, &format!("validate -f - -o json {flags}")).await;
        let report: Value = serde_json::from_str(&output.stdout).unwrap();
        let errors =
            report["findings"].as_array().unwrap().iter().filter(|it| it["severity"] == "error");
        let errors: Vec<_> = errors.map(|it| json!([it["name"], it["code"]])).collect();
        let expected = json!([
            ["long", "policy_violation"],
            ["plain", "policy_violation"],
            ["default", "invalid_request"],
            ["bad", "invalid_ttl"],
        ]);
        assert_eq!((output.code, json!(errors), &report["skipped"]), (1, expected, &json!(1)));
    }
}
