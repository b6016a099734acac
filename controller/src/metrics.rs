//! What the controller counts. No label holds a team's text, so the number of series is bounded.

use chrono::Utc;
use kimo_core::{ChallengeInstance, Phase, PolicyStatus, quota};
use kimo_runtime::Change;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Registry, Unit};

type Label = [(&'static str, String); 1];

#[derive(Clone)]
pub(crate) struct Metrics {
    pub(crate) expiry_lateness: Histogram,
    pub(crate) errors: Counter,
    pub(crate) events: kimo_notify::Metrics,
    pub(crate) marks: MarkMetrics,
    policy_namespaces: Family<Label, Gauge>,
    policy_violations: Family<Label, Gauge>,
    leader: Gauge,
    instances: Family<[(&'static str, &'static str); 1], Gauge>,
    queue_length: Gauge,
    time_to_ready: Histogram,
}

impl Metrics {
    pub(crate) fn register(registry: &mut Registry) -> Self {
        let metrics = Self {
            expiry_lateness: Histogram::new(exponential_buckets(0.003_125, 2.0, 16)),
            errors: Counter::default(),
            events: kimo_notify::Metrics::register(registry),
            marks: MarkMetrics::register(registry),
            policy_namespaces: Family::default(),
            policy_violations: Family::default(),
            leader: Gauge::default(),
            instances: Family::default(),
            queue_length: Gauge::default(),
            time_to_ready: Histogram::new(exponential_buckets(1.0, 2.0, 11)),
        };
        let Self {
            expiry_lateness, errors, leader, instances, queue_length, time_to_ready, ..
        } = metrics.clone();
        let help = "Time from a deadline until Expired was stored";
        registry.register_with_unit("expiry_lateness", help, Unit::Seconds, expiry_lateness);
        let help = "Time from leaving Pending until the pod was first ready";
        registry.register_with_unit("time_to_ready", help, Unit::Seconds, time_to_ready);
        registry.register("reconcile_errors", "Steps that failed and will be retried", errors);
        registry.register("leader", "Whether this controller leads, and is at work", leader);
        registry.register("instances", "Instances in each phase", instances);
        registry.register("queue_length", "Instances that wait for a free slot", queue_length);
        let help = "Namespaces that each policy selects";
        registry.register("policy_namespaces", help, metrics.policy_namespaces.clone());
        let help = "Objects and teams that break each policy";
        registry.register("policy_violations", help, metrics.policy_violations.clone());
        metrics
    }

    /// Reports the status of a policy, or with `None` that it is gone.
    pub(crate) fn set_policy(&self, name: &str, status: Option<&PolicyStatus>) {
        let label = [("policy", name.to_owned())];
        for (family, value) in [
            (&self.policy_namespaces, status.map(|it| it.namespace_count)),
            (&self.policy_violations, status.map(|it| it.violations)),
        ] {
            match value {
                Some(value) => drop(family.get_or_create(&label).set(value)),
                None => drop(family.remove(&label)),
            }
        }
    }

    /// Holding the Lease is not enough: a leader whose caches never fill ends no instance.
    pub(crate) fn set_leading(&self, is_at_work: bool) {
        self.leader.set(is_at_work.into());
    }

    pub(crate) fn begin_session(&self) {
        for phase in Phase::all() {
            self.count(phase, 0);
        }
    }

    /// A standby reports no instances, so that a sum over all controllers is right.
    pub(crate) fn end_session(&self) {
        self.set_leading(false);
        self.instances.clear();
        self.queue_length.set(0);
        self.events.forget_all();
        self.policy_namespaces.clear();
        self.policy_violations.clear();
        self.marks.brake.set(0);
    }

    pub(crate) fn instance_changed(&self, Change { old, new, .. }: &Change<ChallengeInstance>) {
        for (version, step) in [(old, -1), (new, 1)] {
            let Some(instance) = version else { continue };
            self.count(instance.phase(), step);
            self.queue_length.inc_by(step * i64::from(quota::is_queued(instance)));
        }
        if let (Some(old), Some(new)) = (old, new)
            && old.status().started_at.is_none()
            && let Some(launched) = new.status().started_at.and(new.status().launched_at)
        {
            self.time_to_ready.observe((Utc::now() - launched).as_seconds_f64());
        }
    }

    fn count(&self, phase: Phase, step: i64) {
        self.instances.get_or_create(&[("phase", phase.as_str())]).inc_by(step);
    }
}

/// What is counted of marked objects.
#[derive(Clone, Default)]
pub(crate) struct MarkMetrics {
    pub(crate) expired: Family<Label, Counter>,
    pub(crate) brake: Gauge,
    objects: Family<[(&'static str, String); 2], Gauge>,
}

/// One in a gauge, for as long as it is held.
pub(crate) struct Share(Gauge);

impl MarkMetrics {
    fn register(registry: &mut Registry) -> Self {
        let metrics = Self::default();
        let Self { expired, brake, objects } = metrics.clone();
        registry.register(
            "marked_objects",
            "Marked objects whose mark is accepted, or ignored",
            objects,
        );
        registry.register(
            "marked_objects_expired",
            "Marked objects deleted at their deadline",
            expired,
        );
        registry.register(
            "expiry_brake",
            "Whether the brake keeps marked objects from being deleted",
            brake,
        );
        metrics
    }

    pub(crate) fn count(&self, kind: &str, is_accepted: bool) -> Share {
        let state = if is_accepted { "accepted" } else { "ignored" };
        let gauge = self
            .objects
            .get_or_create_owned(&[("kind", kind.to_owned()), ("state", state.to_owned())]);
        gauge.inc();
        Share(gauge)
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.0.dec();
    }
}
