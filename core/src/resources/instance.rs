//! ChallengeInstance: one team's running copy of a challenge.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Condition, InstanceLifecycle, ShutdownPolicy, lenient};
use crate::values::keyword::{Keyword, keywords};
use crate::values::time::Time;

/// Which challenge to run, for whom, and until when.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "kimo.kimo.io",
    version = "v1alpha1",
    kind = "ChallengeInstance",
    doc = "One team's running copy of a challenge, which ends at its deadline.",
    namespaced,
    status = "InstanceStatus",
    category = "kimo",
    derive = "PartialEq",
    printcolumn(name = "Challenge", type_ = "string", json_path = ".spec.templateRef"),
    printcolumn(name = "Team", type_ = "string", json_path = ".spec.team"),
    printcolumn(name = "Phase", type_ = "string", json_path = ".status.phase"),
    printcolumn(name = "Endpoint", type_ = "string", json_path = ".status.endpoint"),
    // A `date` column shows an age, and prints <invalid> for a time in the future.
    printcolumn(name = "Expires", type_ = "string", json_path = ".status.expiresAt"),
    printcolumn(name = "Reason", type_ = "string", json_path = ".status.reason", priority = 1),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct InstanceSpec {
    /// The name of a ChallengeTemplate in the same namespace. Required, and fixed once created.
    pub template_ref: String,
    /// The team, as any printable text of up to 256 characters. Required, and fixed once created.
    pub team: String,
    /// The player, as any printable text of up to 256 characters. Fixed once created.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub player: String,
    /// The whole life, counted from the start, in place of the template's ttl: a duration such
    /// as 90m or 1h30m. 0s means no TTL. Never together with expiresAt.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ttl_override: Option<String>,
    /// When the instance ends, as an RFC 3339 time. Never together with ttlOverride.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<String>,
    /// The instance lives at least until this RFC 3339 time, hard stops aside. Every extension
    /// writes it, and no update but set-expiry moves it earlier or removes it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extended_until: Option<String>,
    /// How the instance ends.
    #[serde(skip_serializing_if = "is_default")]
    pub lifecycle: InstanceLifecycle,
    /// Other values for variables to which the template gives a literal value. A change restarts
    /// the pod and keeps the deadline.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub env: Vec<EnvOverride>,
}

fn is_default(lifecycle: &InstanceLifecycle) -> bool {
    *lifecycle == InstanceLifecycle::default()
}

/// Another value for one of the template's environment variables.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct EnvOverride {
    /// The variable's name.
    pub name: String,
    /// Its value, taken literally: $(NAME) is not expanded.
    pub value: String,
}

keywords! {
    /// Where an instance is in its life.
    pub enum Phase {
        /// Waits for something before it gets a workload.
        Pending = "Pending",
        /// Has a workload whose pod has not been ready yet.
        Creating = "Creating",
        /// Its pod is ready.
        Running = "Running",
        /// Its pod was ready and is not now.
        Unhealthy = "Unhealthy",
        /// In the last minute before its deadline, healthy or not.
        Expiring = "Expiring",
        /// Its pod ran to completion.
        Finished = "Finished",
        /// Its deadline has passed.
        Expired = "Expired",
        /// It could not start, or its pod failed.
        Failed = "Failed",
    }
}

impl Phase {
    /// Every phase.
    pub fn all() -> impl Iterator<Item = Self> {
        <Self as Keyword>::SPELLINGS.iter().map(|(_, phase)| *phase)
    }

    /// Whether the instance has ended. It never leaves such a phase.
    pub fn is_terminal(self) -> bool {
        matches!(self, Self::Expired | Self::Failed)
    }
}

/// What the controller last saw and decided. Times are whole seconds in UTC.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct InstanceStatus {
    /// Pending, Creating, Running, Unhealthy, Expiring, Finished, Expired or Failed.
    #[serde(deserialize_with = "lenient", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub phase: Option<Phase>,
    /// Why the instance is in that phase, as one CamelCase word.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Why the instance is in that phase, for people.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// The first of endpoints.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub endpoint: Option<String>,
    /// What a player pastes to reach each exposed port, public ones first: https://HOST, nc HOST
    /// PORT, ncat --ssl HOST PORT, or inside the cluster name.namespace.svc:port.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub endpoints: Vec<String>,
    /// Those of endpoints whose ports have names, with these.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub named_endpoints: Vec<NamedEndpoint>,
    /// Since when the template has been missing. A Pending instance fails 30 seconds later.
    #[serde(deserialize_with = "lenient", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub template_missing_since: Option<Time>,
    /// When the instance left Pending. The template's startupTimeout counts from here.
    #[serde(deserialize_with = "lenient", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub launched_at: Option<Time>,
    /// When the pod was first seen ready or finished. The TTL counts from here.
    #[serde(deserialize_with = "lenient", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub started_at: Option<Time>,
    /// The TTL in effect, which still holds if the template is deleted. Absent with spec.expiresAt.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ttl: Option<String>,
    /// The TTL that it has from its template. From the start on, this never gets shorter.
    #[serde(rename = "templateTTL", skip_serializing_if = "Option::is_none")]
    pub template_ttl: Option<String>,
    /// The ttlSecondsAfterFinished in effect, which still holds if the template is deleted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ttl_seconds_after_finished: Option<i64>,
    /// The shutdown policy in effect, which still holds if the template is deleted.
    #[serde(deserialize_with = "lenient", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub shutdown_policy: Option<ShutdownPolicy>,
    /// The round that the instance ends with, if a ChallengeSet lists its challenge.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub window: Option<WindowStatus>,
    /// The deadline; absent if there is none. On a Failed instance, when it will be cleaned up.
    #[serde(deserialize_with = "lenient", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub expires_at: Option<Time>,
    /// The pod of the first container.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod_name: Option<String>,
    /// What differs between the running pods and today's template, files or flag, such as
    /// container.image, services.db, files: CONFIGMAP or flag. A restart brings them up to date.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub outdated: Vec<String>,
    /// Stands for the env and the restart that the instance was launched with, or that were last
    /// ready. Empty while a restart is under way.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ready_revision: Option<String>,
    /// Ready: the pod is ready; absent on a tracked instance that has ended or waits its turn.
    /// Finished: the pod ran to completion, or the instance failed. Stalled: it has failed, or a
    /// policy keeps it from being launched.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// The generation of the spec that this status describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
}

/// An endpoint, and what its template calls it.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct NamedEndpoint {
    /// The port's name.
    pub name: String,
    /// What a player pastes, as in endpoints.
    pub endpoint: String,
}

/// The round that an instance ends with.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct WindowStatus {
    /// The ChallengeSet. Of several that overlap or touch, the one that ends last.
    pub set: String,
    /// When the next round starts, while the instance waits for that.
    #[serde(deserialize_with = "lenient", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub start_at: Option<Time>,
    /// When it ends; absent if it does not.
    #[serde(deserialize_with = "lenient", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub end_at: Option<Time>,
}

impl InstanceStatus {
    /// When the pod ran to completion or the instance failed.
    pub fn finished_at(&self) -> Option<Time> {
        Condition::true_since(&self.conditions, Condition::FINISHED)
    }
}

impl ChallengeInstance {
    /// The status, which is empty until the controller has seen the instance.
    pub fn status(&self) -> &InstanceStatus {
        static UNSEEN: std::sync::LazyLock<InstanceStatus> =
            std::sync::LazyLock::new(InstanceStatus::default);
        self.status.as_ref().unwrap_or(&UNSEEN)
    }

    /// The phase. An instance that the controller has not seen yet is Pending.
    pub fn phase(&self) -> Phase {
        self.status().phase.unwrap_or(Phase::Pending)
    }

    /// Whether the instance has been deleted and only a finalizer keeps it visible.
    pub fn is_deleted(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }

    /// Whether the instance is still to be launched.
    pub fn is_waiting(&self) -> bool {
        self.phase() == Phase::Pending && !self.is_deleted()
    }

    /// Whether the instance has ended or has been deleted, so that only cleaning up is left.
    pub fn is_over(&self) -> bool {
        self.phase().is_terminal() || self.is_deleted()
    }

    /// Whether the instance has left Pending and has not ended.
    pub fn is_live(&self) -> bool {
        self.phase() != Phase::Pending && !self.is_over()
    }

    /// Whether the instance is live, with pods that are older than its template, files or flag.
    pub fn is_outdated(&self) -> bool {
        self.is_live() && !self.status().outdated.is_empty()
    }
}
