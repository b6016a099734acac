//! Judging objects and writes by the limits of policies.

use std::collections::BTreeMap;

use chrono::TimeDelta;

use super::extensions::{self, Usage};
use super::{Limits, Policies, Requester, Setting, privileges};
use crate::deadline::{Base, Source, Timeline};
use crate::refusal::quote;
use crate::resources::DEFAULT_STARTUP_TIMEOUT;
use crate::time::{self, Time};
use crate::{
    ChallengeInstance, ChallengeTemplate, Code, Fault, Phase, PolicyMode, Surroundings, duration,
};

/// One way in which an object breaks a policy.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Breach {
    /// The policy's name.
    pub policy: String,
    /// Whether the policy refuses or warns.
    pub mode: PolicyMode,
    /// The limit's name, such as `maxLifetime`.
    pub limit: &'static str,
    /// What is wrong, and the most that the policy allows.
    pub fault: Fault,
}

/// How a template that exists breaks today's policies. Exemptions do not count, as nobody knows
/// who wrote it.
pub fn audit_template(template: &ChallengeTemplate, around: Surroundings) -> Vec<Breach> {
    of_template(template, None, around, Requester::default())
}

/// The same for an instance. One that has ended breaks none.
pub fn audit_instance(
    instance: &ChallengeInstance,
    around: Surroundings,
    now: Time,
) -> Vec<Breach> {
    if instance.phase().is_terminal() || instance.is_deleted() {
        return Vec::new();
    }
    judge_by_mode(around, Requester::default(), |policies, mode, limits| {
        let usage = extensions::usage(instance, policies, mode, Requester::default());
        let too_many = usage.filter(|it| it.used > it.max.value).map(|Usage { max, used }| {
            let problem = format!("has had {}", extensions(used));
            max.breach("maxExtensions", "the instance", &problem, max.value)
        });
        [short_override(instance, limits), long_life(instance, around, limits, now), too_many]
    })
}

/// The teams that have more live instances than today's policies allow, among all the `instances`
/// of one namespace.
pub fn audit_teams<'a>(
    instances: impl IntoIterator<Item = &'a ChallengeInstance>,
    around: Surroundings,
) -> Vec<(&'a str, Breach)> {
    let mut live = BTreeMap::<&str, u64>::new();
    for instance in instances.into_iter().filter(|instance| instance.is_live()) {
        *live.entry(&instance.spec.team).or_default() += 1;
    }
    let breaches =
        |(team, count)| crowded_team(team, count, around).into_iter().map(move |b| (team, b));
    live.into_iter().flat_map(breaches).collect()
}

/// How a team with `count` live instances breaks policies.
pub(crate) fn crowded_team(team: &str, count: u64, around: Surroundings) -> Vec<Breach> {
    judge(around, Requester::default(), |limits| {
        [limits.max_instances_per_team.filter(|max| count > max.value).map(|max| {
            let problem = format!("{} has {count} live instances", quote(team));
            max.breach("maxInstancesPerTeam", "spec.team", &problem, max.value)
        })]
    })
}

/// How a write of a template breaks policies. On an update, only what changed is judged.
pub(crate) fn of_template(
    new: &ChallengeTemplate,
    old: Option<&ChallengeTemplate>,
    around: Surroundings,
    requester: Requester,
) -> Vec<Breach> {
    let [before, after] =
        [old, Some(new)].map(|template| Surroundings::default().with_template(template));
    let ttl = after.template_ttl().filter(|ttl| before.template_ttl() != Some(ttl));
    let timeout = after
        .template_startup_timeout()
        .filter(|text| before.template_startup_timeout() != Some(text));
    let mut breaches = judge(around, requester, |limits| {
        [
            too_short("spec.ttl", ttl, limits),
            too_long("spec.ttl", ttl, limits),
            too_long("spec.startupTimeout", timeout, limits),
        ]
    });
    let known =
        old.map(|old| privileges::breaches(&old.spec, around, requester)).unwrap_or_default();
    let all = privileges::breaches(&new.spec, around, requester);
    breaches.extend(all.into_iter().filter(|breach| !known.contains(breach)));
    breaches
}

/// How a write of an instance breaks policies. An update that takes no more than the instance
/// already had always passes, so a new policy never keeps anyone from shortening a life.
pub(crate) fn of_instance(
    new: &ChallengeInstance,
    old: Option<&ChallengeInstance>,
    around: Surroundings,
    requester: Requester,
    now: Time,
) -> Vec<Breach> {
    let lives_longer = old.is_none_or(|old| lives_longer(old, new, around, now));
    let overrides = old.is_none_or(|old| old.spec.ttl_override != new.spec.ttl_override);
    let extended = old.filter(|old| extensions::is_extension(old, new, around));
    judge_by_mode(around, requester, |policies, mode, limits| {
        [
            short_override(new, limits).filter(|_| overrides),
            long_life(new, around, limits, now).filter(|_| lives_longer),
            endless_start(new, around, limits, now).filter(|before| {
                old.is_none_or(|old| {
                    endless_start(old, around, limits, now).as_ref() != Some(before)
                })
            }),
            extended.and_then(|old| used_up(extensions::usage(old, policies, mode, requester)?)),
            extended.and_then(|old| too_early(old, around, limits, now)),
        ]
    })
}

/// Whether `new` has a longer life than `old`, as `maxLifetime` measures it.
pub(crate) fn lives_longer(
    old: &ChallengeInstance,
    new: &ChallengeInstance,
    around: Surroundings,
    now: Time,
) -> bool {
    judged_life(new, around, now).outlasts(&judged_life(old, around, now))
}

/// Whether a duration in which zero means "for ever" is below a minimum.
pub(crate) fn is_below(span: TimeDelta, min: TimeDelta) -> bool {
    !span.is_zero() && span < min
}

/// Whether a duration in which zero means "for ever" is above a maximum.
pub(crate) fn is_above(span: TimeDelta, max: TimeDelta) -> bool {
    span.is_zero() || span > max
}

/// Runs `checks` against the enforced limits, and then against those that only warn.
fn judge<const N: usize>(
    around: Surroundings,
    requester: Requester,
    checks: impl Fn(&Limits) -> [Option<Breach>; N],
) -> Vec<Breach> {
    judge_by_mode(around, requester, |_, _, limits| checks(limits))
}

/// Like [`judge`], for checks that also look at single policies.
fn judge_by_mode<const N: usize>(
    around: Surroundings,
    requester: Requester,
    checks: impl Fn(&Policies, PolicyMode, &Limits) -> [Option<Breach>; N],
) -> Vec<Breach> {
    let Some(policies) = around.policies else { return Vec::new() };
    [PolicyMode::Enforce, PolicyMode::Warn]
        .into_iter()
        .flat_map(|mode| checks(policies, mode, &policies.limits(mode, requester)))
        .flatten()
        .collect()
}

fn too_short(field: &str, text: Option<&str>, limits: &Limits) -> Option<Breach> {
    let (text, min) = text.zip(limits.min_ttl)?;
    duration::parse(text).ok().filter(|span| is_below(*span, min.value))?;
    let least = duration::format(min.value);
    let breach = min.breach("minTTL", field, &format!("{} is too short", quote(text)), &least);
    Some(breach.advise(&format!("write at least \"{least}\"")))
}

fn too_long(field: &str, text: Option<&str>, limits: &Limits) -> Option<Breach> {
    let (text, max) = text.zip(limits.max_lifetime)?;
    let span = duration::parse(text).ok().filter(|span| is_above(*span, max.value))?;
    let problem =
        format!("{} {}", quote(text), if span.is_zero() { "sets no limit" } else { "is too long" });
    let most = duration::format(max.value);
    Some(
        max.breach("maxLifetime", field, &problem, &most)
            .advise(&format!("write at most \"{most}\"")),
    )
}

fn short_override(instance: &ChallengeInstance, limits: &Limits) -> Option<Breach> {
    too_short("spec.ttlOverride", instance.spec.ttl_override.as_deref(), limits)
}

/// The life that `maxLifetime` judges.
fn judged_life(instance: &ChallengeInstance, around: Surroundings, now: Time) -> Timeline {
    let mut timeline = Timeline::of(instance, around).own_bounds_only();
    // A template that comes later is judged when it does, but an extension is judged now.
    if timeline.started_at.is_none() && matches!(timeline.base, Base::Unknown(_)) {
        timeline.base = Base::At(time::round_down(now));
    }
    timeline.started_by(now)
}

fn long_life(
    instance: &ChallengeInstance,
    around: Surroundings,
    limits: &Limits,
    now: Time,
) -> Option<Breach> {
    let max = limits.max_lifetime?;
    let life = judged_life(instance, around, now);
    let latest = time::after(life.started_at?, max.value);
    let winner = life.winner();
    if winner.is_some_and(|deadline| deadline.at <= latest) {
        return None;
    }
    let (spec, most) = (&instance.spec, duration::format(max.value));
    let value = |field: &Option<String>| quote(field.as_deref().unwrap_or_default());
    let source = life.end_of_life().map(|end| end.source);
    // Before the start that time moves with the clock, and so would a status that quotes it.
    let by_time = match instance.status().phase {
        Some(Phase::Pending) => format!("write a time at most {most} ahead"),
        _ => format!("the latest deadline is {}", time::format(latest)),
    };
    let by_ttl = format!("write a spec.ttlOverride of at most \"{most}\"");
    let (field, value, advice) = match source {
        Some(Source::ExtendedUntil) => ("spec.extendedUntil", value(&spec.extended_until), by_time),
        Some(Source::ExpiresAt) => ("spec.expiresAt", value(&spec.expires_at), by_time),
        _ if spec.ttl_override.is_some() => ("spec.ttlOverride", value(&spec.ttl_override), by_ttl),
        _ => (
            "spec.templateRef",
            format!("{} with its ttl of {}", quote(&spec.template_ref), value(&life.ttl)),
            by_ttl,
        ),
    };
    let problem = if winner.is_some() { "makes the life too long" } else { "leaves no deadline" };
    Some(max.breach("maxLifetime", field, &format!("{value} {problem}"), most).advise(&advice))
}

/// A TTL does not count until the pod is ready, so with a template from before the policy, a pod
/// that never is could run for ever. The default timeout passes, or a short limit would shut out
/// every such template.
fn endless_start(
    instance: &ChallengeInstance,
    around: Surroundings,
    limits: &Limits,
    now: Time,
) -> Option<Breach> {
    let max = limits.max_lifetime.filter(|_| instance.status().started_at.is_none())?;
    let text = around.template_startup_timeout().filter(|text| *text != DEFAULT_STARTUP_TIMEOUT)?;
    duration::parse(text).ok().filter(|timeout| is_above(*timeout, max.value))?;
    let deadline = Timeline::of(instance, around).own_bounds_only().deadline();
    if deadline.is_some_and(|deadline| deadline <= time::after(now, max.value)) {
        return None;
    }
    let problem =
        format!("{} has a startupTimeout of {}", quote(&instance.spec.template_ref), quote(text));
    let breach =
        max.breach("maxLifetime", "spec.templateRef", &problem, duration::format(max.value));
    Some(breach.advise("lower that in the template, or write a spec.expiresAt"))
}

fn used_up(Usage { max, used }: Usage) -> Option<Breach> {
    let problem = format!("cannot move later after {}", extensions(used));
    (used >= max.value).then(|| max.breach("maxExtensions", "the deadline", &problem, max.value))
}

fn too_early(
    old: &ChallengeInstance,
    around: Surroundings,
    limits: &Limits,
    now: Time,
) -> Option<Breach> {
    let window = limits.extend_window?;
    let opens = opening(old, around, window.value, now)?;
    let most = duration::format(window.value);
    let breach = window.breach("extendWindow", "the deadline", "cannot move later yet", most);
    let ends_first = Timeline::of(old, around).deadline().is_some_and(|end| end <= opens);
    let opens = time::format(opens);
    Some(breach.advise(&if ends_first {
        format!("the instance ends before the window opens at {opens}")
    } else {
        format!("try again from {opens}")
    }))
}

/// When at most `window` will be left until the latest deadline that the instance has had, if that
/// is yet to come.
pub(super) fn opening(
    instance: &ChallengeInstance,
    around: Surroundings,
    window: TimeDelta,
    now: Time,
) -> Option<Time> {
    let opens = extensions::latest_deadline(instance, around)? - window;
    (now < opens).then(|| time::round_up(opens))
}

fn extensions(count: u64) -> String {
    format!("{count} extension{}", if count == 1 { "" } else { "s" })
}

impl<T> Setting<'_, T> {
    fn breach(
        &self,
        limit: &'static str,
        field: &str,
        problem: &str,
        value: impl std::fmt::Display,
    ) -> Breach {
        let problem =
            format!("{problem}, as policy {} sets {limit} to {value}", quote(self.policy));
        let fault = Fault::new(Code::PolicyViolation, field, problem);
        Breach { policy: self.policy.to_owned(), mode: self.mode, limit, fault }
    }
}

impl Breach {
    fn advise(mut self, advice: &str) -> Self {
        self.fault.problem = format!("{}; {advice}", self.fault.problem);
        self
    }
}
