//! Moments in time: parsing, rounding, and the one conversion from Kubernetes' own type.

use chrono::{DateTime, NaiveDate, NaiveDateTime, SecondsFormat, SubsecRound, TimeDelta, Utc};
use k8s_openapi::apimachinery::pkg::apis::meta::v1 as meta;
use k8s_openapi::jiff::Timestamp;

use super::error::quote;

/// A moment, in UTC.
pub type Time = DateTime<Utc>;

/// 9999-12-31T23:59:59Z. RFC 3339 cannot spell a later second.
const LAST_SECOND: i64 = 253_402_300_799;

/// Text that is not an RFC 3339 time. The message has the spelling that would work, if one does.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ParseError(String);

/// Reads an RFC 3339 time, with any offset and in either letter case.
pub fn parse(text: &str) -> Result<Time, ParseError> {
    DateTime::parse_from_rfc3339(text)
        .map(|time| time.to_utc())
        .map_err(|_| ParseError(format!("{} {}", quote(text), diagnose(text))))
}

/// chrono reads years that RFC 3339 cannot spell, so only a spelling that works is offered.
fn diagnose(text: &str) -> String {
    match guess(text).filter(|(_, spelling, _)| DateTime::parse_from_rfc3339(spelling).is_ok()) {
        Some((problem, spelling, rest)) => format!("{problem} \"{spelling}\"{rest}"),
        None => "is not an RFC 3339 time; write it like \"2027-03-01T18:00:00Z\"".to_owned(),
    }
}

/// What was probably meant, between the words that go before and after it.
fn guess(text: &str) -> Option<(&'static str, String, &'static str)> {
    let tidy = text.trim().to_uppercase().replacen(' ', "T", 1);
    for layout in ["%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%dT%H:%M"] {
        if let Ok(time) = NaiveDateTime::parse_from_str(&tidy, layout) {
            let utc = format(time.and_utc());
            return Some(("has no time zone; write", utc, " for UTC, or end it with an offset"));
        }
        if let Ok(time) = DateTime::parse_from_str(&tidy, &format!("{layout}%#z")) {
            let spelling = time.to_rfc3339_opts(SecondsFormat::AutoSi, true);
            return Some(("is not an RFC 3339 time; write", spelling, ""));
        }
    }
    let day = NaiveDate::parse_from_str(&tidy, "%Y-%m-%d").ok()?;
    Some(("has no time of day; write it like", format!("{day}T18:00:00Z"), ""))
}

/// Spells a time as status fields do: whole seconds, in UTC.
pub fn format(time: Time) -> String {
    time.to_rfc3339_opts(SecondsFormat::Secs, true)
}

/// Spells a time to the microsecond, at a fixed width, so that the texts sort as the times do.
pub(crate) fn format_precisely(time: Time) -> String {
    time.to_rfc3339_opts(SecondsFormat::Micros, true)
}

/// Converts a timestamp of an object's metadata.
pub fn from_kubernetes(time: &meta::Time) -> Time {
    whole_second(time.0.as_second())
}

/// Converts to the timestamp of a Kubernetes Event.
pub fn to_kubernetes(time: Time) -> meta::MicroTime {
    meta::MicroTime(Timestamp::from_microsecond(time.timestamp_micros()).unwrap_or(Timestamp::MAX))
}

/// For what has happened, so that no stamp lies in the future.
pub(crate) fn round_down(time: Time) -> Time {
    time.trunc_subsecs(0)
}

/// For deadlines, so that rounding never takes time away.
pub(crate) fn round_up(time: Time) -> Time {
    whole_second(time.timestamp() + i64::from(time.timestamp_subsec_nanos() > 0))
}

/// The deadline that lies `span` after `start`.
pub(crate) fn after(start: Time, span: TimeDelta) -> Time {
    start.checked_add_signed(span).map_or(whole_second(LAST_SECOND), round_up)
}

fn whole_second(timestamp: i64) -> Time {
    Time::UNIX_EPOCH + TimeDelta::seconds(timestamp.clamp(0, LAST_SECOND))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::fixtures::seeded;

    #[test]
    fn a_deadline_is_the_next_whole_second_in_utc() {
        for (text, deadline) in [
            ("2027-03-01T18:00:00Z", "2027-03-01T18:00:00Z"),
            ("2027-03-01t18:00:00z", "2027-03-01T18:00:00Z"),
            ("2027-03-01T18:00:00+05:30", "2027-03-01T12:30:00Z"),
            ("2027-03-01T18:00:00-00:00", "2027-03-01T18:00:00Z"),
            ("2027-03-01T18:00:00.000Z", "2027-03-01T18:00:00Z"),
            ("2027-03-01T18:00:00.000000001Z", "2027-03-01T18:00:01Z"),
            ("2016-12-31T23:59:60Z", "2017-01-01T00:00:00Z"),
            ("9999-12-31T23:59:59.5-23:00", "9999-12-31T23:59:59Z"),
            ("0000-01-01T00:00:00+23:00", "1970-01-01T00:00:00Z"),
        ] {
            assert_eq!(format(round_up(parse(text).unwrap())), deadline, "{text}");
        }
    }

    #[test]
    fn a_refusal_has_the_spelling_that_would_work() {
        for (text, advice) in [
            ("2028-05-06T18:30:00", r#"has no time zone; write "2028-05-06T18:30:00Z""#),
            ("2028-05-06 18:30", r#"has no time zone; write "2028-05-06T18:30:00Z""#),
            ("2028-05-06T18:30Z", r#"write "2028-05-06T18:30:00Z""#),
            ("2028-05-06T18:30:00+0200", r#"write "2028-05-06T18:30:00+02:00""#),
            (" 2028-05-06T18:30:00Z", r#"write "2028-05-06T18:30:00Z""#),
            ("2028-05-06", r#"has no time of day; write it like "2028-05-06T18:00:00Z""#),
            ("2028-02-30T00:00:00Z", "is not an RFC 3339 time; write it like"),
            ("-8-3-02", r#"write it like "2027-03-01T18:00:00Z""#),
            ("+12028-05-06 18:30", r#"write it like "2027-03-01T18:00:00Z""#),
            ("-8-05-06T18:30Z", r#"write it like "2027-03-01T18:00:00Z""#),
            ("tomorrow", "is not an RFC 3339 time; write it like"),
            ("", "is not an RFC 3339 time; write it like"),
        ] {
            let message = parse(text).unwrap_err().to_string();
            assert!(message.contains(advice), "{text}: {message}");
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn whatever_parses_can_be_stored_and_read_back(
            text in r"\PC{0,30}|[0-9]{4}-[01][0-9]-[0-2][0-9][Tt ][0-2][0-9]:[0-5][0-9]:[0-6]0(\.[0-9]{1,12})?(Z|z|[+-][0-2][0-9]:30)?",
            seconds in 0..i64::MAX / 1000,
        ) {
            if let Ok(time) = parse(&text) {
                let deadline = after(time, TimeDelta::seconds(seconds));
                prop_assert_eq!(parse(&format(deadline)), Ok(deadline));
            }
        }
    }
}
