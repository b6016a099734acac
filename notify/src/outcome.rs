//! What a receiver's answer means for the next try.

use std::time::Duration;

use chrono::DateTime;
use kimo_core::time::Time;

const FIRST_PAUSE: Duration = Duration::from_millis(500);
/// Short, so that a receiver that is back soon hears of it. All its events share these pauses.
const LONGEST_OUTAGE_PAUSE: Duration = Duration::from_secs(10);
const LONGEST_REFUSAL_PAUSE: Duration = Duration::from_secs(30);
/// So that one wrong header cannot use up an event's whole day.
const LONGEST_RETRY_AFTER: Duration = Duration::from_hours(1);

/// How a try to deliver an event went.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Outcome {
    /// The receiver has it.
    Delivered,
    /// The receiver would not take this event. Those of other instances need not wait for it.
    Refused,
    /// The receiver takes no events now, and may have said for how long.
    Unavailable(Option<Duration>),
}

impl Outcome {
    /// Reads an answer's status and its `Retry-After` header.
    pub(crate) fn of(status: u16, retry_after: Option<&str>, now: Time) -> Self {
        match (status, retry_after.and_then(|text| wait(text.trim(), now))) {
            (200..300, _) => Self::Delivered,
            (429 | 502..=504, asked) | (_, asked @ Some(_)) => Self::Unavailable(asked),
            (_, None) => Self::Refused,
        }
    }

    /// How long to pause, when `earlier` tries in a row went the same way.
    pub(crate) fn pause(self, earlier: u32) -> Duration {
        let doubled = FIRST_PAUSE.saturating_mul(2_u32.saturating_pow(earlier));
        match self {
            Self::Delivered => Duration::ZERO,
            Self::Refused => doubled.min(LONGEST_REFUSAL_PAUSE),
            Self::Unavailable(asked) => {
                let asked = asked.unwrap_or_default().min(LONGEST_RETRY_AFTER);
                doubled.min(LONGEST_OUTAGE_PAUSE).max(asked)
            }
        }
    }
}

fn wait(retry_after: &str, now: Time) -> Option<Duration> {
    retry_after.parse().ok().map(Duration::from_secs).or_else(|| {
        let until = DateTime::parse_from_rfc2822(retry_after).ok()?;
        Some((until.to_utc() - now).to_std().unwrap_or_default())
    })
}
