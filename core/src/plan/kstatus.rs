//! The conditions by which Helm, Flux and other users of kstatus tell when an apply is done.
//!
//! To kstatus, an object with `Stalled=True` has failed, one with `Ready=False` is in progress, and
//! any other is current.

use crate::context::schedule;
use crate::policy::availability::POLICY_VIOLATION;
use crate::quota;
use crate::resources::{Condition, InstanceStatus, Phase};
use crate::values::cause::Cause;
use crate::values::time::Time;

const STALLED: &str = "Stalled";

/// Says whether an object needs someone to step in. As is the convention, the condition is absent
/// unless it is true.
pub(crate) fn set_stalled(conditions: &mut Vec<Condition>, cause: Option<&Cause>, now: Time) {
    match cause {
        Some(cause) => Condition::set(conditions, STALLED, true, cause, now),
        None => Condition::remove(conditions, STALLED),
    }
}

/// Adjusts the conditions of an instance to its phase and reason.
///
/// A tracked instance that has ended or waits its turn is as its manifest asks, and must not hold
/// up a sync. It loses `Ready`, since `Ready=True` would fool `kubectl wait`.
pub(crate) fn adjust(status: &mut InstanceStatus, is_tracked: bool, now: Time) {
    let reason = status.reason.as_deref().unwrap_or_default();
    let (is_stalled, is_settled) = match status.phase {
        Some(Phase::Failed) => (true, false),
        Some(Phase::Expired | Phase::Finished) => (false, true),
        Some(Phase::Pending) => (
            reason == POLICY_VIOLATION,
            schedule::WAIT_REASONS.contains(&reason) || quota::WAIT_REASONS.contains(&reason),
        ),
        _ => (false, false),
    };
    let cause = Cause::new(reason, status.message.as_deref().unwrap_or_default());
    set_stalled(&mut status.conditions, is_stalled.then_some(&cause), now);
    if is_tracked && is_settled {
        Condition::remove(&mut status.conditions, Condition::READY);
    }
}
