//! Both webhooks answer any write, and never in a way that makes a tool recreate the object.
//!
//! An input is `{"object": …, "oldObject": …}`, so that no effort goes into the envelope.
#![no_main]
#![expect(clippy::unwrap_used, reason = "a panic is how a target reports a finding")]

use std::sync::{Arc, LazyLock};

use kimo_core::context::Policies;
use kimo_core::{ChallengeTemplate, LifecyclePolicy, RuleContext, time};
use serde_json::json;

const ENVELOPE: &str = r#"{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
    "uid": "1", "name": "a", "namespace": "default", "operation": "UPDATE", "userInfo": {}, "dryRun": false,
    "kind": {"group": "kimo.kimo.io", "version": "v1alpha1", "kind": "ChallengeInstance"},
    "resource": {"group": "kimo.kimo.io", "version": "v1alpha1", "resource": "challengeinstances"},"#;

static TEMPLATE: LazyLock<ChallengeTemplate> = LazyLock::new(|| {
    let container = json!({"image": "web", "env": [{"name": "LEVEL", "value": "1"}]});
    let spec = json!({"ttl": "30m", "container": container});
    ChallengeTemplate::new("web", serde_json::from_value(spec).unwrap())
});

static POLICIES: LazyLock<Policies> = LazyLock::new(|| {
    let limits =
        json!({"minTTL": "5m", "maxLifetime": "4h", "maxExtensions": 3, "extendWindow": "1h"});
    let policy =
        LifecyclePolicy::new("all", serde_json::from_value(json!({"limits": limits})).unwrap());
    Policies::of(vec![Arc::new(policy)], &std::collections::BTreeMap::new())
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some(fields) = input.strip_prefix(b"{") else { return };
    let body = [ENVELOPE.as_bytes(), fields, b"}"].concat();
    let now = time::parse("2027-03-01T12:00:00Z").unwrap();
    let bare = RuleContext::status_only();
    for ctx in [bare, bare.with_template(Some(&TEMPLATE)).with_policies(&POLICIES)] {
        for review in kimo_webhook::fuzz(&body, ctx, now).into_iter().flatten() {
            let response = review.response.unwrap();
            let refusal = &response.result;
            assert!(response.allowed || matches!(refusal.code, 400 | 403), "{refusal:?}");
            assert!(!refusal.message.contains("immutable"), "{refusal:?}");
            // The API server drops a warning that has one, and a terminal would obey it.
            for text in response.warnings.iter().flatten().chain([&refusal.message]) {
                assert!(!text.contains(char::is_control), "{text:?}");
            }
        }
    }
});
