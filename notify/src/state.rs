//! What the outbox holds in memory.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use kimo_core::ChallengeInstance;
use kimo_core::time::Time;
use kimo_runtime::work_queue::Key;
use tokio::sync::Notify;

use crate::client::ReceiverClient;
use crate::ledger::Ledger;
use crate::store::Stored;

pub(crate) struct State {
    /// By the name of the instance. Boxed, as up to half of a hash table is empty.
    pub(crate) entries: HashMap<Key, Box<Entry>>,
    /// By the name of the receiver's Secret.
    pub(crate) clients: BTreeMap<String, Arc<ReceiverClient>>,
    /// What has been observed while the stored ledgers are still to be read.
    pub(crate) early: Option<Vec<Observation>>,
}

/// Who held a name, and when.
pub(crate) type Observation = (Key, Option<Arc<ChallengeInstance>>, Time);

/// A ledger, and the work on it.
pub(crate) struct Entry {
    pub(crate) ledger: Ledger,
    pub(crate) stored: Option<Stored>,
    /// Until when the instance need not wait for a ledger that could not be stored.
    pub(crate) skips_flush_until: Option<tokio::time::Instant>,
    pub(crate) writing: Arc<tokio::sync::Mutex<()>>,
    /// Wakes the persister, while there is one.
    pub(crate) persister: Option<Arc<Notify>>,
    /// The receivers for which a sender is at work.
    pub(crate) senders: Vec<String>,
}

impl Entry {
    pub(crate) fn new(ledger: Ledger, stored: Option<Stored>) -> Self {
        Self {
            ledger,
            stored,
            skips_flush_until: None,
            writing: Arc::default(),
            persister: None,
            senders: Vec::new(),
        }
    }

    pub(crate) fn stored(&self) -> Option<&Ledger> {
        self.stored.as_ref()?.ledger.as_ref()
    }
}

impl State {
    /// What should be stored for `entry`.
    pub(crate) fn wanted<'a>(&self, entry: &'a Entry) -> Option<&'a Ledger> {
        Some(&entry.ledger).filter(|ledger| !ledger.is_closed() && !self.clients.is_empty())
    }

    /// Whether a kill now would lose an event.
    pub(crate) fn has_unstored_events(&self, key: &Key) -> bool {
        let entry = self.entries.get(key).filter(|_| !self.clients.is_empty());
        entry.is_some_and(|entry| entry.ledger.has_events_since(entry.stored()))
    }

    pub(crate) fn is_dirty(&self, entry: &Entry) -> bool {
        self.wanted(entry).map(Some) != entry.stored.as_ref().map(|s| s.ledger.as_ref())
    }
}
