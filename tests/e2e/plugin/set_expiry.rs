//! The three forms of `set-expiry`, and instances that have a manifest.

use chrono::Utc;
use kimo_core::{ChallengeInstance, time};
use serde_json::json;

use super::{HOUR, MINUTE, Outcome, applied, deadline, expiry_fields, kimo, moved, running};
use super::{sandbox, settled, tracked};

const FAR: &str = "2099-03-01T18:00:00Z";

#[tokio::test]
async fn a_ttl_counts_from_now_and_may_shorten() {
    let sandbox = sandbox().await;
    let before =
        running(&sandbox, "alpha", json!({"ttlOverride": "2h", "extendedUntil": FAR})).await;

    let asked = Utc::now();
    let output = kimo(&sandbox.kubectl(), "set-expiry alpha --ttl 20m").await;
    let answered = Utc::now();

    let after = settled(&sandbox, "alpha").await;
    let (new, span) = (deadline(&after), MINUTE * 20);
    assert!(output.succeeded().starts_with(&moved("alpha", deadline(&before), new)), "{output:?}");
    assert!(asked + span <= new && new.timestamp() <= (answered + span).timestamp() + 1, "{new}");
    assert_eq!(expiry_fields(&after), json!({"expiresAt": time::format(new)}));
}

#[tokio::test]
async fn a_time_is_written_as_typed() {
    let sandbox = sandbox().await;
    let before =
        running(&sandbox, "alpha", json!({"ttlOverride": "2h", "extendedUntil": FAR})).await;

    let output = kimo(&sandbox.kubectl(), "set-expiry alpha --at 2098-03-01T19:00:00+01:00").await;

    let new = time::parse("2098-03-01T18:00:00Z").unwrap();
    assert!(output.succeeded().starts_with(&moved("alpha", deadline(&before), new)), "{output:?}");
    let after = settled(&sandbox, "alpha").await;
    assert_eq!(expiry_fields(&after), json!({"expiresAt": "2098-03-01T19:00:00+01:00"}));
    assert_eq!(deadline(&after), new);
}

#[tokio::test]
async fn never_removes_the_deadline() {
    let sandbox = sandbox().await;
    let soon = time::format(Utc::now() + HOUR);
    running(&sandbox, "alpha", json!({"expiresAt": soon, "extendedUntil": FAR})).await;
    let kubectl = sandbox.kubectl();

    let output = kimo(&kubectl, "set-expiry alpha --never").await;

    assert_eq!(output.succeeded(), format!("alpha: deadline {FAR} -> none\n"));
    let after = settled(&sandbox, "alpha").await;
    assert_eq!(expiry_fields(&after), json!({"ttlOverride": "0s"}));
    assert_eq!(after.status().expires_at, None);
    let again = kimo(&kubectl, "set-expiry alpha --ttl 0s").await;
    assert_eq!(again.succeeded(), "alpha: nothing changed; it has no deadline\n");
    kimo(&kubectl, "extend alpha --by 5m").await.failed("not_an_extension");
}

#[tokio::test]
async fn an_instance_ends_at_the_expiry_that_was_set() {
    let sandbox = sandbox().await;
    running(&sandbox, "alpha", json!({})).await;
    let kubectl = sandbox.kubectl();

    kimo(&kubectl, "set-expiry alpha --at 2001-03-01T18:00:00Z").await.failed("invalid_expires_at");
    kimo(&kubectl, "set-expiry alpha --ttl -1s").await.failed("invalid_ttl");
    kimo(&kubectl, "set-expiry alpha --ttl 5s").await.succeeded();

    sandbox.wait_gone::<ChallengeInstance>("alpha").await;
    kimo(&kubectl, "set-expiry alpha --never").await.failed("not_found");
}

#[tokio::test]
async fn a_tracked_instance_is_changed_in_git() {
    let sandbox = sandbox().await;
    tracked(&sandbox, "alpha").await;

    for words in ["--ttl 1h", &format!("--at {FAR}"), "--never"] {
        let output = kimo(&sandbox.kubectl(), &format!("set-expiry alpha {words}")).await;
        assert!(output.failed("invalid_request").contains("change its manifest"), "{output:?}");
    }
    assert_eq!(expiry_fields(&sandbox.get("alpha").await), json!({}));
}

#[tokio::test]
async fn an_applied_instance_changes_with_a_warning() {
    let sandbox = sandbox().await;
    let before = applied(&sandbox, "alpha", json!({"ttlOverride": "1h"})).await;

    let output = kimo(&sandbox.kubectl(), &format!("set-expiry alpha --at {FAR}")).await;

    let warning = "Warning: the manifest that this instance was applied from is now out of date\n";
    assert_eq!((output.code, output.stderr.as_str()), (0, warning));
    let new = time::parse(FAR).unwrap();
    assert!(output.stdout.starts_with(&moved("alpha", deadline(&before), new)), "{output:?}");
    assert_eq!(expiry_fields(&sandbox.get("alpha").await), json!({"expiresAt": FAR}));
}
