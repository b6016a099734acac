//! The four forms of `extend`, and each of its refusals.

use std::collections::BTreeSet;

use chrono::Utc;
use kimo_core::keys::REQUEST_ANNOTATION;
use kimo_core::{ChallengeInstance, Phase, time};
use kimo_tests::Rights;
use kube::ResourceExt;
use serde_json::json;

use super::{HOUR, MINUTE, Outcome, applied, deadline, expiry_fields, kimo, moved, reaches};
use super::{running, sandbox, settled, tracked};

#[tokio::test]
async fn a_ttl_is_the_whole_life_and_is_written_as_typed() {
    let sandbox = sandbox().await;
    for (name, words) in [("plain", "120m"), ("flag", "--ttl 120m")] {
        let before = running(&sandbox, name, json!({})).await;
        let output = kimo(&sandbox.kubectl(), &format!("extend {name} {words}")).await;

        let end = before.status().started_at.unwrap() + HOUR * 2;
        assert!(output.succeeded().starts_with(&moved(name, deadline(&before), end)), "{output:?}");
        let after = settled(&sandbox, name).await;
        assert_eq!(expiry_fields(&after), json!({"ttlOverride": "120m", "extendedUntil": end}));
        assert_eq!(deadline(&after), end);
    }
}

#[tokio::test]
async fn a_ttl_goes_to_extended_until_where_an_override_would_not_hold() {
    let sandbox = sandbox().await;
    let soon = time::format(Utc::now() + HOUR);
    for before in [
        tracked(&sandbox, "tracked").await,
        applied(&sandbox, "applied", json!({"ttlOverride": "1h"})).await,
        running(&sandbox, "absolute", json!({"expiresAt": soon})).await,
    ] {
        let name = before.name_any();
        kimo(&sandbox.kubectl(), &format!("extend {name} 2h")).await.succeeded();

        let end = before.status().started_at.unwrap() + HOUR * 2;
        let mut fields = expiry_fields(&before);
        fields["extendedUntil"] = json!(time::format(end));
        let after = settled(&sandbox, &name).await;
        assert_eq!((expiry_fields(&after), deadline(&after)), (fields, end), "{name}");
    }
}

#[tokio::test]
async fn by_counts_from_the_deadline_and_needs_only_the_right_to_patch() {
    let sandbox = sandbox().await;
    let old = deadline(&running(&sandbox, "alpha", json!({})).await);
    let rule = json!({
        "apiGroups": ["kimo.kimo.io"], "resources": ["challengeinstances"], "verbs": ["patch"],
    });
    let account = sandbox.account("patcher", Rights::Namespace(json!([rule]))).await;

    let output = kimo(&sandbox.kubectl().kubeconfig(account), "extend alpha --by 30m").await;

    let new = old + MINUTE * 30;
    assert!(output.succeeded().starts_with(&moved("alpha", old, new)), "{output:?}");
    let after = settled(&sandbox, "alpha").await;
    assert_eq!(expiry_fields(&after), json!({"extendedUntil": time::format(new)}));
    assert_eq!(deadline(&after), new);
    assert!(!after.annotations().contains_key(REQUEST_ANNOTATION));
    let managers: Vec<_> = (after.managed_fields().iter())
        .filter(|entry| !json!(entry.fields_v1)["f:spec"]["f:extendedUntil"].is_null())
        .map(|entry| entry.manager.as_deref())
        .collect();
    assert_eq!(managers, [Some("kimo")]);
}

#[tokio::test]
async fn a_plus_sign_adds_and_a_total_that_adds_nothing_points_to_by() {
    let sandbox = sandbox().await;
    let mut old = deadline(&running(&sandbox, "alpha", json!({})).await);
    let kubectl = sandbox.kubectl();

    for line in ["extend alpha 30m", "extend --all 30m"] {
        let total = kimo(&kubectl, line).await;
        assert!(total.code == 0 && total.stdout.contains("nothing changed"), "{total:?}");
        assert!(total.stderr.contains("use --by"), "{total:?}");
    }
    for words in ["alpha +30m", "alpha --ttl +30m", "--all +30m"] {
        let (output, new) = (kimo(&kubectl, &format!("extend {words}")).await, old + MINUTE * 30);
        assert!(output.succeeded().starts_with(&moved("alpha", old, new)), "{output:?}");
        old = new;
    }
    assert_eq!(deadline(&settled(&sandbox, "alpha").await), old);
}

#[tokio::test]
async fn in_counts_from_now() {
    let sandbox = sandbox().await;
    let old = deadline(&running(&sandbox, "alpha", json!({})).await);

    let asked = Utc::now();
    let report = kimo(&sandbox.kubectl(), "extend alpha --in 1h -o json").await.json();
    let answered = Utc::now();

    let after = settled(&sandbox, "alpha").await;
    let new = deadline(&after);
    assert!(asked + HOUR <= new && new.timestamp() <= (answered + HOUR).timestamp() + 1, "{new}");
    assert_eq!(expiry_fields(&after), json!({"extendedUntil": time::format(new)}));
    assert_eq!(report["changed"], true);
    assert_eq!(report["previous_expires_at"], time::format(old));
    assert_eq!(report["expires_at"], time::format(new));
    let left = report["seconds_left"].as_i64().unwrap();
    assert!(((new - answered).num_seconds() - 1..=3600).contains(&left), "{left}");
}

#[tokio::test]
async fn until_takes_any_offset_and_asking_again_changes_nothing() {
    let sandbox = sandbox().await;
    let old = deadline(&running(&sandbox, "alpha", json!({})).await);
    let line = "extend alpha --until 2099-03-01T19:00:00+01:00";
    let new = time::parse("2099-03-01T18:00:00Z").unwrap();

    let first = kimo(&sandbox.kubectl(), line).await;
    assert!(first.succeeded().starts_with(&moved("alpha", old, new)), "{first:?}");
    let after = settled(&sandbox, "alpha").await;
    assert_eq!(expiry_fields(&after), json!({"extendedUntil": "2099-03-01T18:00:00Z"}));
    assert_eq!(deadline(&after), new);

    let second = kimo(&sandbox.kubectl(), line).await;
    let unchanged = "alpha: nothing changed; the deadline stays 2099-03-01T18:00:00Z (";
    assert!(second.succeeded().starts_with(unchanged), "{second:?}");
    let stored: ChallengeInstance = sandbox.get("alpha").await;
    assert_eq!(stored.resource_version(), after.resource_version());
}

#[tokio::test]
async fn before_the_start_a_ttl_can_grow_but_there_is_no_deadline_to_add_to() {
    let sandbox = sandbox().await;
    sandbox.drive_pods_by_hand().await;
    sandbox.instance("alpha", json!({})).await;
    reaches(&sandbox, "alpha", Phase::Creating).await;
    let kubectl = sandbox.kubectl();

    kimo(&kubectl, "extend alpha --by 30m").await.failed("not_started");
    kimo(&kubectl, "extend alpha 10m").await.failed("not_an_extension");
    let output = kimo(&kubectl, "extend alpha 2h").await;

    assert_eq!(output.succeeded(), "alpha: not started yet; its TTL is now 2h\n");
    assert_eq!(expiry_fields(&sandbox.get("alpha").await)["ttlOverride"], "2h");
}

#[tokio::test]
async fn each_refusal_has_its_code_and_changes_nothing() {
    let sandbox = sandbox().await;
    let hard_stop = time::format(Utc::now() + HOUR);
    running(&sandbox, "alpha", json!({"lifecycle": {"shutdownTime": hard_stop}})).await;
    let retained = json!({"ttlOverride": "1s", "lifecycle": {"shutdownPolicy": "Retain"}});
    sandbox.instance("ended", retained).await;
    reaches(&sandbox, "ended", Phase::Expired).await;

    for (words, code, way_out) in [
        ("alpha 2days", "invalid_ttl", r#"write "48h""#),
        ("alpha --in 30", "invalid_ttl", r#"write "30m""#),
        ("alpha --by -5m", "invalid_ttl", "is negative"),
        ("alpha -5m", "invalid_ttl", "is negative"),
        ("alpha --until 2099-03-01T18:00", "invalid_expires_at", "2099-03-01T18:00:00Z"),
        ("alpha --until 2001-03-01T18:00:00Z", "invalid_expires_at", "write a time after"),
        ("alpha 10m", "not_an_extension", "use --by"),
        ("alpha --in 1m", "not_an_extension", "use set-expiry"),
        ("alpha --by 2h", "not_an_extension", &hard_stop),
        ("ended --by 5m", "instance_expired", "launch a new one"),
        ("nobody --by 5m", "not_found", "kubectl kimo status -A"),
        ("alpha --by 5m -n nowhere", "not_found", r#"namespace "nowhere""#),
        ("alpha/status --by 5m", "invalid_request", "has no kind"),
        ("alpha?x --by 5m", "not_found", "lower-case letters"),
        ("alpha --by 5m -n ../..", "invalid_request", "check its spelling"),
    ] {
        let output = kimo(&sandbox.kubectl(), &format!("extend {words}")).await;
        assert!(output.failed(code).contains(way_out), "{words}: {output:?}");
    }
    assert_eq!(expiry_fields(&sandbox.get("alpha").await), json!({}));
    assert_eq!(expiry_fields(&sandbox.get("ended").await), json!({"ttlOverride": "1s"}));
}

#[tokio::test]
async fn twenty_at_once_add_twenty_minutes() {
    let sandbox = sandbox().await;
    let old = deadline(&running(&sandbox, "alpha", json!({})).await);
    let kubectl = sandbox.kubectl();

    let all = (0..20).map(|_| kimo(&kubectl, "extend alpha --by 1m -o json"));
    let outputs = futures::future::join_all(all).await;

    let reported: BTreeSet<_> =
        outputs.iter().map(|output| output.json()["expires_at"].to_string()).collect();
    let steps = (1..=20).map(|step| json!(time::format(old + MINUTE * step)).to_string());
    assert_eq!(reported, steps.collect(), "each must report its own minute");
    assert_eq!(deadline(&settled(&sandbox, "alpha").await), old + MINUTE * 20);
}
