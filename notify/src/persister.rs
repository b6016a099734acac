//! Keeping the stored ledgers in step with those in memory.

use std::sync::Arc;
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use kimo_runtime::retry::{Backoff, CallError};
use kimo_runtime::work_queue::{Key, sleep_until};
use tokio::sync::Notify;
use tokio::time::{Instant, timeout};

use crate::metrics::Loss;
use crate::outbox::Outbox;
use crate::store::{LONGEST_PAUSE, STORE_TIMEOUT, Stored};

/// How long the record of a delivery waits for a transition to share its write with.
const DELIVERY_DEBOUNCE: Duration = Duration::from_secs(2);
/// How long an instance whose flush failed may move on without trying another.
const FLUSH_RETRY_INTERVAL: Duration = Duration::from_secs(5);

impl Outbox {
    /// Whether the instance with this name should [`Self::flush`] its ledger before it moves on.
    pub fn needs_flush(&self, key: &Key) -> bool {
        let state = self.state.lock();
        let skipped = state.entries.get(key).and_then(|entry| entry.skips_flush_until);
        state.has_unstored_events(key) && skipped.is_none_or(|until| until <= Instant::now())
    }

    /// Stores a ledger ahead of all that wait for their persisters, or gives up and leaves it to its own.
    pub async fn flush(&self, key: &Key) {
        let pauses = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(50))
            .with_max_delay(Duration::from_secs(1));
        let tries =
            (|| self.write(key)).retry(pauses.without_max_times()).when(CallError::is_transient);
        if !matches!(timeout(STORE_TIMEOUT, tries).await, Ok(Ok(())))
            && let Some(entry) = self.state.lock().entries.get_mut(key)
        {
            entry.skips_flush_until = Some(Instant::now() + FLUSH_RETRY_INTERVAL);
        }
    }

    pub(crate) fn spawn_persister(self: &Arc<Self>, key: &Key) -> Arc<Notify> {
        let wake = Arc::new(Notify::new());
        tokio::spawn(Arc::clone(self).persist(key.clone(), Arc::clone(&wake)));
        wake
    }

    async fn persist(self: Arc<Self>, key: Key, wake: Arc<Notify>) {
        let mut backoff = Backoff::default();
        loop {
            let _ = timeout(DELIVERY_DEBOUNCE, wake.notified()).await;
            while self.write_with_permit(&key).await.is_err() {
                sleep_until(Some(backoff.after_failure(LONGEST_PAUSE))).await;
            }
            let mut state = self.state.lock();
            if state.entries.get(&key).is_none_or(|entry| !state.is_dirty(entry)) {
                state.entries.entry(key.clone()).and_modify(|entry| entry.persister = None);
                return self.schedule(&mut state, &key);
            }
        }
    }

    pub(crate) async fn write_with_permit(&self, key: &Key) -> Result<(), CallError> {
        let _permit = self.writes.acquire().await;
        // Boxed, as thousands may be waiting for their turn.
        Box::pin(self.write(key)).await
    }

    /// Makes one try to store a ledger as it is now, or to remove one that is no longer wanted.
    pub(crate) async fn write(&self, key: &Key) -> Result<(), CallError> {
        let writing = self.state.lock().entries.get(key).map(|a| Arc::clone(&a.writing));
        let Some(writing) = writing else { return Ok(()) };
        let _alone = writing.lock().await;

        let (name, wanted, version) = {
            let mut state = self.state.lock();
            if let Some(entry) = state.entries.get_mut(key) {
                self.metrics.dropped(Loss::NoRoom, &entry.ledger.remove_excess());
            }
            let entry = state.entries.get(key).filter(|entry| state.is_dirty(entry));
            let Some(entry) = entry else { return Ok(()) };
            let (name, wanted) = (entry.ledger.object_name(), state.wanted(entry).cloned());
            // If this call is cut off, nobody knows what is stored.
            let stored = state.entries.get_mut(key).map(|a| a.stored.get_or_insert_default());
            (name, wanted, stored.and_then(Stored::invalidate))
        };
        let outcome = self.store.put(&name, wanted, version).await;

        if let Ok(stored) = &outcome
            && let Some(entry) = self.state.lock().entries.get_mut(key)
        {
            entry.stored.clone_from(stored);
            entry.skips_flush_until = None;
        }
        outcome.map(drop).inspect_err(|error| {
            let (namespace, instance) = (&key.namespace, &key.id);
            tracing::warn!(namespace, instance, %error, "cannot store events; will try again");
            self.metrics.store_errors.inc();
        })
    }
}
