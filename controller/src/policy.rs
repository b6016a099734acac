//! Keeping the status of a LifecyclePolicy current. Nothing waits for this.

use std::sync::Arc;

use chrono::{TimeDelta, Utc};
use kimo_core::LifecyclePolicy;
use kimo_core::policy::Report;
use kimo_runtime::work_queue::{Key, Next, Trigger, Worker};

use crate::context::Context;
use crate::status::Publisher;

/// Counting goes through every object, so it is done this often and not on each change.
const INTERVAL: TimeDelta = TimeDelta::seconds(15);

pub(crate) struct PolicyWorker {
    ctx: Arc<Context>,
    name: String,
    publisher: Publisher,
}

impl Worker for PolicyWorker {
    type Context = Context;

    fn new(ctx: Arc<Context>, key: Key) -> Self {
        Self { ctx, name: key.id, publisher: Publisher::default() }
    }

    async fn reconcile(&mut self, _: &Trigger) -> Next {
        let (ctx, policies) = (&self.ctx, &self.ctx.catalog.policies);
        let Some(policy) = policies.get("", &self.name) else {
            ctx.metrics.set_policy(&self.name, None);
            return Next::Never;
        };
        let status = tokio::task::block_in_place(|| report(ctx, &policy).status());
        ctx.metrics.set_policy(&self.name, Some(&status));
        if policy.status.as_ref() != Some(&status) {
            self.publisher.publish(ctx, policies, &policy, &status).await;
        }
        Next::At(Some(Utc::now() + INTERVAL))
    }
}

fn report(ctx: &Context, policy: &Arc<LifecyclePolicy>) -> Report {
    let mut report = Report::new(Arc::clone(policy), ctx.catalog.all_namespaces());
    for namespace in report.challenge_namespaces() {
        let (templates, instances) =
            (ctx.catalog.templates.all(&namespace), ctx.instances.all(&namespace));
        report.add_challenges(&namespace, &templates, &instances, Utc::now());
    }
    for kind in &policy.spec.kinds {
        let expiry = ctx.expiry.get();
        let Some((expiry, objects)) =
            expiry.zip(expiry.and_then(|it| it.kinds.read().get(kind).cloned()))
        else {
            report.add_kind_that_is_off(kind);
            continue;
        };
        let key = expiry.key.get();
        for namespace in objects.namespaces() {
            for (name, object) in objects.named(&namespace) {
                report.add_object((kind, &expiry.home), (&namespace, &name), &object, key.as_ref());
            }
        }
    }
    report
}
