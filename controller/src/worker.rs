//! One task and one timer for each object, so that none waits for another.
//!
//! kube's `Controller` cannot interrupt a reconcile, and so cannot keep a deadline that falls in
//! the middle of a slow call.

use std::collections::HashMap;
use std::marker::PhantomData;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use chrono::{TimeDelta, Utc};
use futures::FutureExt;
use kimo_core::time::Time;
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::context::Context;

/// Timers run on the monotonic clock and deadlines on the wall clock, which can jump. A sleeping
/// worker looks at the wall clock this often, and at nothing else.
const CLOCK_CHECK: Duration = Duration::from_secs(10);
const PAUSE_AFTER_PANIC: TimeDelta = TimeDelta::seconds(5);

/// Keeps one object as it should be.
pub(crate) trait Worker: Send + 'static {
    fn new(ctx: Arc<Context>, key: Key) -> Self;

    /// Does all that can be done now.
    fn reconcile(&mut self, trigger: &Trigger) -> impl Future<Output = Next> + Send;
}

/// Which object a worker is for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Key {
    pub(crate) namespace: String,
    pub(crate) id: String,
}

impl Key {
    pub(crate) fn new(namespace: &str, id: &str) -> Self {
        Self { namespace: namespace.to_owned(), id: id.to_owned() }
    }
}

/// When a worker wants to run again, if no change wakes it first.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Next {
    At(Option<Time>),
    /// It has nothing to remember, and a new one takes its place on the next wake.
    Never,
}

/// Rings when something that concerns a worker has changed.
#[derive(Clone)]
pub(crate) struct Trigger(watch::Receiver<()>);

impl Trigger {
    /// Waits until the alarm rings or `moment` comes.
    pub(crate) async fn wait(&mut self, moment: Option<Time>) {
        tokio::select! {
            Ok(()) = self.0.changed() => {}
            () = sleep_until(moment) => {}
        }
    }
}

pub(crate) async fn sleep_until(moment: Option<Time>) {
    let Some(moment) = moment else { return std::future::pending().await };
    while let Ok(left) = (moment - Utc::now()).to_std() {
        tokio::time::sleep(left.min(CLOCK_CHECK)).await;
    }
}

type Bells = Arc<Mutex<HashMap<Key, watch::Sender<()>>>>;

/// The workers for one kind of object.
pub(crate) struct Workers<W> {
    ctx: Arc<Context>,
    bells: Bells,
    worker: PhantomData<fn() -> W>,
}

impl<W: Worker> Workers<W> {
    pub(crate) fn new(ctx: &Arc<Context>) -> Self {
        Self { ctx: Arc::clone(ctx), bells: Bells::default(), worker: PhantomData }
    }

    /// Has an object's worker reconcile once more, however often this is called meanwhile.
    pub(crate) fn wake(&self, namespace: &str, id: &str) {
        let key = Key::new(namespace, id);
        let mut bells = self.bells.lock();
        let bell = bells.entry(key).or_insert_with_key(|key| {
            let (bell, trigger) = watch::channel(());
            let worker = W::new(Arc::clone(&self.ctx), key.clone());
            tokio::spawn(work(worker, key.clone(), Trigger(trigger), Arc::clone(&self.bells)));
            bell
        });
        bell.send_replace(());
    }
}

async fn work(mut worker: impl Worker, key: Key, mut trigger: Trigger, bells: Bells) {
    loop {
        trigger.0.mark_unchanged();
        // Boxed, so that thousands of sleeping workers do not each hold room for a reconcile.
        let next = Box::pin(AssertUnwindSafe(worker.reconcile(&trigger)).catch_unwind()).await;
        // A worker that died of a bug would leave its instance running for ever.
        match next.unwrap_or_else(|_| Next::At(Some(Utc::now() + PAUSE_AFTER_PANIC))) {
            Next::At(moment) => trigger.wait(moment).await,
            Next::Never => {
                // Under the lock, no wake can slip in between the look and the removal.
                let mut bells = bells.lock();
                if !trigger.0.has_changed().unwrap_or(false) {
                    bells.remove(&key);
                    return;
                }
            }
        }
    }
}
