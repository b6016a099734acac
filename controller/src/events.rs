//! A Kubernetes Event for each transition.
//!
//! They follow from what the cache sees and not from our own writes, so a write whose reply was
//! lost still gets its Event, and no worker waits for one.

use std::sync::Arc;

use kimo_core::{ChallengeInstance, Phase};
use kimo_runtime::{Change, Notice};
use kube::ResourceExt;

use crate::context::Context;

/// Logs and publishes the transition in `change`, if there is one.
pub(crate) fn announce(ctx: &Arc<Context>, change: &Change<ChallengeInstance>) {
    let Some(old) = &change.old else { return };
    let new = change.new.as_ref().filter(|new| new.metadata.uid == old.metadata.uid);
    if let Some(new) = new.filter(|new| new.status().phase != old.status().phase) {
        let is_warning = matches!(new.phase(), Phase::Unhealthy | Phase::Failed);
        let note = new.status().message.as_deref().unwrap_or_default();
        publish(ctx, new, new.phase().as_str(), note, is_warning);
    }
    if kimo_notify::is_cut_short(old, change.new.as_deref()) {
        publish(ctx, old, "Deleted", "the instance was deleted before its deadline", false);
    }
}

fn publish(
    ctx: &Arc<Context>,
    instance: &ChallengeInstance,
    reason: &str,
    note: &str,
    is_warning: bool,
) {
    let (namespace, name) = (instance.namespace().unwrap_or_default(), instance.name_any());
    tracing::info!(namespace, instance = name, note, "{reason}");

    spawn(ctx, Notice::new(instance, reason, note, is_warning));
}

/// Publishes an Event in the background.
pub(crate) fn spawn(ctx: &Arc<Context>, notice: Notice) {
    let ctx = Arc::clone(ctx);
    tokio::spawn(async move {
        let _permit = ctx.limiter.kubernetes_events.acquire().await;
        Box::pin(notice.publish(&ctx.client)).await;
    });
}
