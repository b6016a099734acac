//! Go durations, such as `90m`, `1h30m` and `1.5h`: the spelling that Kubernetes users know. Besides Go's
//! units there is `d`, for 24 hours.

use std::fmt::Write;

use chrono::TimeDelta;

use super::error::quote;

const SECOND: u64 = 1_000_000_000;
const MINUTE: u64 = 60 * SECOND;
const HOUR: u64 = 60 * MINUTE;
const DAY: u64 = 24 * HOUR;

/// Text that is not a usable duration. The message has the spelling that would work, if one does.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ParseError(String);

/// Reads a duration to the same nanosecond as Go's `time.ParseDuration`, but refuses negative ones.
pub fn parse(text: &str) -> Result<TimeDelta, ParseError> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let span = if unsigned == "0" { Ok(TimeDelta::zero()) } else { sum(unsigned, unit) };
    // In an extension a plus sign means "more", so the spelling that is offered keeps it.
    let plus = if text.starts_with('+') { "+" } else { "" };
    let problem = match span {
        Ok(span) if span.is_zero() || !text.starts_with('-') => return Ok(span),
        Ok(span) => format!("is negative; write \"{}\"", format(span)),
        Err(Flaw::TooLong) => "is too long; the most is \"2562047h\"".to_owned(),
        Err(Flaw::Syntax) => match guess(unsigned) {
            Some(span) => format!("is not a duration; write \"{plus}{}\"", format(span)),
            None => "is not a duration; write it like \"45s\", \"30m\" or \"1h30m\"".to_owned(),
        },
    };
    Err(ParseError(format!("{} {problem}", quote(text))))
}

/// Spells the length of `span` so that [`parse`] reads it back, with no zero parts: `1h30m`.
pub fn format(span: TimeDelta) -> String {
    let span = span.abs();
    let (hours, minutes) = (span.num_hours(), span.num_minutes() % 60);
    let (seconds, nanos) = (span.num_seconds() % 60, span.subsec_nanos());
    let mut text = String::new();
    for (count, unit) in [(hours, 'h'), (minutes, 'm')] {
        if count > 0 {
            let _ = write!(text, "{count}{unit}");
        }
    }
    if nanos > 0 {
        let _ = write!(text, "{seconds}.{}s", format!("{nanos:09}").trim_end_matches('0'));
    } else if seconds > 0 || text.is_empty() {
        let _ = write!(text, "{seconds}s");
    }
    text
}

enum Flaw {
    Syntax,
    TooLong,
}

fn unit(name: &str) -> Option<u64> {
    Some(match name {
        "ns" => 1,
        // The micro sign and the Greek letter look alike, and Go takes both.
        "us" | "\u{b5}s" | "\u{3bc}s" => 1_000,
        "ms" => 1_000_000,
        "s" => SECOND,
        "m" => MINUTE,
        "h" => HOUR,
        "d" => DAY,
        _ => return None,
    })
}

/// What a person meant by `2 days`, `30` or `30 min`. Only ever suggested, never accepted.
fn guess(text: &str) -> Option<TimeDelta> {
    let tidy = text.to_lowercase().replace(char::is_whitespace, "").replace(',', ".");
    let spoken_unit = |name: &str| match name {
        "sec" | "secs" | "second" | "seconds" => Some(SECOND),
        "" | "min" | "mins" | "minute" | "minutes" => Some(MINUTE),
        "hr" | "hrs" | "hour" | "hours" => Some(HOUR),
        "day" | "days" => Some(DAY),
        "w" | "week" | "weeks" => Some(7 * DAY),
        other => unit(other),
    };
    sum(&tidy, spoken_unit).ok()
}

/// Adds up a run of terms, each a decimal number and a unit.
fn sum(mut rest: &str, size_of: impl Fn(&str) -> Option<u64>) -> Result<TimeDelta, Flaw> {
    let numeric = |c: char| c == '.' || c.is_ascii_digit();
    let mut total = 0_u64;
    loop {
        let (number, tail) = rest.split_at(rest.find(|c| !numeric(c)).unwrap_or(rest.len()));
        let (name, tail) = tail.split_at(tail.find(numeric).unwrap_or(tail.len()));
        let nanos = term(number, size_of(name).ok_or(Flaw::Syntax)?)?;
        total = total.checked_add(nanos).ok_or(Flaw::TooLong)?;
        if tail.is_empty() {
            return i64::try_from(total).map(TimeDelta::nanoseconds).map_err(|_| Flaw::TooLong);
        }
        rest = tail;
    }
}

fn term(number: &str, unit: u64) -> Result<u64, Flaw> {
    let (whole, decimals) = number.split_once('.').unwrap_or((number, ""));
    if decimals.contains('.') || (whole.is_empty() && decimals.is_empty()) {
        return Err(Flaw::Syntax);
    }
    whole
        .bytes()
        .try_fold(0, append_digit)
        .and_then(|count| count.checked_mul(unit)?.checked_add(fraction(decimals, unit)))
        .ok_or(Flaw::TooLong)
}

/// Go drops the decimals that overflow 63 bits and scales the rest in floating point. Exact
/// arithmetic would be a nanosecond off for `0.6666666666666666666h`.
#[expect(clippy::cast_possible_truncation, clippy::cast_precision_loss, clippy::cast_sign_loss)]
fn fraction(decimals: &str, unit: u64) -> u64 {
    let (mut numerator, mut denominator) = (0, 1.0);
    for digit in decimals.bytes() {
        let Some(longer) = append_digit(numerator, digit) else { break };
        (numerator, denominator) = (longer, denominator * 10.0);
    }
    (numerator as f64 * (unit as f64 / denominator)) as u64
}

fn append_digit(number: u64, digit: u8) -> Option<u64> {
    number.checked_mul(10)?.checked_add(u64::from(digit - b'0')).filter(|n| *n <= 1 << 63)
}

/// Whether a duration in which zero means "for ever" is below a minimum.
pub(crate) fn is_below(span: TimeDelta, min: TimeDelta) -> bool {
    !span.is_zero() && span < min
}

/// Whether a duration in which zero means "for ever" is above a maximum.
pub(crate) fn is_above(span: TimeDelta, max: TimeDelta) -> bool {
    span.is_zero() || span > max
}

/// How long a TTL is. Zero means "for ever", and so is the longest.
pub(crate) fn length(ttl: &str) -> Option<TimeDelta> {
    parse(ttl).ok().map(|span| if span.is_zero() { TimeDelta::MAX } else { span })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::fixtures::seeded;

    #[test]
    fn reads_what_go_reads() {
        for (text, nanos) in [
            ("0", 0),
            ("-0s", 0),
            ("0h0m0s", 0),
            ("+5m", 5 * MINUTE),
            ("2h15m", 135 * MINUTE),
            ("15m2h", 135 * MINUTE),
            ("10m10m", 20 * MINUTE),
            ("2.25h", 135 * MINUTE),
            (".5m", 30 * SECOND),
            ("3.s", 3 * SECOND),
            ("007s", 7 * SECOND),
            ("1ms2us3\u{b5}s4\u{3bc}s5ns", 1_009_005),
            ("2.99ns", 2),
            ("0.6666666666666666666h", 40 * MINUTE),
            ("0.500000000000000000000000000001h", 30 * MINUTE),
            ("2562047h47m16.854775807s", i64::MAX.unsigned_abs()),
        ] {
            let read = parse(text).unwrap().num_nanoseconds().unwrap();
            assert_eq!(read.unsigned_abs(), nanos, "{text}");
        }
    }

    #[test]
    fn a_refusal_has_the_spelling_that_would_work() {
        let generic = r#"write it like "45s""#;
        for (text, advice) in [
            ("2days", r#"write "48h""#),
            ("1d 12h", r#"write "36h""#),
            ("1 week", r#"write "168h""#),
            ("30", r#"write "30m""#),
            ("+30", r#"write "+30m""#),
            ("30 min", r#"write "30m""#),
            ("1h 30m", r#"write "1h30m""#),
            ("1h30", r#"write "1h30m""#),
            ("2H", r#"write "2h""#),
            ("2,5h", r#"write "2h30m""#),
            (" 5m", r#"write "5m""#),
            ("-5m", r#"is negative; write "5m""#),
            ("2562047h47m16.854775808s", "is too long"),
            ("18446744073709551616ns", "is too long"),
            ("", generic),
            ("-", generic),
            ("h", generic),
            (".h", generic),
            ("1.2.3h", generic),
            ("++1h", generic),
            ("2h-1m", generic),
            ("1e2m", generic),
            ("\u{663}m", generic),
        ] {
            let message = parse(text).unwrap_err().to_string();
            assert!(message.contains(advice), "{text}: {message}");
        }
    }

    #[test]
    fn spells_no_zero_parts() {
        for text in ["0s", "45s", "1h", "1h5s", "48h30m", "1m0.25s"] {
            assert_eq!(format(parse(text).unwrap()), text);
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn never_panics_and_never_suggests_what_it_would_refuse(
            text in r"\PC{0,20}|[+-]?([0-9]{0,22}[.,]?[0-9]{0,22} ?(ns|µs|s|m|h|d|w|min)?){0,4}",
        ) {
            match parse(&text) {
                Ok(span) => prop_assert!(span >= TimeDelta::zero()),
                Err(error) => if let Some((_, advice)) = error.0.rsplit_once("; write \"") {
                    prop_assert!(parse(advice.trim_end_matches('"')).is_ok(), "{error}");
                },
            }
        }

        #[test]
        fn reads_back_what_it_spells(nanos in 0..i64::MAX) {
            let span = TimeDelta::nanoseconds(nanos);
            prop_assert_eq!(parse(&format(span)), Ok(span));
        }
    }
}
