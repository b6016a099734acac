//! The backlog, and what became of each event.

use std::collections::BTreeMap;

use kimo_core::time::Time;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::{Registry, Unit};

use crate::event::Event;
use crate::outcome::Outcome;

type By<T, M> = Family<[(&'static str, T); 1], M>;

/// The metrics of the outbox.
#[derive(Clone, Default)]
pub struct Metrics {
    backlog: By<String, Gauge>,
    backlog_age: By<String, Gauge>,
    tries: By<&'static str, Counter>,
    dropped: By<&'static str, Counter>,
    pub(crate) store_errors: Counter,
}

/// Why an event will never be delivered.
#[derive(Clone, Copy)]
pub(crate) enum Loss {
    TooOld,
    NoRoom,
    ReceiverRemoved,
}

impl Loss {
    fn label(self) -> [(&'static str, &'static str); 1] {
        let reason = match self {
            Self::TooOld => "too_old",
            Self::NoRoom => "no_room",
            Self::ReceiverRemoved => "receiver_removed",
        };
        [("reason", reason)]
    }
}

impl Metrics {
    /// Registers them under the prefix `events`.
    pub fn register(registry: &mut Registry) -> Self {
        let (metrics, registry) = (Self::default(), registry.sub_registry_with_prefix("events"));
        registry.register("backlog", "Events that a receiver is owed", metrics.backlog.clone());
        let help = "Age of the oldest event that a receiver is owed";
        registry.register_with_unit(
            "backlog_age",
            help,
            Unit::Seconds,
            metrics.backlog_age.clone(),
        );
        registry.register("deliveries", "Tries to deliver an event", metrics.tries.clone());
        registry.register("dropped", "Events that were given up on", metrics.dropped.clone());
        let help = "Failed tries to store undelivered events";
        registry.register("store_errors", help, metrics.store_errors.clone());
        // A counter that first appears at 1 shows no increase, and would raise no alert.
        for loss in [Loss::TooOld, Loss::NoRoom, Loss::ReceiverRemoved] {
            metrics.dropped(loss, &[]);
        }
        metrics
    }

    pub(crate) fn tried(&self, outcome: Outcome) {
        let outcome = match outcome {
            Outcome::Delivered => "delivered",
            Outcome::Refused => "refused",
            Outcome::Unavailable(_) => "unavailable",
        };
        self.tries.get_or_create(&[("outcome", outcome)]).inc();
    }

    /// Counts and logs events that their receivers will never get.
    pub(crate) fn dropped(&self, loss: Loss, events: &[(String, Event)]) {
        let label @ [(_, reason)] = loss.label();
        self.dropped.get_or_create(&label).inc_by(events.len() as u64);
        for (receiver, Event { id, kind, namespace, instance, .. }) in events {
            tracing::error!(
                receiver,
                namespace,
                instance,
                id,
                kind = serde_json::json!(kind).as_str(),
                reason,
                "dropping an event"
            );
        }
    }

    pub(crate) fn measure<'a>(
        &self,
        receivers: impl Iterator<Item = &'a String>,
        owed: impl Iterator<Item = (&'a str, &'a Event)>,
        now: Time,
    ) {
        let mut backlogs: BTreeMap<_, _> =
            receivers.map(|name| (name.as_str(), (0, now))).collect();
        for (receiver, event) in owed {
            let (count, oldest) = backlogs.entry(receiver).or_insert((0, now));
            (*count, *oldest) = (*count + 1, event.timestamp.min(*oldest));
        }
        for (receiver, (count, oldest)) in backlogs {
            let label = [("receiver", receiver.to_owned())];
            self.backlog.get_or_create(&label).set(count);
            self.backlog_age.get_or_create(&label).set((now - oldest).num_seconds());
        }
    }

    /// Drops the backlogs, which only the leader may report.
    pub fn forget_all(&self) {
        self.backlog.clear();
        self.backlog_age.clear();
    }

    pub(crate) fn forget(&self, receiver: &str) {
        let label = [("receiver", receiver.to_owned())];
        self.backlog.remove(&label);
        self.backlog_age.remove(&label);
    }
}
