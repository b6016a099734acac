//! Which workers each change in the cluster concerns.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::sync::Arc;

use chrono::{TimeDelta, Utc};
use futures::{StreamExt, stream};
use kimo_core::render::{Child, DEFAULT_DENY_POLICY};
use kimo_core::time::Time;
use kimo_core::{
    ChallengeInstance, ChallengeSet, ChallengeTemplate, LifecyclePolicy, RuleContext, deadline,
};
use kimo_runtime::work_queue::{WorkQueue, sleep_until};
use kimo_runtime::{Catalog, Change, Changes};
use kube::ResourceExt;

use crate::context::{ChildWatches, Context, Watches};
use crate::events;
use crate::index::By;
use crate::instance::InstanceWorker;
use crate::policy::PolicyWorker;
use crate::queue::QueueWorker;
use crate::round::RoundWorker;
use crate::slots::Enqueue;
use crate::template::TemplateWorker;

/// How soon a deadline that moves is noticed while the children are being listed.
const RESCAN_INTERVAL: TimeDelta = TimeDelta::seconds(1);

pub(crate) struct Dispatcher {
    ctx: Arc<Context>,
    /// By the instance's UID, so that a relaunch under the same name has a worker of its own.
    instances: WorkQueue<InstanceWorker>,
    templates: WorkQueue<TemplateWorker>,
    sets: WorkQueue<RoundWorker>,
    queues: WorkQueue<QueueWorker>,
    policies: WorkQueue<PolicyWorker>,
}

impl Dispatcher {
    pub(crate) fn new(ctx: Arc<Context>) -> Self {
        Self {
            instances: WorkQueue::new(&ctx),
            templates: WorkQueue::new(&ctx),
            sets: WorkQueue::new(&ctx),
            queues: WorkQueue::new(&ctx),
            policies: WorkQueue::new(&ctx),
            ctx,
        }
    }

    /// Enqueues the live instances that are overdue now, and resolves once they have ended.
    pub(crate) async fn end_overdue(&self) {
        let (overdue, _) = self.enqueue_overdue();
        // One that has not started cannot end before the children are listed.
        for instance in overdue.iter().filter(|it| it.status().started_at.is_some()) {
            let (namespace, name) = (instance.namespace().unwrap_or_default(), instance.name_any());
            let has_ended =
                || self.ctx.instances.get(&namespace, &name).is_none_or(|it| !it.is_live());
            self.ctx.instances.wait_until(has_ended).await;
        }
    }

    /// Enqueues each live instance as it falls due, and no other. That is all that can be done while
    /// the children are being listed.
    pub(crate) async fn keep_deadlines(&self) -> Infallible {
        loop {
            let (_, next) = self.enqueue_overdue();
            sleep_until(Some(next)).await;
        }
    }

    /// Returns the instances that it has enqueued, and when to look again.
    fn enqueue_overdue(&self) -> (Vec<Arc<ChallengeInstance>>, Time) {
        let (instances, now) = (&self.ctx.instances, Utc::now());
        let (mut overdue, mut next) = (Vec::new(), now + RESCAN_INTERVAL);
        for namespace in instances.namespaces() {
            for instance in instances.all(&namespace).into_iter().filter(|it| it.is_live()) {
                match deadline::of(&instance, RuleContext::status_only()) {
                    Some(at) if at <= now => {
                        self.enqueue_instances(&namespace, [&instance]);
                        overdue.push(instance);
                    }
                    Some(at) => next = next.min(at),
                    None => {}
                }
            }
        }
        (overdue, next)
    }

    /// Enqueues workers for as long as changes come. The first changes are the objects that already
    /// exist, so whatever else fell due while no controller ran is handled at once.
    pub(crate) async fn run(&self, watches: Watches, child_watches: ChildWatches) {
        let Watches { mut instances, mut catalog, mut enqueued } = watches;
        let ChildWatches { mut secrets, mut config_maps, children, mut routes, mut discoveries } =
            child_watches;
        let as_stream =
            |mut changes: Changes<Child>| stream::poll_fn(move |cx| changes.poll_recv(cx));
        let mut children = stream::select_all(children.into_iter().map(as_stream));
        loop {
            tokio::select! {
                Some(change) = instances.recv() => self.instance_changed(&change),
                Some(change) = children.next() => self.child_changed(&change),
                Some((kind, listing)) = routes.recv() => {
                    let before = self.ctx.network();
                    children.extend(self.ctx.note_listing(kind, listing).map(as_stream));
                    if self.ctx.network() != before {
                        self.enqueue_everything();
                    }
                }
                Some(discovered) = discoveries.recv() => {
                    self.ctx.note_discovery(discovered);
                    self.enqueue_everything();
                }
                Some(change) = catalog.templates.recv() => self.template_changed(&change),
                Some(change) = catalog.sets.recv() => self.set_changed(&change),
                Some(change) = catalog.policies.recv() => self.policy_changed(&change),
                Some(change) = catalog.namespaces.recv() => self.enqueue_namespace(&change.name),
                Some(change) = secrets.recv() => self.enqueue_users(&change.namespace, &change.name),
                Some(change) = config_maps.recv() => {
                    self.enqueue_users(&change.namespace, &Catalog::config_map_term(&change.name));
                }
                Some(enqueue) = enqueued.recv() => match enqueue {
                    Enqueue::Queue { namespace } => self.queues.enqueue(&namespace, ""),
                    Enqueue::Instance(key) => self.instances.enqueue(&key.namespace, &key.id),
                },
                else => return,
            }
        }
    }

    fn instance_changed(&self, change: &Change<ChallengeInstance>) {
        let Change { namespace, old, new, .. } = change;
        self.enqueue_instances(namespace, old.iter().chain(new));
        let [before, after] = [old, new].map(|version| {
            let live = version.as_ref().filter(|instance| instance.is_live());
            live.map(|instance| (&instance.spec.template_ref, instance.is_outdated()))
        });
        if before != after {
            for (template, _) in before.into_iter().chain(after) {
                self.templates.enqueue(namespace, template);
            }
        }
        self.ctx.metrics.instance_changed(change);
        events::announce(&self.ctx, change);
    }

    fn child_changed(&self, Change { namespace, name, old, new, .. }: &Change<Child>) {
        for owner in old.iter().chain(new).filter_map(|child| child.owner.as_ref()) {
            self.instances.enqueue(namespace, &owner.uid);
        }
        if let (Some(gone), None) = (old, new) {
            self.ctx.admitted.lock().remove(&gone.uid);
        }
        if **name == *DEFAULT_DENY_POLICY {
            if old.is_some() {
                self.enqueue_namespace(namespace);
            }
        } else if new.as_ref().is_none_or(|child| child.is_leaving()) {
            // A successor may be waiting for the name, which has a suffix on routes and Secrets.
            let stem = name.split_once('.').map_or(&**name, |(stem, _)| stem);
            self.enqueue_found(namespace, By::ChildName(stem));
        }
    }

    fn template_changed(
        &self,
        Change { namespace, name, old, new, .. }: &Change<ChallengeTemplate>,
    ) {
        self.templates.enqueue(namespace, name);
        if old.as_ref().map(|old| &old.spec) != new.as_ref().map(|new| &new.spec) {
            self.enqueue_challenge(namespace, name);
            for set in self.ctx.catalog.sets.find(namespace, name) {
                self.sets.enqueue(namespace, set.metadata.name.as_deref().unwrap_or_default());
            }
        }
    }

    fn set_changed(&self, Change { namespace, name, old, new, .. }: &Change<ChallengeSet>) {
        self.sets.enqueue(namespace, name);
        if old.as_ref().map(|old| &old.spec) != new.as_ref().map(|new| &new.spec) {
            for challenge in old.iter().chain(new).flat_map(|set| &set.spec.challenges) {
                self.enqueue_challenge(namespace, challenge);
            }
        }
    }

    fn policy_changed(&self, Change { name, old, new, .. }: &Change<LifecyclePolicy>) {
        if old.as_ref().map(|old| (&old.metadata.uid, &old.spec))
            != new.as_ref().map(|new| (&new.metadata.uid, &new.spec))
        {
            self.policies.enqueue("", name);
            self.enqueue_everything();
        }
    }

    /// Enqueues the templates that use the Secret or ConfigMap with this index term, and their instances.
    fn enqueue_users(&self, namespace: &str, term: &str) {
        for template in self.ctx.catalog.templates.find(namespace, term) {
            let name = template.metadata.name.as_deref().unwrap_or_default();
            self.templates.enqueue(namespace, name);
            self.enqueue_challenge(namespace, name);
        }
    }

    fn enqueue_everything(&self) {
        let mut namespaces = self.ctx.instances.namespaces();
        namespaces.extend(self.ctx.catalog.templates.namespaces());
        for namespace in namespaces.into_iter().collect::<BTreeSet<_>>() {
            self.enqueue_namespace(&namespace);
        }
    }

    fn enqueue_namespace(&self, namespace: &str) {
        for template in self.ctx.catalog.templates.all(namespace) {
            self.templates
                .enqueue(namespace, template.metadata.name.as_deref().unwrap_or_default());
        }
        self.enqueue_instances(namespace, &self.ctx.instances.all(namespace));
        self.ctx.queues.review(namespace);
    }

    fn enqueue_challenge(&self, namespace: &str, template: &str) {
        self.enqueue_found(namespace, By::Template(template));
        self.ctx.queues.review(namespace);
    }

    fn enqueue_found(&self, namespace: &str, by: By) {
        self.enqueue_instances(namespace, &self.ctx.instances.find(namespace, &by.term()));
    }

    fn enqueue_instances<'a>(
        &self,
        namespace: &str,
        instances: impl IntoIterator<Item = &'a Arc<ChallengeInstance>>,
    ) {
        for uid in instances.into_iter().filter_map(|instance| instance.metadata.uid.as_ref()) {
            self.instances.enqueue(namespace, uid);
        }
    }
}
