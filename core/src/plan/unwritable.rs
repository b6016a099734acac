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

use super::{Observation, Step, phase, remove};
use crate::render::Health;
use crate::resources::{InstanceStatus, Phase, ShutdownPolicy};
use crate::values::time::{self, Time};

/// So many failures in a row are no passing error. With their pauses, they take 5 to 10 s.
const PERSISTENT_FAILURES: u32 = 8;
/// The API server gives up on a write after 34 s. The rest is for clocks that differ.
const IN_FLIGHT_GRACE: TimeDelta = TimeDelta::seconds(40);

/// The failed writes of one instance's status since the last that succeeded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FailedWrites {
    in_a_row: u32,
    /// The stamps that they would have stored. Without these, no TTL or timeout would ever count.
    launched_at: Option<Time>,
    started_at: Option<Time>,
    /// When the write of the end failed, if that was the last attempt and no retry is due yet.
    end_failed_at: Option<Time>,
}

impl FailedWrites {
    /// Notes that the write of `status` failed, and that the instance was read again after `at`.
    ///
    /// Returns whether to ask the plan again at once. Otherwise the write is retried after a pause.
    pub fn note(&mut self, status: &InstanceStatus, at: Time) -> bool {
        self.in_a_row = self.in_a_row.saturating_add(1);
        self.launched_at = self.launched_at.or(status.launched_at);
        self.started_at = self.started_at.or(status.started_at);
        let is_end = status.phase.is_some_and(Phase::is_terminal);
        let is_news = is_end && self.is_persistent() && self.end_failed_at.is_none();
        if is_news {
            self.end_failed_at = Some(at);
        }
        is_news
    }

    /// Whether the plan has given up on the write, until [`Self::retry`].
    pub fn has_given_up(&self) -> bool {
        self.end_failed_at.is_some()
    }

    /// Has the plan try the write again before anything else.
    pub fn retry(&mut self) {
        self.end_failed_at = None;
    }

    /// Starts the count again: there is nothing to write, or the API server as a whole is failing.
    pub fn interrupt(&mut self) {
        (self.in_a_row, self.end_failed_at) = (0, None);
    }

    fn is_persistent(&self) -> bool {
        self.in_a_row >= PERSISTENT_FAILURES
    }
}

/// The next step, if the instance would have ended but for the writes that keep failing.
pub(super) fn next_step(seen: &Observation, now: Time) -> Option<Step> {
    let failed = seen.failed_writes;
    if !failed.is_persistent() || seen.instance.phase().is_terminal() || seen.instance.is_deleted()
    {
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
        remove(seen.children, |_| true)
    } else if status.phase == Some(Phase::Failed) {
        // No extension undoes a failure.
        remove(seen.children, |child| !child.health().is_some_and(Health::has_terminated))
    } else {
        None
    };
    Some(step.unwrap_or(Step::Requeue(None)))
}
