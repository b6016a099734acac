//! The undelivered events of one name. Ledgers are stored, so their JSON must stay readable.

use std::collections::{BTreeSet, VecDeque};

use chrono::TimeDelta;
use kimo_core::time::Time;
use kimo_core::{ChallengeInstance, names};
use serde::{Deserialize, Serialize};

use crate::event::{Event, LastSeen};

const RETENTION: TimeDelta = TimeDelta::hours(24);
/// A ConfigMap holds 1 MiB.
const MAX_BYTES: usize = 900 * 1024;

/// The undelivered events of the instances that have had one name, oldest first.
///
/// It goes by name and not by UID, because a backend does: the end of an instance must reach it
/// before the start of its successor.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct Ledger {
    namespace: String,
    instance: String,
    /// What tells a new controller which transition or deletion its predecessor did not get to.
    live: Option<LastSeen>,
    undelivered: VecDeque<PendingEvent>,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
struct PendingEvent {
    event: Event,
    /// Never empty.
    receivers: BTreeSet<String>,
}

impl Ledger {
    /// A ledger that has seen nothing and owes nothing.
    pub(crate) fn new(namespace: &str, instance: &str) -> Self {
        let (namespace, instance) = (namespace.to_owned(), instance.to_owned());
        Self { namespace, instance, live: None, undelivered: VecDeque::new() }
    }

    /// The namespace of its instances.
    pub(crate) fn namespace(&self) -> &str {
        &self.namespace
    }

    /// The name of its instances.
    pub(crate) fn instance(&self) -> &str {
        &self.instance
    }

    /// The name of the object that stores it.
    pub(crate) fn object_name(&self) -> String {
        let identity = format!("{}/{}", self.namespace, self.instance);
        names::slug_with_hash_of(&format!("events-{}", self.instance), &identity)
    }

    /// Takes note of the `holder` of the name, and owes `receivers` an event for what is new.
    ///
    /// The first sight of an instance gives no event, whatever its phase.
    pub(crate) fn observe<'a>(
        &mut self,
        holder: Option<&ChallengeInstance>,
        receivers: impl IntoIterator<Item = &'a String>,
        now: Time,
    ) {
        let before = std::mem::replace(&mut self.live, holder.and_then(LastSeen::of));
        let receivers: BTreeSet<_> = receivers.into_iter().cloned().collect();
        if let Some(before) = before.filter(|_| !receivers.is_empty()) {
            let events =
                before.events_since((&self.namespace, &self.instance), holder, now).into_iter();
            self.undelivered
                .extend(events.map(|event| PendingEvent { event, receivers: receivers.clone() }));
        }
    }

    /// Each event that is owed, once for each of its receivers, oldest first.
    pub fn pending(&self) -> impl Iterator<Item = (&str, &Event)> {
        self.undelivered.iter().flat_map(|PendingEvent { event, receivers }| {
            receivers.iter().map(move |receiver| (receiver.as_str(), event))
        })
    }

    /// The only event that `receiver` may be sent now.
    pub(crate) fn next_for(&self, receiver: &str) -> Option<&Event> {
        self.pending().find(|(name, _)| *name == receiver).map(|(_, event)| event)
    }

    /// Removes what `is_settled` picks, and returns it.
    pub(crate) fn remove(
        &mut self,
        is_settled: impl Fn(&str, &Event) -> bool,
    ) -> Vec<(String, Event)> {
        let mut removed = Vec::new();
        self.undelivered.retain_mut(|PendingEvent { event, receivers }| {
            let settled = receivers.extract_if(.., |receiver| is_settled(receiver, event));
            removed.extend(settled.map(|receiver| (receiver, event.clone())));
            !receivers.is_empty()
        });
        removed
    }

    /// Removes the events that have waited for a day, and returns them.
    pub(crate) fn remove_stale(&mut self, now: Time) -> Vec<(String, Event)> {
        self.remove(|_, event| now - event.timestamp >= RETENTION)
    }

    /// Removes the oldest events until the rest can be stored, and returns them.
    pub(crate) fn remove_excess(&mut self) -> Vec<(String, Event)> {
        let mut size = 0;
        let fitting = self.undelivered.iter().rev().take_while(|pending| {
            size += serde_json::to_vec(pending).map_or(0, |json| json.len() + 1);
            size <= MAX_BYTES
        });
        let excess = self.undelivered.len() - fitting.count();
        let removed =
            self.undelivered.drain(..excess).flat_map(|PendingEvent { event, receivers }| {
                receivers.into_iter().map(move |receiver| (receiver, event.clone()))
            });
        removed.collect()
    }

    /// Whether it owes nothing, and has no instance left that could do more.
    pub(crate) fn is_closed(&self) -> bool {
        self.live.is_none() && self.undelivered.is_empty()
    }

    /// Whether going back to an `earlier` copy would lose an event, and not merely repeat one.
    pub(crate) fn has_events_since(&self, earlier: Option<&Self>) -> bool {
        let Some(earlier) = earlier else { return !self.is_closed() };
        let is_known =
            |pending: &PendingEvent| earlier.undelivered.iter().any(|d| d.event == pending.event);
        self.live != earlier.live || !self.undelivered.back().is_none_or(is_known)
    }
}
