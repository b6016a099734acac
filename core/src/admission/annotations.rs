//! The annotations that only admission writes. Whatever a user does to them is undone.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::Deserialize;
use serde_json::Value;

use super::write::Write;
use crate::context::RuleContext;
use crate::history::deadline_changes;
use crate::instance::checkpoint;
use crate::plan::hold::APPLY_GRACE;
use crate::plan::late_defaults;
use crate::policy::author::{self, Author};
use crate::policy::{extensions, limits, privileges, stored};
use crate::render;
use crate::resources::keys::{
    self, ARGO_CD_ANNOTATION, ARRIVAL_ANNOTATION, LAUNCH_AFTER_ANNOTATION, RECEIPTS_ANNOTATION,
    REQUEST_ANNOTATION, RESTART_ANNOTATION, STOP_ANNOTATION, TTL_AFTER_ANNOTATION,
};
use crate::resources::{ChallengeInstance, ChallengeTemplate, managed_fields, tracking};
use crate::values::document::{self, replace};
use crate::values::error::{Code, FieldError, clip};
use crate::values::printable;
use crate::values::time::{self, Time};

/// Sets an annotation, or removes it for `None`.
pub(super) fn set(object: &mut Value, key: &str, value: Option<&str>) {
    replace(object, &["metadata", "annotations", key], value);
}

/// What an instance has been through, besides its [`extensions::ANNOTATIONS`].
const HISTORY: [&str; 3] = [RECEIPTS_ANNOTATION, STOP_ANNOTATION, keys::CHECKPOINT_ANNOTATION];

/// Who changed an instance, for its Events. They name its generations and pods, which a restore loses.
const AUTHORS: [&str; 3] =
    [keys::RESTARTED_BY_ANNOTATION, keys::STOPPED_BY_ANNOTATION, keys::DEADLINE_CHANGES_ANNOTATION];
const MAX_USER_CHARS: usize = 200;

/// Stamps an instance that is created. Only one that is restored from a backup keeps its history.
pub(super) fn on_create(object: &mut Value, write: Write, now: Time) -> Result<(), FieldError> {
    let sent = write.instance(write.object)?;
    let is_restored = sent.status().phase.is_some();
    if !is_restored {
        for key in HISTORY.into_iter().chain(extensions::ANNOTATIONS) {
            set(object, key, None);
        }
    } else if sent.status().started_at > Some(now) || !extensions::has_sound_counts(&sent) {
        let field = format!("metadata.annotations.{}", keys::CHECKPOINT_ANNOTATION);
        let problem =
            "goes with a history that no instance can have had; remove it to start afresh";
        return Err(FieldError::new(Code::InvalidRequest, field, problem));
    }
    for key in AUTHORS {
        set(object, key, None);
    }
    set(object, REQUEST_ANNOTATION, None);
    set(object, ARRIVAL_ANNOTATION, Some(&time::format_precisely(now)));
    let was_marked = document::annotation(write.object, ARGO_CD_ANNOTATION).is_some();
    mark_argo_cd(object, &sent, was_marked && is_restored);

    let is_from_manifest = is_restored || comes_from_manifest(object, write);
    let launch_after = is_from_manifest.then(|| time::format(time::after(now, APPLY_GRACE)));
    set(object, LAUNCH_AFTER_ANNOTATION, launch_after.as_deref());
    Ok(())
}

/// Whether an object is written by something that may bring more objects right behind it.
fn comes_from_manifest(object: &Value, write: Write) -> bool {
    let meta = ObjectMeta::deserialize(&object["metadata"]).unwrap_or_default();
    tracking::is_tracked(&meta)
        || managed_fields::is_applied(&meta)
        || matches!(write.manager, Some("kubectl-create" | "kubectl-replace"))
}

/// Notes the defaults that `object` has been given, if it came from a manifest.
pub(super) fn stamp_defaults(object: &mut Value, write: Write) {
    let is_noted = match write.old {
        Some(old) => document::annotation(old, keys::DEFAULTS_ANNOTATION).is_some(),
        None => comes_from_manifest(object, write),
    };
    if is_noted {
        let stamps = late_defaults::record(write.object, object);
        set(object, keys::DEFAULTS_ANNOTATION, stamps.as_deref());
    }
}

/// Carries the annotations of the stored instance `old` through an update.
pub(super) fn on_update(
    object: &mut Value,
    write: Write,
    old: &ChallengeInstance,
) -> Result<(), FieldError> {
    let before = |key| keys::annotation(&old.metadata, key);
    let origin = [ARRIVAL_ANNOTATION, LAUNCH_AFTER_ANNOTATION, keys::AUTHOR_ANNOTATION];
    for key in HISTORY.into_iter().chain(extensions::ANNOTATIONS).chain(origin).chain(AUTHORS) {
        set(object, key, before(key));
    }
    // The controller writes this one, and anyone may who tells the truth.
    let sent = document::annotation(write.object, keys::CHECKPOINT_ANNOTATION);
    if sent.is_some() && sent == checkpoint::of(old).as_deref() {
        set(object, keys::CHECKPOINT_ANNOTATION, sent);
    }
    set(object, REQUEST_ANNOTATION, None);
    if document::annotation(object, RESTART_ANNOTATION).is_none() {
        set(object, RESTART_ANNOTATION, before(RESTART_ANNOTATION));
    }
    mark_argo_cd(object, &write.instance(write.object)?, before(ARGO_CD_ANNOTATION).is_some());
    Ok(())
}

/// Names the requester of an update that restarts or stops an instance, or moves its deadline.
pub(super) fn stamp_change_author(
    object: &mut Value,
    write: Write,
    (old, new): (&ChallengeInstance, &ChallengeInstance),
    ctx: RuleContext,
) {
    let Some(user) = write.requester.user else { return };
    let user = clip(&printable::escape(user), MAX_USER_CHARS);
    if render::revision(old) != render::revision(new) {
        set(object, keys::RESTARTED_BY_ANNOTATION, Some(&user));
    }
    if keys::annotation(&old.metadata, STOP_ANNOTATION)
        != keys::annotation(&new.metadata, STOP_ANNOTATION)
    {
        set(object, keys::STOPPED_BY_ANNOTATION, Some(&user));
    }
    if old.spec != new.spec
        && let Some(record) = deadline_changes::record(old, new, &user, ctx)
    {
        set(object, keys::DEADLINE_CHANGES_ANNOTATION, Some(&record));
    }
}

fn mark_argo_cd(object: &mut Value, sent: &ChallengeInstance, was_marked: bool) {
    let is_tracked = tracking::is_tracked_by_label(&sent.metadata, was_marked);
    set(object, ARGO_CD_ANNOTATION, is_tracked.then_some("true"));
}

/// Makes the requester the author of an instance that is still to be launched, if they lengthen its
/// life or are exempt from the policy that holds it back.
pub(super) fn stamp_instance_author(
    object: &mut Value,
    write: Write,
    (old, new): (Option<&ChallengeInstance>, &ChallengeInstance),
    ctx: RuleContext,
    now: Time,
) {
    let lifts_hold = || {
        stored::check_instance(new, ctx, now).is_err()
            && stored::check_instance_for(write.requester, new, ctx, now).is_ok()
    };
    if old.is_none_or(|old| {
        old.is_waiting() && (limits::lives_longer(old, new, ctx, now) || lifts_hold())
    }) {
        let author = author::record(write.requester, ctx.policies);
        set(object, keys::AUTHOR_ANNOTATION, author.as_deref());
    }
}

/// Makes the requester the author of a template, if they change what it runs or are exempt from the
/// policy that keeps it from being ready.
pub(super) fn stamp_template_author(
    object: &mut Value,
    write: Write,
    ctx: RuleContext,
) -> Result<(), FieldError> {
    let (new, old) = Write { object, ..write }.versions::<ChallengeTemplate>()?;
    let lifts_hold = |old: &ChallengeTemplate| {
        let author = Author::of(&old.metadata);
        let author = author.as_ref().map(Author::as_requester).unwrap_or_default();
        stored::check_template_for(author, old, ctx).is_err()
            && stored::check_template_for(write.requester, &new, ctx).is_ok()
    };
    let author = match &old {
        Some(old) if privileges::run_the_same(&old.spec, &new.spec) && !lifts_hold(old) => {
            keys::annotation(&old.metadata, keys::AUTHOR_ANNOTATION).map(str::to_owned)
        }
        _ => author::record(write.requester, ctx.policies),
    };
    set(object, keys::AUTHOR_ANNOTATION, author.as_deref());
    Ok(())
}

/// Notes until when a new `ttl` from a manifest waits for a policy in the same apply.
pub(super) fn stamp_ttl_change(object: &mut Value, write: Write, now: Time) {
    let after = match write.old {
        Some(old) if old["spec"]["ttl"] == object["spec"]["ttl"] => {
            document::annotation(old, TTL_AFTER_ANNOTATION).map(str::to_owned)
        }
        _ => {
            comes_from_manifest(object, write).then(|| time::format(time::after(now, APPLY_GRACE)))
        }
    };
    set(object, TTL_AFTER_ANNOTATION, after.as_deref());
}
