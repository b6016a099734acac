//! Requests go through admission here, as they do in a cluster.

mod extend;
mod managers;
mod receipts;
mod set_expiry;

use serde_json::{Value, json};

use super::Change::{self, By, ExpireAt, ExpireIn, In, Ttl, Until};
use super::Request;
use crate::fixtures::webhook::{Verdict, Webhook, assert_warns, errors};
use crate::fixtures::{NOW, annotated, at, instance_json, later, merged, running, tracked};
use crate::instance::deadline;
use crate::resources::ChallengeInstance;
use crate::resources::keys::REQUEST_ANNOTATION;

fn send(webhook: &Webhook, old: &Value, id: &str, change: Change) -> Verdict {
    let request = Request::new(id, change).to_annotation();
    webhook.admit(&annotated(old.clone(), REQUEST_ANNOTATION, &request), Some(old))
}

fn typed(object: &Value) -> ChallengeInstance {
    serde_json::from_value(object.clone()).unwrap()
}

/// Seconds from [`NOW`] to the deadline.
fn left(webhook: &Webhook, object: &Value) -> Option<i64> {
    deadline::of(&typed(object), webhook.ctx()).map(|at| (at - NOW).num_seconds())
}

/// The code of the refusal, else `unchanged`, else the expiry fields that are now set and the
/// seconds from [`NOW`] to the deadline.
fn outcome(webhook: &Webhook, old: &Value, change: Change) -> String {
    let new = match send(webhook, old, "1", change) {
        Err(denial) => return denial.code().to_string(),
        Ok(stored) if stored.object["spec"] == old["spec"] => return "unchanged".to_owned(),
        Ok(stored) => stored.object,
    };
    let mut fields = vec!["ttlOverride", "expiresAt", "extendedUntil"];
    fields.retain(|field| !new["spec"][field].is_null());
    let left = left(webhook, &new).map_or("none".to_owned(), |seconds| seconds.to_string());
    format!("{}: {left}", fields.join(" "))
}

#[track_caller]
fn assert_outcomes(old: &Value, rows: &[(Change, &str)]) {
    for (change, expected) in rows {
        assert_eq!(outcome(&Webhook::new(), old, change.clone()), *expected, "{change:?}");
    }
}

fn unstarted(spec: &Value) -> Value {
    instance_json(spec, &json!({"phase": "Creating"}))
}

/// The same object, from a client-side `kubectl apply` of a manifest with this spec.
fn applied(object: Value, spec: &Value) -> Value {
    let manifest = json!({"spec": spec}).to_string();
    annotated(object, "kubectl.kubernetes.io/last-applied-configuration", &manifest)
}
