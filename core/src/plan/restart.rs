//! Following a restart, from the request until all the new pods are ready.

use super::observation::{Observation, Obstacle};
use crate::render::{self, PROBE_FAILING, RESTARTING};
use crate::resources::InstanceStatus;
use crate::values::cause::Cause;

/// Keeps `status.readyRevision`, and returns whether a restart is under way. `is_ready` is about the
/// pods that the instance has now, which may still be the old ones.
pub(super) fn track(status: &mut InstanceStatus, seen: &Observation, is_ready: bool) -> bool {
    let instance = seen.instance;
    if status.launched_at.is_none() || status.finished_at().is_some() || instance.is_deleted() {
        return false;
    }
    let wanted = render::revision(instance);
    let has_old_pods = seen.workloads().any(|workload| workload.revision != wanted);
    let was_restarting = render::is_restarting(instance);
    if has_old_pods || (was_restarting && !is_ready) {
        // Empty, or going back to the last `env` would look like the end of the restart.
        status.ready_revision = Some(String::new());
        return true;
    }
    if was_restarting || instance.is_waiting() {
        status.ready_revision = Some(render::status_revision(wanted.as_deref()).to_owned());
    }
    false
}

/// The cause for a restart whose new pods are not ready. Every new pod fails its probe at first, so
/// that is no trouble.
pub(super) fn cause(blocker: Option<Cause>) -> Cause {
    match blocker {
        Some(cause) if cause.reason == PROBE_FAILING => Cause::new(RESTARTING, cause.message),
        other => other.unwrap_or_else(|| Cause::new(RESTARTING, "a new pod is starting")),
    }
}

/// The cause for a restart that has left the old pods running.
pub(super) fn cause_of_delay(seen: &Observation) -> Cause {
    cause(seen.obstacle.map(Obstacle::cause).or_else(|| seen.template_obstacle()))
}
