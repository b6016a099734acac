//! Delivering one ledger's events to one receiver, in order.

use std::sync::Arc;

use kimo_core::events::{Event, Outcome};

use super::Outbox;
use super::keeper::LONGEST_PAUSE;
use super::line::Line;
use crate::retry::Backoff;
use crate::worker::{Key, sleep_until};

impl Outbox {
    /// Returns once `receiver` is owed nothing more from this ledger.
    pub(super) async fn deliver(self: Arc<Self>, key: Key, receiver: String) {
        let (mut refusals, mut backoff) = (0, Backoff::default());
        while let Some(line) = self.line_while_owed(&key, &receiver) {
            if self.sendable(&key, &receiver).is_none() {
                if self.write_in_turn(&key).await.is_err() {
                    sleep_until(Some(backoff.after_failure(LONGEST_PAUSE))).await;
                }
                continue;
            }
            // The wait can be long, so the event is looked up after it.
            let Some(permit) = line.permit().await else { continue };
            let Some(event) = self.sendable(&key, &receiver) else { continue };
            // Another controller may have sent later events by now.
            if !self.tenure.holds() {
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
                    permit.rest(outcome.pause(refusals)).await;
                    refusals += 1;
                }
                Outcome::Unavailable(_) => {}
            }
        }
    }

    /// When nothing is owed, the courier signs off under the same lock, so no event goes without one.
    fn line_while_owed(self: &Arc<Self>, key: &Key, receiver: &str) -> Option<Arc<Line>> {
        let mut books = self.books.lock();
        let line = books.lines.get(receiver).cloned();
        let account = books.accounts.get_mut(key)?;
        let line = line.filter(|_| account.ledger.next_for(receiver).is_some());
        if line.is_none() {
            account.couriers.retain(|other| other != receiver);
            self.attend(&mut books, key);
        }
        line
    }

    fn sendable(&self, key: &Key, receiver: &str) -> Option<Event> {
        let books = self.books.lock();
        let account = books.accounts.get(key)?;
        let event = account.ledger.next_for(receiver)?;
        (account.stored()?.next_for(receiver) == Some(event)).then(|| event.clone())
    }

    fn acknowledge(self: &Arc<Self>, key: &Key, receiver: &str, event: &Event) {
        let mut books = self.books.lock();
        if let Some(account) = books.accounts.get_mut(key) {
            account.ledger.strike(|name, owed| name == receiver && owed.id == event.id);
        }
        self.attend(&mut books, key);
    }
}
