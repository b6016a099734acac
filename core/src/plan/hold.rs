//! What keeps one instance out of the queue for a slot, while others of its template may be in it.

use chrono::TimeDelta;

use crate::context::{RuleContext, schedule};
use crate::policy;
use crate::policy::availability::POLICY_VIOLATION;
use crate::resources::ChallengeInstance;
use crate::resources::keys::{self, LAUNCH_AFTER_ANNOTATION};
use crate::values::cause::Cause;
use crate::values::time::{self, Time};

/// How long an instance from a manifest waits for the rest of its apply. Tools apply in the order of
/// files or kinds, so its round or a policy may be a moment behind it.
pub(crate) const APPLY_GRACE: TimeDelta = TimeDelta::seconds(5);

/// Whether something other than its template or a count keeps `instance` from being launched.
pub fn is_held(instance: &ChallengeInstance, ctx: RuleContext, now: Time) -> bool {
    cause(instance, ctx, now).is_some()
}

/// Why `instance` is held, the most lasting cause first.
pub(crate) fn cause(instance: &ChallengeInstance, ctx: RuleContext, now: Time) -> Option<Cause> {
    if let Err(denial) = policy::stored::check_instance(instance, ctx, now) {
        return Some(Cause::new(POLICY_VIOLATION, denial.to_string()));
    }
    if let Some(opening) = ctx.next_opening() {
        return Some(schedule::closed_until(opening));
    }
    if let Some(cause) = ctx.schedule.and_then(|it| it.missing_round(instance.status())) {
        return Some(cause);
    }
    launch_after(instance).filter(|at| *at > now)?;
    let message = "waiting a few seconds for a round or a policy in the same apply";
    Some(Cause::new("AwaitingApply", message))
}

pub(crate) fn launch_after(instance: &ChallengeInstance) -> Option<Time> {
    time::parse(keys::annotation(&instance.metadata, LAUNCH_AFTER_ANNOTATION)?).ok()
}
