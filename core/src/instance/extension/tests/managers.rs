//! After a request, the managed fields are as if KIMO had patched the spec itself.

use super::*;
use crate::fixtures::{managed, manager};

/// Each manager and its fields after `change`, on an instance with all that `before` lists.
fn managers_after(before: &[Value], change: Change) -> Value {
    let old = managed(running(&json!({"ttlOverride": "1h", "extendedUntil": at(4000)})), before);
    // The API server credits the annotation to its sender before admission sees the write.
    let mut entries = before.to_vec();
    if entries.last().unwrap()["manager"] != "kimo" {
        entries.push(json!({"manager": "kimo", "operation": "Update"}));
    }
    let credit = json!({"f:annotations": {"f:kimo.io/request": {}}});
    entries.last_mut().unwrap()["fieldsV1"]["f:metadata"] = credit;

    let request = Request::new("1", change).to_annotation();
    let new = annotated(managed(old.clone(), &entries), REQUEST_ANNOTATION, &request);
    Webhook::new().admit(&new, Some(&old)).unwrap().object["metadata"]["managedFields"].take()
}

fn kubectl(fields: &[&str]) -> Value {
    manager("kubectl", "Update", fields)
}

fn kimo(fields: &[&str]) -> Value {
    manager("kimo", "Update", fields)
}

#[test]
fn kimo_takes_the_field_that_it_writes_and_no_other() {
    let after = managers_after(&[kubectl(&["team", "ttlOverride"])], Ttl("2h".into()));
    assert_eq!(after, json!([kubectl(&["team"]), kimo(&["ttlOverride", "extendedUntil"])]));

    let after = managers_after(&[kubectl(&["extendedUntil"])], By("1m".into()));
    assert_eq!(after, json!([kimo(&["extendedUntil"])]));
}

#[test]
fn a_cleared_field_has_no_manager_left_to_conflict_with_the_next_apply() {
    let before = [kubectl(&["team"]), kimo(&["ttlOverride", "extendedUntil"])];
    let after = managers_after(&before, ExpireIn("1m".into()));
    assert_eq!(after, json!([kubectl(&["team"]), kimo(&["expiresAt"])]));
}

#[test]
fn a_request_that_changes_nothing_leaves_no_trace() {
    let before = [kubectl(&["team"])];
    assert_eq!(managers_after(&before, By("0s".into())), json!(before));
}

#[test]
fn the_entry_for_the_status_is_not_kimos_entry_for_the_spec() {
    let status = merged(kimo(&["other"]), &json!({"subresource": "status"}));
    let old = managed(running(&json!({})), std::slice::from_ref(&status));
    let stored = send(&Webhook::new(), &old, "1", By("1m".into())).unwrap().object;
    let new =
        json!({"apiVersion": "kimo.kimo.io/v1alpha1", "fieldsType": "FieldsV1", "time": at(0)});
    let expected = json!([status, merged(kimo(&["extendedUntil"]), &new)]);
    assert_eq!(stored["metadata"]["managedFields"], expected);
}
