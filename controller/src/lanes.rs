//! How many calls of each kind run at once.

use kimo_core::plan::Priority;
use kimo_runtime::{Lane, PriorityLimiter, Scheduling};

pub(crate) struct Lanes {
    deadline: Lane,
    teardown: Lane,
    launch: Lane,
    status: Lane,
    pub(crate) kubernetes_events: Lane,
}

impl Lanes {
    pub(crate) fn new() -> Self {
        let limiter = PriorityLimiter::default();
        Self {
            deadline: limiter.lane(32, Scheduling::Urgent),
            teardown: limiter.lane(16, Scheduling::Normal),
            // The API server hands out the addresses of Services one at a time. More calls would
            // only wait there, and use up the concurrency that a deadline needs.
            launch: limiter.lane(8, Scheduling::Patient),
            status: limiter.lane(16, Scheduling::Normal),
            kubernetes_events: limiter.lane(2, Scheduling::Normal),
        }
    }

    pub(crate) fn of(&self, priority: Priority) -> &Lane {
        match priority {
            Priority::Deadline => &self.deadline,
            Priority::Teardown => &self.teardown,
            Priority::Launch => &self.launch,
            Priority::Status => &self.status,
        }
    }
}
