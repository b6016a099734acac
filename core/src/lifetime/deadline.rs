//! When something ends.
//!
//! ```text
//! base     = an absolute expiry, else the start + the TTL; none for a TTL of zero
//! deadline = the earliest of  max(base, the end of its extension)    none where base is none
//!                             its shutdown time
//!                             the end of its stay after finishing
//!                             the end of its round
//!                             the time it was stopped
//! ```
//!
//! The last four are the hard stops, which no extension passes.

use chrono::TimeDelta;

use crate::values::error::FieldError;
use crate::values::time::{self, Time};

/// A time at which something would end if no other came first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Candidate {
    /// Where it comes from.
    pub source: Source,
    /// When it is.
    pub at: Time,
}

/// Where a [`Candidate`] comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Source {
    /// The start plus the TTL.
    Ttl,
    /// `spec.expiresAt`.
    ExpiresAt,
    /// `spec.extendedUntil`, which replaces either of the two above if it is later.
    ExtendedUntil,
    /// `spec.lifecycle.shutdownTime`.
    ShutdownTime,
    /// The finish or the failure, plus `ttlSecondsAfterFinished`.
    AfterFinished,
    /// The end of its round.
    Round,
    /// The moment at which someone stopped it.
    Stop,
    /// The deadline from before the spec became unreadable.
    LastKnown,
}

impl Source {
    pub(crate) fn describe(self) -> &'static str {
        match self {
            Self::Ttl => "the end of its TTL",
            Self::ExpiresAt => "spec.expiresAt",
            Self::ExtendedUntil => "the end of its extension",
            Self::ShutdownTime => "spec.lifecycle.shutdownTime",
            Self::AfterFinished => "the end of ttlSecondsAfterFinished",
            Self::Round => "the end of its ChallengeSet",
            Self::Stop => "the time it was stopped",
            Self::LastKnown => "its last known deadline",
        }
    }
}

/// The life that something has before extensions and hard stops.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Base {
    Ttl(TimeDelta),
    At(Time),
    Never,
    /// No TTL can be found, as the template has not been seen. Holds the last known deadline.
    Unknown(Option<Time>),
}

/// Everything that bears on one deadline.
#[derive(Clone, Debug)]
pub(crate) struct Timeline {
    pub(crate) base: Base,
    pub(crate) started_at: Option<Time>,
    pub(crate) extended_until: Option<Time>,
    pub(crate) shutdown_time: Option<Time>,
    /// Until when it stays, now that it has finished or failed.
    pub(crate) after_finished: Option<Time>,
    pub(crate) round_end: Option<Time>,
    pub(crate) stopped_at: Option<Time>,
    /// After a failure only the hard stops count.
    pub(crate) has_failed: bool,
    /// What is wrong with the fields that these values come from. Only a missing webhook lets such
    /// fields be stored.
    pub(crate) errors: Vec<FieldError>,
}

impl Timeline {
    pub(crate) fn deadline(&self) -> Option<Time> {
        self.winner().map(|candidate| candidate.at)
    }

    /// The candidate that is the deadline.
    pub(crate) fn winner(&self) -> Option<Candidate> {
        let life = self.end_of_life().filter(|_| !self.has_failed);
        life.into_iter().chain(self.hard_stop()).min_by_key(|candidate| candidate.at)
    }

    /// Every time that bears on the deadline.
    pub(crate) fn candidates(&self) -> impl Iterator<Item = Candidate> {
        let extension =
            self.extended_until.map(|at| Candidate { source: Source::ExtendedUntil, at });
        self.end_of_base().into_iter().chain(extension).chain(self.hard_stops())
    }

    /// This timeline, started at `now` if it has not started yet.
    pub(crate) fn started_by(mut self, now: Time) -> Self {
        self.started_at.get_or_insert(time::round_down(now));
        self
    }

    /// This timeline as it would be if its round were deleted.
    pub(crate) fn without_round(self) -> Self {
        Self { round_end: None, ..self }
    }

    /// This timeline with only the bounds that hold from its start.
    pub(crate) fn own_bounds_only(self) -> Self {
        Self { after_finished: None, ..self.without_round() }
    }

    /// Whether the deadline is later than that of `other`. Having none is latest of all.
    pub(crate) fn outlasts(&self, other: &Self) -> bool {
        other.deadline().is_some_and(|other| self.deadline().is_none_or(|own| own > other))
    }

    /// Where the base ends, if it ends and is known.
    pub(crate) fn end_of_base(&self) -> Option<Candidate> {
        let (source, at) = match self.base {
            Base::At(at) => (Source::ExpiresAt, at),
            Base::Ttl(ttl) => (Source::Ttl, time::after(self.started_at?, ttl)),
            Base::Unknown(last) => (Source::LastKnown, self.started_at.and(last)?),
            Base::Never => return None,
        };
        Some(Candidate { source, at })
    }

    /// Where the base or its extension ends: the part of the deadline that an extension moves.
    pub(crate) fn end_of_life(&self) -> Option<Candidate> {
        let base = self.end_of_base()?;
        let extension = self.extended_until.filter(|until| *until > base.at);
        Some(extension.map_or(base, |at| Candidate { source: Source::ExtendedUntil, at }))
    }

    /// The earliest of the times that no extension passes.
    pub(crate) fn hard_stop(&self) -> Option<Candidate> {
        self.hard_stops().min_by_key(|candidate| candidate.at)
    }

    fn hard_stops(&self) -> impl Iterator<Item = Candidate> + use<> {
        [
            (Source::ShutdownTime, self.shutdown_time),
            (Source::AfterFinished, self.after_finished),
            (Source::Round, self.round_end),
            (Source::Stop, self.stopped_at),
        ]
        .into_iter()
        .filter_map(|(source, at)| Some(Candidate { source, at: at? }))
    }
}
