//! Taking note of instances and receivers, and starting the work that each ledger needs.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use chrono::Utc;
use futures::StreamExt;
use k8s_openapi::api::core::v1::Secret;
use kimo_core::{ChallengeInstance, Denial};
use kimo_runtime::work_queue::Key;
use kimo_runtime::{Cache, Change, LeaseGuard};
use kube::Client;
use kube::core::Expression;
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use crate::client::ReceiverClient;
use crate::ledger::Ledger;
use crate::metrics::{Loss, Metrics};
use crate::receiver::Receiver;
use crate::state::{Entry, Observation, State};
use crate::store::{STORE_TIMEOUT, Store, Stored};

/// How many ledgers are written at once, besides those that an instance waits for.
const WRITES_AT_ONCE: usize = 8;
const SWEEP_INTERVAL: Duration = Duration::from_secs(1);

/// The backend events that are still to be delivered, while one controller leads.
pub struct Outbox {
    pub(crate) state: Mutex<State>,
    pub(crate) store: Store,
    pub(crate) writes: Semaphore,
    pub(crate) guard: LeaseGuard,
    pub(crate) metrics: Metrics,
}

/// What [`Outbox::read_stored`] found, unless it failed.
pub struct StoredLedgers(Option<Vec<(Ledger, Stored)>>);

impl Outbox {
    /// Follows the receivers. Instances come next, by [`Self::observe`].
    pub async fn open(client: &Client, guard: LeaseGuard, metrics: Metrics) -> Arc<Self> {
        let namespace = kimo_runtime::system_namespace();
        let outbox = Arc::new(Self {
            state: Mutex::new(State {
                entries: HashMap::new(),
                clients: BTreeMap::new(),
                early: Some(Vec::new()),
            }),
            store: Store::new(client, &namespace),
            writes: Semaphore::new(WRITES_AT_ONCE),
            guard,
            metrics,
        });
        let listener = Arc::clone(&outbox);
        Cache::transforming(client, |secret| receiver_in(&secret))
            .within(&[namespace])
            .selecting(Expression::Equal(Receiver::LABEL.to_owned(), "true".to_owned()))
            .observed_by(move |change| listener.receiver_changed(change))
            .sync()
            .await;
        outbox
    }

    /// Takes note of a change of an instance.
    pub fn observe(self: &Arc<Self>, change: &Change<ChallengeInstance>) {
        let observation =
            (Key::new(&change.namespace, &change.name), change.new.clone(), Utc::now());
        let mut state = self.state.lock();
        match &mut state.early {
            Some(early) => early.push(observation),
            None => self.note(&mut state, observation),
        }
    }

    /// Makes one try to read the stored ledgers. No other controller may write them any more.
    pub async fn read_stored(&self) -> StoredLedgers {
        StoredLedgers(
            tokio::time::timeout(STORE_TIMEOUT, self.store.list()).await.ok().and_then(Result::ok),
        )
    }

    /// Reports what happened while no controller ran. Every instance must have been observed. If the
    /// ledgers could not be read, that is tried again after this returns.
    pub fn begin(self: &Arc<Self>, stored: StoredLedgers) {
        if let Some(stored) = stored.0 {
            return self.resume(stored);
        }
        let outbox = Arc::clone(self);
        tokio::spawn(async move { outbox.resume(outbox.store.list_with_retries().await) });
    }

    fn resume(self: &Arc<Self>, stored: Vec<(Ledger, Stored)>) {
        let (mut state, now) = (self.state.lock(), Utc::now());
        let mut observations = state.early.take().unwrap_or_default();
        let observed: HashSet<_> = observations.iter().map(|(key, ..)| key.clone()).collect();
        for (mut ledger, stored) in stored {
            let key = Key::new(ledger.namespace(), ledger.instance());
            observations.extend((!observed.contains(&key)).then(|| (key.clone(), None, now)));
            self.metrics.dropped(Loss::TooOld, &ledger.remove_stale(now));
            state.entries.insert(key, Box::new(Entry::new(ledger, Some(stored))));
        }
        for observation in observations {
            self.note(&mut state, observation);
        }
        self.review(&mut state);
        tokio::spawn(Arc::clone(self).sweep());
    }

    /// Stores which events were delivered, so that the next controller repeats none.
    pub async fn close(&self) {
        let keys: Vec<_> = self.state.lock().entries.keys().cloned().collect();
        let write = async |key| drop(self.write(&key).await);
        futures::stream::iter(keys).for_each_concurrent(WRITES_AT_ONCE, write).await;
    }

    fn note(self: &Arc<Self>, state: &mut State, (key, holder, at): Observation) {
        let new = || Box::new(Entry::new(Ledger::new(&key.namespace, &key.id), None));
        let entry = state.entries.entry(key.clone()).or_insert_with(new);
        entry.ledger.observe(holder.as_deref(), state.clients.keys(), at);
        self.schedule(state, &key);
    }

    fn receiver_changed(self: &Arc<Self>, change: &Change<Result<Receiver, Denial>>) {
        let (mut state, receiver) = (self.state.lock(), &*change.name);
        if let Some(address) = &change.new {
            match &**address {
                Ok(_) => tracing::info!(receiver, "sending events"),
                Err(error) => {
                    tracing::error!(receiver, %error, "keeping events until it is mended");
                }
            }
            let client =
                state.clients.entry(receiver.to_owned()).or_insert_with(ReceiverClient::new);
            client.connect(address.as_ref().as_ref().ok());
        } else if let Some(client) = state.clients.remove(receiver) {
            tracing::info!(receiver, "no longer sending events");
            client.close();
            self.metrics.forget(receiver);
        }
        self.review(&mut state);
    }

    /// Brings every entry in line with the present receivers.
    fn review(self: &Arc<Self>, state: &mut State) {
        let mut keys = Vec::new();
        for (key, entry) in &mut state.entries {
            let orphans = entry.ledger.remove(|receiver, _| !state.clients.contains_key(receiver));
            self.metrics.dropped(Loss::ReceiverRemoved, &orphans);
            keys.push(key.clone());
        }
        for key in keys {
            self.schedule(state, &key);
        }
    }

    /// Starts whatever work an entry needs, or forgets one that will need no more.
    pub(crate) fn schedule(self: &Arc<Self>, state: &mut State, key: &Key) {
        let Some(entry) = state.entries.get(key) else { return };
        let (is_dirty, has_unstored_events) =
            (state.is_dirty(entry), state.has_unstored_events(key));
        let Some(entry) = state.entries.get_mut(key) else { return };
        if is_dirty {
            let persister = entry.persister.get_or_insert_with(|| self.spawn_persister(key));
            if has_unstored_events {
                persister.notify_one();
            }
        }
        for receiver in state.clients.keys() {
            if !entry.senders.contains(receiver) && entry.ledger.next_for(receiver).is_some() {
                entry.senders.push(receiver.clone());
                tokio::spawn(Arc::clone(self).deliver(key.clone(), receiver.clone()));
            }
        }
        if entry.ledger.is_closed() && entry.persister.is_none() && entry.senders.is_empty() {
            state.entries.remove(key);
        }
    }

    /// Drops the events that have waited too long, and measures the rest.
    async fn sweep(self: Arc<Self>) {
        loop {
            {
                let (mut state, now) = (self.state.lock(), Utc::now());
                let mut thinned = Vec::new();
                for (key, entry) in &mut state.entries {
                    let too_old = entry.ledger.remove_stale(now);
                    self.metrics.dropped(Loss::TooOld, &too_old);
                    thinned.extend((!too_old.is_empty()).then(|| key.clone()));
                }
                for key in thinned {
                    self.schedule(&mut state, &key);
                }
                let owed = state.entries.values().flat_map(|entry| entry.ledger.pending());
                self.metrics.measure(state.clients.keys(), owed, now);
            }
            tokio::time::sleep(SWEEP_INTERVAL).await;
        }
    }
}

fn receiver_in(secret: &Secret) -> Result<Receiver, Denial> {
    let value = |key| secret.data.as_ref().and_then(|data| data.get(key)).map_or(&[][..], |v| &v.0);
    Receiver::new(value(Receiver::URL_KEY), value(Receiver::SECRET_KEY))
}
