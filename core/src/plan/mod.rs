//! The one thing that the controller must do next for an instance.
//!
//! It takes that step, observes again, and asks again until the answer is [`Step::Requeue`]. The order
//! of the steps carries the guarantees:
//!
//! - The end is recorded before anything is torn down. That write is conditional on the version that
//!   was judged, so an extension either lands first and wins, or is refused. `unwritable.rs` has
//!   the guards that take its place where it keeps failing.
//! - The NetworkPolicies are as they should be before any pod is made.

mod desired;
mod diff;
mod failed_writes;
pub(crate) mod hold;
mod kstatus;
pub mod late_defaults;
mod observation;
mod phase;
mod prerequisites;
mod restart;
mod set_status;
mod step;
mod teardown;
mod template_status;
mod unwritable;

#[cfg(test)]
mod tests;

pub use failed_writes::FailedWrites;
pub use hold::is_held;
pub use observation::{Need, Observation, Obstacle, Slot};
pub use prerequisites::{Decision, LiveRead, LiveReads, Priority};
pub use set_status::set_status;
pub use step::Step;
pub use template_status::template_status;

use serde_json::Value;

use crate::instance::checkpoint;
use crate::render::Child;
use crate::resources::{InstanceStatus, Phase};
use crate::values::time::{self, Time};

/// The next step for an instance that exists, and what must come before it.
pub fn decide(seen: &Observation, reads: LiveReads, now: Time) -> Decision {
    Decision::new(next_step(seen, now), seen, reads, now)
}

/// The next step for the `children` of an instance that has been gone since `gone_at`.
pub fn decide_for_leftovers(
    children: &[Child],
    obstacle: Option<&Obstacle>,
    reads: LiveReads,
    gone_at: Time,
    now: Time,
) -> Decision {
    Decision::for_leftovers(teardown::leftovers(children, obstacle, gone_at, now), reads)
}

fn next_step(seen: &Observation, now: Time) -> Step {
    if let Some(step) = unwritable::next_step(seen, now) {
        return step;
    }
    if let Some(status) = checkpoint::restored_status(seen.instance) {
        return Step::UpdateStatus(Box::new(status));
    }
    let status = phase::next(seen, now);
    let ends = status.phase.is_some_and(Phase::is_terminal);
    let has_changed = status != *seen.instance.status();

    if seen.instance.is_waiting()
        && let Some(schedule) = seen.ctx.schedule
        && let created =
            seen.instance.metadata.creation_timestamp.as_ref().map(time::from_kubernetes)
        && let Some(until) = schedule.grace_period_end(created)
    {
        return Step::Requeue(Some(until));
    }
    // The answer is a moment away, and a Pending in between would only cost a write.
    if !ends && *seen.slot == Slot::Undecided && seen.need(now) == Need::Wants {
        return Step::Requeue(phase::next_change(&status, seen, now));
    }

    let upkeep = match (seen.instance.is_deleted(), ends) {
        (true, _) => teardown::after_deletion(seen),
        (false, true) if !seen.instance.phase().is_terminal() => None,
        (false, true) => teardown::after_end(seen, now),
        (false, false) => keep_children(seen, &status, now),
    };
    match upkeep {
        Some(step) => step,
        None if has_changed => Step::UpdateStatus(Box::new(status)),
        None if let Some(patch) = bookkeeping(seen, now) => Step::Patch(patch),
        None if seen.instance.is_over() => {
            let since = teardown::ended_at(seen.instance).unwrap_or(now);
            let clean_up = if ends {
                status.expires_at.filter(|at| *at > now)
            } else {
                phase::next_change(&status, seen, now)
            };
            match teardown::outwait_collector(seen.children, seen.obstacle, since, now) {
                Step::Requeue(due) => Step::Requeue(due.into_iter().chain(clean_up).min()),
                step => step,
            }
        }
        None => Step::Requeue(phase::next_change(&status, seen, now)),
    }
}

/// The step that brings the children of an instance that has not ended closer to what is desired.
fn keep_children(seen: &Observation, status: &InstanceStatus, now: Time) -> Option<Step> {
    if seen.obstacle.is_some() {
        return None;
    }
    if status.finished_at().is_some() {
        // The services end with the first container, and its own pod stays for its logs.
        let is_recorded = seen.instance.status().finished_at().is_some();
        return step::delete(seen.children, |child| is_recorded && child.service.is_some());
    }
    if status.launched_at.is_none() && !seen.may_launch(now) {
        // It has a workload only if its round ended in the middle of the launch.
        return step::delete(seen.children, Child::can_run);
    }
    step::delete(seen.children, |child| child.is_abandoned(seen.children))
        .or_else(|| diff::next_step(&desired::objects(seen, status, now)?, seen))
}

/// A patch that nothing else waits for, and that therefore comes last.
fn bookkeeping(seen: &Observation, now: Time) -> Option<Value> {
    let instance = Some(seen.instance).filter(|instance| !instance.is_deleted())?;
    checkpoint::pending(instance).or_else(|| late_defaults::of_instance(instance, seen.ctx, now))
}
