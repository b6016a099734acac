//! Keeping the status of a template current.

use std::sync::Arc;

use chrono::Utc;
use kimo_core::availability;

use crate::cluster::{By, Cluster};
use crate::status::Publisher;
use crate::worker::{Alarm, Key, Next, Worker};

pub(crate) struct TemplateWorker {
    cluster: Arc<Cluster>,
    key: Key,
    publisher: Publisher,
}

impl Worker for TemplateWorker {
    fn new(cluster: Arc<Cluster>, key: Key) -> Self {
        Self { cluster, key, publisher: Publisher::default() }
    }

    async fn reconcile(&mut self, _: &Alarm) -> Next {
        let (cluster, Key { namespace, id: name }) = (&self.cluster, &self.key);
        let templates = &cluster.catalog.templates;
        let Some(template) = templates.get(namespace, name) else { return Next::Never };
        let has_secret = cluster.has_flag_secret(namespace, &template);
        let live = cluster.instances.count(namespace, &By::LiveOf(name).term());

        let status =
            availability::status_at(&cluster.site(), &template, has_secret, live, Utc::now());
        if template.status.as_ref() == Some(&status) {
            return Next::At(None);
        }
        self.publisher.publish(cluster, templates, &template, &status).await
    }
}
