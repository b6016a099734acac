//! Keeping the status of a ChallengeSet current. Instances go by its spec, and never wait for this.

use std::sync::Arc;

use chrono::Utc;
use kimo_core::plan;
use kimo_runtime::work_queue::{Key, Next, Trigger, Worker};

use crate::context::Context;
use crate::status::Publisher;

pub(crate) struct RoundWorker {
    ctx: Arc<Context>,
    key: Key,
    publisher: Publisher,
}

impl Worker for RoundWorker {
    type Context = Context;

    fn new(ctx: Arc<Context>, key: Key) -> Self {
        Self { ctx, key, publisher: Publisher::default() }
    }

    async fn reconcile(&mut self, _: &Trigger) -> Next {
        let (catalog, Key { namespace, id: name }) = (&self.ctx.catalog, &self.key);
        let Some(set) = catalog.sets.get(namespace, name) else { return Next::Never };
        let has_template = |challenge: &str| catalog.templates.get(namespace, challenge).is_some();

        let (status, next_change) = plan::set_status(&set, has_template, Utc::now());
        if set.status.as_ref() == Some(&status) {
            return Next::At(next_change);
        }
        self.publisher.publish(&self.ctx, &catalog.sets, &set, &status).await
    }
}
