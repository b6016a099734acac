//! Delivering one ledger's events to one receiver, in order.

use std::sync::Arc;

use kimo_runtime::retry::Backoff;
use kimo_runtime::work_queue::{Key, sleep_until};

use crate::client::ReceiverClient;
use crate::event::Event;
use crate::outbox::Outbox;
use crate::outcome::Outcome;
use crate::store::LONGEST_PAUSE;

impl Outbox {
    /// Returns once `receiver` is owed nothing more from this ledger.
    pub(crate) async fn deliver(self: Arc<Self>, key: Key, receiver: String) {
        let (mut refusals, mut backoff) = (0, Backoff::default());
        while let Some(client) = self.client_while_pending(&key, &receiver) {
            if self.sendable(&key, &receiver).is_none() {
                if self.write_with_permit(&key).await.is_err() {
                    sleep_until(Some(backoff.after_failure(LONGEST_PAUSE))).await;
                }
                continue;
            }
            // The wait can be long, so the event is looked up after it.
            let Some(permit) = client.permit().await else { continue };
            let Some(event) = self.sendable(&key, &receiver) else { continue };
            // Another controller may have sent later events by now.
            if !self.guard.holds() {
                sleep_until(Some(backoff.after_failure(LONGEST_PAUSE))).await;
                continue;
            }
            let outcome = Box::pin(permit.send(&receiver, &event)).await;
            self.metrics.tried(outcome);
            match outcome {
                Outcome::Delivered => {
                    refusals = 0;
                    self.acknowledge(&key, &receiver, &event);
                }
                Outcome::Refused => {
                    permit.pause(outcome.pause(refusals)).await;
                    refusals += 1;
                }
                Outcome::Unavailable(_) => {}
            }
        }
    }

    /// When nothing is owed, the sender deregisters under the same lock, so no event goes without one.
    fn client_while_pending(
        self: &Arc<Self>,
        key: &Key,
        receiver: &str,
    ) -> Option<Arc<ReceiverClient>> {
        let mut state = self.state.lock();
        let client = state.clients.get(receiver).cloned();
        let entry = state.entries.get_mut(key)?;
        let client = client.filter(|_| entry.ledger.next_for(receiver).is_some());
        if client.is_none() {
            entry.senders.retain(|other| other != receiver);
            self.schedule(&mut state, key);
        }
        client
    }

    fn sendable(&self, key: &Key, receiver: &str) -> Option<Event> {
        let state = self.state.lock();
        let entry = state.entries.get(key)?;
        let event = entry.ledger.next_for(receiver)?;
        (entry.stored()?.next_for(receiver) == Some(event)).then(|| event.clone())
    }

    fn acknowledge(self: &Arc<Self>, key: &Key, receiver: &str, event: &Event) {
        let mut state = self.state.lock();
        if let Some(entry) = state.entries.get_mut(key) {
            entry.ledger.remove(|name, owed| name == receiver && owed.id == event.id);
        }
        self.schedule(&mut state, key);
    }
}
