//! LifecyclePolicy: an administrator's defaults and limits.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::LifecycleDefaults;
use crate::values::keyword::keywords;

/// Where the policy applies, and what it sets.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "kimo.kimo.io",
    version = "v1alpha1",
    kind = "LifecyclePolicy",
    plural = "lifecyclepolicies",
    doc = "Defaults and limits for lifetimes. Every policy that selects a namespace applies in it.",
    status = "PolicyStatus",
    category = "kimo",
    derive = "PartialEq",
    printcolumn(name = "Mode", type_ = "string", json_path = ".spec.mode"),
    printcolumn(name = "Max Lifetime", type_ = "string", json_path = ".spec.limits.maxLifetime"),
    printcolumn(name = "Extensions", type_ = "integer", json_path = ".spec.limits.maxExtensions"),
    printcolumn(
        name = "Per Team",
        type_ = "integer",
        json_path = ".spec.limits.maxInstancesPerTeam"
    ),
    printcolumn(name = "Namespaces", type_ = "integer", json_path = ".status.namespaceCount"),
    printcolumn(name = "Violations", type_ = "integer", json_path = ".status.violations"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct PolicySpec {
    /// The namespaces that the policy applies in, by their labels. Absent: every namespace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace_selector: Option<LabelSelector>,
    /// The policy is about marked objects of these kinds, and not about templates and instances. Each is
    /// spelled as in the chart's expiry.kinds, such as namespaces or deployments.apps.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub kinds: Vec<String>,
    /// Enforce (the default) refuses what breaks a limit. Warn lets it pass with a warning.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<String>,
    /// Who may break the limits, all but maxInstancesPerTeam.
    pub exempt: Exemptions,
    /// What templates and instances get if they say nothing. Of several policies that set a
    /// default, the first by name wins.
    pub defaults: PolicyDefaults,
    /// What templates and instances may ask for. Of several policies, the strictest limit wins.
    pub limits: PolicyLimits,
}

/// What the controller last found.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct PolicyStatus {
    /// The first 50 of the namespaces that the policy selects, by name.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub namespaces: Vec<String>,
    /// How many namespaces it selects.
    pub namespace_count: i64,
    /// How many objects and teams break it.
    pub violations: i64,
    /// Why the policy may do nothing, or the first violation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// The generation of the spec that this status describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
}

keywords! {
    /// What a policy does about a write that breaks one of its limits.
    pub enum PolicyMode {
        /// It refuses the write.
        Enforce = "Enforce",
        /// It warns.
        Warn = "Warn",
    }
}

/// Users and groups, as the API server names them.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Exemptions {
    /// User names. A service account is system:serviceaccount:NAMESPACE:NAME.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub users: Vec<String>,
    /// Group names.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<String>,
}

/// The defaults of a policy.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct PolicyDefaults {
    /// Stamped on a template that has no ttl, or with kinds on a new object that has no mark, as a duration.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ttl: Option<String>,
    /// How instances end, unless they or their template say otherwise.
    pub lifecycle: LifecycleDefaults,
}

/// The limits of a policy.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct PolicyLimits {
    /// The least ttl or ttlOverride other than 0s, as a duration.
    #[serde(rename = "minTTL", skip_serializing_if = "Option::is_none")]
    pub min_ttl: Option<String>,
    /// The most time from an instance's start to its deadline, as a duration. Every instance
    /// then needs a deadline. It is also the most for a template's startupTimeout.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_lifetime: Option<String>,
    /// How often the deadline of a started instance may move later. 0 forbids it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_extensions: Option<i64>,
    /// The deadline of a started instance may move later only when at most this much time is left,
    /// as a duration.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extend_window: Option<String>,
    /// How many live instances one team may have in a namespace. More wait in Pending.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_instances_per_team: Option<i64>,
    /// What templates may not ask for: any of root, writableRoot, privilegeEscalation, capabilities,
    /// unconfined, privileged, runtimeClassName, imagePullSecrets, nodeSelector, tolerations,
    /// priorityClassName, labels, annotations, nodePort, internet, peers and secrets. A security
    /// profile counts as all that it stands for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub forbid: Vec<String>,
    /// Where every image must come from: registries, or paths in them, such as example.org/ctf.
    /// Absent: anywhere.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub allowed_registries: Vec<String>,
}

keywords! {
    pub(crate) enum Privilege {
        Root = "root",
        WritableRoot = "writableRoot",
        Escalation = "privilegeEscalation",
        Capabilities = "capabilities",
        Unconfined = "unconfined",
        Privileged = "privileged",
        RuntimeClass = "runtimeClassName",
        PullSecrets = "imagePullSecrets",
        NodeSelector = "nodeSelector",
        Tolerations = "tolerations",
        PriorityClass = "priorityClassName",
        Labels = "labels",
        Annotations = "annotations",
        NodePort = "nodePort",
        Internet = "internet",
        Peers = "peers",
        Secrets = "secrets",
    }
}
