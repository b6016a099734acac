//! Reads that many tasks need at the same moment, made once.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;

/// Entries that nobody waits on are dropped beyond this many, at the cost of one more read each.
const MAX_IDLE_ENTRIES: usize = 1024;

/// When the last read began and how it went, behind the lock that readers queue on.
type Last<T, E> = Arc<tokio::sync::Mutex<Option<(Instant, Result<T, E>)>>>;

/// The last read of each key.
pub struct SingleFlight<K, T, E>(Mutex<HashMap<K, Last<T, E>>>);

impl<K, T, E> Default for SingleFlight<K, T, E> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, T: Clone, E: Clone> SingleFlight<K, T, E> {
    /// The outcome of a read of `key` that began after `since`: someone else's if there is one, else
    /// that of `read`. A failure is shared only with those who were waiting when its read began.
    pub async fn get(
        &self,
        key: K,
        since: Instant,
        read: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        let asked = Instant::now();
        let last = {
            let mut entries = self.0.lock();
            if entries.len() > MAX_IDLE_ENTRIES {
                entries.retain(|_, entry| Arc::strong_count(entry) > 1);
            }
            Arc::clone(entries.entry(key).or_default())
        };
        let mut last = last.lock().await;
        match &*last {
            Some((began, outcome)) if *began > if outcome.is_ok() { since } else { asked } => {
                outcome.clone()
            }
            _ => last.insert((Instant::now(), read.await)).1.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::time::Duration;

    use super::*;

    #[tokio::test]
    async fn only_a_successful_read_that_is_recent_enough_is_reused() {
        let (reads, past) = (SingleFlight::default(), Instant::now());
        tokio::time::sleep(Duration::from_millis(1)).await;
        let get = |name, since, outcome| reads.get(name, since, async move { outcome });
        assert_eq!(get("web", past, Err("read")).await, Err("read"));
        assert_eq!(get("web", past, Err("read again")).await, Err("read again"));
        assert_eq!(get("web", past, Ok(())).await, Ok(()));
        assert_eq!(get("web", past, Err("read")).await, Ok(()));
        assert_eq!(get("pwn", past, Err("read")).await, Err("read"));
        assert_eq!(get("web", Instant::now(), Err("read")).await, Err("read"));
    }

    #[tokio::test]
    async fn those_who_wait_share_a_read_but_never_one_that_began_before_they_asked() {
        for outcome in [Ok, Err] {
            let (reads, count) = (SingleFlight::default(), Cell::new(0));
            let read = async || {
                count.set(count.get() + 1);
                tokio::time::sleep(Duration::from_millis(1)).await;
                outcome(count.get())
            };
            let get = async || reads.get((), Instant::now(), read()).await;
            let shared = (outcome(1), outcome(2), outcome(2));
            assert_eq!(tokio::join!(biased; get(), get(), get()), shared);
            assert_eq!(get().await, outcome(3));
        }
    }
}
