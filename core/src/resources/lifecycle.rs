//! How an instance ends.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::values::keyword::keywords;

keywords! {
    /// What becomes of an instance once its deadline has passed.
    pub enum ShutdownPolicy {
        /// It is deleted, and the garbage collector takes what it owns.
        Delete = "Delete",
        /// The same, but it stays visible until its pod is gone.
        DeleteForeground = "DeleteForeground",
        /// What it owns is deleted, and it stays as a record.
        Retain = "Retain",
    }
}

/// How the instance ends.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct InstanceLifecycle {
    /// A hard stop that no extension passes, as an RFC 3339 time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shutdown_time: Option<String>,
    /// How many seconds the instance stays after it has finished or failed. If unset here and in
    /// the defaults, a finished instance stays until its deadline and a failed one for 600.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ttl_seconds_after_finished: Option<i64>,
    /// What happens at the deadline. Delete (the default) deletes the instance. DeleteForeground
    /// keeps it visible until its pod is gone. Retain deletes only what it owns, and is what an
    /// instance that Helm or a GitOps tool applies always gets.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shutdown_policy: Option<String>,
}

/// Defaults for how instances end.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct LifecycleDefaults {
    /// How many seconds an instance stays after it has finished or failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ttl_seconds_after_finished: Option<i64>,
    /// What happens at an instance's deadline: Delete, DeleteForeground or Retain.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shutdown_policy: Option<String>,
}
