//! Moving the deadline of an instance: which fields and annotations a [`Request`] writes.

#[cfg(test)]
mod tests;

use super::deadline;
use crate::context::RuleContext;
pub use crate::lifetime::extension::Change;
use crate::lifetime::extension::{self, Move};
pub use crate::lifetime::request::{Receipt, Request};
use crate::resources::keys::{self, RECEIPTS_ANNOTATION, STOP_ANNOTATION};
use crate::resources::{ChallengeInstance, Phase, managed_fields, tracking};
use crate::values::error::{Code, Denial, FieldError};
use crate::values::time::{self, Time};

const TTL_OVERRIDE: &str = "ttlOverride";
const EXPIRES_AT: &str = "expiresAt";
const EXTENDED_UNTIL: &str = "extendedUntil";

/// A change to the expiry fields of a spec.
#[derive(Debug, Default)]
pub(crate) struct Edit {
    /// Each field and its new value.
    pub(crate) sets: Vec<(&'static str, String)>,
    pub(crate) clears: &'static [&'static str],
    pub(crate) warnings: Vec<String>,
}

impl Edit {
    fn new(field: &'static str, value: &str) -> Self {
        Self { sets: vec![(field, value.to_owned())], ..Self::default() }
    }

    fn applied_to(&self, instance: &ChallengeInstance) -> ChallengeInstance {
        let mut edited = instance.clone();
        let spec = &mut edited.spec;
        for (name, slot) in [
            (TTL_OVERRIDE, &mut spec.ttl_override),
            (EXPIRES_AT, &mut spec.expires_at),
            (EXTENDED_UNTIL, &mut spec.extended_until),
        ] {
            if let Some((_, value)) = self.sets.iter().find(|(field, _)| *field == name) {
                *slot = Some(value.clone());
            } else if self.clears.contains(&name) {
                *slot = None;
            }
        }
        edited
    }
}

/// What to store for a request that is granted.
pub(crate) struct Grant {
    pub(crate) edit: Edit,
    /// The annotations to set.
    pub(crate) annotations: Vec<(&'static str, String)>,
}

/// Answers the request in an annotation. `None` means that the instance already has what it asks.
pub(crate) fn resolve(
    request: &str,
    instance: &ChallengeInstance,
    ctx: RuleContext,
    now: Time,
) -> Result<Option<Grant>, Denial> {
    let request = Request::parse(request)?;
    if request.receipt(&instance.metadata).is_some() {
        return Ok(None);
    }
    if request.change == Change::Stop {
        // An annotation, as an apply would put back any field of the spec.
        let annotations = vec![(STOP_ANNOTATION, time::format(now))];
        // One that is merely overdue needs it too, as a longer template could still save it.
        let is_over =
            instance.is_over() || keys::annotation(&instance.metadata, STOP_ANNOTATION).is_some();
        return Ok((!is_over).then(|| Grant { edit: Edit::default(), annotations }));
    }
    let Some(edit) = edit(instance, &request.change.clone().normalized(), ctx, now)? else {
        return Ok(None);
    };
    let moved = (deadline::of(instance, ctx), deadline::of(&edit.applied_to(instance), ctx));
    let annotations = vec![(RECEIPTS_ANNOTATION, request.record(&instance.metadata, moved, now)?)];
    Ok(Some(Grant { edit, annotations }))
}

/// The edit that `change` asks for, or `None` if the instance already has it.
fn edit(
    instance: &ChallengeInstance,
    change: &Change,
    ctx: RuleContext,
    now: Time,
) -> Result<Option<Edit>, Denial> {
    if let Some(error) = too_late("the deadline", instance, ctx, now) {
        return Err(error.into());
    }
    let timeline = deadline::timeline(instance, ctx);
    match extension::resolve(change, &timeline, now)? {
        None => Ok(None),
        Some(Move::Never) => set_expiry(instance, TTL_OVERRIDE, "0s", ctx),
        Some(Move::ExpireAt(text)) => set_expiry(instance, EXPIRES_AT, &text, ctx),
        Some(Move::ExtendUntil(at)) => {
            let mut edit = Edit::new(EXTENDED_UNTIL, &time::format(at));
            if let Change::Ttl(text) = change {
                if can_keep_ttl_override(instance) {
                    // Backends read the TTL. Before the start, it also gives the exact deadline.
                    edit.sets.push((TTL_OVERRIDE, text.clone()));
                } else if timeline.started_at.is_none() {
                    return Err(extension::not_started("its start"));
                }
            }
            Ok(Some(edit))
        }
    }
}

/// The error of changing `field` once the instance has ended, if it has.
pub(crate) fn too_late(
    field: &str,
    instance: &ChallengeInstance,
    ctx: RuleContext,
    now: Time,
) -> Option<FieldError> {
    let ending = match (instance.phase(), deadline::of(instance, ctx)) {
        (Phase::Failed, _) => "has failed".to_owned(),
        (phase, Some(at)) if phase == Phase::Expired || now >= at => {
            format!("expired at {}", time::format(at))
        }
        (Phase::Expired, None) => "has expired".to_owned(),
        _ if instance.is_deleted() => "is being deleted".to_owned(),
        _ => return None,
    };
    let problem = format!("cannot change, as the instance {ending}; launch a new one");
    Some(FieldError::new(Code::InstanceExpired, field, problem))
}

/// Whether a `ttlOverride` would neither clash nor be undone by the next apply.
fn can_keep_ttl_override(instance: &ChallengeInstance) -> bool {
    instance.spec.expires_at.is_none()
        && !tracking::is_tracked(&instance.metadata)
        && !managed_fields::is_field_applied(&instance.metadata, TTL_OVERRIDE)
}

fn set_expiry(
    instance: &ChallengeInstance,
    field: &'static str,
    value: &str,
    ctx: RuleContext,
) -> Result<Option<Edit>, Denial> {
    if let Some(tool) = tracking::tool(&instance.metadata) {
        let problem = format!(
            "of this instance is applied by {tool}; change its manifest, or use extend or stop"
        );
        return Err(FieldError::new(Code::InvalidRequest, "the expiry", problem).into());
    }
    let mut edit = Edit::new(field, value);
    edit.clears = match field {
        EXPIRES_AT => &[TTL_OVERRIDE, EXTENDED_UNTIL],
        _ => &[EXPIRES_AT, EXTENDED_UNTIL],
    };
    let edited = edit.applied_to(instance);
    if edited.spec == instance.spec {
        return Ok(None);
    }
    if managed_fields::is_applied(&instance.metadata) {
        let warning = "the manifest that this instance was applied from is now out of date";
        edit.warnings.push(warning.to_owned());
    }
    let timeline = deadline::timeline(&edited, ctx);
    let is_first =
        |stop: &deadline::Candidate| timeline.end_of_life().is_none_or(|end| stop.at < end.at);
    if let Some(stop) = timeline.hard_stop().filter(is_first) {
        let (source, at) = (stop.source.describe(), time::format(stop.at));
        edit.warnings.push(format!("the instance still ends at {at}, which is {source}"));
    }
    Ok(Some(edit))
}
