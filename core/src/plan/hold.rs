//! What keeps one instance out of the queue for a slot, while others of its template may be in it.

use chrono::TimeDelta;

use crate::cause::Cause;
use crate::time::{self, Time};
use crate::{ChallengeInstance, Surroundings, ownership, policy, schedule};

/// The end of [`APPLY_GRACE`], on an instance that came from a manifest. Only admission writes it.
pub(crate) const LAUNCH_AFTER_ANNOTATION: &str = "kimo.io/launch-after";
/// How long an instance from a manifest waits for the rest of its apply. Tools apply in the order of
/// files or kinds, so its round or a policy may be a moment behind it.
pub(crate) const APPLY_GRACE: TimeDelta = TimeDelta::seconds(5);
pub(crate) const POLICY_VIOLATION: &str = "PolicyViolation";

/// Whether something other than its template or a count keeps `instance` from being launched.
pub fn is_held(instance: &ChallengeInstance, around: Surroundings, now: Time) -> bool {
    cause(instance, around, now).is_some()
}

/// Why `instance` is held, the most lasting cause first.
pub(crate) fn cause(
    instance: &ChallengeInstance,
    around: Surroundings,
    now: Time,
) -> Option<Cause> {
    if let Err(refusal) = policy::stored::check_instance(instance, around, now) {
        return Some(Cause::new(POLICY_VIOLATION, refusal.to_string()));
    }
    if let Some(opening) = around.next_opening() {
        return Some(schedule::closed_until(opening));
    }
    if let Some(cause) = around.schedule.and_then(|it| it.missing_round(instance.status())) {
        return Some(cause);
    }
    launch_after(instance).filter(|at| *at > now)?;
    let message = "waiting a few seconds for a round or a policy in the same apply";
    Some(Cause::new("AwaitingApply", message))
}

pub(crate) fn launch_after(instance: &ChallengeInstance) -> Option<Time> {
    time::parse(ownership::annotation(&instance.metadata, LAUNCH_AFTER_ANNOTATION)?).ok()
}
