//! ChallengeTemplate: what a challenge runs, and for how long.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::defaults::{CONTAINER_NAME, FLAG_KEY_SECRET};
use super::{
    Condition, Container, Egress, Flag, LifecycleDefaults, NamedContainer, Placement, SecretRef,
    Volume,
};
use crate::values::keyword::keywords;

/// What the challenge runs, and for how long.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "kimo.kimo.io",
    version = "v1alpha1",
    kind = "ChallengeTemplate",
    doc = "A challenge, from which each team's instance is made.",
    namespaced,
    status = "TemplateStatus",
    category = "kimo",
    derive = "PartialEq",
    printcolumn(name = "Mode", type_ = "string", json_path = ".spec.instanceMode"),
    printcolumn(name = "TTL", type_ = "string", json_path = ".spec.ttl"),
    printcolumn(name = "Ready", type_ = "boolean", json_path = ".status.ready"),
    printcolumn(name = "Instances", type_ = "integer", json_path = ".status.instanceCount"),
    printcolumn(name = "Message", type_ = "string", json_path = ".status.message", priority = 1),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct TemplateSpec {
    /// The challenge's category, for display.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub category: Option<String>,
    /// The challenge's difficulty, for display.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub difficulty: Option<String>,
    /// The challenge's points, for display.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub points: Option<i64>,
    /// The Secret that holds the flag. The template is not ready while it is missing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub flag_secret_ref: Option<SecretRef>,
    /// Who gets an instance of their own: perTeam (the default), perPlayer or shared. A
    /// second one for the same team, player or challenge waits in Pending.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instance_mode: Option<String>,
    /// How long an instance lives, counted from its start: a duration such as 90m or 1h30m. 0s
    /// means no TTL, and the default is 30m. A longer one also reaches instances that have
    /// started, as far as policies allow, and a shorter one does not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ttl: Option<String>,
    /// How many instances may be live at once. More wait in Pending. Absent or 0: no cap.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_instances: Option<i64>,
    /// How long the pod may take to become ready before the instance fails, as a duration. 0s
    /// means no limit, and the default is 10m.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub startup_timeout: Option<String>,
    /// Defaults for how this template's instances end.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lifecycle: Option<LifecycleDefaults>,
    /// The proof of work that a scoring backend should ask of a player before a launch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pow: Option<ProofOfWork>,
    /// The container that each instance runs. Required. A change restarts no instance.
    pub container: Container,
    /// More containers in the same pod. They start first, in this order, and the instance is Running
    /// once all are ready.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sidecars: Vec<NamedContainer>,
    /// More containers, each in a pod of its own. An instance's pods reach one another by name on
    /// every port, and may use the cluster's DNS. They start, restart and end as one.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub services: Vec<NamedContainer>,
    /// Empty folders that the containers of one pod can share.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub volumes: Vec<Volume>,
    /// Where and how the pods run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod: Option<Placement>,
    /// What the pods may connect to. The default is nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub egress: Option<Egress>,
    /// Gives containers the flag: one for all, or one for each team. One for all needs
    /// flagSecretRef.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub flag: Option<Flag>,
}

/// One of a template's containers.
pub(crate) struct Member<'a> {
    /// Where the template has it, such as `spec.sidecars[0]`.
    pub(crate) path: String,
    pub(crate) name: &'a str,
    /// The service whose pod it is in. `None` is the first pod.
    pub(crate) service: Option<&'a str>,
    pub(crate) container: &'a Container,
}

impl TemplateSpec {
    /// The first container, then the sidecars, and then the services.
    pub(crate) fn members(&self) -> impl Iterator<Item = Member<'_>> {
        let path = "spec.container".to_owned();
        let first =
            Member { path, name: CONTAINER_NAME, service: None, container: &self.container };
        let others = [("sidecars", &self.sidecars, false), ("services", &self.services, true)];
        let others = others.into_iter().flat_map(|(field, list, is_service)| {
            list.iter().enumerate().map(move |(index, NamedContainer { name, container })| Member {
                path: format!("spec.{field}[{index}]"),
                name,
                service: is_service.then_some(name),
                container,
            })
        });
        [first].into_iter().chain(others)
    }

    /// The containers in the pod of `service`, or with `None` in the first pod.
    pub(crate) fn members_of<'a>(
        &'a self,
        service: Option<&'a str>,
    ) -> impl Iterator<Item = Member<'a>> {
        self.members().filter(move |member| member.service == service)
    }

    /// The names of the ConfigMaps that its files come from.
    pub fn config_maps(&self) -> impl Iterator<Item = &str> {
        self.members().flat_map(|it| &it.container.files).map(|files| files.config_map.as_str())
    }

    /// Whether its flags are made from the key that KIMO keeps for the namespace.
    pub fn uses_generated_key(&self) -> bool {
        self.named_secret().is_none() && self.flag.as_ref().is_some_and(|flag| flag.per_team)
    }

    /// The name of the Secret that the template needs, if it needs one.
    pub fn flag_secret(&self) -> Option<&str> {
        self.named_secret().or(self.uses_generated_key().then_some(FLAG_KEY_SECRET))
    }

    fn named_secret(&self) -> Option<&str> {
        self.flag_secret_ref.as_ref().map(|secret| secret.name.as_str()).filter(|n| !n.is_empty())
    }
}

keywords! {
    /// Who gets an instance of their own.
    pub enum InstanceMode {
        /// Each team.
        PerTeam = "perTeam",
        /// Each player of each team.
        PerPlayer = "perPlayer",
        /// Nobody: everyone uses the same one.
        Shared = "shared",
    }
}

/// A puzzle that makes launching cost some computation.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct ProofOfWork {
    /// Whether a solution is required.
    pub enabled: bool,
    /// How many leading zero bits the hash needs, from 0 to 256. The default is 20.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub difficulty: Option<i64>,
    /// The hash function. Only sha256, the default, is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub algorithm: Option<String>,
    /// How long a puzzle stays good, as a duration. Absent or 0s: 5m.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ttl: Option<String>,
}

impl ProofOfWork {
    pub(crate) const ALGORITHM: &str = "sha256";
    pub(crate) const DEFAULT_DIFFICULTY: i64 = 20;
    pub(crate) const DEFAULT_TTL: &str = "5m";
}

/// What the controller last saw and decided.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct TemplateStatus {
    /// Whether instances can be launched from the template.
    pub ready: bool,
    /// How many of its instances have left Pending and have not ended.
    pub instance_count: i64,
    /// How many of those run pods that are older than the template, its files or its flag.
    #[serde(skip_serializing_if = "is_zero")]
    pub outdated_count: i64,
    /// Why the template is not ready.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// Ready: instances can be launched from the template. Stalled: it is invalid, or breaks a policy.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// The generation of the spec that this status describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
}

#[expect(clippy::trivially_copy_pass_by_ref, reason = "serde passes a reference")]
fn is_zero(count: &i64) -> bool {
    *count == 0
}
