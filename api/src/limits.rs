//! How much memory and time one request may take, and how many are worked on at once.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::middleware::Next;
use axum::response::Response;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::timeout;

use crate::error::Error;

const BODY_BYTES: usize = 64 * 1024;
/// For each step of a request: its headers, its body, and the work.
pub(crate) const STEP_TIMEOUT: Duration = Duration::from_secs(10);
/// For reads, and again for writes. More would only slow each other down until all run out of time,
/// with writes half done. A request that gets no permit has changed nothing.
const MAX_CONCURRENT: usize = 32;
/// Long enough for the burst of launches with which an event opens.
const PERMIT_TIMEOUT: Duration = Duration::from_secs(20);

/// The permits to work on a request. Writes have their own, so that none waits behind a read.
#[derive(Clone)]
pub(crate) struct Permits {
    reads: Arc<Semaphore>,
    writes: Arc<Semaphore>,
}

impl Default for Permits {
    fn default() -> Self {
        let [reads, writes] = [MAX_CONCURRENT; 2].map(Semaphore::new).map(Arc::new);
        Self { reads, writes }
    }
}

/// What a request asks of the cluster.
#[derive(Clone, Copy, PartialEq)]
enum Work {
    /// A list of instances. All that overlap share one call, so they need no permit.
    Poll,
    Read,
    Write,
}

impl Work {
    fn of(request: &Request) -> Self {
        match (request.method().is_safe(), request.uri().path()) {
            (true, "/api/v1/instances") => Self::Poll,
            (true, _) | (false, "/api/v1/flags/verify") => Self::Read,
            (false, _) => Self::Write,
        }
    }
}

/// Runs a request within the limits. The body comes first, so that a slow caller holds no permit.
pub(crate) async fn enforce(
    State(permits): State<Permits>,
    request: Request,
    next: Next,
) -> Result<Response, Error> {
    let (head, body) = request.into_parts();
    let request = Request::from_parts(head, receive(body).await?.into());
    let work = Work::of(&request);
    let _permit = match work {
        Work::Poll => None,
        Work::Read => Some(acquire(&permits.reads).await?),
        Work::Write => Some(acquire(&permits.writes).await?),
    };
    timeout(STEP_TIMEOUT, next.run(request)).await.map_err(|_| {
        let cause = format!("the cluster gave no answer within {STEP_TIMEOUT:?}");
        if work == Work::Write {
            let message = format!("the change may or may not have been made: {cause}");
            Error::unavailable("outcome_unknown", message)
        } else {
            Error::unavailable("unreachable", cause)
        }
    })
}

async fn acquire(permits: &Semaphore) -> Result<SemaphorePermit<'_>, Error> {
    timeout(PERMIT_TIMEOUT, permits.acquire()).await.ok().and_then(Result::ok).ok_or_else(|| {
        Error::unavailable("overloaded", "too many requests are waiting for the cluster; try again")
    })
}

async fn receive(body: Body) -> Result<Bytes, Error> {
    let too_large = || {
        let message = format!("the body is larger than {} KiB", BODY_BYTES / 1024);
        Error::new(StatusCode::PAYLOAD_TOO_LARGE, "body_too_large", message)
    };
    if body.size_hint().lower() > BODY_BYTES as u64 {
        return Err(too_large());
    }
    match timeout(STEP_TIMEOUT, Limited::new(body, BODY_BYTES).collect()).await {
        Ok(Ok(body)) => Ok(body.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large()),
        Ok(Err(error)) => Err(Error::invalid(format!("the body broke off: {error}"))),
        Err(_) => Err(Error::too_slow(format!("the body did not arrive within {STEP_TIMEOUT:?}"))),
    }
}
