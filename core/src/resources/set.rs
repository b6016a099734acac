//! ChallengeSet: a round of an event.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Condition;

/// Which challenges belong to the round, and when it is.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "kimo.kimo.io",
    version = "v1alpha1",
    kind = "ChallengeSet",
    doc = "A round: its challenges run only inside its schedule, or that of another round that lists them.",
    namespaced,
    status = "SetStatus",
    category = "kimo",
    derive = "PartialEq",
    printcolumn(name = "Active", type_ = "boolean", json_path = ".status.active"),
    printcolumn(name = "Start", type_ = "string", json_path = ".spec.schedule.startAt"),
    printcolumn(name = "End", type_ = "string", json_path = ".spec.schedule.endAt"),
    printcolumn(name = "Message", type_ = "string", json_path = ".status.message", priority = 1),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(default)]
#[non_exhaustive]
pub struct SetSpec {
    /// The names of ChallengeTemplates in the same namespace.
    pub challenges: Vec<String>,
    /// When the round is. Absent: always.
    pub schedule: SetSchedule,
}

/// When a round is.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct SetSchedule {
    /// Instances wait in Pending until this RFC 3339 time. Absent: the round has begun.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub start_at: String,
    /// Instances end at this RFC 3339 time, and no extension passes it. Moving it moves their
    /// deadlines. Absent: the round does not end.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub end_at: String,
}

/// What the controller last saw and decided.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct SetStatus {
    /// Whether the round is on.
    pub active: bool,
    /// When the round begins or ends, and which of its challenges have no template.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// Ready: the spec is valid. Stalled: it is not. Active: the round is on.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// The generation of the spec that this status describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
}
