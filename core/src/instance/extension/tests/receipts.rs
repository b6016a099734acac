//! The request annotation, and the receipts that make a retry harmless.

use super::*;
use crate::resources::keys::RECEIPTS_ANNOTATION;

fn minute() -> Change {
    By("1m".into())
}

fn extended(times: usize) -> Value {
    let webhook = Webhook::new();
    let extend = |old, id: usize| send(&webhook, &old, &id.to_string(), minute()).unwrap().object;
    (0..times).fold(running(&json!({})), extend)
}

fn annotation<'a>(object: &'a Value, key: &str) -> &'a Value {
    &object["metadata"]["annotations"][key]
}

#[test]
fn a_request_leaves_a_receipt_and_is_not_stored() {
    let stored = extended(1);
    let receipt = Request::new("0", minute()).receipt(&typed(&stored).metadata).unwrap();
    assert_eq!((receipt.at, receipt.from, receipt.to), (NOW, Some(later(1700)), Some(later(1760))));
    assert_eq!(Request::new("other", minute()).receipt(&typed(&stored).metadata), None);
    assert!(annotation(&stored, REQUEST_ANNOTATION).is_null());
}

#[test]
fn twenty_requests_add_twenty_minutes_and_no_retry_adds_more() {
    let stored = extended(20);
    assert_eq!(left(&Webhook::new(), &stored), Some(1700 + 20 * 60));
    // A retry succeeds even after the deadline, since the request did.
    for (id, seconds) in [("0", 0), ("19", 0), ("7", 9000)] {
        let webhook = Webhook { now: later(seconds), ..Webhook::new() };
        assert_eq!(send(&webhook, &stored, id, minute()).unwrap().object, stored, "{id}");
    }
}

#[test]
fn at_the_limit_a_request_waits_and_no_receipt_is_dropped_early() {
    let full = extended(200);
    let after =
        |seconds, id| send(&Webhook { now: later(seconds), ..Webhook::new() }, &full, id, minute());
    assert_eq!(errors(&after(300, "new")), "invalid_request kimo.io/request");
    assert_eq!(after(300, "0").unwrap().object, full);
    let stored = typed(&after(301, "new").unwrap().object);
    let has_receipt = |id| Request::new(id, minute()).receipt(&stored.metadata).is_some();
    assert_eq!((has_receipt("199"), has_receipt("new")), (false, true));
}

#[test]
fn only_admission_writes_receipts() {
    let stored = extended(1);
    let genuine = annotation(&stored, RECEIPTS_ANNOTATION);
    let created = Webhook::new().create(&stored).unwrap().object;
    assert!(genuine.is_string() && annotation(&created, RECEIPTS_ANNOTATION).is_null());
    for forged in [json!("[]"), json!("junk"), Value::Null] {
        let patch = json!({"metadata": {"annotations": {RECEIPTS_ANNOTATION: forged}}});
        let new = Webhook::new().admit(&merged(stored.clone(), &patch), Some(&stored)).unwrap();
        assert_eq!(annotation(&new.object, RECEIPTS_ANNOTATION), genuine, "{forged}");
    }
}

#[test]
fn a_malformed_request_is_refused() {
    let old = running(&json!({}));
    for text in [
        "2h",
        r#"{"id": "1"}"#,
        r#"{"id": "1", "change": {"for": "2h"}}"#,
        r#"{"id": "1", "change": {"by": "2h", "in": "2h"}}"#,
        r#"{"id": "1", "change": {"by": "2h"}, "force": true}"#,
        &Request::new("", minute()).to_annotation(),
        &Request::new("x".repeat(65), minute()).to_annotation(),
        &Request::new("1", By("1s".repeat(600))).to_annotation(),
    ] {
        let new = annotated(old.clone(), REQUEST_ANNOTATION, text);
        let verdict = Webhook::new().admit(&new, Some(&old));
        assert_eq!(errors(&verdict), "invalid_request kimo.io/request", "{text}");
    }
}

#[test]
fn a_request_counts_only_in_the_update_that_brings_it() {
    let request = Request::new("1", minute()).to_annotation();
    let object = annotated(running(&json!({})), REQUEST_ANNOTATION, &request);
    assert_eq!(errors(&Webhook::new().create(&object)), "invalid_request kimo.io/request");

    let stored = Webhook::new().admit(&object, Some(&object)).unwrap().object;
    assert_eq!(stored["spec"], object["spec"]);
    assert!(annotation(&stored, REQUEST_ANNOTATION).is_null());
}
