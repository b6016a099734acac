//! What last stood in an instance's way, and when to try again.

use std::time::Duration;

use kimo_core::plan::Obstacle;
use kimo_core::time::Time;
use kimo_runtime::retry::Backoff;

/// The longest pause before a status is tried again. The deadline may depend on it.
const STATUS_PAUSE: Duration = Duration::from_secs(2);
/// The longest pause before a create or a delete is tried again.
const OBSTACLE_PAUSE: Duration = Duration::from_secs(30);

/// So many repairs of one child within [`OBSTACLE_PAUSE`] mean that something undoes them.
const MAX_REPAIRS: usize = 5;

#[derive(Default)]
pub(super) struct RetryState {
    /// The UID and the time of each recent repair.
    repairs: Vec<(String, Time)>,
    /// What stopped the last write of a child, and when that is next tried.
    obstacle: Option<(Obstacle, Time)>,
    backoff: Backoff,
    is_over: bool,
}

impl RetryState {
    pub(super) fn obstacle(&self) -> Option<&Obstacle> {
        self.obstacle.as_ref().map(|(obstacle, _)| obstacle)
    }

    pub(super) fn note(&mut self, obstacle: Obstacle) {
        self.obstacle = Some((obstacle, self.backoff.after_failure(OBSTACLE_PAUSE)));
    }

    /// Counts a repair of the child with this UID, unless that has had too many of late.
    pub(super) fn may_repair(&mut self, uid: &str, now: Time) -> bool {
        self.repairs.retain(|(_, at)| *at + OBSTACLE_PAUSE > now);
        let is_allowed = self.repairs.iter().filter(|(it, _)| it == uid).count() < MAX_REPAIRS;
        self.repairs.extend(is_allowed.then(|| (uid.to_owned(), now)));
        is_allowed
    }

    /// Lets the plan try again. Looking for a predecessor costs no write, so that need not wait.
    pub(super) fn forget_if_due(&mut self, now: Time) {
        self.obstacle.take_if(|(obstacle, retry_at)| {
            *retry_at <= now || matches!(obstacle, Obstacle::Predecessor(..))
        });
    }

    /// Starts afresh when the instance ends: trouble from before must not delay the clean-up.
    pub(super) fn set_over(&mut self, is_over: bool) {
        if is_over != self.is_over {
            *self = Self { is_over, ..Self::default() };
        }
    }

    /// When to try again after an error that the plan has no way around.
    pub(super) fn after_error(&mut self) -> Time {
        self.backoff.after_failure(if self.is_over { OBSTACLE_PAUSE } else { STATUS_PAUSE })
    }

    /// When to try again, if at all, now that the plan has nothing more to ask for.
    pub(super) fn when_idle(&mut self) -> Option<Time> {
        if self.obstacle.is_none() {
            self.backoff.reset();
        }
        self.obstacle.as_ref().map(|(_, retry_at)| *retry_at)
    }
}

#[cfg(test)]
mod tests {
    use chrono::Utc;

    use super::*;

    #[test]
    fn a_child_that_is_changed_back_at_once_is_repaired_five_times_in_half_a_minute() {
        let (mut retry_state, began) = (RetryState::default(), Utc::now());
        assert_eq!((0..100).filter(|_| retry_state.may_repair("a", began)).count(), 5);
        assert!(retry_state.may_repair("b", began));
        assert!(retry_state.may_repair("a", began + OBSTACLE_PAUSE));
    }

    #[test]
    fn a_long_run_of_refusals_does_not_delay_the_clean_up() {
        let (mut retry_state, began) = (RetryState::default(), Utc::now());
        for _ in 0..20 {
            retry_state.note(Obstacle::Refused("over quota".to_owned()));
        }
        retry_state.forget_if_due(began);
        assert!(retry_state.when_idle() >= Some(began + OBSTACLE_PAUSE));

        retry_state.set_over(true);

        assert_eq!(retry_state.obstacle(), None);
        assert!(retry_state.after_error() < Utc::now() + Duration::from_secs(1));
    }
}
