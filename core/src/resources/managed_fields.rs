//! Who wrote each field of an instance: `kubectl apply`, or KIMO itself.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{FieldsV1, ManagedFieldsEntry, ObjectMeta};
use serde_json::{Value, json};

use super::ChallengeInstance;
use super::keys::{REQUEST_ANNOTATION, annotation};
use crate::values::document;
use crate::values::names::FIELD_MANAGER;
use crate::values::time::{self, Time};

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// Whether the object came from `kubectl apply`, client-side or server-side.
pub(crate) fn is_applied(meta: &ObjectMeta) -> bool {
    annotation(meta, LAST_APPLIED).is_some() || managers(meta).any(is_applier)
}

/// Whether an applied manifest sets this field of the spec, so that the next apply resets it.
pub(crate) fn is_field_applied(meta: &ObjectMeta, field: &str) -> bool {
    let manifest =
        annotation(meta, LAST_APPLIED).and_then(|m| serde_json::from_str::<Value>(m).ok());
    manifest.is_some_and(|manifest| !manifest["spec"][field].is_null())
        || managers(meta).any(|entry| is_applier(entry) && owns(entry, field))
}

/// Whether KIMO was the last to write this field of the spec.
pub(crate) fn is_field_ours(meta: &ObjectMeta, field: &str) -> bool {
    managers(meta).any(|entry| is_ours(entry) && owns(entry, field))
}

/// The managed fields after admission set the spec's `written` fields for KIMO, and removed those
/// `cleared`.
///
/// The API server works out managers before admission. Left alone, it would name no manager or the
/// wrong one for the field, and list a request and fields that are not stored, with which the next
/// server-side apply would conflict.
pub(crate) fn hand_over(
    meta: &ObjectMeta,
    written: &[&str],
    cleared: &[&str],
    now: Time,
) -> Vec<ManagedFieldsEntry> {
    let mut entries: Vec<_> = managers(meta).cloned().collect();
    for FieldsV1(fields) in entries.iter_mut().filter_map(|entry| entry.fields_v1.as_mut()) {
        disown(fields, &["f:metadata", "f:annotations", &format!("f:{REQUEST_ANNOTATION}")]);
        for name in cleared.iter().chain(written) {
            disown(fields, &["f:spec", &format!("f:{name}")]);
        }
    }
    let index = entries.iter().position(is_ours).unwrap_or_else(|| {
        entries.push(ManagedFieldsEntry {
            api_version: Some(<ChallengeInstance as kube::Resource>::api_version(&()).into()),
            fields_type: Some("FieldsV1".to_owned()),
            manager: Some(FIELD_MANAGER.to_owned()),
            operation: Some("Update".to_owned()),
            time: serde_json::from_value(json!(time::format(now))).ok(),
            ..ManagedFieldsEntry::default()
        });
        entries.len() - 1
    });
    let FieldsV1(fields) = entries[index].fields_v1.get_or_insert_default();
    for name in written {
        document::set(fields, &["f:spec", &format!("f:{name}")], json!({}));
    }
    let is_empty = |fields: &FieldsV1| fields.0.is_null() || fields.0 == json!({});
    entries.retain(|entry| !entry.fields_v1.as_ref().is_some_and(is_empty));
    entries
}

/// Removes a path from a set of fields, and each parent that it leaves empty: in such a set, an
/// empty parent would claim the parent itself.
fn disown(fields: &mut Value, path: &[&str]) -> bool {
    let (Some((key, rest)), Some(children)) = (path.split_first(), fields.as_object_mut()) else {
        return path.is_empty();
    };
    if children.get_mut(*key).is_some_and(|child| disown(child, rest)) {
        children.remove(*key);
        return children.is_empty();
    }
    false
}

fn managers(meta: &ObjectMeta) -> impl Iterator<Item = &ManagedFieldsEntry> {
    meta.managed_fields.iter().flatten()
}

fn is_applier(entry: &ManagedFieldsEntry) -> bool {
    entry.operation.as_deref() == Some("Apply") && is_about_spec(entry)
}

fn is_ours(entry: &ManagedFieldsEntry) -> bool {
    entry.manager.as_deref() == Some(FIELD_MANAGER) && is_about_spec(entry) && !is_applier(entry)
}

fn is_about_spec(entry: &ManagedFieldsEntry) -> bool {
    entry.subresource.as_deref().is_none_or(str::is_empty)
}

fn owns(entry: &ManagedFieldsEntry, field: &str) -> bool {
    entry.fields_v1.as_ref().is_some_and(|f| !f.0["f:spec"][format!("f:{field}")].is_null())
}
