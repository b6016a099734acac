//! Removing what an instance has once it has ended, is deleted or is gone. No pod may outlive it,
//! whatever holds the objects in between.

use chrono::TimeDelta;

use super::observation::{Observation, Obstacle};
use super::step::{self, Step};
use crate::render::{self, Child, Health};
use crate::resources::{ChallengeInstance, ChildKind, Phase, ShutdownPolicy};
use crate::values::time::{self, Time};

/// How long the garbage collector gets to take the workload of an instance that is over.
const COLLECTOR_TIMEOUT: TimeDelta = TimeDelta::seconds(10);

/// Stops what an instance that has ended still runs, and applies its shutdown policy when due.
pub(super) fn after_end(seen: &Observation, now: Time) -> Option<Step> {
    let Observation { instance, children, obstacle, .. } = *seen;
    let is_due = instance.phase() == Phase::Expired
        || instance.status().expires_at.is_some_and(|at| now >= at);
    if !is_due {
        return after_failure(seen);
    }
    match seen.ctx.shutdown_policy(instance) {
        // Whatever keeps the instance from being deleted must not keep its pod running.
        _ if obstacle.is_some() => stop(children, obstacle, |_| true),
        ShutdownPolicy::Retain => stop(children, obstacle, |_| true),
        ShutdownPolicy::Delete => Some(Step::DeleteInstance { foreground: false }),
        ShutdownPolicy::DeleteForeground => Some(Step::DeleteInstance { foreground: true }),
    }
}

/// Removes all but a pod that has terminated, whose logs say why the instance failed.
pub(super) fn after_failure(seen: &Observation) -> Option<Step> {
    stop(seen.children, seen.obstacle, |it| !it.health().is_some_and(Health::has_terminated))
}

/// Stops what a deleted instance still runs while a finalizer keeps it. The garbage collector only
/// acts that early in a foreground deletion.
pub(super) fn after_deletion(seen: &Observation) -> Option<Step> {
    let mut finalizers = seen.instance.metadata.finalizers.iter().flatten();
    let is_foreground = finalizers.any(|finalizer| finalizer == "foregroundDeletion");
    stop(seen.children, seen.obstacle, |child| {
        !(is_foreground && child.collectable) || child.is_abandoned(seen.children)
    })
}

/// Removes what the garbage collector will not take from an instance that is gone.
pub(super) fn leftovers(
    children: &[Child],
    obstacle: Option<&Obstacle>,
    gone_at: Time,
    now: Time,
) -> Step {
    stop(children, obstacle, |child| !child.collectable || child.is_abandoned(children))
        .unwrap_or_else(|| outwait_collector(children, obstacle, gone_at, now))
}

/// Gives the garbage collector its time from `since`, and then stops what still runs.
pub(super) fn outwait_collector(
    children: &[Child],
    obstacle: Option<&Obstacle>,
    since: Time,
    now: Time,
) -> Step {
    let due = time::after(since, COLLECTOR_TIMEOUT);
    if now < due {
        return Step::Requeue(children.iter().any(Child::can_run).then_some(due));
    }
    let makes_pods = |child: &Child| child.kind() == ChildKind::ReplicaSet && !child.terminating;
    let orphans =
        children.iter().filter(|it| it.is_orphan(children) && (it.can_run() || makes_pods(it)));
    let orphans = Some(orphans.cloned().collect::<Vec<_>>()).filter(|all| !all.is_empty());
    stop(children, obstacle, Child::can_run)
        .or(orphans.map(Step::DeleteChildren))
        .unwrap_or(Step::Requeue(None))
}

/// When an instance that is over came to its end.
pub(super) fn ended_at(instance: &ChallengeInstance) -> Option<Time> {
    match (&instance.metadata.deletion_timestamp, instance.phase()) {
        (Some(deleted), _) => Some(time::from_kubernetes(deleted)),
        (None, Phase::Failed) => instance.status().finished_at(),
        (None, _) => instance.status().expires_at,
    }
}

/// Deletes the unwanted children. If that has been refused, a Deployment is first scaled to zero.
pub(super) fn stop(
    children: &[Child],
    obstacle: Option<&Obstacle>,
    is_unwanted: impl Fn(&Child) -> bool,
) -> Option<Step> {
    if let Some(Obstacle::Undeletable(_)) = obstacle
        && let Some(deployment) = (children.iter())
            .find(|it| it.kind() == ChildKind::Deployment && it.can_run() && is_unwanted(it))
        && let stopped = render::scaled(deployment, 0)
        && !stopped.is_met_by(deployment)
    {
        return Some(Step::Update(deployment.uid.clone(), stopped));
    }
    step::delete(children, is_unwanted)
}
