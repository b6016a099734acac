//! Publishing the Kubernetes Events of instances, and logging the end of each life.
//!
//! They follow from what the cache sees and not from our own writes, so a write whose reply was
//! lost still gets its Event, and no worker waits for one.

use std::sync::Arc;
use std::time::Duration;

use chrono::Utc;
use kimo_core::history::{self, END_LABEL, Entry, LIFE_ANNOTATION, Life};
use kimo_core::keys::{CHALLENGE_LABEL, TEAM_LABEL};
use kimo_core::{ChallengeInstance, Phase, names, printable, time};
use kimo_runtime::{Change, Notice};
use kube::{Resource, ResourceExt};

use crate::context::Context;

/// How long the Events of a launch wait for the end of a rush. They keep their own times.
const LAUNCH_EVENT_DELAY: Duration = Duration::from_mins(2);

/// Logs and publishes what `change` calls for.
pub(crate) fn announce(ctx: &Arc<Context>, change: &Change<ChallengeInstance>) {
    let (old, new, now) = (change.old.as_deref(), change.new.as_deref(), Utc::now());
    if let Some(old) = old.filter(|old| kimo_notify::is_cut_short(old, new)) {
        for entry in history::of_deletion(old, now) {
            publish(ctx, old, &entry);
        }
    }
    if let Some(new) = new {
        let old = old.filter(|old| old.metadata.uid == new.metadata.uid);
        for entry in history::of_update(old, new, now) {
            publish(ctx, new, &entry);
        }
    }
}

fn publish(ctx: &Arc<Context>, instance: &ChallengeInstance, entry: &Entry) {
    let Entry { reason, note, is_warning, occasion, .. } = entry;
    let (namespace, name) = (instance.namespace().unwrap_or_default(), instance.name_any());
    tracing::info!(namespace, instance = name, note, "{reason}");

    let mut notice = Notice::about(instance.object_ref(&()), occasion, reason, note, *is_warning);
    if let Some(life) = &entry.life {
        log_end(&namespace, life);
        notice = notice
            .with_label(END_LABEL, "true".to_owned())
            .with_label(CHALLENGE_LABEL, names::label_value(&life.challenge))
            .with_label(TEAM_LABEL, names::label_value(&life.team))
            .with_annotation(LIFE_ANNOTATION, printable::json(life));
    }
    if [Phase::Creating, Phase::Running].map(Phase::as_str).contains(reason) {
        ctx.rush.note_transition(&namespace);
        let ctx = Arc::clone(ctx);
        tokio::spawn(async move {
            let _ = tokio::time::timeout(LAUNCH_EVENT_DELAY, ctx.rush.over(&namespace)).await;
            spawn(&ctx, notice);
        });
    } else {
        spawn(ctx, notice);
    }
}

fn log_end(namespace: &str, life: &Life) {
    let Life { name, challenge, team, player, started_at, ended_at, cause, extensions } = life;
    let (started_at, ended_at) = (started_at.map(time::format), time::format(*ended_at));
    tracing::info!(
        namespace,
        name,
        challenge,
        team,
        player,
        started_at,
        ended_at,
        cause,
        extensions,
        "life ended"
    );
}

/// Publishes an Event in the background.
pub(crate) fn spawn(ctx: &Arc<Context>, notice: Notice) {
    let ctx = Arc::clone(ctx);
    tokio::spawn(async move {
        let _permit = ctx.limiter.kubernetes_events.acquire().await;
        Box::pin(notice.publish(&ctx.client)).await;
    });
}
