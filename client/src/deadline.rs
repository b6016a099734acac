//! Moving the deadline of an instance.

use kimo_core::extension::{Change, Request};
use kimo_core::keys::REQUEST_ANNOTATION;
use kimo_core::time::Time;
use kimo_core::{ChallengeInstance, RuleContext, deadline};
use kube::ResourceExt;
use serde_json::{Value, json};

use crate::{Client, Effect, Error, Reply, writing};

/// What became of a deadline. An instance that has not started may have none yet.
#[derive(Clone, Debug, PartialEq)]
pub struct Move {
    /// The instance as it is stored. Its status may not have caught up.
    pub instance: ChallengeInstance,
    /// Whether the spec changed. It does not for a request that the instance already met.
    pub changed: bool,
    /// The deadline before the request.
    pub from: Option<Time>,
    /// The deadline after it.
    pub to: Option<Time>,
}

impl Client {
    /// Extends an instance or sets its expiry, exactly once however many attempts it takes.
    ///
    /// This needs only the right to patch the instance.
    pub async fn move_deadline(
        &self,
        namespace: &str,
        name: &str,
        change: Change,
    ) -> Result<Reply<Move>, Error> {
        self.move_deadline_of(namespace, name, None, change, Effect::Store).await
    }

    /// Moves a deadline, perhaps as a dry run. With a `uid`, a successor of that name is `not_found`.
    pub async fn move_deadline_of(
        &self,
        namespace: &str,
        name: &str,
        uid: Option<&str>,
        change: Change,
        effect: Effect,
    ) -> Result<Reply<Move>, Error> {
        self.send_request((namespace, name), (uid, None), change, effect).await
    }

    /// Moves a deadline, unless the instance has changed since it was read. That is a
    /// [conflict](Error::is_conflict).
    pub async fn move_deadline_if_unchanged(
        &self,
        seen: &ChallengeInstance,
        change: Change,
    ) -> Result<Reply<Move>, Error> {
        let (namespace, name) = (seen.namespace().unwrap_or_default(), seen.name_any());
        let conditions = (seen.metadata.uid.as_deref(), seen.metadata.resource_version.as_deref());
        self.send_request((&namespace, &name), conditions, change, Effect::Store).await
    }

    async fn send_request(
        &self,
        (namespace, name): (&str, &str),
        (uid, version): (Option<&str>, Option<&str>),
        change: Change,
        effect: Effect,
    ) -> Result<Reply<Move>, Error> {
        change.check()?;
        let request = Request::new(writing::unique_id(), change);
        let reply =
            self.patch(namespace, name, &carrying(Some(&request), uid, version), effect).await?;
        if reply.value.annotations().contains_key(REQUEST_ANNOTATION) {
            // If this fails too, no harm is done: admission ignores a request that it finds stored.
            let _ = self.patch(namespace, name, &carrying(None, uid, None), effect).await;
            return Err(Error::WebhookMissing);
        }
        reply.try_map(|instance| Ok(Move::of(instance, &request)))
    }
}

/// The patch that sets or removes the annotation that admission resolves.
pub(crate) fn carrying(
    request: Option<&Request>,
    uid: Option<&str>,
    version: Option<&str>,
) -> Value {
    let annotations = json!({REQUEST_ANNOTATION: request.map(Request::to_annotation)});
    let mut patch = json!({"metadata": {"annotations": annotations}});
    if let Some(uid) = uid {
        patch["metadata"]["uid"] = json!(uid);
    }
    if let Some(version) = version {
        patch["metadata"]["resourceVersion"] = json!(version);
    }
    patch
}

impl Move {
    fn of(instance: ChallengeInstance, request: &Request) -> Self {
        if let Some(receipt) = request.receipt(&instance.metadata) {
            return Self { instance, changed: true, from: receipt.from, to: receipt.to };
        }
        let deadline = deadline::of(&instance, RuleContext::status_only());
        Self { instance, changed: false, from: deadline, to: deadline }
    }
}
