//! Taking one marked object to its end.

use std::sync::Arc;
use std::time::Duration;

use chrono::{TimeDelta, Utc};
use k8s_openapi::api::core::v1::ObjectReference;
use kimo_core::marks::{self, Brake, Marked, Notice, Standing, Step};
use kimo_core::names;
use kimo_core::plan::Priority;
use kimo_runtime::retry::{Backoff, CallError, QUICK_CALL, SLOW_CALL, call};
use kimo_runtime::work_queue::{Key, Next, Trigger, Worker};
use kube::api::{DeleteParams, Preconditions};

use super::Kind;
use crate::events;
use crate::metrics::Share;

/// How often an object that is held up is looked at again.
const HOLD_INTERVAL: TimeDelta = TimeDelta::seconds(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

pub(super) struct MarkWorker {
    kind: Arc<Kind>,
    key: Key,
    /// Stands for the last notice that was published.
    last_notice: Option<String>,
    /// Its share in the count of marked objects, and whether that is the count of accepted ones.
    counted: Option<(bool, Share)>,
    backoff: Backoff,
}

impl Worker for MarkWorker {
    type Context = Kind;

    fn new(kind: Arc<Kind>, key: Key) -> Self {
        Self { kind, key, last_notice: None, counted: None, backoff: Backoff::default() }
    }

    async fn reconcile(&mut self, _: &Trigger) -> Next {
        let kind = Arc::clone(&self.kind);
        let object = kind.objects.get(&self.key.namespace, &self.key.id);
        let marked = object.as_ref().and_then(|object| object.marked()).filter(|it| !it.is_deleted);
        let Some((object, marked)) = object.as_ref().zip(marked) else { return Next::Never };
        let again = Next::At(Some(Utc::now() + HOLD_INTERVAL));
        // With no key, every signature would be taken on trust.
        let Some(key) = kind.expiry.key.get() else { return again };
        let standing = object.standing(&kind.name, &kind.expiry.home, Some(&key));
        self.count(matches!(standing, Standing::Accepted(_)));
        match marks::next_step(&standing, Utc::now()) {
            Step::Wait(notice, until) => {
                notice.inspect(|notice| self.publish(marked, notice));
                Next::At(until)
            }
            Step::Delete(_) if let Some(why) = self.hold() => {
                self.publish(marked, &Notice::held(&why));
                again
            }
            Step::Delete(notice) => match self.delete(marked).await {
                Ok(true) => {
                    kind.ctx
                        .metrics
                        .marks
                        .expired
                        .get_or_create(&[("kind", kind.name.clone())])
                        .inc();
                    self.publish(marked, &notice);
                    Next::At(None)
                }
                // The cache has its new version, and has woken this worker.
                Ok(false) => again,
                Err(error) => {
                    kind.ctx.metrics.errors.inc();
                    self.publish(marked, &Notice::held(&format!("it cannot be deleted: {error}")));
                    Next::At(Some(self.backoff.after_failure(LONGEST_PAUSE)))
                }
            },
        }
    }
}

impl MarkWorker {
    /// Why an object that is due must stay for now.
    fn hold(&self) -> Option<String> {
        let Kind { name, expiry, ctx, .. } = &*self.kind;
        if let Some(since) = expiry.braked_since() {
            return Some(Brake::explanation(since, &expiry.home));
        }
        let has_instances = || ctx.instances.all(&self.key.id).iter().any(|it| it.is_live());
        (name == marks::NAMESPACES && has_instances())
            .then(|| "it has live instances, which end first".to_owned())
    }

    /// Deletes this very version of the object, so that an extension either lands first and wins, or finds
    /// it gone. Returns whether it did.
    async fn delete(&self, marked: &Marked) -> Result<bool, CallError> {
        let (Kind { objects, ctx, .. }, Key { namespace, id: name }) = (&*self.kind, &self.key);
        let only_if = Preconditions {
            uid: Some(marked.uid.clone()),
            resource_version: Some(marked.version.clone()),
        };
        let request = objects
            .requests(namespace)
            .delete(name, &DeleteParams::background().preconditions(only_if));
        let _permit = ctx.limiter.of(Priority::Teardown).acquire().await;
        let send =
            async { ctx.client.request_text(request.map_err(kube::Error::BuildRequest)?).await };
        match call(SLOW_CALL, send).await {
            Err(error) if error.is_outdated() => {
                call(QUICK_CALL, objects.refresh(namespace, name)).await.map(|_| false)
            }
            outcome => outcome.map(|_| true),
        }
    }

    fn count(&mut self, is_accepted: bool) {
        if self.counted.as_ref().is_none_or(|(was, _)| *was != is_accepted) {
            self.counted = Some((
                is_accepted,
                self.kind.ctx.metrics.marks.count(&self.kind.name, is_accepted),
            ));
        }
    }

    fn publish(&mut self, marked: &Marked, Notice { reason, note, is_warning, .. }: &Notice) {
        let occasion = names::hash(&format!("{}{:?}{note}", marked.uid, marked.mark));
        if self.last_notice.replace(occasion.clone()).as_ref() == Some(&occasion) {
            return;
        }
        let (Kind { resource, ctx, .. }, Key { namespace, id: name }) = (&*self.kind, &self.key);
        tracing::info!(kind = self.kind.name, namespace, name, note, "{reason}");
        let regarding = ObjectReference {
            api_version: Some(resource.api_version.clone()),
            kind: Some(resource.kind.clone()),
            namespace: Some(namespace.clone()).filter(|it| !it.is_empty()),
            name: Some(name.clone()),
            uid: Some(marked.uid.clone()),
            ..ObjectReference::default()
        };
        events::spawn(
            ctx,
            kimo_runtime::Notice::about(regarding, &occasion, reason, note, *is_warning),
        );
    }
}
