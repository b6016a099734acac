//! When an instance ends.
//!
//! ```text
//! base     = expiresAt, else startedAt + (ttlOverride, else the template's ttl); none for zero
//! deadline = the earliest of  max(base, extendedUntil)       none where base is none
//!                             shutdownTime
//!                             finishedAt + ttlSecondsAfterFinished
//!                             the end of its ChallengeSet window
//!                             the time it was stopped
//! ```
//!
//! Once an instance has started, the ttl that it has from its template can only grow.

use chrono::TimeDelta;

use crate::context::{Policies, RuleContext};
use crate::resources::defaults::SECONDS_AFTER_FAILURE;
use crate::resources::keys::{self, STOP_ANNOTATION, TTL_AFTER_ANNOTATION};
use crate::resources::{
    ChallengeInstance, InstanceSpec, InstanceStatus, Phase, ShutdownPolicy, WindowStatus,
};
use crate::validation::expiry::{self};
use crate::values::duration;
use crate::values::error::FieldError;
use crate::values::keyword::Keyword;
use crate::values::time::{self, Time};

/// The deadline of `instance`, or `None` if it has none. It has expired once `now >= deadline`.
///
/// This is what `status.expiresAt` says once the controller has caught up.
pub fn of(instance: &ChallengeInstance, ctx: RuleContext) -> Option<Time> {
    if instance.phase().is_terminal() {
        return instance.status().expires_at;
    }
    Timeline::of(instance, ctx).deadline()
}

/// The time by which a live `instance` ends whatever its template, its sets and the policies say,
/// if its own spec sets one and says how it ends.
pub fn own(instance: &ChallengeInstance) -> Option<Time> {
    let (spec, timeline) = (&instance.spec, Timeline::of(instance, RuleContext::status_only()));
    ShutdownPolicy::of(spec.lifecycle.shutdown_policy.as_ref())?;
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
    let timeline = Timeline::of(instance, ctx);
    let extension =
        timeline.extended_until.map(|at| Candidate { source: Source::ExtendedUntil, at });
    let all = timeline.end_of_base().into_iter().chain(extension).chain(timeline.hard_stops());
    (all.collect(), timeline.winner().filter(|winner| Some(winner.at) == of(instance, ctx)))
}

/// The TTL in effect for `instance`, as its author spelled it. An absolute expiry leaves none.
pub fn ttl(instance: &ChallengeInstance, ctx: RuleContext) -> Option<String> {
    Timeline::of(instance, ctx).ttl
}

/// Whether `instance` has or will get a TTL, and it has not begun to count.
pub fn awaits_start(instance: &ChallengeInstance, ctx: RuleContext) -> bool {
    let timeline = Timeline::of(instance, ctx);
    timeline.started_at.is_none() && matches!(timeline.base, Base::Ttl(_) | Base::Unknown(_))
}

/// A time at which an instance would end if no other came first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Candidate {
    /// Where it comes from.
    pub source: Source,
    /// When it is.
    pub at: Time,
}

/// Where a [`Candidate`] comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Source {
    /// The start plus the TTL.
    Ttl,
    /// `spec.expiresAt`.
    ExpiresAt,
    /// `spec.extendedUntil`, which replaces either of the two above if it is later.
    ExtendedUntil,
    /// `spec.lifecycle.shutdownTime`.
    ShutdownTime,
    /// The finish or the failure, plus `ttlSecondsAfterFinished`.
    AfterFinished,
    /// The end of the instance's round.
    Window,
    /// The moment at which someone stopped it.
    Stop,
    /// The deadline from before the spec became unreadable.
    LastKnown,
}

impl Source {
    pub(crate) fn describe(self) -> &'static str {
        match self {
            Self::Ttl => "the end of its TTL",
            Self::ExpiresAt => "spec.expiresAt",
            Self::ExtendedUntil => "the end of its extension",
            Self::ShutdownTime => "spec.lifecycle.shutdownTime",
            Self::AfterFinished => "the end of ttlSecondsAfterFinished",
            Self::Window => "the end of its ChallengeSet",
            Self::Stop => "the time it was stopped",
            Self::LastKnown => "its last known deadline",
        }
    }
}

/// The life that an instance has before extensions and hard stops.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Base {
    Ttl(TimeDelta),
    At(Time),
    Never,
    /// No TTL can be found, as the template has not been seen. Holds the last known deadline.
    Unknown(Option<Time>),
}

/// Everything about an instance that bears on its deadline, parsed.
#[derive(Clone, Debug)]
pub(crate) struct Timeline {
    pub(crate) base: Base,
    /// The TTL in effect, as its author spelled it.
    pub(crate) ttl: Option<String>,
    /// The TTL that it has from its template, whether or not that is in effect.
    pub(crate) template_ttl: Option<String>,
    pub(crate) started_at: Option<Time>,
    pub(crate) extended_until: Option<Time>,
    pub(crate) seconds_after_finished: Option<i64>,
    pub(crate) window: Option<WindowStatus>,
    shutdown_time: Option<Time>,
    stopped_at: Option<Time>,
    finished_at: Option<Time>,
    failed: bool,
    /// What is wrong with the expiry fields. Only a missing webhook lets any of this be stored.
    pub(crate) errors: Vec<FieldError>,
}

impl Timeline {
    pub(crate) fn of(instance: &ChallengeInstance, ctx: RuleContext) -> Self {
        Self::read(instance, instance.status(), ctx)
    }

    /// The timeline that `instance` has once it is given `status`.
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
        Self {
            base: if errors.is_empty() { base } else { Base::Unknown(status.expires_at) },
            template_ttl: template_ttl.or_else(|| ttl.clone().filter(|_| !has_own_base(spec))),
            ttl,
            started_at: status.started_at,
            extended_until: moment(&spec.extended_until),
            seconds_after_finished: [spec.lifecycle.ttl_seconds_after_finished, inherited]
                .into_iter()
                .flatten()
                .find(|seconds| *seconds >= 0),
            window: ctx.schedule.map_or_else(|| status.window.clone(), |s| s.window_of(status)),
            shutdown_time: moment(&spec.lifecycle.shutdown_time),
            stopped_at: keys::annotation(&instance.metadata, STOP_ANNOTATION)
                .and_then(|text| time::parse(text).ok()),
            finished_at: status.finished_at(),
            failed: status.phase == Some(Phase::Failed),
            errors,
        }
    }

    pub(crate) fn deadline(&self) -> Option<Time> {
        self.winner().map(|candidate| candidate.at)
    }

    /// The candidate that is the deadline.
    pub(crate) fn winner(&self) -> Option<Candidate> {
        let life = self.end_of_life().filter(|_| !self.failed);
        life.into_iter().chain(self.hard_stop()).min_by_key(|candidate| candidate.at)
    }

    /// The same instance, started at `now` if it has not started yet.
    pub(crate) fn started_by(mut self, now: Time) -> Self {
        self.started_at.get_or_insert(time::round_down(now));
        self
    }

    /// The same instance if its sets were deleted.
    pub(crate) fn without_sets(self) -> Self {
        Self { window: None, ..self }
    }

    /// The same instance with only the bounds that hold from its start.
    pub(crate) fn own_bounds_only(self) -> Self {
        Self { finished_at: None, ..self.without_sets() }
    }

    /// Whether the deadline is later than that of `other`. Having none is latest of all.
    pub(crate) fn outlasts(&self, other: &Self) -> bool {
        other.deadline().is_some_and(|other| self.deadline().is_none_or(|own| own > other))
    }

    /// Where the base ends, if it ends and is known.
    pub(crate) fn end_of_base(&self) -> Option<Candidate> {
        let (source, at) = match self.base {
            Base::At(at) => (Source::ExpiresAt, at),
            Base::Ttl(ttl) => (Source::Ttl, time::after(self.started_at?, ttl)),
            Base::Unknown(last) => (Source::LastKnown, self.started_at.and(last)?),
            Base::Never => return None,
        };
        Some(Candidate { source, at })
    }

    /// Where the base or its extension ends: the part of the deadline that an extension moves.
    pub(crate) fn end_of_life(&self) -> Option<Candidate> {
        let base = self.end_of_base()?;
        let extension = self.extended_until.filter(|until| *until > base.at);
        Some(extension.map_or(base, |at| Candidate { source: Source::ExtendedUntil, at }))
    }

    /// The earliest of the times that no extension passes.
    pub(crate) fn hard_stop(&self) -> Option<Candidate> {
        self.hard_stops().min_by_key(|candidate| candidate.at)
    }

    fn hard_stops(&self) -> impl Iterator<Item = Candidate> + use<> {
        let seconds = self.seconds_after_finished.or(self.failed.then_some(SECONDS_AFTER_FAILURE));
        let after_finished = self.finished_at.zip(seconds).map(|(finished, seconds)| {
            time::after(finished, TimeDelta::try_seconds(seconds).unwrap_or(TimeDelta::MAX))
        });
        let window_end = self.window.as_ref().and_then(|window| window.end_at);
        [
            (Source::ShutdownTime, self.shutdown_time),
            (Source::AfterFinished, after_finished),
            (Source::Window, window_end),
            (Source::Stop, self.stopped_at),
        ]
        .into_iter()
        .filter_map(|(source, at)| Some(Candidate { source, at: at? }))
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
mod tests {
    use proptest::option;
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;
    use crate::fixtures::strategies::expiry_fields;
    use crate::fixtures::{NOW, at, instance, later, merged, seeded, template};

    /// Seconds from now to the deadline, under a template with a TTL of 30 minutes.
    fn left(spec: &Value, status: &Value) -> Option<i64> {
        let template = template(&json!({}));
        let ctx = RuleContext::status_only().with_template(Some(&template));
        of(&instance(spec, status), ctx).map(|deadline| (deadline - NOW).num_seconds())
    }

    #[test]
    fn the_base_its_extension_and_a_hard_stop() {
        let stop = |seconds| json!({"shutdownTime": at(seconds)});
        // The spec, then the seconds left if it started 100 s ago, and if it has not started.
        for (spec, started, unstarted) in [
            (json!({}), Some(1700), None),
            (json!({"ttlOverride": "1h"}), Some(3500), None),
            (json!({"ttlOverride": "1m"}), Some(-40), None),
            (json!({"ttlOverride": "100.001s"}), Some(1), None),
            (json!({"ttlOverride": "0s"}), None, None),
            (json!({"expiresAt": at(50)}), Some(50), Some(50)),
            (json!({"extendedUntil": at(2000)}), Some(2000), None),
            (json!({"extendedUntil": at(10)}), Some(1700), None),
            (json!({"extendedUntil": at(60), "expiresAt": at(50)}), Some(60), Some(60)),
            (json!({"extendedUntil": at(60), "ttlOverride": "0s"}), None, None),
            (json!({"lifecycle": stop(5)}), Some(5), Some(5)),
            (json!({"lifecycle": stop(9000)}), Some(1700), Some(9000)),
            (json!({"lifecycle": stop(1800), "extendedUntil": at(2000)}), Some(1800), Some(1800)),
            (json!({"lifecycle": {"ttlSecondsAfterFinished": 0}}), Some(1700), None),
        ] {
            assert_eq!(left(&spec, &json!({"startedAt": at(-100)})), started, "{spec}");
            assert_eq!(left(&spec, &json!({})), unstarted, "unstarted {spec}");
        }
    }

    #[test]
    fn a_deadline_is_its_own_only_if_no_template_could_move_it() {
        let status = json!({"startedAt": at(-100), "ttl": "30m", "expiresAt": at(1700)});
        for (spec, expected) in [
            (json!({}), None),
            (json!({"extendedUntil": at(2000)}), None),
            (json!({"ttlOverride": "0s"}), None),
            (json!({"ttlOverride": "2d"}), None),
            (json!({"ttlOverride": "1h"}), Some(3500)),
            (json!({"expiresAt": at(50), "extendedUntil": at(60)}), Some(60)),
            (json!({"lifecycle": {"shutdownTime": at(9000)}}), Some(9000)),
        ] {
            assert_eq!(own(&instance(&spec, &status)), None, "with no policy, {spec}");
            let spec = merged(spec, &json!({"lifecycle": {"shutdownPolicy": "Delete"}}));
            assert_eq!(own(&instance(&spec, &status)), expected.map(later), "{spec}");
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn no_template_keeps_an_instance_past_its_own_deadline(
            spec in expiry_fields(),
            start in option::of(-7200..0_i64),
            ttl in option::of(prop_oneof![Just(0), 1..20_000]),
        ) {
            let instance = instance(&spec, &json!({"startedAt": start.map(at), "ttl": "1m"}));
            let template = ttl.map(|ttl| template(&json!({"ttl": format!("{ttl}s")})));
            let deadline = of(&instance, RuleContext::status_only().with_template(template.as_ref()));
            prop_assert!(own(&instance).is_none_or(|own| deadline.is_some_and(|at| at <= own)));
        }
    }

    #[test]
    fn the_candidates_are_all_listed_with_the_winner() {
        let spec = json!({"extendedUntil": at(2000), "lifecycle": {"shutdownTime": at(9000)}});
        let window = json!({"set": "finals", "endAt": at(3000)});
        let status = json!({"startedAt": at(-100), "ttl": "30m", "window": window});
        let (all, winner) = candidates(&instance(&spec, &status), RuleContext::status_only());
        let sources: Vec<_> = all.iter().map(|candidate| candidate.source).collect();
        assert_eq!(
            sources,
            [Source::Ttl, Source::ExtendedUntil, Source::ShutdownTime, Source::Window]
        );
        assert_eq!(winner, Some(all[1]));
    }

    #[test]
    fn with_no_ttl_and_finished_30_seconds_ago() {
        let status = json!({
            "startedAt": at(-100),
            "conditions": [{"type": "Finished", "status": "True", "lastTransitionTime": at(-30)}],
        });
        for (shutdown, after_finished, expected) in [
            (None, None, None),
            (None, Some(120), Some(90)),
            (None, Some(0), Some(-30)),
            (Some(5), Some(120), Some(5)),
            (Some(300), Some(120), Some(90)),
            (Some(300), Some(i64::MAX), Some(300)),
        ] {
            let lifecycle = json!({"shutdownTime": shutdown.map(at), "ttlSecondsAfterFinished": after_finished});
            let spec = json!({"ttlOverride": "0s", "lifecycle": lifecycle});
            assert_eq!(left(&spec, &status), expected, "{spec}");
        }
    }

    #[test]
    fn a_spec_that_got_past_admission_keeps_the_last_good_deadline() {
        let status = json!({"startedAt": at(-100), "expiresAt": at(77), "ttl": "177s"});
        for spec in [
            json!({"ttlOverride": "2d"}),
            json!({"ttlOverride": "1s", "expiresAt": at(-5)}),
            json!({"expiresAt": "soon"}),
            json!({"lifecycle": {"shutdownTime": "soon"}}),
        ] {
            assert_eq!(left(&spec, &status), Some(77), "{spec}");
        }
    }

    #[test]
    fn without_a_usable_template_the_recorded_ttl_holds() {
        let running = instance(&json!({}), &json!({"startedAt": at(-100), "ttl": "5m"}));
        let broken = template(&json!({"ttl": "1 day"}));
        for template in [None, Some(&broken)] {
            let ctx = RuleContext::status_only().with_template(template);
            assert_eq!(of(&running, ctx), Some(NOW + TimeDelta::seconds(200)));
        }
    }

    #[test]
    fn nothing_moves_the_deadline_of_an_instance_that_has_ended() {
        for phase in ["Expired", "Failed"] {
            let status = json!({"phase": phase, "startedAt": at(-100), "expiresAt": at(-7)});
            assert_eq!(left(&json!({"ttlOverride": "9h"}), &status), Some(-7));
        }
    }
}
