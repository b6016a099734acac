//! Giving the free slots of a namespace to the instances that wait.

use std::collections::HashMap;
use std::sync::Arc;

use chrono::Utc;
use kimo_core::ChallengeInstance;
use kimo_core::plan;
use kimo_core::quota::{Quota, Slots};
use kimo_runtime::CatalogView;
use kimo_runtime::work_queue::{Key, Next, Trigger, Worker};

use crate::context::Context;
use crate::index::By;
use crate::slots::Enqueue;

/// Gives the free slots of one namespace to those that wait. However many are freed at once, it
/// goes through the queue about once.
pub(crate) struct QueueWorker {
    ctx: Arc<Context>,
    namespace: String,
    /// Whether the last run panicked, and so lost what it had taken from the queue.
    was_cut_off: bool,
}

impl Worker for QueueWorker {
    type Context = Context;

    fn new(ctx: Arc<Context>, key: Key) -> Self {
        Self { ctx, namespace: key.namespace, was_cut_off: false }
    }

    async fn reconcile(&mut self, _: &Trigger) -> Next {
        self.ctx.network_known().await;
        if std::mem::replace(&mut self.was_cut_off, true) || !self.deny_arrivals() {
            self.review();
        }
        self.was_cut_off = false;
        Next::Never
    }
}

impl QueueWorker {
    /// Tells the newcomers that they must wait, and returns whether that was all there is to do. So
    /// joining a long queue costs as little as joining a short one.
    fn deny_arrivals(&self) -> bool {
        let (ctx, namespace) = (&self.ctx, &self.namespace);
        let arrivals = {
            let mut queues = ctx.queues.by_namespace.lock();
            let queue = queues.entry(namespace.clone()).or_default();
            let arrivals = std::mem::take(&mut queue.arrivals);
            if std::mem::take(&mut queue.needs_review) || !queue.is_complete {
                return false;
            }
            arrivals
        };
        // A free slot goes to the oldest that waits, and only a review can tell which that is.
        arrivals.into_iter().all(|uid| self.deny(uid))
    }

    /// Denies one instance a slot if it is in line and a count leaves it no room, and returns whether
    /// it did.
    fn deny(&self, uid: String) -> bool {
        let (ctx, namespace, now) = (&self.ctx, &self.namespace, Utc::now());
        let Some(instance) = ctx.instance(namespace, &uid) else { return false };
        let context = ctx.catalog.context(namespace, Some(&instance.spec.template_ref), now);
        if instance.is_waiting()
            && !plan::is_held(&instance, context.rule_context(), now)
            && let Some(quota) = self.quota_of(&context)
            && let Some(queue) = ctx.queues.by_namespace.lock().get_mut(namespace)
            && let Some(full) = queue.slots.blocks(&instance, &quota)
        {
            queue.denied.insert(uid.clone(), full);
            ctx.queues.enqueue(Enqueue::Instance(Key { namespace: namespace.clone(), id: uid }));
            return true;
        }
        false
    }

    /// Goes through all that wait, oldest first.
    fn review(&self) {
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
                ctx.queues.enqueue(Enqueue::Instance(Key {
                    namespace: namespace.clone(),
                    id: id.clone(),
                }));
            }
            queue.denied.extend(full.map(|full| (id, full)));
        }
        if queue.slots.is_empty() && ctx.instances.is_empty(namespace) {
            queues.remove(namespace);
        }
    }

    fn quota_of(&self, context: &CatalogView) -> Option<Quota> {
        let (template, network) = (context.template()?, self.ctx.network());
        let ctx = context
            .rule_context()
            .with_network(&network)
            .with_missing_config_map(self.ctx.missing_config_map(template));
        Quota::of(ctx, self.ctx.has_flag_secret(&self.namespace, template))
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
