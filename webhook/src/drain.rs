//! Stopping without a failed request.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{HeaderValue, Version, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
use axum_server::Handle;

/// How long requests in flight get to finish. The API server waits no longer.
const IN_FLIGHT: Duration = Duration::from_secs(10);

#[derive(Clone, Default)]
pub(crate) struct Drain {
    has_begun: Arc<AtomicBool>,
}

impl Drain {
    pub(crate) fn wrap(&self, routes: Router) -> Router {
        routes.layer(from_fn_with_state(self.clone(), retire_connection))
    }

    /// Serves on for `delay`, since a pod is told to stop before its Service has let go of it.
    /// Then it refuses new connections, and ends the others once their requests are answered.
    pub(crate) async fn run(&self, server: &Handle<SocketAddr>, delay: Duration) {
        self.has_begun.store(true, Ordering::Relaxed);
        tokio::time::sleep(delay).await;
        server.graceful_shutdown(Some(IN_FLIGHT));
    }
}

/// Closing a kept-alive HTTP/1.1 connection races with the next request on it, and the API server
/// does not send a POST twice. So the client is told to close it. HTTP/2 has GOAWAY for that.
async fn retire_connection(State(drain): State<Drain>, request: Request, next: Next) -> Response {
    let has_goaway = request.version() >= Version::HTTP_2;
    let mut response = next.run(request).await;
    if !has_goaway && drain.has_begun.load(Ordering::Relaxed) {
        response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
    }
    response
}
