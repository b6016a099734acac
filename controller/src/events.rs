//! A Kubernetes Event for each transition.
//!
//! They follow from what the cache sees and not from our own writes, so a write whose reply was
//! lost still gets its Event, and no worker waits for one.

use std::sync::Arc;

use backon::{ExponentialBuilder, Retryable};
use chrono::Utc;
use k8s_openapi::api::events::v1::Event;
use kimo_core::{ChallengeInstance, Phase, events, names, time};
use kimo_runtime::Change;
use kube::api::{ObjectMeta, PostParams};
use kube::{Api, Resource, ResourceExt};

use crate::context::Context;
use crate::lanes::Lane;
use crate::retry::{CallError, QUICK_CALL, call};

const REPORTER: &str = "kimo-controller";
/// The API server refuses a longer note.
const MAX_NOTE_BYTES: usize = 1024;

/// Logs and publishes the transition in `change`, if there is one.
pub(crate) fn announce(ctx: &Arc<Context>, change: &Change<ChallengeInstance>) {
    let Some(old) = &change.old else { return };
    let new = change.new.as_ref().filter(|new| new.metadata.uid == old.metadata.uid);
    if let Some(new) = new.filter(|new| new.status().phase != old.status().phase) {
        let is_trouble = matches!(new.phase(), Phase::Unhealthy | Phase::Failed);
        let note = new.status().message.as_deref().unwrap_or_default();
        publish(ctx, new, new.phase().as_str(), note, is_trouble);
    }
    if events::is_cut_short(old, change.new.as_deref()) {
        publish(ctx, old, "Deleted", "the instance was deleted before its deadline", false);
    }
}

fn publish(
    ctx: &Arc<Context>,
    instance: &ChallengeInstance,
    reason: &str,
    note: &str,
    is_trouble: bool,
) {
    let (namespace, name) = (instance.namespace().unwrap_or_default(), instance.name_any());
    tracing::info!(namespace, instance = name, note, "{reason}");

    // The name is the same on each try, so a retry cannot make a second Event.
    let version = instance.resource_version().unwrap_or_default();
    let name = format!("{}.{version}.{}", names::child_name(&name), reason.to_lowercase());
    let event = Event {
        metadata: ObjectMeta { name: Some(name), ..ObjectMeta::default() },
        regarding: Some(instance.object_ref(&())),
        type_: Some(if is_trouble { "Warning" } else { "Normal" }.to_owned()),
        action: Some("Transition".to_owned()),
        reason: Some(reason.to_owned()),
        note: Some(note[..note.floor_char_boundary(MAX_NOTE_BYTES)].to_owned()),
        event_time: Some(time::to_kubernetes(Utc::now())),
        reporting_controller: Some(REPORTER.to_owned()),
        reporting_instance: Some(REPORTER.to_owned()),
        ..Event::default()
    };
    // Boxed, as thousands of these may be waiting for their turn.
    let (ctx, event) = (Arc::clone(ctx), Box::new(event));
    tokio::spawn(async move {
        let _turn = ctx.limiter.enter(Lane::Events).await;
        Box::pin(create(&ctx, &namespace, &event)).await;
    });
}

async fn create(ctx: &Context, namespace: &str, event: &Event) {
    let (api, params) = (Api::namespaced(ctx.client.clone(), namespace), PostParams::default());
    let outcome = (|| call(QUICK_CALL, api.create(&params, event)))
        .retry(ExponentialBuilder::new().with_jitter().with_max_times(5))
        .when(CallError::is_transient)
        .await;
    if let Err(error) = outcome
        && !error.is_outdated()
        && !error.is_namespace_ending()
    {
        tracing::warn!(namespace, event = event.metadata.name, %error, "dropping an Event");
    }
}
