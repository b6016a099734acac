//! Calls that fail or hang, and when to try them again.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use chrono::Utc;
use kimo_core::time::Time;

/// The timeout of calls that may be passing through someone else's admission webhook.
pub const SLOW_CALL: Duration = Duration::from_secs(30);
/// The timeout of reads and status writes. It is short, as a deadline may be waiting on one.
pub const QUICK_CALL: Duration = Duration::from_secs(10);

/// Why a call to the API server failed.
#[derive(Clone, Debug, thiserror::Error)]
pub enum CallError {
    /// It answered with an error.
    #[error("{}", .0.message)]
    Refused(Box<kube::core::Status>),
    /// It did not answer in time.
    #[error("the API server did not answer within {0:?}")]
    TimedOut(Duration),
    /// The request or the reply was lost on the way.
    #[error("cannot reach the API server: {0}")]
    Unreachable(String),
    /// The call could not be made, or did not have its effect.
    #[error("{0}")]
    Other(String),
}

impl CallError {
    /// Whether the object is gone, or not the one that the call was meant for.
    ///
    /// The code would not tell: someone's webhook may refuse a deletion with 404 or 409 too.
    pub fn is_outdated(&self) -> bool {
        let Self::Refused(status) = self else { return false };
        matches!(status.reason.as_str(), "NotFound" | "Conflict" | "AlreadyExists")
    }

    /// Whether nothing can be created because the namespace is being deleted.
    pub fn is_namespace_ending(&self) -> bool {
        let Self::Refused(status) = self else { return false };
        let mut causes = status.details.iter().flat_map(|details| &details.causes);
        causes.any(|cause| cause.reason == "NamespaceTerminating")
    }

    /// Whether the API server is away or overloaded, which says nothing about this call.
    pub fn is_outage(&self) -> bool {
        match self {
            Self::Refused(status) => status.code == 429 && status.reason == "TooManyRequests",
            other => matches!(other, Self::Unreachable(_)),
        }
    }

    /// Whether the very same call may well succeed in a moment.
    pub fn is_transient(&self) -> bool {
        !matches!(self, Self::Refused(status) if status.code < 500 && status.code != 429)
    }
}

/// Makes a call to the API server, and gives up on it after `limit`.
pub async fn call<T>(
    limit: Duration,
    request: impl Future<Output = kube::Result<T>>,
) -> Result<T, CallError> {
    match tokio::time::timeout(limit, request).await {
        Ok(Ok(reply)) => Ok(reply),
        Ok(Err(kube::Error::Api(status))) => Err(CallError::Refused(status)),
        Ok(Err(error)) => Err(CallError::Unreachable(error.to_string())),
        Err(_) => Err(CallError::TimedOut(limit)),
    }
}

/// The growing pauses between the tries of one worker.
#[derive(Default)]
pub struct Backoff(Option<Box<ExponentialBackoff>>);

impl Backoff {
    /// When to try again, after one more failure, and no later than about `longest` from now.
    pub fn after_failure(&mut self, longest: Duration) -> Time {
        let pauses = self.0.get_or_insert_with(|| {
            let pauses = ExponentialBuilder::new().with_min_delay(Duration::from_millis(50));
            Box::new(pauses.with_jitter().without_max_times().build())
        });
        Utc::now() + pauses.next().unwrap_or(longest).min(longest)
    }

    /// Starts again with the shortest pause.
    pub fn reset(&mut self) {
        self.0 = None;
    }
}
