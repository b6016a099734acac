//! Backend events, from the transition to the receiver.
//!
//! Each change of an instance goes into its [`Ledger`]. A `keeper` stores the ledger, and a `courier`
//! for each receiver delivers what is stored. Two rules make that safe against a kill at any moment:
//!
//! - An instance does not move on while its last transition is unstored. So a new controller finds at
//!   most one transition missing from a ledger, and the instance still shows it.
//! - An event is sent only once it is first in the stored ledger. So it keeps its id, and only the
//!   latest event can be sent again.
//!
//! With no receiver, nothing is stored.

mod courier;
mod keeper;
mod line;
mod metrics;
mod shelf;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use chrono::Utc;
use futures::StreamExt;
use k8s_openapi::api::core::v1::Secret;
use kimo_core::events::{Ledger, Receiver};
use kimo_core::time::Time;
use kimo_core::{ChallengeInstance, Denial};
use kimo_runtime::{Cache, Change};
use kube::Client;
use kube::core::Expression;
use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore};

use crate::election::Tenure;
use crate::worker::Key;
use line::Line;
use metrics::Loss;
pub(crate) use metrics::Metrics;
use shelf::{Shelf, Stored};

/// How many ledgers are written at once, besides those that an instance waits for.
const WRITES_AT_ONCE: usize = 8;
const STOCKTAKING: Duration = Duration::from_secs(1);

pub(crate) struct Outbox {
    books: Mutex<Books>,
    shelf: Shelf,
    writes: Semaphore,
    tenure: Tenure,
    metrics: Metrics,
}

struct Books {
    /// By the name of the instance.
    accounts: HashMap<Key, Account>,
    /// By the name of the receiver's Secret.
    lines: BTreeMap<String, Arc<Line>>,
    /// What has been observed while the stored ledgers are still to be read.
    early: Option<Vec<Sight>>,
}

/// Who held a name, and when.
type Sight = (Key, Option<Arc<ChallengeInstance>>, Time);

/// A ledger, and the work on it.
struct Account {
    ledger: Ledger,
    stored: Option<Stored>,
    /// Until when the instance need not wait for a ledger that could not be stored.
    on_leave_until: Option<tokio::time::Instant>,
    writing: Arc<tokio::sync::Mutex<()>>,
    /// Hurries the keeper, while there is one.
    keeper: Option<Arc<Notify>>,
    /// The receivers for which a courier is at work.
    couriers: Vec<String>,
}

impl Account {
    fn new(ledger: Ledger, stored: Option<Stored>) -> Self {
        Self {
            ledger,
            stored,
            on_leave_until: None,
            writing: Arc::default(),
            keeper: None,
            couriers: Vec::new(),
        }
    }

    fn stored(&self) -> Option<&Ledger> {
        self.stored.as_ref()?.ledger.as_ref()
    }
}

impl Books {
    /// What should be stored for `account`.
    fn wanted<'a>(&self, account: &'a Account) -> Option<&'a Ledger> {
        Some(&account.ledger).filter(|ledger| !ledger.is_closed() && !self.lines.is_empty())
    }

    /// Whether a kill now would lose an event.
    fn has_news(&self, key: &Key) -> bool {
        let account = self.accounts.get(key).filter(|_| !self.lines.is_empty());
        account.is_some_and(|account| account.ledger.has_news_since(account.stored()))
    }

    fn is_out_of_step(&self, account: &Account) -> bool {
        self.wanted(account).map(Some) != account.stored.as_ref().map(|s| s.ledger.as_ref())
    }
}

impl Outbox {
    /// Follows the receivers. Instances come next, by [`Self::observe`].
    pub(crate) async fn open(client: &Client, tenure: Tenure, metrics: Metrics) -> Arc<Self> {
        let namespace = kimo_runtime::system_namespace();
        let outbox = Arc::new(Self {
            books: Mutex::new(Books {
                accounts: HashMap::new(),
                lines: BTreeMap::new(),
                early: Some(Vec::new()),
            }),
            shelf: Shelf::new(client, &namespace),
            writes: Semaphore::new(WRITES_AT_ONCE),
            tenure,
            metrics,
        });
        let listener = Arc::clone(&outbox);
        Cache::keeping(client, |secret| receiver_in(&secret))
            .within(&namespace)
            .selecting(Expression::Equal(Receiver::LABEL.to_owned(), "true".to_owned()))
            .observed_by(move |change| listener.receiver_changed(change))
            .fill()
            .await;
        outbox
    }

    /// Takes note of a change of an instance.
    pub(crate) fn observe(self: &Arc<Self>, change: &Change<ChallengeInstance>) {
        let sight = (Key::new(&change.namespace, &change.name), change.new.clone(), Utc::now());
        let mut books = self.books.lock();
        match &mut books.early {
            Some(early) => early.push(sight),
            None => self.note(&mut books, sight),
        }
    }

    /// Reads the stored ledgers, and reports what happened while no controller ran. Every instance
    /// must have been observed. If the reading fails, it is tried again after this returns.
    pub(crate) async fn begin(self: &Arc<Self>) {
        if let Ok(Ok(stored)) = tokio::time::timeout(keeper::PATIENCE, self.shelf.list()).await {
            return self.resume(stored);
        }
        let outbox = Arc::clone(self);
        tokio::spawn(async move { outbox.resume(outbox.shelf.list_at_last().await) });
    }

    fn resume(self: &Arc<Self>, stored: Vec<(Ledger, Stored)>) {
        let (mut books, now) = (self.books.lock(), Utc::now());
        let mut sights = books.early.take().unwrap_or_default();
        let observed: HashSet<_> = sights.iter().map(|(key, ..)| key.clone()).collect();
        for (mut ledger, stored) in stored {
            let key = Key::new(ledger.namespace(), ledger.instance());
            sights.extend((!observed.contains(&key)).then(|| (key.clone(), None, now)));
            self.metrics.dropped(Loss::TooOld, &ledger.strike_stale(now));
            books.accounts.insert(key, Account::new(ledger, Some(stored)));
        }
        for sight in sights {
            self.note(&mut books, sight);
        }
        self.review(&mut books);
        tokio::spawn(Arc::clone(self).take_stock());
    }

    /// Stores which events were delivered, so that the next controller repeats none.
    pub(crate) async fn close(&self) {
        let keys: Vec<_> = self.books.lock().accounts.keys().cloned().collect();
        let write = async |key| drop(self.write(&key).await);
        futures::stream::iter(keys).for_each_concurrent(WRITES_AT_ONCE, write).await;
    }

    fn note(self: &Arc<Self>, books: &mut Books, (key, holder, at): Sight) {
        let new = || Account::new(Ledger::new(&key.namespace, &key.id), None);
        let account = books.accounts.entry(key.clone()).or_insert_with(new);
        account.ledger.observe(holder.as_deref(), books.lines.keys(), at);
        self.attend(books, &key);
    }

    fn receiver_changed(self: &Arc<Self>, change: &Change<Result<Receiver, Denial>>) {
        let (mut books, receiver) = (self.books.lock(), change.name.as_str());
        if let Some(address) = &change.new {
            match &**address {
                Ok(_) => tracing::info!(receiver, "sending events"),
                Err(error) => {
                    tracing::error!(receiver, %error, "keeping events until it is mended");
                }
            }
            let line = books.lines.entry(receiver.to_owned()).or_insert_with(Line::new);
            line.connect(address.as_ref().as_ref().ok());
        } else if let Some(line) = books.lines.remove(receiver) {
            tracing::info!(receiver, "no longer sending events");
            line.close();
            self.metrics.forget(receiver);
        }
        self.review(&mut books);
    }

    /// Brings every account in line with the present receivers.
    fn review(self: &Arc<Self>, books: &mut Books) {
        let mut keys = Vec::new();
        for (key, account) in &mut books.accounts {
            let orphans = account.ledger.strike(|receiver, _| !books.lines.contains_key(receiver));
            self.metrics.dropped(Loss::ReceiverRemoved, &orphans);
            keys.push(key.clone());
        }
        for key in keys {
            self.attend(books, &key);
        }
    }

    /// Starts whatever work an account needs, or forgets one that will need no more.
    fn attend(self: &Arc<Self>, books: &mut Books, key: &Key) {
        let Some(account) = books.accounts.get(key) else { return };
        let (is_out_of_step, has_news) = (books.is_out_of_step(account), books.has_news(key));
        let Some(account) = books.accounts.get_mut(key) else { return };
        if is_out_of_step {
            let keeper = account.keeper.get_or_insert_with(|| self.hire_keeper(key));
            if has_news {
                keeper.notify_one();
            }
        }
        for receiver in books.lines.keys() {
            if !account.couriers.contains(receiver) && account.ledger.next_for(receiver).is_some() {
                account.couriers.push(receiver.clone());
                tokio::spawn(Arc::clone(self).deliver(key.clone(), receiver.clone()));
            }
        }
        if account.ledger.is_closed() && account.keeper.is_none() && account.couriers.is_empty() {
            books.accounts.remove(key);
        }
    }

    /// Drops the events that have waited too long, and measures the rest.
    async fn take_stock(self: Arc<Self>) {
        loop {
            {
                let (mut books, now) = (self.books.lock(), Utc::now());
                let mut thinned = Vec::new();
                for (key, account) in &mut books.accounts {
                    let stale = account.ledger.strike_stale(now);
                    self.metrics.dropped(Loss::TooOld, &stale);
                    thinned.extend((!stale.is_empty()).then(|| key.clone()));
                }
                for key in thinned {
                    self.attend(&mut books, &key);
                }
                let owed = books.accounts.values().flat_map(|account| account.ledger.owed());
                self.metrics.measure(books.lines.keys(), owed, now);
            }
            tokio::time::sleep(STOCKTAKING).await;
        }
    }
}

fn receiver_in(secret: &Secret) -> Result<Receiver, Denial> {
    let value = |key| secret.data.as_ref().and_then(|data| data.get(key)).map_or(&[][..], |v| &v.0);
    Receiver::new(value(Receiver::URL_KEY), value(Receiver::SECRET_KEY))
}
