//! Who holds a slot, and why the others wait.
//!
//! The slots live in memory. A slot is taken before the workload is created and freed after it is
//! deleted, and after a restart the workloads themselves say which slots are taken. So no count is
//! ever exceeded, and a place in the queue costs no write.

use std::collections::{HashMap, HashSet};

use kimo_core::ChallengeInstance;
use kimo_core::plan::{Need, Slot};
use kimo_core::quota::{Full, Slots};
use kimo_runtime::work_queue::Key;
use parking_lot::Mutex;
use tokio::sync::mpsc;

/// A worker that has something new to look at, though nothing in the cluster has changed.
pub(crate) enum Enqueue {
    Queue { namespace: String },
    Instance(Key),
}

/// The queue of each namespace.
pub(crate) struct Queues {
    pub(crate) by_namespace: Mutex<HashMap<String, Queue>>,
    enqueued: mpsc::UnboundedSender<Enqueue>,
}

#[derive(Default)]
pub(crate) struct Queue {
    pub(crate) slots: Slots,
    /// Why each waiting instance has no slot, by its UID.
    pub(crate) denied: HashMap<String, Full>,
    /// Whether `slots` has all that held one before this process started.
    pub(crate) is_complete: bool,
    /// The UIDs of the instances that have asked for a slot since the queue's worker last ran.
    pub(crate) arrivals: HashSet<String>,
    /// Whether a slot may have come free since then, or a limit changed.
    pub(crate) needs_review: bool,
}

impl Queues {
    pub(crate) fn new() -> (Self, mpsc::UnboundedReceiver<Enqueue>) {
        let (enqueued, receiver) = mpsc::unbounded_channel();
        (Self { by_namespace: Mutex::default(), enqueued }, receiver)
    }

    /// Takes note of what an instance needs, and answers with what it has.
    ///
    /// Only its own worker frees its slot, since only that knows that no create is under way.
    pub(crate) fn report(
        &self,
        key: &Key,
        instance: Option<&ChallengeInstance>,
        need: Need,
    ) -> Slot {
        let Key { namespace, id: uid } = key;
        let mut queues = self.by_namespace.lock();
        let queue = queues.entry(namespace.clone()).or_default();
        let (slot, has_news) = match need {
            Need::Holds => {
                if let Some(instance) = instance {
                    queue.slots.hold(instance);
                }
                (Slot::Granted, false)
            }
            Need::Wants if queue.slots.is_held_by(uid) => (Slot::Granted, false),
            Need::Wants => {
                if let Some(full) = queue.denied.get(uid) {
                    return Slot::Denied(full.clone());
                }
                queue.arrivals.insert(uid.clone());
                (Slot::Undecided, true)
            }
            Need::Nothing => {
                let has_left = queue.slots.release(uid) || instance.is_none();
                queue.needs_review |= has_left;
                (Slot::Undecided, has_left)
            }
        };
        queue.denied.remove(uid);
        if has_news {
            self.enqueue(Enqueue::Queue { namespace: namespace.clone() });
        }
        slot
    }

    /// Has the whole queue of a namespace gone through again.
    pub(crate) fn review(&self, namespace: &str) {
        self.by_namespace.lock().entry(namespace.to_owned()).or_default().needs_review = true;
        self.enqueue(Enqueue::Queue { namespace: namespace.to_owned() });
    }

    pub(crate) fn enqueue(&self, enqueue: Enqueue) {
        // The receiver only goes when the controller stops.
        let _ = self.enqueued.send(enqueue);
    }
}
