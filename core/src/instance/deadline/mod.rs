//! The deadline of an instance: the values of its [`Timeline`], from its spec, its status, its
//! template and its round.
//!
//! The base is `expiresAt`, else `ttlOverride`, else the template's `ttl`. Once an instance has
//! started, the TTL that it has from its template can only grow.

use chrono::TimeDelta;

use crate::context::{Policies, RuleContext};
use crate::lifetime::deadline::{Base, Timeline};
pub use crate::lifetime::deadline::{Candidate, Source};
use crate::resources::defaults::SECONDS_AFTER_FAILURE;
use crate::resources::keys::{self, STOP_ANNOTATION, TTL_AFTER_ANNOTATION};
use crate::resources::{
    ChallengeInstance, InstanceSpec, InstanceStatus, Phase, ShutdownPolicy, WindowStatus,
};
use crate::validation::expiry;
use crate::values::duration;
use crate::values::keyword::Keyword;
use crate::values::time::{self, Time};

/// The deadline of `instance`, or `None` if it has none. It has expired once `now >= deadline`.
///
/// This is what `status.expiresAt` says once the controller has caught up.
pub fn of(instance: &ChallengeInstance, ctx: RuleContext) -> Option<Time> {
    if instance.phase().is_terminal() {
        return instance.status().expires_at;
    }
    timeline(instance, ctx).deadline()
}

/// The time by which a live `instance` ends whatever its template, its rounds and the policies say,
/// if its own spec sets one and says how it ends.
pub(crate) fn own(instance: &ChallengeInstance) -> Option<Time> {
    let spec = &instance.spec;
    ShutdownPolicy::of(spec.lifecycle.shutdown_policy.as_ref())?;
    let timeline = timeline(instance, RuleContext::status_only());
    let life = timeline.end_of_life().filter(|_| has_own_base(spec) && timeline.errors.is_empty());
    life.map(|end| end.at).into_iter().chain(timeline.shutdown_time).min()
}

/// Every time that bears on the deadline of `instance`, and the one of them that is the deadline.
///
/// There may be no such one for an instance that has ended, if what ended it has changed since.
pub fn candidates(
    instance: &ChallengeInstance,
    ctx: RuleContext,
) -> (Vec<Candidate>, Option<Candidate>) {
    let timeline = timeline(instance, ctx);
    let winner = timeline.winner().filter(|winner| Some(winner.at) == of(instance, ctx));
    (timeline.candidates().collect(), winner)
}

/// The TTL in effect for `instance`, as its author spelled it. An absolute expiry leaves none.
pub fn ttl(instance: &ChallengeInstance, ctx: RuleContext) -> Option<String> {
    Expiry::read(instance, instance.status(), ctx).ttl
}

/// Whether `instance` has or will get a TTL, and it has not begun to count.
pub fn awaits_start(instance: &ChallengeInstance, ctx: RuleContext) -> bool {
    let timeline = timeline(instance, ctx);
    timeline.started_at.is_none() && matches!(timeline.base, Base::Ttl(_) | Base::Unknown(_))
}

/// The timeline of `instance`.
pub(crate) fn timeline(instance: &ChallengeInstance, ctx: RuleContext) -> Timeline {
    Expiry::read(instance, instance.status(), ctx).timeline
}

/// The timeline of an instance, and the inherited values behind it that its status records.
pub(crate) struct Expiry {
    pub(crate) timeline: Timeline,
    /// The TTL in effect, as its author spelled it.
    pub(crate) ttl: Option<String>,
    /// The TTL that it has from its template, whether or not that is in effect.
    pub(crate) template_ttl: Option<String>,
    pub(crate) seconds_after_finished: Option<i64>,
    pub(crate) round: Option<WindowStatus>,
}

impl Expiry {
    /// The expiry that `instance` has once it is given `status`.
    pub(crate) fn read(
        instance: &ChallengeInstance,
        status: &InstanceStatus,
        ctx: RuleContext,
    ) -> Self {
        let spec = &instance.spec;
        let (errors, template_ttl) = (expiry::errors(spec), template_ttl(instance, ctx));
        let moment =
            |field: &Option<String>| Some(time::round_up(time::parse(field.as_ref()?).ok()?));
        let ttl = if !errors.is_empty() {
            status.ttl.clone()
        } else if spec.expires_at.is_some() {
            None
        } else {
            // The template can go between the launch and the status write that would have
            // recorded its TTL. That must not leave a workload with no end, or with too late a one.
            let is_unrecorded = status.launched_at.is_some() && status.expires_at.is_none();
            let known =
                spec.ttl_override.as_ref().or(template_ttl.as_ref()).or(status.ttl.as_ref());
            known.cloned().or_else(|| is_unrecorded.then(|| ctx.default_ttl()))
        };
        let base = match (moment(&spec.expires_at), ttl.as_deref().map(duration::parse)) {
            (Some(at), _) => Base::At(at),
            (None, Some(Ok(ttl))) if ttl.is_zero() => Base::Never,
            (None, Some(Ok(ttl))) => Base::Ttl(ttl),
            (None, _) => Base::Unknown(status.expires_at),
        };
        let inherited = match ctx.template {
            // A policy that comes after the finish must not end the instance on the spot.
            Some(_) if status.finished_at().is_some() && status.observed_generation >= Some(0) => {
                RuleContext { policies: None, ..ctx }
                    .seconds_after_finished()
                    .or(status.ttl_seconds_after_finished)
            }
            Some(_) => ctx.seconds_after_finished(),
            None => status.ttl_seconds_after_finished,
        };
        let seconds_after_finished = [spec.lifecycle.ttl_seconds_after_finished, inherited]
            .into_iter()
            .flatten()
            .find(|seconds| *seconds >= 0);
        let has_failed = status.phase == Some(Phase::Failed);
        let stay = (seconds_after_finished.or(has_failed.then_some(SECONDS_AFTER_FAILURE)))
            .map(|seconds| TimeDelta::try_seconds(seconds).unwrap_or(TimeDelta::MAX));
        let round = ctx.schedule.map_or_else(|| status.window.clone(), |s| s.window_of(status));
        let timeline = Timeline {
            base: if errors.is_empty() { base } else { Base::Unknown(status.expires_at) },
            started_at: status.started_at,
            extended_until: moment(&spec.extended_until),
            shutdown_time: moment(&spec.lifecycle.shutdown_time),
            after_finished: status.finished_at().zip(stay).map(|(at, stay)| time::after(at, stay)),
            round_end: round.as_ref().and_then(|round| round.end_at),
            stopped_at: keys::annotation(&instance.metadata, STOP_ANNOTATION)
                .and_then(|text| time::parse(text).ok()),
            has_failed,
            errors,
        };
        let template_ttl = template_ttl.or_else(|| ttl.clone().filter(|_| !has_own_base(spec)));
        Self { timeline, ttl, template_ttl, seconds_after_finished, round }
    }
}

/// The TTL that `instance` has from its template.
///
/// An edit of a template passes none of the checks on an instance's own updates. So it takes no time
/// from one that has started, and adds only what policies would give to anyone.
fn template_ttl(instance: &ChallengeInstance, ctx: RuleContext) -> Option<String> {
    let (spec, status) = (&instance.spec, instance.status());
    // `ttl` stands in for `templateTTL` in a status that has none yet.
    let held =
        status.template_ttl.as_deref().or(status.ttl.as_deref().filter(|_| !has_own_base(spec)));
    let (Some(held), Some(offered)) = (held, ctx.template_ttl()) else {
        return ctx.template_ttl().or(held).map(str::to_owned);
    };
    let has_started = status.started_at.is_some();
    let (Some(before), Some(after)) = (duration::length(held), duration::length(offered)) else {
        return Some(offered.to_owned());
    };
    if after <= before {
        return Some(if has_started && after < before { held } else { offered }.to_owned());
    }
    if let Some(started_at) = status.started_at
        && ttl_change_due(ctx).is_some_and(|due| due < time::after(started_at, before))
    {
        return Some(held.to_owned());
    }
    // Until its launch, an instance that would break a limit is held back instead, which takes an author.
    let is_bound = has_started
        || status.launched_at.is_some()
        || keys::annotation(&instance.metadata, keys::AUTHOR_ANNOTATION).is_none();
    let limits = ctx.policies.filter(|_| is_bound).map(Policies::enforced).unwrap_or_default();
    Some(match limits.max_lifetime.map(|max| max.value) {
        _ if has_started && limits.on_extensions().is_some() => held.to_owned(),
        Some(max) if max <= before => held.to_owned(),
        Some(max) if max < after => duration::format(max),
        _ => offered.to_owned(),
    })
}

/// When the template's `ttl` will reach instances that have started, if it does not yet.
pub(crate) fn ttl_change_due(ctx: RuleContext) -> Option<Time> {
    let due = keys::annotation(&ctx.template?.metadata, TTL_AFTER_ANNOTATION)?;
    time::parse(due).ok().filter(|due| ctx.schedule.is_some_and(|it| it.now() < *due))
}

pub(crate) fn has_own_base(spec: &InstanceSpec) -> bool {
    spec.ttl_override.is_some() || spec.expires_at.is_some()
}

#[cfg(test)]
mod tests;
