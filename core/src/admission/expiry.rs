//! Writing the expiry fields: for a request, and to keep what earlier requests were granted.

use serde_json::json;

use super::annotations;
use super::write::{Mutated, Write};
use crate::context::RuleContext;
use crate::instance::{deadline, extension};
use crate::lifetime::deadline::{Source, Timeline};
use crate::lifetime::request::last_receipt;
use crate::resources::keys::REQUEST_ANNOTATION;
use crate::resources::{ChallengeInstance, managed_fields};
use crate::values::document::{replace, set};
use crate::values::error::{Code, Denial, FieldError};
use crate::values::time::{self, Time};

const MANAGED_FIELDS: &[&str] = &["metadata", "managedFields"];

/// Keeps the time that requests were granted through an update of the spec, whatever that says.
pub(super) fn keep_granted_time(
    stamped: &mut Mutated,
    write: Write,
    old: &ChallengeInstance,
    ctx: RuleContext,
    now: Time,
) -> Result<(), FieldError> {
    let timeline = |version: &ChallengeInstance| deadline::timeline(version, ctx).started_by(now);
    let end_of_base = |it: &Timeline| it.end_of_base().map_or(Time::MAX_UTC, |end| end.at);
    let (before, sent) = (timeline(old), write.instance(&stamped.object)?);
    if end_of_base(&timeline(&sent)) < end_of_base(&before) {
        keep_own_base(stamped, write, (old, &sent), now);
    }

    // A malformed time is left in place, so that it is refused.
    let until = sent.spec.extended_until.as_deref().map(time::parse);
    let is_lowered = until.as_ref().is_some_and(|until| {
        until.as_ref().is_ok_and(|at| Some(time::round_up(*at)) < before.extended_until)
    });
    if until.is_none() || is_lowered {
        replace(
            &mut stamped.object,
            &["spec", "extendedUntil"],
            old.spec.extended_until.as_deref(),
        );
    }
    if extension::too_late("", old, ctx, now).is_some() || !timeline(&sent).errors.is_empty() {
        return Ok(());
    }

    let mut after = timeline(&write.instance(&stamped.object)?);
    let end_of_life = |it: &Timeline| it.end_of_life().map_or(Time::MAX_UTC, |end| end.at);
    let granted = granted_base(old, end_of_base(&before)).map(|at| at.min(end_of_life(&before)));
    match granted.filter(|at| *at > end_of_life(&after).max(now)) {
        Some(at) if at == Time::MAX_UTC => keep_no_expiry(stamped, &sent, now),
        Some(at) => {
            set(&mut stamped.object, &["spec", "extendedUntil"], time::format(at));
            after.extended_until = Some(at);
        }
        None => {}
    }
    if let Some(end) = after.winner().filter(|end| end.source == Source::ExtendedUntil)
        && (is_lowered || end_of_base(&after) < end_of_base(&before))
    {
        stamped.warnings.push(format!(
            "spec.extendedUntil keeps the instance until {}; to end it sooner, use set-expiry, stop \
             or spec.lifecycle.shutdownTime",
            time::format(end.at)
        ));
    }
    Ok(())
}

/// The end that the last request gave `instance` outside `extendedUntil`: by `set-expiry`, by a TTL
/// before the start, or as format 1 stored an extension.
fn granted_base(instance: &ChallengeInstance, end_of_base: Time) -> Option<Time> {
    let receipt = last_receipt(&instance.metadata)?;
    let is_ours = |field| managed_fields::is_field_ours(&instance.metadata, field);
    let spec = &instance.spec;
    if (spec.ttl_override.is_some() && is_ours("ttlOverride"))
        || (spec.expires_at.is_some() && is_ours("expiresAt"))
    {
        Some(end_of_base)
    } else {
        receipt.to
    }
}

/// Keeps what `set-expiry --never` granted, which no `extendedUntil` can say.
fn keep_no_expiry(stamped: &mut Mutated, sent: &ChallengeInstance, now: Time) {
    replace(&mut stamped.object, &["spec", "expiresAt"], None);
    set(&mut stamped.object, &["spec", "ttlOverride"], "0s");
    let entries = managed_fields::hand_over(&sent.metadata, &["ttlOverride"], &["expiresAt"], now);
    set(&mut stamped.object, MANAGED_FIELDS, json!(entries));
    let warning =
        "spec.ttlOverride stays 0s, as set-expiry removed the deadline; use it to set one";
    stamped.warnings.push(warning.to_owned());
}

/// Keeps a `ttlOverride` or `expiresAt` that a request wrote through `kubectl replace`. A manifest
/// that never had the field does not mean to remove it.
fn keep_own_base(
    stamped: &mut Mutated,
    write: Write,
    (old, new): (&ChallengeInstance, &ChallengeInstance),
    now: Time,
) {
    let ours = [("ttlOverride", &old.spec.ttl_override), ("expiresAt", &old.spec.expires_at)]
        .into_iter()
        .find(|(field, value)| {
            value.is_some() && managed_fields::is_field_ours(&old.metadata, field)
        });
    if let Some((field, value)) = ours
        && write.manager == Some("kubectl-replace")
        && (&new.spec.ttl_override, &new.spec.expires_at) == (&None, &None)
    {
        replace(&mut stamped.object, &["spec", field], value.as_deref());
        let entries = managed_fields::hand_over(&new.metadata, &[field], &[], now);
        set(&mut stamped.object, MANAGED_FIELDS, json!(entries));
        stamped
            .warnings
            .push(format!("spec.{field} is kept, as an extension wrote it; set it to replace it"));
    }
}

pub(super) fn resolve_request(
    stamped: &mut Mutated,
    write: Write,
    request: &str,
    ctx: RuleContext,
    now: Time,
) -> Result<(), Denial> {
    let Some(old) = write.old else {
        let problem = "only works on an instance that exists; remove it";
        return Err(FieldError::new(Code::InvalidRequest, REQUEST_ANNOTATION, problem).into());
    };
    let object = &mut stamped.object;
    let instance = write.instance(object)?;

    let Some(grant) = extension::resolve(request, &instance, ctx, now)? else {
        // With its managers as they were, the API server sees no change and stores nothing.
        if let Some(before) = old["metadata"].get("managedFields") {
            set(object, MANAGED_FIELDS, before.clone());
        }
        return Ok(());
    };
    let extension::Edit { sets, clears, warnings } = grant.edit;
    let written: Vec<_> = sets.iter().map(|(field, _)| *field).collect();
    for field in clears {
        replace(object, &["spec", field], None);
    }
    for (field, value) in sets {
        set(object, &["spec", field], value);
    }
    for (key, value) in grant.annotations {
        annotations::set(object, key, Some(&value));
    }
    let entries = managed_fields::hand_over(&instance.metadata, &written, clears, now);
    set(object, MANAGED_FIELDS, json!(entries));
    stamped.warnings.extend(warnings);
    Ok(())
}
