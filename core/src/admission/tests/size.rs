use super::*;
use crate::fixtures::{annotated, object_json};
use crate::instance::extension::{Change, Request};
use crate::resources::keys::{RECEIPTS_ANNOTATION, REQUEST_ANNOTATION};

const KIB: usize = 1024;

fn text(kib: usize) -> String {
    "x".repeat(kib * KIB)
}

fn env(kib: usize) -> Value {
    json!({"env": [{"name": "A", "value": text(kib)}]})
}

fn webhook() -> Webhook {
    Webhook::with_template(&json!({"container": env(0)}))
}

fn extended(old: &Value, id: &str) -> Value {
    let request = Request::new(id, Change::By("1s".to_owned())).to_annotation();
    let write = annotated(old.clone(), REQUEST_ANNOTATION, &request);
    webhook().admit(&write, Some(old)).unwrap().object
}

#[test]
fn each_kind_has_a_limit_that_is_named_and_the_content_is_not() {
    let names = |kib: usize| (0..kib * 16).map(|n| format!("c{n:060}")).collect::<Vec<_>>();
    let objects = |kib: usize| {
        let selector =
            json!({"matchExpressions": [{"key": "a", "operator": "In", "values": names(kib)}]});
        [
            manifest(&env(kib)),
            template_json(&json!({"container": env(kib)})),
            object_json("ChallengeSet", "set", &json!({"challenges": names(kib)})),
            object_json("LifecyclePolicy", "policy", &json!({"namespaceSelector": selector})),
        ]
    };
    for (index, limit) in [64, 256, 128, 64].into_iter().enumerate() {
        let fits = objects(limit - 1);
        assert_eq!(crate::admission::Write::new(&fits[index], None).check_size(), Ok(()));
        let verdict = webhook().create(&objects(limit)[index]);
        assert_eq!(errors(&verdict), "invalid_request spec");
        let message = verdict.unwrap_err().to_string();
        assert!(message.contains(&format!("limit of {limit} KiB")), "{message}");
        assert!(message.len() < 200, "{message}");
    }
}

#[test]
fn metadata_and_escapes_count() {
    let many: Vec<_> = (0..2000).map(|n| format!("example.org/n{n}")).collect();
    let labels: Value = many.iter().map(|key| (key.clone(), "")).collect();
    let escaped = json!({"env": [{"name": "A", "value": "<".repeat(11 * KIB)}]});
    for (patch, field) in [
        (json!({"metadata": {"annotations": {"a": text(128)}}}), "metadata.annotations"),
        (json!({"metadata": {"annotations": {"kimo.io/a": text(256)}}}), "metadata.annotations"),
        (json!({"metadata": {"labels": labels}}), "metadata"),
        (json!({"metadata": {"finalizers": many}}), "metadata"),
        (json!({"spec": escaped}), "spec"),
    ] {
        let verdict = webhook().create(&merged(manifest(&json!({})), &patch));
        assert_eq!(errors(&verdict), format!("invalid_request {field}"));
    }
}

#[test]
fn what_admission_adds_never_trips_a_limit() {
    let mut stored = annotated(running(&env(63)), "a", &text(128)[1..]);
    let room = 64 * KIB - stored["spec"].to_string().len();
    stored["spec"]["env"][0]["value"] = json!("x".repeat(63 * KIB + room));
    stored = annotated(stored, "kimo.io/other", &text(8));
    // The longest receipts, as each of these characters takes six bytes in JSON.
    let id = "\u{1}".repeat(64);
    let receipt = json!({"id": id, "at": at(0), "from": at(1), "to": at(2)});
    stored = annotated(stored, RECEIPTS_ANNOTATION, &json!(vec![receipt; 199]).to_string());

    assert!(extended(&stored, &"\u{2}".repeat(64))["spec"]["extendedUntil"].is_string());
}

#[test]
fn an_object_that_is_too_large_already_may_change_but_not_grow() {
    let stored = extended(&annotated(running(&env(1000)), "a", &text(200)), "1");
    for (patch, expected) in [
        (json!({"spec": {"lifecycle": {"shutdownTime": at(60)}}}), "ok"),
        (json!({"spec": env(999)}), "ok"),
        (json!({"metadata": {"annotations": {"kimo.io/restart": "1"}}}), "ok"),
        (json!({"metadata": {"annotations": {"a": text(199)}, "finalizers": ["a/b"]}}), "ok"),
        (json!({"spec": env(1001)}), "invalid_request spec"),
        (json!({"metadata": {"annotations": {"b": ""}}}), "invalid_request metadata.annotations"),
    ] {
        let verdict = webhook().admit(&merged(stored.clone(), &patch), Some(&stored));
        assert_eq!(errors(&verdict), expected);
    }
}
