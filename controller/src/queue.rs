//! Handing out slots, one namespace at a time.
//!
//! The slots live in memory. A slot is taken before the workload is created and freed after it is
//! deleted, and after a restart the workloads themselves say which slots are taken. So no count is
//! ever exceeded, and a place in the queue costs no write.

use std::collections::HashMap;
use std::sync::Arc;

use chrono::Utc;
use kimo_core::ChallengeInstance;
use kimo_core::plan::{self, Need, Slot};
use kimo_core::quota::{Full, Quota, Slots};
use kimo_runtime::CatalogView;
use parking_lot::Mutex;
use tokio::sync::mpsc;

use crate::context::{By, Context};
use crate::worker::{Key, Next, Trigger, Worker};

/// A worker that has something new to look at, though nothing in the cluster has changed.
pub(crate) enum Nudge {
    Queue { namespace: String },
    Instance(Key),
}

/// The queue of each namespace.
pub(crate) struct Queues {
    by_namespace: Mutex<HashMap<String, Queue>>,
    nudges: mpsc::UnboundedSender<Nudge>,
}

#[derive(Default)]
struct Queue {
    slots: Slots,
    /// Why each waiting instance has no slot, by its UID.
    denied: HashMap<String, Full>,
    /// Whether `slots` has all that held one before this process started.
    is_complete: bool,
}

impl Queues {
    pub(crate) fn new() -> (Self, mpsc::UnboundedReceiver<Nudge>) {
        let (nudges, receiver) = mpsc::unbounded_channel();
        (Self { by_namespace: Mutex::default(), nudges }, receiver)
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
        let (slot, is_news) = match need {
            Need::Holds => {
                if let Some(instance) = instance {
                    queue.slots.hold(instance);
                }
                (Slot::Granted, false)
            }
            Need::Wants if queue.slots.is_held_by(uid) => (Slot::Granted, false),
            Need::Wants => match queue.denied.get(uid) {
                Some(full) => return Slot::Denied(full.clone()),
                None => (Slot::Undecided, true),
            },
            Need::Nothing => (Slot::Undecided, queue.slots.release(uid) || instance.is_none()),
        };
        queue.denied.remove(uid);
        if is_news {
            self.nudge(Nudge::Queue { namespace: namespace.clone() });
        }
        slot
    }

    fn nudge(&self, nudge: Nudge) {
        // The receiver only goes when the controller stops.
        let _ = self.nudges.send(nudge);
    }
}

/// Gives the free slots of one namespace to those that wait. However many are freed at once, it
/// goes through the queue about once.
pub(crate) struct QueueWorker {
    ctx: Arc<Context>,
    namespace: String,
}

impl Worker for QueueWorker {
    fn new(ctx: Arc<Context>, key: Key) -> Self {
        Self { ctx, namespace: key.namespace }
    }

    async fn reconcile(&mut self, _: &Trigger) -> Next {
        self.ctx.routes_tried().await;
        let (ctx, namespace) = (&self.ctx, &self.namespace);
        // From the cache and not from the reports, which come in no order.
        let waiting = ctx.instances.find(namespace, &By::Waiting.term());
        let (now, mut challenges) = (Utc::now(), HashMap::new());
        for template in waiting.iter().map(|instance| &instance.spec.template_ref) {
            challenges.entry(template).or_insert_with(|| {
                let context = ctx.catalog.context(namespace, Some(template), now);
                (self.quota_of(&context), context)
            });
        }
        let in_line = waiting.iter().filter_map(|instance| {
            let (quota, context) = &challenges[&instance.spec.template_ref];
            let quota = quota.as_ref()?;
            (!plan::is_held(instance, context.rule_context(), now)).then_some((&**instance, quota))
        });
        // Before the lock, which every instance's worker takes.
        let mut in_line: Vec<_> = in_line.collect();

        let mut queues = ctx.queues.by_namespace.lock();
        let queue = queues.entry(namespace.clone()).or_default();
        if !waiting.is_empty() && !queue.is_complete {
            self.count_holders(&mut queue.slots);
            queue.is_complete = true;
        }
        in_line.retain(|(instance, _)| !queue.slots.is_held_by(uid(instance)));
        let before = std::mem::take(&mut queue.denied);
        for (instance, full) in queue.slots.grant(in_line) {
            let id = uid(instance).to_owned();
            if full.is_none() || before.get(&id) != full.as_ref() {
                ctx.queues
                    .nudge(Nudge::Instance(Key { namespace: namespace.clone(), id: id.clone() }));
            }
            queue.denied.extend(full.map(|full| (id, full)));
        }
        if queue.slots.is_empty() && ctx.instances.is_empty(namespace) {
            queues.remove(namespace);
        }
        Next::Never
    }
}

impl QueueWorker {
    fn quota_of(&self, context: &CatalogView) -> Option<Quota> {
        Quota::of(
            context.rule_context().with_network(&self.ctx.network()),
            self.ctx.has_flag_secret(&self.namespace, context.template()?),
        )
    }

    /// Once for each namespace: at start-up, not every holder's worker may have reported yet.
    fn count_holders(&self, slots: &mut Slots) {
        for instance in self.ctx.instances.all(&self.namespace).iter().filter(|i| i.is_live()) {
            slots.hold(instance);
        }
        for child in self.ctx.children.in_namespace(&self.namespace) {
            slots.hold_for_owner(&child);
        }
    }
}

fn uid(instance: &ChallengeInstance) -> &str {
    instance.metadata.uid.as_deref().unwrap_or_default()
}
