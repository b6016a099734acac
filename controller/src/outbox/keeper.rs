//! Keeping the stored ledgers in step with those in memory.

use std::sync::Arc;
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use tokio::sync::Notify;
use tokio::time::{Instant, timeout};

use super::Outbox;
use super::metrics::Loss;
use super::shelf::Stored;
use crate::retry::{Backoff, CallError, QUICK_CALL};
use crate::worker::{Key, sleep_until};

/// How long the record of a delivery waits for a transition to share its write with.
const LEISURE: Duration = Duration::from_secs(2);
/// How long an instance waits for its ledger: as long as for any one call, since a busy API server
/// is as slow with its status.
pub(super) const PATIENCE: Duration = QUICK_CALL;
/// How long an instance that has waited in vain may go on without its ledger.
const LEAVE: Duration = Duration::from_secs(5);
pub(super) const LONGEST_PAUSE: Duration = Duration::from_secs(10);

impl Outbox {
    /// Whether the instance with this name should [`Self::secure`] its ledger before it moves on.
    pub(crate) fn is_behind(&self, key: &Key) -> bool {
        let books = self.books.lock();
        let leave = books.accounts.get(key).and_then(|account| account.on_leave_until);
        books.has_news(key) && leave.is_none_or(|until| until <= Instant::now())
    }

    /// Stores a ledger ahead of all that wait for their keepers, or gives up and leaves it to its own.
    pub(crate) async fn secure(&self, key: &Key) {
        let pauses = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(50))
            .with_max_delay(Duration::from_secs(1));
        let tries =
            (|| self.write(key)).retry(pauses.without_max_times()).when(CallError::is_transient);
        if !matches!(timeout(PATIENCE, tries).await, Ok(Ok(())))
            && let Some(account) = self.books.lock().accounts.get_mut(key)
        {
            account.on_leave_until = Some(Instant::now() + LEAVE);
        }
    }

    pub(super) fn hire_keeper(self: &Arc<Self>, key: &Key) -> Arc<Notify> {
        let hurry = Arc::new(Notify::new());
        tokio::spawn(Arc::clone(self).keep(key.clone(), Arc::clone(&hurry)));
        hurry
    }

    async fn keep(self: Arc<Self>, key: Key, hurry: Arc<Notify>) {
        let mut backoff = Backoff::default();
        loop {
            let _ = timeout(LEISURE, hurry.notified()).await;
            while self.write_in_turn(&key).await.is_err() {
                sleep_until(Some(backoff.after_failure(LONGEST_PAUSE))).await;
            }
            let mut books = self.books.lock();
            if books.accounts.get(&key).is_none_or(|account| !books.is_out_of_step(account)) {
                books.accounts.entry(key.clone()).and_modify(|account| account.keeper = None);
                return self.attend(&mut books, &key);
            }
        }
    }

    pub(super) async fn write_in_turn(&self, key: &Key) -> Result<(), CallError> {
        let _turn = self.writes.acquire().await;
        // Boxed, as thousands may be waiting for their turn.
        Box::pin(self.write(key)).await
    }

    /// Makes one try to store a ledger as it is now, or to remove one that is no longer wanted.
    pub(super) async fn write(&self, key: &Key) -> Result<(), CallError> {
        let writing = self.books.lock().accounts.get(key).map(|a| Arc::clone(&a.writing));
        let Some(writing) = writing else { return Ok(()) };
        let _alone = writing.lock().await;

        let (name, wanted, version) = {
            let mut books = self.books.lock();
            if let Some(account) = books.accounts.get_mut(key) {
                self.metrics.dropped(Loss::NoRoom, &account.ledger.strike_excess());
            }
            let account = books.accounts.get(key).filter(|account| books.is_out_of_step(account));
            let Some(account) = account else { return Ok(()) };
            let (name, wanted) = (account.ledger.object_name(), books.wanted(account).cloned());
            // If this call is cut off, nobody knows what is stored.
            let stored = books.accounts.get_mut(key).map(|a| a.stored.get_or_insert_default());
            (name, wanted, stored.and_then(Stored::doubt))
        };
        let outcome = self.shelf.put(&name, wanted, version).await;

        if let Ok(stored) = &outcome
            && let Some(account) = self.books.lock().accounts.get_mut(key)
        {
            account.stored.clone_from(stored);
            account.on_leave_until = None;
        }
        outcome.map(drop).inspect_err(|error| {
            let (namespace, instance) = (&key.namespace, &key.id);
            tracing::warn!(namespace, instance, %error, "cannot store events; will try again");
            self.metrics.store_errors.inc();
        })
    }
}
