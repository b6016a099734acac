//! Reading the bodies of requests in bounded memory.
//!
//! An object's size is known only once its review is decoded, which takes several times that size.
//! So large reviews wait their turn unread, while ordinary ones pass them.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::HttpBody;
use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::StatusCode;
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use tokio::sync::Semaphore;

/// The API server takes objects of 3 MiB, and the review of an update holds two.
const MAX_BODY: usize = 7 * 1024 * 1024;
const LARGE_BODY: u32 = 128 * 1024;
const LARGE_AT_ONCE: usize = 2;
/// As long as the API server waits. A sender that stalls must not keep its turn.
const TURN_TIMEOUT: Duration = Duration::from_secs(10);

/// How many requests an HTTP/2 connection carries at once.
pub(crate) const MAX_STREAMS: u32 = 200;
/// How much of an unread body HTTP/2 takes in. An ordinary review arrives in one go.
pub(crate) const STREAM_WINDOW: u32 = LARGE_BODY;
/// Enough for every stream, or those that wait would starve the ones whose turn it is.
pub(crate) const CONNECTION_WINDOW: u32 = 2 * MAX_STREAMS * STREAM_WINDOW;

pub(crate) fn limit(routes: Router) -> Router {
    let turns = Arc::new(Semaphore::new(LARGE_AT_ONCE));
    routes
        .layer(DefaultBodyLimit::max(MAX_BODY))
        .layer(middleware::from_fn_with_state(turns, in_turn))
}

async fn in_turn(State(turns): State<Arc<Semaphore>>, request: Request, next: Next) -> Response {
    if request.body().size_hint().upper().is_some_and(|size| size <= u64::from(LARGE_BODY)) {
        return next.run(request).await;
    }
    let _turn = turns.acquire().await;
    let answer = tokio::time::timeout(TURN_TIMEOUT, next.run(request)).await;
    answer.unwrap_or_else(|_| StatusCode::REQUEST_TIMEOUT.into_response())
}
