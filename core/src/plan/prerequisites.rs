//! What must come before a step: a permit of its priority, the last transition in the outbox, and a
//! live read of whatever a lagging cache could get wrong.

use super::observation::Observation;
use super::step::Step;
use crate::context::schedule::Schedule;
use crate::instance::deadline;
use crate::resources::{InstanceStatus, Phase};
use crate::values::names;
use crate::values::time::Time;

/// A step, and what must come before it. Each of those takes time, so the controller decides anew
/// after each.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Decision {
    /// What to do.
    pub step: Step,
    /// Which permit it needs.
    pub priority: Priority,
    /// Whether the outbox must have stored the present phase, as the step leaves no trace of it.
    pub needs_flush: bool,
    /// Whether the children must have been listed. An instance that has started expires without that,
    /// so that a new controller ends it sooner.
    pub needs_children: bool,
    /// What to ask the API server for first.
    pub live_read: Option<LiveRead>,
}

/// The kinds of step. Each has permits of its own, so that a rush of one delays no other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Priority {
    /// Recording that an instance has ended.
    Deadline,
    /// Deleting what has ended.
    Teardown,
    /// Making and repairing what a live instance owns.
    Launch,
    /// All other status.
    Status,
}

impl Priority {
    /// Whether a step of this kind is abandoned when the instance's deadline passes.
    pub fn yields_to_deadline(self) -> bool {
        matches!(self, Self::Launch | Self::Status)
    }
}

/// An object whose cached state is not good enough.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LiveRead {
    /// The instance with this name.
    Instance(String),
    /// A template, and the rounds of its namespace.
    Challenge {
        /// The template's name.
        name: String,
        /// Whether any round lists it. If none does, they need not be read.
        has_rounds: bool,
        /// A read that began at this time or later will do.
        as_of: Time,
    },
}

/// What one reconcile has read so far.
#[derive(Clone, Copy, Debug, Default)]
pub struct LiveReads {
    has_instance: bool,
    challenge_as_of: Option<Time>,
}

impl LiveReads {
    /// Notes that `read` has been made.
    pub fn note(&mut self, read: &LiveRead) {
        match read {
            LiveRead::Instance(_) => self.has_instance = true,
            LiveRead::Challenge { as_of, .. } => self.challenge_as_of = Some(*as_of),
        }
    }

    fn instance(self, name: &str) -> Option<LiveRead> {
        (!self.has_instance && names::is_object_name(name))
            .then(|| LiveRead::Instance(name.to_owned()))
    }

    /// The write of an end is conditional on the instance alone, so a longer TTL or a later round
    /// that the caches have not heard of would not stop it.
    fn before_end(
        self,
        status: &InstanceStatus,
        seen: &Observation,
        now: Time,
    ) -> Option<LiveRead> {
        let (instance, deadline) = (seen.instance, status.expires_at);
        let as_of = match status.phase? {
            Phase::Expired if deadline.is_some() && deadline == deadline::own(instance) => {
                return None;
            }
            // All that expire at one moment can then share one read.
            Phase::Expired if deadline == instance.status().expires_at => deadline?,
            // The cause has only just been seen, and what undoes it may be newer than any earlier read.
            Phase::Expired | Phase::Failed => self.challenge_as_of.unwrap_or(now),
            _ => return None,
        };
        let name = &instance.spec.template_ref;
        let has_rounds = seen.ctx.schedule.is_some_and(Schedule::has_rounds);
        (self.challenge_as_of < Some(as_of) && names::is_object_name(name))
            .then(|| LiveRead::Challenge { name: name.clone(), has_rounds, as_of })
    }
}

impl Decision {
    pub(super) fn new(step: Step, seen: &Observation, reads: LiveReads, now: Time) -> Self {
        let instance = seen.instance;
        let needs_flush = match &step {
            Step::UpdateStatus(status) => status.phase.is_some_and(|it| it != instance.phase()),
            other => matches!(other, Step::DeleteInstance { .. }),
        };
        let live_read = match &step {
            Step::UpdateStatus(status) if !instance.is_over() => {
                reads.before_end(status, seen, now)
            }
            // A child may have vanished because its instance has, in a watch that is further behind.
            Step::Create(_) if instance.is_live() => {
                instance.metadata.name.as_ref().and_then(|name| reads.instance(name))
            }
            _ => None,
        };
        let has_started = instance.is_live() && instance.status().started_at.is_some();
        let expires = matches!(&step, Step::UpdateStatus(it) if it.phase == Some(Phase::Expired));
        let needs_children = !(has_started && expires);
        Self { priority: priority(&step, seen), step, needs_flush, needs_children, live_read }
    }

    pub(super) fn for_leftovers(step: Step, reads: LiveReads) -> Self {
        // An instance that the cache lacks may only be late.
        let live_read = match &step {
            Step::DeleteChildren(children) => {
                children.iter().find_map(|child| reads.instance(&child.owner.as_ref()?.name))
            }
            _ => None,
        };
        Self {
            step,
            priority: Priority::Teardown,
            needs_flush: false,
            needs_children: true,
            live_read,
        }
    }
}

fn priority(step: &Step, seen: &Observation) -> Priority {
    match step {
        _ if seen.instance.is_over() => Priority::Teardown,
        Step::UpdateStatus(status) if status.phase.is_some_and(Phase::is_terminal) => {
            Priority::Deadline
        }
        _ if seen.failed_writes.has_given_up() => Priority::Teardown,
        // With the launch's own permit, or the pod might be ready before its Creating is reported.
        Step::UpdateStatus(status)
            if seen.instance.is_waiting() && status.launched_at.is_some() =>
        {
            Priority::Launch
        }
        Step::UpdateStatus(_) | Step::Patch(_) => Priority::Status,
        _ => Priority::Launch,
    }
}
