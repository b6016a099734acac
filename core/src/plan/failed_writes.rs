//! Counting the writes of an instance's status that fail.

use crate::resources::{InstanceStatus, Phase};
use crate::values::time::Time;

/// So many failures in a row are no passing error. With their pauses, they take 5 to 10 s.
const PERSISTENT_FAILURES: u32 = 8;

/// The failed writes of one instance's status since the last that succeeded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FailedWrites {
    in_a_row: u32,
    /// The stamps that they would have stored. Without these, no TTL or timeout would ever count.
    pub(super) launched_at: Option<Time>,
    pub(super) started_at: Option<Time>,
    /// When the write of the end failed, if that was the last attempt and no retry is due yet.
    pub(super) end_failed_at: Option<Time>,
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
        let gives_up = is_end && self.is_persistent() && self.end_failed_at.is_none();
        if gives_up {
            self.end_failed_at = Some(at);
        }
        gives_up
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

    pub(super) fn is_persistent(&self) -> bool {
        self.in_a_row >= PERSISTENT_FAILURES
    }
}
