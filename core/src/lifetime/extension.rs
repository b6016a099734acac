//! The ways in which a deadline can be asked to move, and when each is refused.

use serde::{Deserialize, Serialize};

use super::deadline::{Base, Timeline};
use crate::validation::expiry::{duration_error, time_error};
use crate::values::duration;
use crate::values::error::{Code, Denial, FieldError, quote};
use crate::values::time::{self, Time};

/// How a deadline should move. Durations and times are text, as the user wrote them.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Change {
    /// Extend to this long after the start.
    Ttl(String),
    /// Extend to this long after the present deadline.
    By(String),
    /// Extend to this long after now.
    In(String),
    /// Extend to this time.
    Until(String),
    /// End this long after now, even if that is sooner. Zero means never.
    ExpireIn(String),
    /// End at this time, even if that is sooner.
    ExpireAt(String),
    /// End now, whatever a manifest says later. On what has ended, it changes nothing.
    Stop,
}

impl Change {
    /// Removes the TTL. Hard stops still apply.
    pub fn never() -> Self {
        Self::ExpireIn("0s".to_owned())
    }

    /// This change, with a TTL that starts with a plus sign turned into an addition. Go reads `+30m`
    /// as `30m`, which would be the whole life, but people mean thirty minutes more.
    pub fn normalized(self) -> Self {
        match self {
            Self::Ttl(text) if text.starts_with('+') => Self::By(text),
            other => other,
        }
    }

    /// Refuses a duration or a time that cannot be read, as admission would.
    pub fn check(&self) -> Result<(), Denial> {
        let error = match self {
            Self::Ttl(text) | Self::By(text) | Self::In(text) | Self::ExpireIn(text) => {
                duration_error(self.field(), Some(text))
            }
            Self::Until(text) | Self::ExpireAt(text) => time_error(self.field(), Some(text)),
            Self::Stop => None,
        };
        Denial::unless_empty(error.into_iter().collect())
    }

    /// What messages call the value.
    fn field(&self) -> &'static str {
        match self {
            Self::Ttl(_) | Self::ExpireIn(_) => "the TTL",
            Self::By(_) | Self::In(_) => "the extension",
            Self::Until(_) | Self::ExpireAt(_) | Self::Stop => "the time",
        }
    }
}

/// What a [`Change`] comes to.
#[derive(Debug)]
pub(crate) enum Move {
    /// The base stays, and the life lasts at least until then.
    ExtendUntil(Time),
    /// The base becomes this RFC 3339 time, and no extension remains.
    ExpireAt(String),
    /// No base and no extension remain.
    Never,
}

/// How `change` moves the deadline of `timeline`, or `None` if there is nothing to move.
pub(crate) fn resolve(
    change: &Change,
    timeline: &Timeline,
    now: Time,
) -> Result<Option<Move>, Denial> {
    let field = change.field();
    let span =
        |text| duration::parse(text).map_err(|e| FieldError::new(Code::InvalidTtl, field, e));
    let moment = |text| match (time::parse(text), past_error(field, text, now)) {
        (Ok(at), None) => Ok(time::round_up(at)),
        (Ok(_), Some(error)) => Err(error),
        (Err(error), _) => Err(FieldError::new(Code::InvalidExpiresAt, field, error)),
    };
    let until = |target| extend(timeline, target, now);

    match change {
        Change::Ttl(text) if span(text)?.is_zero() => extend_to_zero(timeline),
        Change::Ttl(text) => {
            until(time::after(timeline.started_at.unwrap_or(time::round_down(now)), span(text)?))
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
        Change::ExpireIn(text) if span(text)?.is_zero() => Ok(Some(Move::Never)),
        Change::ExpireIn(text) => {
            Ok(Some(Move::ExpireAt(time::format(time::after(now, span(text)?)))))
        }
        Change::ExpireAt(text) => {
            moment(text)?;
            Ok(Some(Move::ExpireAt(text.clone())))
        }
        Change::Stop => Ok(None),
    }
}

/// The error of a time that is not in the future.
pub(crate) fn past_error(field: &str, text: &str, now: Time) -> Option<FieldError> {
    time::parse(text).ok().filter(|at| *at <= now)?;
    let problem = format!("{} has passed; write a time after {}", quote(text), time::format(now));
    Some(FieldError::new(Code::InvalidExpiresAt, field, problem))
}

/// Moves the deadline to `target`, if that is an extension. What has not
/// started is judged as if it started now.
fn extend(timeline: &Timeline, target: Time, now: Time) -> Result<Option<Move>, Denial> {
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
        (Some(_), _) => Ok(Some(Move::ExtendUntil(target))),
        (None, _) => Err(endless()),
    }
}

/// A TTL of zero means "never" in a spec, which is too much to grant by accident.
fn extend_to_zero(timeline: &Timeline) -> Result<Option<Move>, Denial> {
    if timeline.base == Base::Never {
        return Ok(None);
    }
    let problem = "is zero, which extends nothing; to remove the deadline, use set-expiry";
    Err(FieldError::new(Code::NotAnExtension, "the TTL", problem).into())
}

fn endless() -> Denial {
    let problem = "would shorten the life, as it has no deadline; use set-expiry";
    FieldError::new(Code::NotAnExtension, "the extension", problem).into()
}

pub(crate) fn not_started(basis: &str) -> Denial {
    let problem =
        format!("depends on {basis}, and the instance has not started; wait until it runs");
    FieldError::new(Code::NotStarted, "the extension", problem).into()
}
