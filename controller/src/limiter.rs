//! How many calls of each kind run at once.

use kimo_core::plan::Priority;
use kimo_runtime::{PriorityLevel, PriorityLimiter, Scheduling};

pub(crate) struct Limiter {
    deadline: PriorityLevel,
    teardown: PriorityLevel,
    launch: PriorityLevel,
    status: PriorityLevel,
    pub(crate) kubernetes_events: PriorityLevel,
}

impl Limiter {
    pub(crate) fn new() -> Self {
        let limiter = PriorityLimiter::default();
        Self {
            deadline: limiter.level(32, Scheduling::Urgent),
            teardown: limiter.level(16, Scheduling::Normal),
            // More calls would only wait in the API server, and use up the concurrency that a
            // deadline needs.
            launch: limiter.level(8, Scheduling::Patient),
            status: limiter.level(16, Scheduling::Normal),
            kubernetes_events: limiter.level(2, Scheduling::Normal),
        }
    }

    pub(crate) fn of(&self, priority: Priority) -> &PriorityLevel {
        match priority {
            Priority::Deadline => &self.deadline,
            Priority::Teardown => &self.teardown,
            Priority::Launch => &self.launch,
            Priority::Status => &self.status,
        }
    }
}
