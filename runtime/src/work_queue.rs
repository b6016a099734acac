//! One task and one timer for each object, so that none waits for another.
//!
//! kube's `Controller` cannot interrupt a reconcile, and so cannot keep a deadline that falls in
//! the middle of a slow call.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use chrono::{TimeDelta, Utc};
use futures::FutureExt;
use kimo_core::time::Time;
use parking_lot::Mutex;
use tokio::sync::watch;

/// Timers run on the monotonic clock and deadlines on the wall clock, which can jump. A sleeping
/// worker looks at the wall clock this often, and at nothing else.
const CLOCK_CHECK_INTERVAL: Duration = Duration::from_secs(10);
const PAUSE_AFTER_PANIC: TimeDelta = TimeDelta::seconds(5);

/// Keeps one object as it should be.
pub trait Worker: Send + 'static {
    /// What all workers share.
    type Context: Send + Sync;

    /// A worker for the object with this key.
    fn new(ctx: Arc<Self::Context>, key: Key) -> Self;

    /// Does all that can be done now.
    fn reconcile(&mut self, trigger: &Trigger) -> impl Future<Output = Next> + Send;
}

/// Which object a worker is for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Key {
    /// Its namespace.
    pub namespace: String,
    /// Its name or its UID.
    pub id: String,
}

impl Key {
    /// The key of `id` in `namespace`.
    pub fn new(namespace: &str, id: &str) -> Self {
        Self { namespace: namespace.to_owned(), id: id.to_owned() }
    }
}

/// When a worker wants to run again, unless it is enqueued first.
#[derive(Clone, Copy, Debug)]
pub enum Next {
    /// At this moment, or only on a change.
    At(Option<Time>),
    /// It has nothing to remember, and a new one takes its place when it is next enqueued.
    Never,
}

/// Fires when something that concerns a worker has changed.
#[derive(Clone)]
pub struct Trigger(watch::Receiver<()>);

impl Trigger {
    /// Waits until it fires or `moment` comes.
    pub async fn wait(&mut self, moment: Option<Time>) {
        tokio::select! {
            Ok(()) = self.0.changed() => {}
            () = sleep_until(moment) => {}
        }
    }
}

/// Sleeps until the wall clock shows `moment`, or for ever.
pub async fn sleep_until(moment: Option<Time>) {
    let Some(moment) = moment else { return std::future::pending().await };
    while let Ok(left) = (moment - Utc::now()).to_std() {
        tokio::time::sleep(left.min(CLOCK_CHECK_INTERVAL)).await;
    }
}

type Triggers = Arc<Mutex<HashMap<Key, watch::Sender<()>>>>;

/// The workers for one kind of object.
pub struct WorkQueue<W: Worker> {
    ctx: Arc<W::Context>,
    triggers: Triggers,
}

impl<W: Worker> WorkQueue<W> {
    /// A queue with no worker yet.
    pub fn new(ctx: &Arc<W::Context>) -> Self {
        Self { ctx: Arc::clone(ctx), triggers: Triggers::default() }
    }

    /// Has an object's worker reconcile once more, however often this is called meanwhile.
    pub fn enqueue(&self, namespace: &str, id: &str) {
        let key = Key::new(namespace, id);
        let mut triggers = self.triggers.lock();
        let sender = triggers.entry(key).or_insert_with_key(|key| {
            let (sender, trigger) = watch::channel(());
            let mut worker = W::new(Arc::clone(&self.ctx), key.clone());
            let (key, triggers) = (key.clone(), Arc::clone(&self.triggers));
            // Lent, as an async function keeps room for two of each argument that it owns.
            tokio::spawn(async move { work(&mut worker, &key, Trigger(trigger), &triggers).await });
            sender
        });
        sender.send_replace(());
    }
}

async fn work(worker: &mut impl Worker, key: &Key, mut trigger: Trigger, triggers: &Triggers) {
    loop {
        trigger.0.mark_unchanged();
        // Boxed, so that thousands of sleeping workers do not each hold room for a reconcile.
        let next = Box::pin(AssertUnwindSafe(worker.reconcile(&trigger)).catch_unwind()).await;
        // A worker that died of a bug would leave its instance running for ever.
        match next.unwrap_or_else(|_| Next::At(Some(Utc::now() + PAUSE_AFTER_PANIC))) {
            Next::At(moment) => trigger.wait(moment).await,
            Next::Never => {
                // Under the lock, nothing can be enqueued between the check and the removal.
                let mut triggers = triggers.lock();
                if !trigger.0.has_changed().unwrap_or(false) {
                    triggers.remove(key);
                    return;
                }
            }
        }
    }
}
