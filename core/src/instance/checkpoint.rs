//! What an instance must not forget when it is restored from a backup.
//!
//! A restore creates the object again with no status. So the controller copies the few facts that
//! cannot be observed again into an annotation, and a new object that has it starts from them.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::resources::keys::{self, CHECKPOINT_ANNOTATION};
use crate::resources::{ChallengeInstance, Condition, InstanceStatus, Phase, WindowStatus};
use crate::values::cause::Cause;
use crate::values::time::Time;

/// It is stored, so its JSON must stay readable.
#[derive(Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct Checkpoint {
    /// A copy under another name is a new instance.
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    started_at: Option<Time>,
    #[serde(rename = "templateTTL", skip_serializing_if = "Option::is_none")]
    template_ttl: Option<String>,
    /// The round that it waits for or runs in. A restore may bring that much later than the instance.
    #[serde(skip_serializing_if = "Option::is_none")]
    round: Option<WindowStatus>,
    #[serde(skip_serializing_if = "Option::is_none")]
    finished_at: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    end: Option<End>,
}

#[derive(Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct End {
    phase: Phase,
    reason: Option<String>,
    expires_at: Option<Time>,
}

/// The value that [`CHECKPOINT_ANNOTATION`] should have, or `None` while a restore would lose nothing.
pub(crate) fn of(instance: &ChallengeInstance) -> Option<String> {
    let (status, phase) = (instance.status(), instance.status().phase?);
    let end = phase.is_terminal().then(|| End {
        phase,
        reason: status.reason.clone(),
        expires_at: status.expires_at,
    });
    let mut checkpoint = Checkpoint {
        name: String::new(),
        started_at: status.started_at,
        template_ttl: status.started_at.and(status.template_ttl.clone()),
        round: status.window.clone().filter(|it| it.start_at.or(status.started_at).is_some()),
        finished_at: status.finished_at(),
        end,
    };
    // An extension may leave times in the spec that have passed, which a new instance may not have.
    if checkpoint == Checkpoint::default() && instance.spec.extended_until.is_none() {
        return None;
    }
    checkpoint.name = instance.metadata.name.clone()?;
    serde_json::to_string(&checkpoint).ok()
}

/// The merge patch that brings [`CHECKPOINT_ANNOTATION`] up to date, if it is not.
pub(crate) fn pending(instance: &ChallengeInstance) -> Option<Value> {
    let stored = keys::annotation(&instance.metadata, CHECKPOINT_ANNOTATION);
    let value = of(instance).filter(|value| Some(value.as_str()) != stored)?;
    Some(json!({"metadata": {"annotations": {CHECKPOINT_ANNOTATION: value}}}))
}

/// The first status of an instance that has been restored and has no status yet.
///
/// One that was running is Pending again, so that counts, rounds and policies apply to its launch.
/// Its TTL goes on counting from its first start.
pub fn restored_status(instance: &ChallengeInstance) -> Option<InstanceStatus> {
    if instance.status().phase.is_some() || instance.status().launched_at.is_some() {
        return None;
    }
    let checkpoint: Checkpoint =
        serde_json::from_str(keys::annotation(&instance.metadata, CHECKPOINT_ANNOTATION)?).ok()?;
    if instance.metadata.name.as_ref() != Some(&checkpoint.name) {
        return None;
    }
    let (phase, reason, expires_at) = match checkpoint.end {
        Some(end) if end.phase.is_terminal() => (end.phase, end.reason, end.expires_at),
        _ if checkpoint.finished_at.is_some() => (Phase::Finished, None, None),
        _ => (Phase::Pending, None, None),
    };
    let cause =
        Cause::new(reason.as_deref().unwrap_or("Restored"), "it was restored from a backup");
    let mut conditions = Vec::new();
    if let Some(at) = checkpoint.finished_at {
        Condition::set(&mut conditions, Condition::FINISHED, true, &cause, at);
    }
    if let Some(at) = expires_at {
        Condition::set(&mut conditions, Condition::READY, false, &cause, at);
    }
    Some(InstanceStatus {
        phase: Some(phase),
        reason: Some(cause.reason),
        message: Some(cause.message),
        started_at: checkpoint.started_at,
        template_ttl: checkpoint.template_ttl,
        window: checkpoint.round,
        expires_at,
        conditions,
        ..instance.status().clone()
    })
}
