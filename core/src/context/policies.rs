//! The defaults and limits that LifecyclePolicies set for a namespace.

use std::collections::BTreeMap;
use std::sync::Arc;

use chrono::TimeDelta;
use kube::core::{Selector, SelectorExt};

use crate::lifetime::limits::{Limits, Setting};
use crate::resources::defaults::{DEFAULT_STARTUP_TIMEOUT, DEFAULT_TTL};
use crate::resources::{LifecyclePolicy, PolicyLimits, PolicyMode, PolicySpec, ShutdownPolicy};
use crate::values::duration;
use crate::values::keyword::Keyword;

/// The policies that apply in one namespace, in the order of their names.
#[derive(Clone, Debug, Default)]
pub struct Policies {
    selected: Vec<Arc<LifecyclePolicy>>,
    /// Whether the namespace is labelled for pods that can reach their node.
    pub(crate) allows_privileged: bool,
}

/// The label by which an administrator consents to pods that can reach their node.
pub(crate) const CONSENT_LABEL: (&str, &str) = ("pod-security.kubernetes.io/enforce", "privileged");

/// Who asks for a write, as the API server names them. The default is exempt from nothing.
#[derive(Clone, Copy, Debug, Default)]
pub struct Requester<'a> {
    pub(crate) user: Option<&'a str>,
    pub(crate) groups: &'a [String],
}

impl<'a> Requester<'a> {
    /// A user, and the groups that they are in.
    pub fn new(user: Option<&'a str>, groups: &'a [String]) -> Self {
        Self { user, groups }
    }

    /// Whether it is a service account or a part of Kubernetes, and no person.
    pub(crate) fn is_program(self) -> bool {
        self.user.is_some_and(|user| user.starts_with("system:"))
    }

    pub(crate) fn is_account_in(self, namespace: &str) -> bool {
        let account = self.user.and_then(|user| user.strip_prefix("system:serviceaccount:"));
        account.is_some_and(|it| it.split(':').next() == Some(namespace))
    }

    /// Whether it is one of Kubernetes' own controllers, or a node.
    pub(crate) fn is_kubernetes(self) -> bool {
        let starts = ["system:kube-", "system:node:", "system:apiserver"];
        self.is_account_in("kube-system")
            || self.user.is_some_and(|it| starts.iter().any(|start| it.starts_with(start)))
    }

    pub(crate) fn is_exempt_from(self, policy: &PolicySpec) -> bool {
        self.user.is_some_and(|user| policy.exempt.users.iter().any(|exempt| exempt == user))
            || self.groups.iter().any(|group| policy.exempt.groups.contains(group))
    }
}

impl Policies {
    /// Those of `all` that are about templates and instances, and select a namespace with these labels.
    pub fn of(
        all: impl IntoIterator<Item = Arc<LifecyclePolicy>>,
        labels: &BTreeMap<String, String>,
    ) -> Self {
        Self::selecting(all.into_iter().filter(|policy| policy.spec.kinds.is_empty()), labels)
    }

    /// Those of `all` that are about marked objects of `kind`. The `labels` are those of the object's
    /// namespace, or of the object if it is one. Other cluster-wide objects have none.
    pub fn of_kind(
        kind: &str,
        all: impl IntoIterator<Item = Arc<LifecyclePolicy>>,
        labels: &BTreeMap<String, String>,
    ) -> Self {
        let names_it =
            |policy: &Arc<LifecyclePolicy>| policy.spec.kinds.iter().any(|it| it == kind);
        Self::selecting(all.into_iter().filter(names_it), labels)
    }

    fn selecting(
        all: impl Iterator<Item = Arc<LifecyclePolicy>>,
        labels: &BTreeMap<String, String>,
    ) -> Self {
        let selects = |policy: &Arc<LifecyclePolicy>| selects(&policy.spec, labels);
        let mut policies: Vec<_> = all.filter(selects).collect();
        policies.sort_by(|a, b| a.metadata.name.cmp(&b.metadata.name));
        let allows_privileged = labels.get(CONSENT_LABEL.0).is_some_and(|it| it == CONSENT_LABEL.1);
        Self { selected: policies, allows_privileged }
    }

    /// Each of them.
    pub fn iter(&self) -> impl Iterator<Item = &LifecyclePolicy> {
        self.selected.iter().map(Arc::as_ref)
    }

    /// The limits that the policies in `mode` put on `requester`.
    pub fn limits(&self, mode: PolicyMode, requester: Requester) -> Limits<'_> {
        let in_mode = |policy: &PolicySpec| mode_of(policy) == mode;
        let per_team = self.limits_of(in_mode).max_instances_per_team;
        let binding = self.limits_of(|policy| in_mode(policy) && !requester.is_exempt_from(policy));
        // The controller holds this count, and does not know who created an instance.
        Limits { max_instances_per_team: per_team, ..binding }
    }

    /// The limits that bind a user who is exempt from nothing.
    pub(crate) fn enforced(&self) -> Limits<'_> {
        self.limits(PolicyMode::Enforce, Requester::default())
    }

    /// The TTL that is stamped on a template with none, and the policy that decides it if any does.
    pub fn default_ttl(&self) -> (String, Option<&str>) {
        let readable = |ttl: &&str| duration::parse(ttl).is_ok();
        let own = self.settings(|policy| policy.defaults.ttl.as_deref().filter(readable)).next();
        let (text, source) = own.map_or((DEFAULT_TTL, None), |own| (own.value, Some(own.policy)));
        self.clamp(text, source, |limits| limits.min_ttl)
    }

    /// The TTL that is stamped on a new object of another kind, if any is, and the policy that decides it.
    pub fn default_mark(&self) -> Option<(String, &str)> {
        let (ttl, policy) = self.default_ttl();
        Some((ttl, policy?))
            .filter(|_| self.iter().any(|policy| policy.spec.defaults.ttl.is_some()))
    }

    /// The `startupTimeout` that is stamped on a template with none, and the policy that caps it.
    pub fn default_startup_timeout(&self) -> (String, Option<&str>) {
        self.clamp(DEFAULT_STARTUP_TIMEOUT, None, |_| None)
    }

    /// The shutdown policy of an instance for which neither it nor its template has one.
    pub fn default_shutdown_policy(&self) -> Option<Setting<'_, ShutdownPolicy>> {
        self.settings(|p| ShutdownPolicy::of(p.defaults.lifecycle.shutdown_policy.as_ref())).next()
    }

    /// The `ttlSecondsAfterFinished` of an instance for which neither it nor its template has one.
    pub fn default_seconds_after_finished(&self) -> Option<Setting<'_, i64>> {
        self.settings(|p| p.defaults.lifecycle.ttl_seconds_after_finished.filter(|s| *s >= 0))
            .next()
    }

    /// Brings a default within the limits. The enforced ones come last, so that it is never refused.
    fn clamp<'a>(
        &'a self,
        default: &str,
        source: Option<&'a str>,
        min: fn(&Limits<'a>) -> Option<Setting<'a, TimeDelta>>,
    ) -> (String, Option<&'a str>) {
        [PolicyMode::Warn, PolicyMode::Enforce].into_iter().fold(
            (default.to_owned(), source),
            |default, mode| {
                let limits = self.limits(mode, Requester::default());
                within(&default.0, min(&limits), limits.max_lifetime).unwrap_or(default)
            },
        )
    }

    fn limits_of(&self, counts: impl Fn(&PolicySpec) -> bool) -> Limits<'_> {
        let counts = &counts;
        let spans = |field: fn(&PolicyLimits) -> &Option<String>| {
            self.settings(move |p| {
                duration::parse(field(&p.limits).as_ref().filter(|_| counts(p))?).ok()
            })
        };
        let least = |field: fn(&PolicyLimits) -> Option<i64>| {
            let all =
                self.settings(|p| u64::try_from(field(&p.limits).filter(|_| counts(p))?).ok());
            all.min_by_key(|limit| limit.value)
        };
        Limits {
            min_ttl: spans(|limits| &limits.min_ttl).min_by_key(|limit| -limit.value),
            max_lifetime: spans(|limits| &limits.max_lifetime).min_by_key(|limit| limit.value),
            max_extensions: least(|limits| limits.max_extensions),
            extend_window: spans(|limits| &limits.extend_window).min_by_key(|limit| limit.value),
            max_instances_per_team: least(|limits| limits.max_instances_per_team),
        }
    }

    /// What each policy has in one field.
    pub(crate) fn settings<'a, T, F: Fn(&'a PolicySpec) -> Option<T>>(
        &'a self,
        field: F,
    ) -> impl Iterator<Item = Setting<'a, T>> + use<'a, T, F> {
        self.iter().filter_map(move |policy| {
            let name = policy.metadata.name.as_deref().unwrap_or_default();
            Some(Setting { value: field(&policy.spec)?, policy: name, mode: mode_of(&policy.spec) })
        })
    }
}

/// Whether a policy selects a namespace with these labels. One whose selector got past admission
/// unreadable applies everywhere, as a typo must not lift a limit.
pub(crate) fn selects(policy: &PolicySpec, labels: &BTreeMap<String, String>) -> bool {
    let selector = policy.namespace_selector.clone().map(Selector::try_from);
    selector.and_then(Result::ok).is_none_or(|selector| selector.matches(labels))
}

pub(crate) fn mode_of(policy: &PolicySpec) -> PolicyMode {
    PolicyMode::of(policy.mode.as_ref()).unwrap_or(PolicyMode::Enforce)
}

/// The limit that takes the place of a default that lies outside it.
fn within<'a>(
    default: &str,
    min: Option<Setting<'a, TimeDelta>>,
    max: Option<Setting<'a, TimeDelta>>,
) -> Option<(String, Option<&'a str>)> {
    let span = duration::parse(default).ok()?;
    let min = min.filter(|min| duration::is_below(span, min.value));
    let raised = min.map_or(span, |min| min.value);
    let limit = max.filter(|max| duration::is_above(raised, max.value)).or(min)?;
    Some((duration::format(limit.value), Some(limit.policy)))
}
