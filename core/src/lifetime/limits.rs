//! The limits that policies put on a lifetime, and what breaks them.

use chrono::TimeDelta;

use super::deadline::Timeline;
use crate::resources::PolicyMode;
use crate::values::duration::{self, is_above, is_below};
use crate::values::error::{Code, FieldError, quote};
use crate::values::time::{self, Time};

/// A default or a limit, and where it comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Setting<'a, T> {
    /// Its value.
    pub value: T,
    /// The name of the policy that sets it.
    pub policy: &'a str,
    /// That policy's mode.
    pub mode: PolicyMode,
}

/// The strictest of each limit among some policies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits<'a> {
    /// The least TTL other than zero.
    pub min_ttl: Option<Setting<'a, TimeDelta>>,
    /// The most time from the start to the deadline.
    pub max_lifetime: Option<Setting<'a, TimeDelta>>,
    /// How often the deadline may move later after the start.
    pub max_extensions: Option<Setting<'a, u64>>,
    /// The most time that may be left when it does.
    pub extend_window: Option<Setting<'a, TimeDelta>>,
    /// How many live instances a team may have.
    pub max_instances_per_team: Option<Setting<'a, u64>>,
}

impl<'a> Limits<'a> {
    /// The name of a policy that limits how often or when a deadline may move later, if one does.
    pub(crate) fn on_extensions(&self) -> Option<&'a str> {
        self.max_extensions.map(|max| max.policy).or(self.extend_window.map(|it| it.policy))
    }
}

/// One way in which an object breaks a policy.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Violation {
    /// The policy's name.
    pub policy: String,
    /// Whether the policy refuses or warns.
    pub mode: PolicyMode,
    /// The limit's name, such as `maxLifetime`.
    pub limit: &'static str,
    /// What is wrong, and the most that the policy allows.
    pub error: FieldError,
}

/// A policy's `maxExtensions`, and how many of them have been used.
#[derive(Clone, Copy)]
pub(crate) struct Usage<'a> {
    pub(crate) max: Setting<'a, u64>,
    pub(crate) used: u64,
}

/// Whether the step from `before` to `after` is one that `maxExtensions` and `extendWindow` are about.
///
/// It looks behind the bounds that can be lifted without a write to the object. Otherwise time could
/// be stored up behind one of them, uncounted.
pub(crate) fn is_extension(before: Timeline, after: Timeline) -> bool {
    let (before, after) = (before.without_round(), after.without_round());
    before.started_at.is_some()
        && (after.outlasts(&before) || after.own_bounds_only().outlasts(&before.own_bounds_only()))
}

/// The latest deadline that a `maxLifetime` of `max` allows. What has not started is taken to start
/// now.
pub(crate) fn latest_allowed(timeline: &Timeline, max: TimeDelta, now: Time) -> Time {
    time::after(timeline.started_at.unwrap_or(time::round_down(now)), max)
}

/// When at most `window` will be left until `deadline`, if that is yet to come.
pub(crate) fn window_opening(deadline: Time, window: TimeDelta, now: Time) -> Option<Time> {
    (now < deadline - window).then(|| time::round_up(deadline - window))
}

pub(crate) fn too_short(field: &str, text: Option<&str>, limits: &Limits) -> Option<Violation> {
    let (text, min) = text.zip(limits.min_ttl)?;
    duration::parse(text).ok().filter(|span| is_below(*span, min.value))?;
    let least = duration::format(min.value);
    let violation =
        min.violation("minTTL", field, &format!("{} is too short", quote(text)), &least);
    Some(violation.advise(&format!("write at least \"{least}\"")))
}

pub(crate) fn too_long(field: &str, text: Option<&str>, limits: &Limits) -> Option<Violation> {
    let (text, max) = text.zip(limits.max_lifetime)?;
    let span = duration::parse(text).ok().filter(|span| is_above(*span, max.value))?;
    let problem =
        format!("{} {}", quote(text), if span.is_zero() { "sets no limit" } else { "is too long" });
    let most = duration::format(max.value);
    Some(
        max.violation("maxLifetime", field, &problem, &most)
            .advise(&format!("write at most \"{most}\"")),
    )
}

/// How one more extension would break `maxExtensions`.
pub(crate) fn used_up(Usage { max, used }: Usage) -> Option<Violation> {
    let problem = format!("cannot move later after {}", extensions(used));
    (used >= max.value).then(|| max.violation("maxExtensions", "the deadline", &problem, max.value))
}

/// How an extension now would break `extendWindow`, which goes by the `latest` deadline that the
/// object has had.
pub(crate) fn too_early(
    timeline: &Timeline,
    latest: Time,
    window: Setting<TimeDelta>,
    now: Time,
) -> Option<Violation> {
    let opens = window_opening(latest, window.value, now)?;
    let most = duration::format(window.value);
    let violation = window.violation("extendWindow", "the deadline", "cannot move later yet", most);
    let ends_first = timeline.deadline().is_some_and(|end| end <= opens);
    let opens = time::format(opens);
    Some(violation.advise(&if ends_first {
        format!("it ends before the window opens at {opens}")
    } else {
        format!("try again from {opens}")
    }))
}

pub(crate) fn extensions(count: u64) -> String {
    format!("{count} extension{}", if count == 1 { "" } else { "s" })
}

impl<'a, T> Setting<'a, T> {
    /// Another value from the same policy.
    pub(crate) fn with<U>(&self, value: U) -> Setting<'a, U> {
        Setting { value, policy: self.policy, mode: self.mode }
    }

    pub(crate) fn violation(
        &self,
        limit: &'static str,
        field: &str,
        problem: &str,
        value: impl std::fmt::Display,
    ) -> Violation {
        let problem =
            format!("{problem}, as policy {} sets {limit} to {value}", quote(self.policy));
        let error = FieldError::new(Code::PolicyViolation, field, problem);
        Violation { policy: self.policy.to_owned(), mode: self.mode, limit, error }
    }
}

impl Violation {
    pub(crate) fn advise(mut self, advice: &str) -> Self {
        self.error.problem = format!("{}; {advice}", self.error.problem);
        self
    }
}
