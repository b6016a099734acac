//! Ending an instance whose status cannot be written, because the object is too large or someone's
//! admission webhook refuses it.
//!
//! The conditional write of Expired is what orders the end after every accepted extension. Without
//! it, one of two other guards does:
//!
//! - The instance is deleted, conditional on the version that was judged.
//! - Where it is retained or cannot be deleted, its children go only once every request that
//!   admission let through before the deadline has been stored or has timed out.

use chrono::TimeDelta;

use super::observation::Observation;
use super::step::Step;
use super::{phase, teardown};
use crate::resources::{Phase, ShutdownPolicy};
use crate::values::time::{self, Time};

/// The API server gives up on a write after 34 s. The rest is for clocks that differ.
const IN_FLIGHT_GRACE: TimeDelta = TimeDelta::seconds(40);

/// The next step, if the instance would have ended but for the writes that keep failing.
pub(super) fn next_step(seen: &Observation, now: Time) -> Option<Step> {
    let failed = seen.failed_writes;
    if !failed.is_persistent() || seen.instance.is_over() {
        return None;
    }
    let mut instance = seen.instance.clone();
    let stamps = instance.status.get_or_insert_default();
    stamps.launched_at = stamps.launched_at.or(failed.launched_at);
    stamps.started_at = stamps.started_at.or(failed.started_at);
    let status = phase::next(&Observation { instance: &instance, ..*seen }, now);
    if !status.phase.is_some_and(Phase::is_terminal) {
        return None;
    }
    let Some(read_after) = failed.end_failed_at else {
        return Some(Step::UpdateStatus(Box::new(status)));
    };

    let is_past = |grace| status.expires_at.is_some_and(|at| read_after >= time::after(at, grace));
    let is_deletable = seen.obstacle.is_none()
        && seen.ctx.shutdown_policy(seen.instance) != ShutdownPolicy::Retain;
    let step = if is_deletable && is_past(TimeDelta::zero()) {
        // A foreground deletion would have to write a finalizer.
        Some(Step::DeleteInstance { foreground: false })
    } else if is_past(IN_FLIGHT_GRACE) {
        teardown::stop(seen.children, seen.obstacle, |_| true)
    } else if status.phase == Some(Phase::Failed) {
        // No extension undoes a failure.
        teardown::after_failure(seen)
    } else {
        None
    };
    Some(step.unwrap_or(Step::Requeue(None)))
}
