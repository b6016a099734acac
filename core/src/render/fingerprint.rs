//! Which fields of an existing child KIMO keeps as it set them, and a hash of those.
//!
//! Every other field is left to whoever sets it. That includes a workload's pod, as undoing a change
//! there would restart it, and a route, whose address must outlast a change of the settings.

use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::resources::ChildKind;
use crate::resources::keys::{EXPOSURE_ANNOTATION, PORTS_ANNOTATION, REVISION_ANNOTATION};

type Path = &'static [&'static str];

const PORTS: Path = &["metadata", "annotations", PORTS_ANNOTATION];
const EXPOSURE: Path = &["metadata", "annotations", EXPOSURE_ANNOTATION];
/// The keys of a Service's port that KIMO never sets.
pub(super) const FOREIGN_KEYS: [&str; 2] = ["nodePort", "appProtocol"];

/// The fields that KIMO keeps on an object of `kind`.
pub(super) fn kept_fields(kind: ChildKind) -> &'static [Path] {
    match kind {
        ChildKind::NetworkPolicy => &[&["spec"], PORTS, EXPOSURE],
        ChildKind::Service => {
            &[&["spec", "type"], &["spec", "selector"], &["spec", "ports"], PORTS, EXPOSURE]
        }
        ChildKind::EndpointSlice => &[&["endpoints"]],
        ChildKind::Deployment => &[&["spec", "replicas"]],
        ChildKind::Secret => &[&["metadata", "annotations", REVISION_ANNOTATION]],
        _ => &[],
    }
}

/// The value at `path`, which is null if there is none.
pub(super) fn field(object: &Value, path: Path) -> &Value {
    path.iter().fold(object, |parent, key| &parent[*key])
}

/// A hash of the kept fields of an object. An annotation may store it, so the formula must not change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Fingerprint([u8; 16]);

impl Fingerprint {
    pub(super) fn of(kind: ChildKind, object: &Value) -> Self {
        let fields = kept_fields(kind).iter().map(|path| canonical(field(object, path)));
        let mut fingerprint = Self::default();
        fingerprint.0.copy_from_slice(&Sha256::digest(fields.collect::<Value>().to_string())[..16]);
        fingerprint
    }

    /// The record that admission turns a write of these fields into `stored`.
    pub(super) fn admitted_as(self, stored: Self) -> String {
        format!("{:.32x}", Sha256::digest([self.0, stored.0].concat()))
    }
}

/// `value` as the API server stores it: with no null and no empty list. An empty map stays, as an
/// empty selector means something else than none.
fn canonical(value: &Value) -> Value {
    match value {
        Value::Array(items) if items.is_empty() => Value::Null,
        Value::Array(items) => items.iter().map(canonical).collect(),
        Value::Object(fields) => {
            let is_port = fields.get("targetPort").is_some_and(Value::is_number);
            let is_foreign = |key: &str| is_port && FOREIGN_KEYS.contains(&key);
            let kept = fields.iter().filter(|(key, _)| !is_foreign(key));
            let mut fields: Vec<_> = kept.map(|(key, it)| (key.clone(), canonical(it))).collect();
            fields.retain(|(_, value)| !value.is_null());
            fields.sort_by(|(a, _), (b, _)| a.cmp(b));
            fields.into_iter().collect()
        }
        scalar => scalar.clone(),
    }
}
