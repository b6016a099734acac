//! Which workers each change in the cluster concerns.

use std::collections::BTreeSet;
use std::sync::Arc;

use chrono::Utc;
use futures::{StreamExt, stream};
use kimo_core::render::{Child, DEFAULT_DENY_POLICY};
use kimo_core::{
    ChallengeInstance, ChallengeSet, ChallengeTemplate, LifecyclePolicy, RuleContext, deadline,
};
use kimo_runtime::work_queue::WorkQueue;
use kimo_runtime::{Catalog, Change, Changes};

use crate::context::{Context, Watches};
use crate::events;
use crate::index::By;
use crate::instance::InstanceWorker;
use crate::policy::PolicyWorker;
use crate::queue::QueueWorker;
use crate::round::RoundWorker;
use crate::slots::Enqueue;
use crate::template::TemplateWorker;

/// Enqueues workers for as long as changes come. The first changes are the objects that already
/// exist, so whatever fell due while no controller ran is handled at once.
pub(crate) async fn run(ctx: Arc<Context>, watches: Watches) {
    let Watches {
        mut instances,
        mut catalog,
        mut secrets,
        mut config_maps,
        children,
        mut routes,
        mut discoveries,
        mut enqueued,
    } = watches;
    let as_stream = |mut changes: Changes<Child>| stream::poll_fn(move |cx| changes.poll_recv(cx));
    let mut children = stream::select_all(children.into_iter().map(as_stream));
    let dispatcher = Dispatcher {
        instances: WorkQueue::new(&ctx),
        templates: WorkQueue::new(&ctx),
        sets: WorkQueue::new(&ctx),
        queues: WorkQueue::new(&ctx),
        policies: WorkQueue::new(&ctx),
        ctx,
    };
    dispatcher.enqueue_overdue();
    loop {
        tokio::select! {
            Some(change) = instances.recv() => dispatcher.instance_changed(&change),
            Some(change) = children.next() => dispatcher.child_changed(&change),
            Some((kind, listing)) = routes.recv() => {
                let before = dispatcher.ctx.network();
                children.extend(dispatcher.ctx.note_listing(kind, listing).map(as_stream));
                if dispatcher.ctx.network() != before {
                    dispatcher.enqueue_everything();
                }
            }
            Some(discovered) = discoveries.recv() => {
                dispatcher.ctx.note_discovery(discovered);
                dispatcher.enqueue_everything();
            }
            Some(change) = catalog.templates.recv() => dispatcher.template_changed(&change),
            Some(change) = catalog.sets.recv() => dispatcher.set_changed(&change),
            Some(change) = catalog.policies.recv() => dispatcher.policy_changed(&change),
            Some(change) = catalog.namespaces.recv() => dispatcher.enqueue_namespace(&change.name),
            Some(change) = secrets.recv() => dispatcher.enqueue_users(&change.namespace, &change.name),
            Some(change) = config_maps.recv() => {
                dispatcher.enqueue_users(&change.namespace, &Catalog::config_map_term(&change.name));
            }
            Some(enqueue) = enqueued.recv() => match enqueue {
                Enqueue::Queue { namespace } => dispatcher.enqueue_queue(&namespace),
                Enqueue::Instance(key) => dispatcher.instances.enqueue(&key.namespace, &key.id),
            },
            else => return,
        }
    }
}

struct Dispatcher {
    ctx: Arc<Context>,
    /// By the instance's UID, so that a relaunch under the same name has a worker of its own.
    instances: WorkQueue<InstanceWorker>,
    templates: WorkQueue<TemplateWorker>,
    sets: WorkQueue<RoundWorker>,
    queues: WorkQueue<QueueWorker>,
    policies: WorkQueue<PolicyWorker>,
}

impl Dispatcher {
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
        if name == DEFAULT_DENY_POLICY {
            if old.is_some() {
                self.enqueue_namespace(namespace);
            }
        } else if new.as_ref().is_none_or(|child| child.is_leaving()) {
            // A successor may be waiting for the name, which has a suffix on routes and Secrets.
            let stem = name.split_once('.').map_or(name.as_str(), |(stem, _)| stem);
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

    /// Puts the overdue instances first at the start, so that they need not wait for a first look at all the others.
    fn enqueue_overdue(&self) {
        let (instances, now) = (&self.ctx.instances, Utc::now());
        let is_due = |instance: &&Arc<ChallengeInstance>| {
            deadline::of(instance, RuleContext::status_only()).is_some_and(|at| at <= now)
        };
        for namespace in instances.namespaces() {
            self.enqueue_instances(&namespace, instances.all(&namespace).iter().filter(is_due));
        }
    }

    fn enqueue_namespace(&self, namespace: &str) {
        for template in self.ctx.catalog.templates.all(namespace) {
            self.templates
                .enqueue(namespace, template.metadata.name.as_deref().unwrap_or_default());
        }
        self.enqueue_instances(namespace, &self.ctx.instances.all(namespace));
        self.enqueue_queue(namespace);
    }

    fn enqueue_challenge(&self, namespace: &str, template: &str) {
        self.enqueue_found(namespace, By::Template(template));
        self.enqueue_queue(namespace);
    }

    fn enqueue_queue(&self, namespace: &str) {
        self.queues.enqueue(namespace, "");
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
