//! How much life an instance has left.

use chrono::TimeDelta;
use kimo_core::time::Time;
use kimo_core::{ChallengeInstance, RuleContext, deadline, duration};

/// A working controller ends an instance well within this time of its deadline.
const GRACE: TimeDelta = TimeDelta::seconds(5);

/// What is left of a life. The order is that of urgency.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Life {
    /// The deadline has passed, and the controller has not acted on it.
    Overdue,
    Left(TimeDelta),
    /// The TTL counts from a start that is yet to come.
    NotStarted,
    Endless,
    Ended,
}

impl Life {
    pub(super) fn of(instance: &ChallengeInstance, now: Time) -> Self {
        if instance.is_over() {
            return Self::Ended;
        }
        match deadline(instance) {
            Some(deadline) => Self::until(deadline, now),
            None if awaits_start(instance) => Self::NotStarted,
            None => Self::Endless,
        }
    }

    pub(super) fn until(deadline: Time, now: Time) -> Self {
        if now - deadline > GRACE {
            Self::Overdue
        } else {
            Self::Left((deadline - now).max(TimeDelta::zero()))
        }
    }
}

/// Whether the instance has not ended, and its deadline is at most `span` away.
pub(crate) fn ends_within(instance: &ChallengeInstance, span: TimeDelta, now: Time) -> bool {
    Life::of(instance, now) <= Life::Left(span)
}

/// The deadline by the spec, which is right even before the status has caught up with a change.
pub(crate) fn deadline(instance: &ChallengeInstance) -> Option<Time> {
    deadline::of(instance, RuleContext::status_only())
}

/// The TTL in effect, if it is known. An absolute expiry leaves none.
pub(super) fn ttl(instance: &ChallengeInstance) -> Option<String> {
    deadline::ttl(instance, RuleContext::status_only())
}

/// Whether the instance has a TTL, and it has not begun to count.
pub(super) fn awaits_start(instance: &ChallengeInstance) -> bool {
    deadline::awaits_start(instance, RuleContext::status_only())
}

/// Whether the instance runs pods that are older than its template, files or flag.
pub(crate) fn is_outdated(instance: &ChallengeInstance) -> bool {
    instance.is_live() && !instance.status().outdated.is_empty()
}

pub(super) fn is_zero(ttl: &str) -> bool {
    duration::parse(ttl).is_ok_and(|ttl| ttl.is_zero())
}

/// The instances with the next to end first, and else by namespace and name.
pub(crate) fn by_urgency<'a>(
    instances: impl IntoIterator<Item = &'a ChallengeInstance>,
    now: Time,
) -> Vec<&'a ChallengeInstance> {
    let mut sorted: Vec<_> = instances.into_iter().collect();
    sorted.sort_by_cached_key(|&instance| {
        (Life::of(instance, now), &instance.metadata.namespace, &instance.metadata.name)
    });
    sorted
}
