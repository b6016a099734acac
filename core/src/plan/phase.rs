//! The status that an instance should have.
//!
//! Where several phases fit, the first of Failed, Expired, Finished, Expiring, Unhealthy and
//! Running wins.

use chrono::TimeDelta;

use super::observation::{Observation, Obstacle, Slot};
use super::{hold, kstatus, restart};
use crate::context::schedule::Schedule;
use crate::instance::deadline::{self, Expiry, Source};
use crate::render::{self, Health};
use crate::resources::defaults::TEMPLATE_TIMEOUT;
use crate::resources::{Condition, InstanceStatus, NamedEndpoint, Phase, tracking};
use crate::validation;
use crate::values::cause::Cause;
use crate::values::duration;
use crate::values::error::{Code, Denial};
use crate::values::time::{self, Time};

/// How long before its deadline a started instance is Expiring.
const LAST_MINUTE: TimeDelta = TimeDelta::seconds(60);

/// The status that follows from what has been seen.
pub(crate) fn next(seen: &Observation, now: Time) -> InstanceStatus {
    let mut status = seen.instance.status().clone();
    if seen.instance.phase().is_terminal() {
        status.pod_name.take_if(|name| seen.children.iter().all(|child| child.name != *name));
    } else {
        if !seen.instance.is_deleted() {
            stamp_milestones(&mut status, seen, now);
        }
        advance(&mut status, seen, now);
    }
    kstatus::adjust(&mut status, tracking::is_tracked(&seen.instance.metadata), now);
    status.observed_generation = seen.instance.metadata.generation;
    Condition::observe(&mut status.conditions, status.observed_generation);
    status
}

/// The next moment at which time alone changes the status of an instance that has not ended.
pub(crate) fn next_change(status: &InstanceStatus, seen: &Observation, now: Time) -> Option<Time> {
    let can_be_expiring = matches!(status.phase, Some(Phase::Running | Phase::Unhealthy));
    let last_minute = status.expires_at.filter(|_| can_be_expiring).map(|at| at - LAST_MINUTE);
    let schedule = seen.ctx.schedule.filter(|_| status.launched_at.is_none());
    let turn = schedule.and_then(Schedule::next_turn);
    let ttl_change = deadline::ttl_change_due(seen.ctx);
    let grace = hold::launch_after(seen.instance).filter(|_| status.launched_at.is_none());
    let name_stuck =
        seen.leaving_namesakes().filter_map(|it| it.stuck_at).filter(|at| *at > now).min();
    [
        name_stuck,
        status.expires_at,
        last_minute,
        turn,
        grace,
        ttl_change,
        template_due(status),
        startup_due(status, seen),
    ]
    .into_iter()
    .flatten()
    .filter(|at| *at > now)
    .min()
}

/// Records what happens once in a life. The deadline and the phase count from these stamps.
fn stamp_milestones(status: &mut InstanceStatus, seen: &Observation, now: Time) {
    let stamp = time::round_down(now);
    let was_refused =
        matches!(seen.obstacle, Some(Obstacle::Refused(_))) && *seen.slot == Slot::Granted;
    let is_launched = seen.ctx.is_open() && (seen.workloads().next().is_some() || was_refused);
    if is_launched || has_served(seen.instance.status()) {
        status.launched_at.get_or_insert(stamp);
    }
    let health = seen.pod().and_then(|pod| pod.health()).filter(|_| status.launched_at.is_some());
    let is_ready = health == Some(&Health::Ready) && seen.has_ready_dependencies();
    if is_ready || health == Some(&Health::Succeeded) {
        status.started_at.get_or_insert(stamp);
    }
    let misses_template =
        status.launched_at.or(status.started_at).is_none() && seen.ctx.template.is_none();
    status.template_missing_since =
        misses_template.then(|| status.template_missing_since.unwrap_or(stamp));
    if status.finished_at().is_none() {
        let finished = health == Some(&Health::Succeeded);
        let cause = if finished { succeeded() } else { Cause::new("NotFinished", "") };
        Condition::set(&mut status.conditions, Condition::FINISHED, finished, &cause, now);
    }
}

fn advance(status: &mut InstanceStatus, seen: &Observation, now: Time) {
    let failure = failure(status, seen, now);
    if let Some(cause) = &failure {
        status.phase = Some(Phase::Failed);
        Condition::set(&mut status.conditions, Condition::FINISHED, true, cause, now);
    }
    let Expiry { timeline, ttl, template_ttl, seconds_after_finished, round } =
        Expiry::read(seen.instance, status, seen.ctx);
    status.expires_at = timeline.deadline();
    status.shutdown_policy = Some(seen.ctx.shutdown_policy(seen.instance));
    (status.window, status.ttl, status.template_ttl) = (round, ttl, template_ttl);
    status.ttl_seconds_after_finished = seconds_after_finished;

    let pod = seen.pod();
    let health = pod.and_then(|pod| pod.health());
    let is_ready = match health {
        // The verdict is a moment away, and a pod that completes must not look Unhealthy first.
        Some(Health::Stopping) => {
            Condition::true_since(&status.conditions, Condition::READY).is_some()
        }
        other => other == Some(&Health::Ready) && seen.has_ready_dependencies(),
    };
    let is_restarting = restart::track(status, seen, is_ready);
    let (phase, mut cause) = if let Some(cause) = failure {
        (Phase::Failed, cause)
    } else if let Some(deadline) = timeline.winner().filter(|deadline| now >= deadline.at) {
        let (source, at) = (deadline.source.describe(), time::format(deadline.at));
        let cause = match deadline.source {
            Source::Stop => Cause::new("Stopped", format!("it was stopped at {at}")),
            _ => Cause::new("Expired", format!("it reached {source} at {at}")),
        };
        (Phase::Expired, cause)
    } else if seen.instance.is_deleted() {
        (seen.instance.phase(), Cause::new("Deleted", "the instance has been deleted"))
    } else if status.finished_at().is_some() {
        (Phase::Finished, succeeded())
    } else if status.started_at.is_some() && (is_ready || has_served(seen.instance.status())) {
        started_phase(status, seen, is_ready, now)
    } else if status.launched_at.is_some() {
        (Phase::Creating, blocker(seen).unwrap_or_else(starting))
    } else {
        (Phase::Pending, blocker(seen).or_else(|| seen.wait(now)).unwrap_or_else(starting))
    };
    let has_pods = !seen.instance.is_deleted()
        && matches!(phase, Phase::Creating | Phase::Running | Phase::Unhealthy | Phase::Expiring);
    if has_pods && is_restarting {
        cause =
            if is_ready { restart::cause_of_delay(seen) } else { restart::cause(blocker(seen)) };
    }
    status.outdated = if has_pods { seen.outdated() } else { Vec::new() };
    if let Err(refusal) = Denial::unless_empty(timeline.errors).as_ref()
        && !phase.is_terminal()
    {
        cause.message = format!("{}; it keeps its last good deadline, as {refusal}", cause.message);
    }

    let serves = has_pods && phase != Phase::Creating;
    let endpoints =
        if serves { render::endpoints(seen.instance, seen.children) } else { Vec::new() };
    status.named_endpoints = (endpoints.iter())
        .filter_map(|(name, endpoint)| {
            Some(NamedEndpoint { name: (*name)?.into(), endpoint: endpoint.clone() })
        })
        .collect();
    status.endpoints = endpoints.into_iter().map(|(_, endpoint)| endpoint).collect();
    status.endpoint = status.endpoints.first().cloned();
    status.pod_name = pod.map(|pod| pod.name.clone()).filter(|_| match phase {
        Phase::Failed => health.is_some_and(Health::has_terminated),
        // The mere appearance of a pod is not worth a write.
        Phase::Creating => cause != starting() && cause.reason != render::RESTARTING,
        _ => serves || phase == Phase::Finished,
    });
    Condition::set(&mut status.conditions, Condition::READY, serves && is_ready, &cause, now);
    status.phase = Some(phase);
    status.reason = Some(cause.reason);
    status.message = Some(cause.message);
}

/// Whether an instance is past Creating. One that was restored from a backup has its start before that.
fn has_served(status: &InstanceStatus) -> bool {
    status.started_at.is_some() && !matches!(status.phase, Some(Phase::Pending | Phase::Creating))
}

fn started_phase(
    status: &InstanceStatus,
    seen: &Observation,
    is_ready: bool,
    now: Time,
) -> (Phase, Cause) {
    // Whoever waits for Running must see it, however short the TTL.
    let has_run = has_served(seen.instance.status());
    let is_expiring = has_run && status.expires_at.is_some_and(|at| now >= at - LAST_MINUTE);
    let not_ready = || {
        let service = seen.unready_services().first().map(|(name, _)| format!("service {name}: "));
        let message = format!("{}the pod is not ready", service.unwrap_or_default());
        blocker(seen).unwrap_or_else(|| Cause::new("NotReady", message))
    };
    match (is_expiring, is_ready) {
        (true, true) => {
            (Phase::Expiring, Cause::new("DeadlineNear", "the deadline is under a minute away"))
        }
        (true, false) => (Phase::Expiring, not_ready()),
        (false, false) => (Phase::Unhealthy, not_ready()),
        (false, true) => {
            let cause = seen.obstacle.map(Obstacle::cause);
            (Phase::Running, cause.unwrap_or_else(|| Cause::new("Ready", "the pod is ready")))
        }
    }
}

fn failure(status: &InstanceStatus, seen: &Observation, now: Time) -> Option<Cause> {
    if seen.instance.is_deleted() || status.finished_at().is_some() {
        return None;
    }
    if let Some(Health::Failed(cause)) = seen.pod().and_then(|pod| pod.health()) {
        return Some(cause.clone());
    }
    // Past its start an instance holds someone's work, and nothing below is worth losing that.
    if seen.instance.status().started_at.is_some() {
        return None;
    }
    if let Err(refusal) = Denial::unless_empty(validation::instance::errors(&seen.instance.spec)) {
        let reason = if refusal.code() == Code::InvalidTtl { "InvalidTTL" } else { "InvalidSpec" };
        return Some(Cause::new(reason, refusal.to_string()));
    }
    if let Some(obstacle @ Obstacle::Foreign(..)) = seen.obstacle {
        return Some(obstacle.cause());
    }
    if template_due(status).is_some_and(|due| now >= due) {
        return seen.template_obstacle();
    }
    startup_due(status, seen).filter(|due| now >= *due)?;
    let timeout = duration::format(seen.ctx.startup_timeout()?);
    // An obstacle is only seen by trying again, so the status is what remembers it.
    let recorded = || {
        let reason = status.reason.as_deref().filter(|_| seen.workload().is_none())?;
        Some(Cause::new(reason, status.message.as_ref()?))
    };
    let Cause { reason, message } = blocker(seen).or_else(recorded).unwrap_or_else(starting);
    Some(Cause::new("StartupTimeout", format!("not ready within {timeout}: {reason}: {message}")))
}

fn template_due(status: &InstanceStatus) -> Option<Time> {
    Some(timeout_end(status.template_missing_since?, TEMPLATE_TIMEOUT))
}

fn startup_due(status: &InstanceStatus, seen: &Observation) -> Option<Time> {
    let launched_at = status.launched_at.filter(|_| status.started_at.is_none())?;
    Some(timeout_end(launched_at, seen.ctx.startup_timeout()?))
}

/// When a timeout of `wait` from `stamp` has surely passed. The stamp was rounded down to a second.
fn timeout_end(stamp: Time, wait: TimeDelta) -> Time {
    time::after(stamp, wait + TimeDelta::seconds(1))
}

/// What keeps the instance from having a ready pod, if anything is known to.
fn blocker(seen: &Observation) -> Option<Cause> {
    let is_pod_ready = seen.pod().and_then(|pod| pod.health()) == Some(&Health::Ready);
    // A service comes first, as the other containers may be failing for want of it.
    let of_service = seen.unready_services().into_iter().find_map(|(name, cause)| {
        cause.map(|Cause { reason, message }| {
            Cause::new(&reason, format!("service {name}: {message}"))
        })
    });
    of_service
        .or_else(|| seen.trouble_of(None))
        // A Gateway normally accepts a route while the pod starts.
        .or_else(|| seen.route_trouble().filter(|_| is_pod_ready))
        .or_else(|| seen.obstacle.map(Obstacle::cause))
        .or_else(|| seen.workload().is_none().then(|| seen.template_obstacle())?)
}

fn starting() -> Cause {
    Cause::new("Starting", "the pod is starting")
}

fn succeeded() -> Cause {
    Cause::new("PodSucceeded", "the pod ran to completion")
}
