//! What counts as an extension, and how many an instance has had.

use std::collections::BTreeMap;

use crate::context::{Policies, Requester, RuleContext, mode_of};
use crate::instance::deadline;
use crate::lifetime::limits::{self, Setting, Usage};
use crate::resources::keys::{self, COUNT_ANNOTATION, EXEMPT_ANNOTATION, LATEST_ANNOTATION};
use crate::resources::{ChallengeInstance, PolicyMode, PolicySpec};
use crate::values::time::{self, Time};

/// Only admission writes these.
pub(crate) const ANNOTATIONS: [&str; 3] = [COUNT_ANNOTATION, EXEMPT_ANNOTATION, LATEST_ANNOTATION];

/// How often the deadline of `instance` has been moved later since its start, other than by users
/// whom policies exempt.
pub fn count(instance: &ChallengeInstance) -> u64 {
    keys::annotation(&instance.metadata, COUNT_ANNOTATION)
        .and_then(|text| text.parse().ok())
        .unwrap_or(0)
}

/// The usage under that policy in `mode` which leaves `requester` the fewest extensions.
pub(super) fn usage<'a>(
    instance: &ChallengeInstance,
    policies: &'a Policies,
    mode: PolicyMode,
    requester: Requester,
) -> Option<Usage<'a>> {
    let (count, exempt) = (count(instance), exempt_counts(instance));
    let binds = |policy: &PolicySpec| mode_of(policy) == mode && !requester.is_exempt_from(policy);
    policies
        .settings(|it| u64::try_from(it.limits.max_extensions.filter(|_| binds(it))?).ok())
        .map(|max| Usage { max, used: count.saturating_sub(*exempt.get(max.policy).unwrap_or(&0)) })
        .min_by_key(|Usage { max, used }| i128::from(max.value) - i128::from(*used))
}

/// The deadline that `extendWindow` goes by. Otherwise shortening a life would open the window.
pub(super) fn latest_deadline(instance: &ChallengeInstance, ctx: RuleContext) -> Option<Time> {
    let earlier = keys::annotation(&instance.metadata, LATEST_ANNOTATION);
    let deadline = deadline::timeline(instance, ctx).without_round().deadline()?;
    Some(earlier.and_then(|text| time::parse(text).ok()).map_or(deadline, |at| at.max(deadline)))
}

/// The annotations to set when `requester` updates `old` to `new`.
pub(crate) fn record(
    old: &ChallengeInstance,
    new: &ChallengeInstance,
    ctx: RuleContext,
    requester: Requester,
) -> Vec<(&'static str, String)> {
    let mut annotations = Vec::new();
    if is_extension(old, new, ctx) {
        let no_policies = Policies::default();
        annotations = counted(old, ctx.policies.unwrap_or(&no_policies), requester);
    }
    if !old.phase().is_terminal()
        && old.status().started_at.is_some()
        && let Some(latest) = latest_deadline(old, ctx)
        && latest_deadline(new, ctx).is_none_or(|after| after < latest)
    {
        annotations.push((LATEST_ANNOTATION, time::format(latest)));
    }
    annotations
}

/// The counts after one more extension. It uses up none under a policy that exempts `requester`.
fn counted(
    old: &ChallengeInstance,
    policies: &Policies,
    requester: Requester,
) -> Vec<(&'static str, String)> {
    let exempting: Vec<_> =
        policies.settings(|it| requester.is_exempt_from(it).then_some(())).collect();
    let is_bound = [PolicyMode::Enforce, PolicyMode::Warn]
        .into_iter()
        .any(|mode| usage(old, policies, mode, requester).is_some());
    let count = (COUNT_ANNOTATION, count(old).saturating_add(1).to_string());
    if exempting.is_empty() {
        return vec![count];
    }
    if !is_bound {
        return Vec::new();
    }
    let mut exempt = exempt_counts(old);
    for Setting { policy, .. } in exempting {
        let own = exempt.entry(policy.to_owned()).or_default();
        *own = own.saturating_add(1);
    }
    vec![count, (EXEMPT_ANNOTATION, serde_json::json!(exempt).to_string())]
}

fn exempt_counts(instance: &ChallengeInstance) -> BTreeMap<String, u64> {
    keys::annotation(&instance.metadata, EXEMPT_ANNOTATION)
        .and_then(|text| serde_json::from_str(text).ok())
        .unwrap_or_default()
}

/// Whether the counts on `instance` are ones that admission could have written. A restore brings its
/// own, and more exempt extensions than extensions would cancel those still to come.
pub(crate) fn has_sound_counts(instance: &ChallengeInstance) -> bool {
    let count = count(instance);
    count < u64::from(u32::MAX) && exempt_counts(instance).values().all(|exempt| *exempt <= count)
}

/// Whether an update is one that `maxExtensions` and `extendWindow` are about.
pub(super) fn is_extension(
    old: &ChallengeInstance,
    new: &ChallengeInstance,
    ctx: RuleContext,
) -> bool {
    !old.phase().is_terminal()
        && limits::is_extension(deadline::timeline(old, ctx), deadline::timeline(new, ctx))
}
