//! Whether to try again after an attempt has failed, and when.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use http::header::RETRY_AFTER;
use http::{HeaderMap, Method, StatusCode};

use crate::Error;

/// No attempt starts later. That is well inside the five minutes for which admission knows a retry
/// from a new request.
const RETRY_TIMEOUT: Duration = Duration::from_mins(2);
/// How long a server that is down gets to come back.
const OUTAGE_TIMEOUT: Duration = Duration::from_secs(20);
/// A write is repeated only with this much more time left than its last attempt took. An attempt
/// that the time limit cuts off would turn a certain failure into an unknown outcome.
const WRITE_MARGIN: Duration = Duration::from_secs(1);
const PAUSES: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(100))
    .with_max_delay(Duration::from_secs(2))
    .with_jitter()
    .without_max_times();

/// One attempt that failed.
pub(crate) struct FailedAttempt {
    pub(crate) error: Error,
    pub(crate) outcome: Outcome,
    pub(crate) retry_after: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Outcome {
    /// The request never left.
    Unsent,
    /// It was not carried out, as a webhook gave no verdict.
    Unjudged,
    /// It was not carried out, as the API server is busy.
    Throttled,
    /// It may have been carried out.
    InDoubt,
    /// It was not carried out, and will not be.
    Final,
}

/// What held up a request that had to be repeated.
pub(crate) struct Delay {
    /// The failure of the last attempt that was repeated.
    pub(crate) cause: Error,
    /// When the last attempt began, counted from the first.
    pub(crate) length: Duration,
    /// Whether any attempt got as far as a webhook. A patch does only if its object exists.
    pub(crate) reached_admission: bool,
}

/// The attempts at one request so far.
pub(crate) struct Retries {
    is_write: bool,
    retry_timeout: Duration,
    may_be_stored: bool,
    /// When the cluster last seemed slow rather than down. `None` before the first failure.
    last_up: Option<Duration>,
    pauses: ExponentialBackoff,
    delay: Option<Delay>,
}

impl Retries {
    pub(crate) fn new(method: &Method) -> Self {
        Self {
            is_write: !method.is_safe(),
            retry_timeout: RETRY_TIMEOUT,
            may_be_stored: false,
            last_up: None,
            pauses: PAUSES.build(),
            delay: None,
        }
    }

    /// Starts no attempt after `limit`, if that is sooner than usual.
    pub(crate) fn within(self, limit: Duration) -> Self {
        Self { retry_timeout: self.retry_timeout.min(limit), ..self }
    }

    /// What held the request up, if it was repeated.
    pub(crate) fn into_delay(self) -> Option<Delay> {
        self.delay
    }

    /// How long to wait before the next attempt, or the error to give up with.
    pub(crate) fn pause_after(
        &mut self,
        failure: FailedAttempt,
        elapsed: Duration,
    ) -> Result<Duration, Error> {
        let FailedAttempt { error, outcome, retry_after } = failure;
        let pause = self.pauses.next().max(retry_after).unwrap_or_default();
        let next_attempt = elapsed.saturating_add(pause);
        self.may_be_stored |= self.is_write && outcome == Outcome::InDoubt;
        let may_pass = match (outcome, self.last_up) {
            (Outcome::Final, _) | (Outcome::Unsent, None) => false,
            (Outcome::Unsent | Outcome::Unjudged, _) => {
                next_attempt < *self.last_up.get_or_insert(elapsed) + OUTAGE_TIMEOUT
            }
            (Outcome::Throttled | Outcome::InDoubt, _) => {
                self.last_up = Some(elapsed);
                true
            }
        };
        let needed = if self.is_write && !self.may_be_stored {
            let began = self.delay.as_ref().map_or(Duration::ZERO, |delay| delay.length);
            elapsed.saturating_sub(began) + WRITE_MARGIN
        } else {
            Duration::ZERO
        };
        if may_pass && next_attempt.saturating_add(needed) < self.retry_timeout {
            let reached_admission = outcome == Outcome::Unjudged
                || self.delay.as_ref().is_some_and(|delay| delay.reached_admission);
            self.delay = Some(Delay { cause: error, length: next_attempt, reached_admission });
            Ok(pause)
        } else if self.may_be_stored && !matches!(error, Error::Refused { .. }) {
            Err(Error::OutcomeUnknown(Box::new(error)))
        } else {
            // Admission grants a repeat of what it has granted, so a refusal ends any doubt.
            Err(error)
        }
    }
}

impl FailedAttempt {
    pub(crate) fn of_reply(status: StatusCode, headers: &HeaderMap, body: &[u8]) -> Self {
        let error = Error::from_reply(status, body);
        let outcome = match error {
            Error::Denied { .. } => Outcome::Final,
            _ if error.is_webhook_failure() => Outcome::Unjudged,
            _ if status == StatusCode::TOO_MANY_REQUESTS => Outcome::Throttled,
            _ if status.is_server_error() => Outcome::InDoubt,
            _ => Outcome::Final,
        };
        let seconds = headers.get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        Self { error, outcome, retry_after: seconds.map(Duration::from_secs) }
    }
}

#[cfg(test)]
mod tests {
    use kimo_core::Code;

    use super::*;

    /// Goes through failures, each at its second, and returns the code that it gives up with.
    fn verdict(method: &Method, failures: &[(u64, Outcome)]) -> Option<&'static str> {
        let mut retries = Retries::new(method);
        failures.iter().find_map(|&(second, outcome)| {
            let error = match outcome {
                Outcome::Final => Error::Refused { code: Code::NotFound, message: String::new() },
                _ => Error::Unreachable { server: String::new(), cause: String::new() },
            };
            let failure = FailedAttempt { error, outcome, retry_after: None };
            Some(retries.pause_after(failure, Duration::from_secs(second)).err()?.code())
        })
    }

    #[test]
    fn a_slow_cluster_gets_more_time_than_one_that_is_down() {
        use Outcome::{Final, InDoubt, Throttled, Unjudged, Unsent};
        for (failures, code) in [
            (&[(0, Unsent)][..], Some("unreachable")),
            (&[(0, Unjudged), (15, Unjudged)], None),
            (&[(0, Unjudged), (20, Unjudged)], Some("unreachable")),
            (&[(15, InDoubt), (100, Throttled), (110, Unsent)], None),
            (&[(15, InDoubt), (35, Unsent)], Some("outcome_unknown")),
            (&[(15, InDoubt), (120, InDoubt)], Some("outcome_unknown")),
            (&[(0, Throttled), (120, Throttled)], Some("unreachable")),
            (&[(15, InDoubt), (16, Final)], Some("not_found")),
        ] {
            assert_eq!(verdict(&Method::PATCH, failures), code, "{failures:?}");
        }
    }

    #[test]
    fn a_write_is_not_repeated_with_too_little_time_to_hear_the_answer() {
        for (took, is_repeated) in [(1, true), (4, false)] {
            let mut retries = Retries::new(&Method::POST).within(Duration::from_secs(8));
            let error = Error::WebhookDown(String::new());
            let failure = FailedAttempt { error, outcome: Outcome::Unjudged, retry_after: None };
            let pause = retries.pause_after(failure, Duration::from_secs(took));
            assert_eq!(pause.is_ok(), is_repeated, "{took}s");
        }
    }

    #[test]
    fn a_read_is_never_in_doubt() {
        assert_eq!(verdict(&Method::GET, &[(120, Outcome::InDoubt)]), Some("unreachable"));
    }

    #[test]
    fn only_a_server_error_past_admission_leaves_doubt() {
        let webhook_down = r#"{"message": "failed calling webhook \"mutate.kimo.kimo.io\": EOF"}"#;
        let other_down = r#"{"message": "failed calling webhook \"opa\": EOF"}"#;
        let denial = |webhook| {
            let message = format!("admission webhook {webhook:?} denied the request: not now");
            serde_json::json!({"message": message}).to_string()
        };
        for (status, body, outcome) in [
            (400, "", Outcome::Final),
            (403, "", Outcome::Final),
            (429, "", Outcome::Throttled),
            (500, webhook_down, Outcome::Unjudged),
            (500, other_down, Outcome::Unjudged),
            (503, denial("mutate.kimo.kimo.io").as_str(), Outcome::Unjudged),
            (503, denial("opa").as_str(), Outcome::Final),
            (500, "etcdserver: request timed out", Outcome::InDoubt),
            (504, "", Outcome::InDoubt),
        ] {
            let status = StatusCode::from_u16(status).unwrap();
            let failure = FailedAttempt::of_reply(status, &HeaderMap::new(), body.as_bytes());
            assert_eq!(failure.outcome, outcome, "{status} {body}");
        }
    }

    #[test]
    fn the_server_may_say_when_to_retry() {
        let headers = HeaderMap::from_iter([(RETRY_AFTER, 3.into())]);
        let failure = FailedAttempt::of_reply(StatusCode::TOO_MANY_REQUESTS, &headers, b"");
        let pause = Retries::new(&Method::GET).pause_after(failure, Duration::ZERO);
        assert_eq!(pause, Ok(Duration::from_secs(3)));
    }
}
