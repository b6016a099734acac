//! Judging objects and writes by the limits of policies.

use std::collections::BTreeMap;

use super::{extensions, privileges};
use crate::context::{Policies, Requester, RuleContext};
use crate::instance::deadline;
use crate::lifetime::deadline::{Base, Source, Timeline};
use crate::lifetime::limits::{
    self, Limits, Usage, Violation, latest_allowed, too_early, too_long, too_short, used_up,
};
use crate::resources::defaults::DEFAULT_STARTUP_TIMEOUT;
use crate::resources::{ChallengeInstance, ChallengeTemplate, Phase, PolicyMode};
use crate::values::duration::{self, is_above};
use crate::values::error::quote;
use crate::values::time::{self, Time};

/// How a template that exists breaks today's policies. Exemptions do not count, as nobody knows
/// who wrote it.
pub fn audit_template(template: &ChallengeTemplate, ctx: RuleContext) -> Vec<Violation> {
    of_template(template, None, ctx, Requester::default())
}

/// How an instance that exists breaks today's policies. One that has ended breaks none.
pub fn audit_instance(instance: &ChallengeInstance, ctx: RuleContext, now: Time) -> Vec<Violation> {
    if instance.is_over() {
        return Vec::new();
    }
    judge_by_mode(ctx, Requester::default(), |policies, mode, limits| {
        let usage = extensions::usage(instance, policies, mode, Requester::default());
        let too_many = usage.filter(|it| it.used > it.max.value).map(|Usage { max, used }| {
            let problem = format!("has had {}", limits::extensions(used));
            max.violation("maxExtensions", "the instance", &problem, max.value)
        });
        [short_override(instance, limits), long_life(instance, ctx, limits, now), too_many]
    })
}

/// The teams that have more live instances than today's policies allow, among all the `instances`
/// of one namespace.
pub fn audit_teams<'a>(
    instances: impl IntoIterator<Item = &'a ChallengeInstance>,
    ctx: RuleContext,
) -> Vec<(&'a str, Violation)> {
    let mut live = BTreeMap::<&str, u64>::new();
    for instance in instances.into_iter().filter(|instance| instance.is_live()) {
        *live.entry(&instance.spec.team).or_default() += 1;
    }
    let violations =
        |(team, count)| crowded_team(team, count, ctx).into_iter().map(move |b| (team, b));
    live.into_iter().flat_map(violations).collect()
}

/// How a team with `count` live instances breaks policies.
pub(crate) fn crowded_team(team: &str, count: u64, ctx: RuleContext) -> Vec<Violation> {
    judge(ctx, Requester::default(), |limits| {
        [limits.max_instances_per_team.filter(|max| count > max.value).map(|max| {
            let problem = format!("{} has {count} live instances", quote(team));
            max.violation("maxInstancesPerTeam", "spec.team", &problem, max.value)
        })]
    })
}

/// How a write of a template breaks policies. On an update, only what changed is judged.
pub(crate) fn of_template(
    new: &ChallengeTemplate,
    old: Option<&ChallengeTemplate>,
    ctx: RuleContext,
    requester: Requester,
) -> Vec<Violation> {
    let [before, after] =
        [old, Some(new)].map(|template| RuleContext::status_only().with_template(template));
    let ttl = after.template_ttl().filter(|ttl| before.template_ttl() != Some(ttl));
    let timeout = after
        .template_startup_timeout()
        .filter(|text| before.template_startup_timeout() != Some(text));
    let mut violations = judge(ctx, requester, |limits| {
        [
            too_short("spec.ttl", ttl, limits),
            too_long("spec.ttl", ttl, limits),
            too_long("spec.startupTimeout", timeout, limits),
        ]
    });
    let known =
        old.map(|old| privileges::violations(&old.spec, ctx, requester)).unwrap_or_default();
    let all = privileges::violations(&new.spec, ctx, requester);
    violations.extend(all.into_iter().filter(|violation| !known.contains(violation)));
    violations
}

/// How a write of an instance breaks policies. An update that takes no more than the instance
/// already had always passes, so a new policy never keeps anyone from shortening a life.
pub(crate) fn of_instance(
    new: &ChallengeInstance,
    old: Option<&ChallengeInstance>,
    ctx: RuleContext,
    requester: Requester,
    now: Time,
) -> Vec<Violation> {
    let lives_longer = old.is_none_or(|old| lives_longer(old, new, ctx, now));
    let overrides = old.is_none_or(|old| old.spec.ttl_override != new.spec.ttl_override);
    let extended = old.filter(|old| extensions::is_extension(old, new, ctx));
    judge_by_mode(ctx, requester, |policies, mode, limits| {
        [
            short_override(new, limits).filter(|_| overrides),
            long_life(new, ctx, limits, now).filter(|_| lives_longer),
            endless_start(new, ctx, limits, now).filter(|before| {
                old.is_none_or(|old| endless_start(old, ctx, limits, now).as_ref() != Some(before))
            }),
            extended.and_then(|old| used_up(extensions::usage(old, policies, mode, requester)?)),
            extended.zip(limits.extend_window).and_then(|(old, window)| {
                let latest = extensions::latest_deadline(old, ctx)?;
                too_early(&deadline::timeline(old, ctx), latest, window, now)
            }),
        ]
    })
}

/// Whether `new` has a longer life than `old`, as `maxLifetime` measures it.
pub(crate) fn lives_longer(
    old: &ChallengeInstance,
    new: &ChallengeInstance,
    ctx: RuleContext,
    now: Time,
) -> bool {
    judged_life(new, ctx, now).outlasts(&judged_life(old, ctx, now))
}

/// Runs `checks` against the enforced limits, and then against those that only warn.
fn judge<const N: usize>(
    ctx: RuleContext,
    requester: Requester,
    checks: impl Fn(&Limits) -> [Option<Violation>; N],
) -> Vec<Violation> {
    judge_by_mode(ctx, requester, |_, _, limits| checks(limits))
}

/// Like [`judge`], for checks that also look at single policies.
fn judge_by_mode<const N: usize>(
    ctx: RuleContext,
    requester: Requester,
    checks: impl Fn(&Policies, PolicyMode, &Limits) -> [Option<Violation>; N],
) -> Vec<Violation> {
    let Some(policies) = ctx.policies else { return Vec::new() };
    [PolicyMode::Enforce, PolicyMode::Warn]
        .into_iter()
        .flat_map(|mode| checks(policies, mode, &policies.limits(mode, requester)))
        .flatten()
        .collect()
}

fn short_override(instance: &ChallengeInstance, limits: &Limits) -> Option<Violation> {
    too_short("spec.ttlOverride", instance.spec.ttl_override.as_deref(), limits)
}

/// The life that `maxLifetime` judges.
fn judged_life(instance: &ChallengeInstance, ctx: RuleContext, now: Time) -> Timeline {
    let mut timeline = deadline::timeline(instance, ctx).own_bounds_only();
    // A template that comes later is judged when it does, but an extension is judged now.
    if timeline.started_at.is_none() && matches!(timeline.base, Base::Unknown(_)) {
        timeline.base = Base::At(time::round_down(now));
    }
    timeline.started_by(now)
}

fn long_life(
    instance: &ChallengeInstance,
    ctx: RuleContext,
    limits: &Limits,
    now: Time,
) -> Option<Violation> {
    let max = limits.max_lifetime?;
    let life = judged_life(instance, ctx, now);
    let latest = latest_allowed(&life, max.value, now);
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
            format!(
                "{} with its ttl of {}",
                quote(&spec.template_ref),
                value(&deadline::ttl(instance, ctx))
            ),
            by_ttl,
        ),
    };
    let problem = if winner.is_some() { "makes the life too long" } else { "leaves no deadline" };
    Some(max.violation("maxLifetime", field, &format!("{value} {problem}"), most).advise(&advice))
}

/// A TTL does not count until the pod is ready, so with a template from before the policy, a pod
/// that never is could run for ever. The default timeout passes, or a short limit would shut out
/// every such template.
fn endless_start(
    instance: &ChallengeInstance,
    ctx: RuleContext,
    limits: &Limits,
    now: Time,
) -> Option<Violation> {
    let max = limits.max_lifetime.filter(|_| instance.status().started_at.is_none())?;
    let text = ctx.template_startup_timeout().filter(|text| *text != DEFAULT_STARTUP_TIMEOUT)?;
    duration::parse(text).ok().filter(|timeout| is_above(*timeout, max.value))?;
    let deadline = deadline::timeline(instance, ctx).own_bounds_only().deadline();
    if deadline.is_some_and(|deadline| deadline <= time::after(now, max.value)) {
        return None;
    }
    let problem =
        format!("{} has a startupTimeout of {}", quote(&instance.spec.template_ref), quote(text));
    let violation =
        max.violation("maxLifetime", "spec.templateRef", &problem, duration::format(max.value));
    Some(violation.advise("lower that in the template, or write a spec.expiresAt"))
}
