//! KIMO's labels and annotations. Clusters store them, so none may change.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

/// On an instance and what it owns: the label value of its template's name.
pub const CHALLENGE_LABEL: &str = "kimo.io/challenge";

/// On an instance and what it owns: the label value of its team.
pub const TEAM_LABEL: &str = "kimo.io/team";

/// On what an instance owns: the label value of its name.
pub const INSTANCE_LABEL: &str = "kimo.io/instance";

/// On what an instance owns: its UID. Selectors use this one, so that a relaunch under the same
/// name never meets its predecessor's pod.
pub const UID_LABEL: &str = "kimo.io/uid";

/// On the workloads and pods of an instance with services: the name of the pod's first container.
pub const POD_LABEL: &str = "kimo.io/pod";

/// The key and the value of the label that keeps Kubernetes from managing KIMO's EndpointSlices.
pub const SLICE_LABEL: (&str, &str) = ("endpointslice.kubernetes.io/managed-by", "kimo.io");

/// The key and the value of a label on all that the controller creates, the default-deny NetworkPolicy
/// included.
pub const MANAGED_LABEL: (&str, &str) = ("app.kubernetes.io/managed-by", "kimo");

/// One of the marks of an instance that a GitOps tool applies. This one is Argo CD's.
pub const TRACKING_ANNOTATION: &str = "argocd.argoproj.io/tracking-id";

/// Admission sets it on an instance that Argo CD tracks by the label `app.kubernetes.io/instance`.
pub(crate) const ARGO_CD_ANNOTATION: &str = "kimo.io/tracked-by-argocd";

/// Carries a request to move the deadline, as JSON. Admission removes it.
pub const REQUEST_ANNOTATION: &str = "kimo.io/request";

/// The receipts of recent requests, as a JSON list. Only admission writes it.
pub(crate) const RECEIPTS_ANNOTATION: &str = "kimo.io/receipts";

/// When `stop` ended an instance that it could not delete. Only admission writes it.
pub const STOP_ANNOTATION: &str = "kimo.io/stopped-at";
/// The user who did that. Only admission writes it.
pub(crate) const STOPPED_BY_ANNOTATION: &str = "kimo.io/stopped-by";

/// On a template from a manifest: from when its `ttl` reaches instances that have started. A policy
/// that limits it may be a moment behind in the same apply. Only admission writes it.
pub(crate) const TTL_AFTER_ANNOTATION: &str = "kimo.io/ttl-after";

/// How many extensions the instance has had. Only admission writes it.
pub(crate) const COUNT_ANNOTATION: &str = "kimo.io/extensions";

/// For each policy, how many of the counted extensions came from a user who is exempt from it and
/// not from another. A JSON map.
pub(crate) const EXEMPT_ANNOTATION: &str = "kimo.io/exempt-extensions";

/// The latest deadline that the instance had before an update shortened its life.
pub(crate) const LATEST_ANNOTATION: &str = "kimo.io/latest-deadline";

/// When admission first saw an instance. `creationTimestamp` has whole seconds, and in the opening
/// second of an event the alphabet would decide. Only admission writes it.
pub(crate) const ARRIVAL_ANNOTATION: &str = "kimo.io/arrived-at";

/// Until when an instance from a manifest waits for the rest of its apply. Only admission writes it.
pub(crate) const LAUNCH_AFTER_ANNOTATION: &str = "kimo.io/launch-after";

/// A new value gives an instance a new pod. Admission puts it back when an update omits it, since
/// losing it would restart the pod again.
pub(crate) const RESTART_ANNOTATION: &str = "kimo.io/restart";

/// The user who last restarted an instance or changed its `env`. Only admission writes it.
pub(crate) const RESTARTED_BY_ANNOTATION: &str = "kimo.io/restarted-by";

/// The latest changes that users made to the deadline, as JSON. Only admission writes it.
pub(crate) const DEADLINE_CHANGES_ANNOTATION: &str = "kimo.io/deadline-changes";

/// On the Kubernetes Event that ends a life, with the value `true`.
pub const END_LABEL: &str = "kimo.io/end";

/// On the Kubernetes Event that ends a life: the record of that life, as JSON.
pub const LIFE_ANNOTATION: &str = "kimo.io/life";

/// What an instance must remember through a backup, as JSON. Admission undoes an update that does
/// not match the status.
pub const CHECKPOINT_ANNOTATION: &str = "kimo.io/checkpoint";

/// The user whom policies judge the object by, and their groups, as JSON. Only admission writes it.
pub(crate) const AUTHOR_ANNOTATION: &str = "kimo.io/author";

/// Holds each default that a policy could change, as a JSON map from its path in the spec.
pub(crate) const DEFAULTS_ANNOTATION: &str = "kimo.io/defaults";

/// The instance's name in full, which [`INSTANCE_LABEL`] may be too short for.
pub(crate) const NAME_ANNOTATION: &str = "kimo.io/instance-name";

/// On a route, its endpoint. On a NodePort Service, the host at which players reach its ports.
pub(crate) const ADDRESS_ANNOTATION: &str = "kimo.io/address";

/// What a workload counts towards, for when it outlives its instance.
pub(crate) const QUOTA_KEY_ANNOTATION: &str = "kimo.io/claim";

/// A hash of the parts of the instance's spec whose change calls for a new pod.
pub(crate) const REVISION_ANNOTATION: &str = "kimo.io/revision";

/// On a workload and a flag Secret: a hash of each part of the template that it was made from.
pub(crate) const ORIGIN_ANNOTATION: &str = "kimo.io/made-from";

/// On a child: the name and the number of each exposed port, as JSON.
pub(crate) const PORTS_ANNOTATION: &str = "kimo.io/ports";

/// On a child: the public ports, the egress and the services, as JSON. Absent where there are none.
pub(crate) const EXPOSURE_ANNOTATION: &str = "kimo.io/openings";

/// On a child that someone's webhook changed as KIMO wrote it: a hash of both versions.
pub(crate) const ADMITTED_ANNOTATION: &str = "kimo.io/admitted";

/// Marks an object of another kind: it is deleted this long after the write that set the value.
pub const TTL_MARK: &str = "kimo.io/ttl";
/// Marks an object of another kind: it is deleted at this time.
pub const EXPIRES_AT_MARK: &str = "kimo.io/expires-at";
/// The deadline that admission has accepted for a marked object, as signed JSON.
pub const LIFETIME_ANNOTATION: &str = "kimo.io/lifetime";
/// On the controller's Lease: lets it delete the marked objects that its brake is holding.
pub const RELEASE_ANNOTATION: &str = "kimo.io/release-brake";

/// The value of an annotation.
pub(crate) fn annotation<'a>(meta: &'a ObjectMeta, key: &str) -> Option<&'a str> {
    meta.annotations.as_ref()?.get(key).map(String::as_str)
}
