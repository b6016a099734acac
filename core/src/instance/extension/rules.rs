//! Which field each kind of change writes, and when it is refused.

use super::Change;
use crate::context::RuleContext;
use crate::instance::deadline::{self, Base, Timeline};
use crate::resources::{ChallengeInstance, Phase, managed_fields, tracking};
use crate::values::duration;
use crate::values::error::{Code, Denial, FieldError, quote};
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

    pub(super) fn applied_to(&self, instance: &ChallengeInstance) -> ChallengeInstance {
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

/// The edit that `change` asks for, or `None` if the instance already has it.
pub(super) fn edit(
    instance: &ChallengeInstance,
    change: &Change,
    ctx: RuleContext,
    now: Time,
) -> Result<Option<Edit>, Denial> {
    if let Some(error) = too_late("the deadline", instance, ctx, now) {
        return Err(error.into());
    }
    let field = change.field();
    let span =
        |text| duration::parse(text).map_err(|e| FieldError::new(Code::InvalidTtl, field, e));
    let moment = |text| match (time::parse(text), past_error(field, text, now)) {
        (Ok(at), None) => Ok(time::round_up(at)),
        (Ok(_), Some(error)) => Err(error),
        (Err(error), _) => Err(FieldError::new(Code::InvalidExpiresAt, field, error)),
    };
    let timeline = Timeline::of(instance, ctx);
    let until = |target| extend(&timeline, target, now);
    let set = |field, value: &str| set_expiry(instance, field, value, ctx);

    match change {
        Change::Ttl(text) if span(text)?.is_zero() => extend_to_zero(&timeline),
        Change::Ttl(text) => {
            let start = timeline.started_at.unwrap_or(time::round_down(now));
            let Some(mut edit) = until(time::after(start, span(text)?))? else { return Ok(None) };
            if can_keep_ttl_override(instance) {
                // Backends read the TTL. Before the start, this is also what gives the exact deadline.
                edit.sets.push((TTL_OVERRIDE, text.clone()));
            } else if timeline.started_at.is_none() {
                return Err(not_started("its start"));
            }
            Ok(Some(edit))
        }
        Change::By(text) => match (span(text)?, timeline.end_of_life(), timeline.deadline()) {
            (_, None, _) if timeline.base != Base::Never && timeline.started_at.is_none() => {
                Err(not_started("its deadline"))
            }
            (span, _, Some(deadline)) => until(time::after(deadline, span)),
            (_, _, None) => Err(endless()),
        },
        Change::In(text) => until(time::after(now, span(text)?)),
        Change::Until(text) => until(moment(text)?),
        Change::ExpireIn(text) if span(text)?.is_zero() => set(TTL_OVERRIDE, "0s"),
        Change::ExpireIn(text) => set(EXPIRES_AT, &time::format(time::after(now, span(text)?))),
        Change::ExpireAt(text) => moment(text).map_err(Denial::from).and(set(EXPIRES_AT, text)),
        Change::Stop => Ok(None),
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

/// The error of a time that is not in the future.
pub(crate) fn past_error(field: &str, text: &str, now: Time) -> Option<FieldError> {
    time::parse(text).ok().filter(|at| *at <= now)?;
    let problem = format!("{} has passed; write a time after {}", quote(text), time::format(now));
    Some(FieldError::new(Code::InvalidExpiresAt, field, problem))
}

/// Whether a `ttlOverride` would neither clash nor be undone by the next apply.
fn can_keep_ttl_override(instance: &ChallengeInstance) -> bool {
    instance.spec.expires_at.is_none()
        && !tracking::is_tracked(&instance.metadata)
        && !managed_fields::is_field_applied(&instance.metadata, TTL_OVERRIDE)
}

/// The edit that moves the deadline to `target`, if that is an extension. An instance that has not
/// started is judged as if it started now.
fn extend(timeline: &Timeline, target: Time, now: Time) -> Result<Option<Edit>, Denial> {
    Denial::unless_empty(timeline.errors.clone())?;
    if matches!(timeline.base, Base::Unknown(_)) && timeline.started_at.is_none() {
        return Err(not_started("a template that does not exist"));
    }
    let timeline = timeline.clone().started_by(now);
    let refuse = |problem: String| {
        let problem = format!("to {} {problem}", time::format(target));
        Err(FieldError::new(Code::NotAnExtension, "the extension", problem).into())
    };
    match (timeline.deadline(), timeline.hard_stop()) {
        (Some(deadline), _) if target == deadline => Ok(None),
        (_, Some(stop)) if target > stop.at => refuse(format!(
            "would pass {}; the latest possible is {}",
            stop.source.describe(),
            time::format(stop.at),
        )),
        (Some(deadline), _) if target < deadline => refuse(format!(
            "would shorten the life, which ends at {}; ask for more, or use set-expiry",
            time::format(deadline),
        )),
        (Some(_), _) => Ok(Some(Edit::new(EXTENDED_UNTIL, &time::format(target)))),
        (None, _) => Err(endless()),
    }
}

/// A TTL of zero means "never" in a spec, which is too much to grant by accident.
fn extend_to_zero(timeline: &Timeline) -> Result<Option<Edit>, Denial> {
    if timeline.base == Base::Never {
        return Ok(None);
    }
    let problem = "is zero, which extends nothing; to remove the deadline, use set-expiry";
    Err(FieldError::new(Code::NotAnExtension, "the TTL", problem).into())
}

fn endless() -> Denial {
    let problem = "would shorten the life, as the instance has no deadline; use set-expiry";
    FieldError::new(Code::NotAnExtension, "the extension", problem).into()
}

fn not_started(basis: &str) -> Denial {
    let problem =
        format!("depends on {basis}, and the instance has not started; wait until it runs");
    FieldError::new(Code::NotStarted, "the extension", problem).into()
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
    let timeline = Timeline::of(&edited, ctx);
    let is_first =
        |stop: &deadline::Candidate| timeline.end_of_life().is_none_or(|end| stop.at < end.at);
    if let Some(stop) = timeline.hard_stop().filter(is_first) {
        let (source, at) = (stop.source.describe(), time::format(stop.at));
        edit.warnings.push(format!("the instance still ends at {at}, which is {source}"));
    }
    Ok(Some(edit))
}
