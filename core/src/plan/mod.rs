//! The one thing that the controller must do next for an instance.
//!
//! It takes that step, observes again, and asks again until the answer is [`Step::Requeue`]. The order
//! of the steps carries the guarantees:
//!
//! - The end is recorded before anything is torn down. That write is conditional on the version that
//!   was judged, so an extension either lands first and wins, or is refused. `unwritable.rs` has
//!   the guards that take its place where it keeps failing.
//! - Both NetworkPolicies exist before any pod does.

pub(crate) mod hold;
mod kstatus;
pub mod late_defaults;
mod observation;
mod phase;
mod provision;
mod set_status;
mod template_status;
mod unwritable;

#[cfg(test)]
mod tests;

pub use hold::is_held;
pub use observation::{Need, Observation, Obstacle, Slot};
pub use set_status::set_status;
pub use template_status::template_status;
pub use unwritable::FailedWrites;

use serde_json::Value;

use crate::instance::checkpoint;
use crate::render::{Child, DesiredObject, Health};
use crate::resources::{InstanceStatus, Phase, ShutdownPolicy};
use crate::values::time::{self, Time};

/// Something for the controller to do.
#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// Write this status, unless the instance has changed since it was observed.
    UpdateStatus(Box<InstanceStatus>),
    /// Apply this merge patch to the instance, unless it has changed since it was observed.
    Patch(Value),
    /// Create this object, or update it if it [is a renewal](DesiredObject::is_renewal).
    Create(DesiredObject),
    /// Delete these objects, each unless its UID has changed.
    DeleteChildren(Vec<Child>),
    /// Delete the instance, unless its UID has changed. If its end is not recorded, any change
    /// since it was observed stops the deletion.
    DeleteInstance {
        /// Whether it stays visible until all that it owns is gone.
        foreground: bool,
    },
    /// Nothing, until something changes or this moment comes.
    Requeue(Option<Time>),
}

/// The next step for an instance that exists.
pub fn next_step(seen: &Observation, now: Time) -> Step {
    if let Some(step) = unwritable::next_step(seen, now) {
        return step;
    }
    if let Some(status) = checkpoint::restored_status(seen.instance) {
        return Step::UpdateStatus(Box::new(status));
    }
    let status = phase::next(seen, now);
    let ends = status.phase.is_some_and(Phase::is_terminal);
    let is_news = status != *seen.instance.status();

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
        (true, _) => release(seen),
        (false, true) if !seen.instance.phase().is_terminal() => None,
        (false, true) => tear_down(seen, now),
        (false, false) => provision::provide(seen, &status, now),
    };
    match upkeep {
        Some(step) => step,
        None if is_news => Step::UpdateStatus(Box::new(status)),
        None if let Some(patch) = bookkeeping(seen, now) => Step::Patch(patch),
        None if ends => Step::Requeue(status.expires_at.filter(|at| *at > now)),
        None => Step::Requeue(phase::next_change(&status, seen, now)),
    }
}

/// The next step for the `children` of an instance that is gone.
///
/// The garbage collector takes them, unless `--cascade=orphan` has cut them loose.
pub fn next_step_for_leftovers(children: &[Child]) -> Step {
    remove(children, |child| !child.collectable).unwrap_or(Step::Requeue(None))
}

/// A patch that nothing else waits for, and that therefore comes last.
fn bookkeeping(seen: &Observation, now: Time) -> Option<Value> {
    let instance = Some(seen.instance).filter(|instance| !instance.is_deleted())?;
    checkpoint::pending(instance).or_else(|| late_defaults::of_instance(instance, seen.ctx, now))
}

/// Stops what an instance that has ended still runs, and applies its shutdown policy when due.
fn tear_down(seen: &Observation, now: Time) -> Option<Step> {
    let instance = seen.instance;
    let is_due = instance.phase() == Phase::Expired
        || instance.status().expires_at.is_some_and(|at| now >= at);
    if !is_due {
        // A pod that has terminated runs nothing, and its logs say why the instance failed.
        return remove(seen.children, |child| !child.health().is_some_and(Health::has_terminated));
    }
    match seen.ctx.shutdown_policy(instance) {
        // Whatever keeps the instance from being deleted must not keep its pod running.
        _ if seen.obstacle.is_some() => remove(seen.children, |_| true),
        ShutdownPolicy::Retain => remove(seen.children, |_| true),
        ShutdownPolicy::Delete => Some(Step::DeleteInstance { foreground: false }),
        ShutdownPolicy::DeleteForeground => Some(Step::DeleteInstance { foreground: true }),
    }
}

/// Stops what a deleted instance still runs while a finalizer keeps it. The garbage collector
/// only acts that early in a foreground deletion.
fn release(seen: &Observation) -> Option<Step> {
    let mut finalizers = seen.instance.metadata.finalizers.iter().flatten();
    let is_foreground = finalizers.any(|finalizer| finalizer == "foregroundDeletion");
    remove(seen.children, |child| !(is_foreground && child.collectable))
}

fn remove(children: &[Child], is_unwanted: impl Fn(&Child) -> bool) -> Option<Step> {
    let unwanted = children.iter().filter(|child| child.is_removable() && is_unwanted(child));
    Some(unwanted.cloned().collect::<Vec<_>>())
        .filter(|all| !all.is_empty())
        .map(Step::DeleteChildren)
}
