//! What the API counts. No label holds a caller's text, so the number of series is fixed.

use std::time::Instant;

use axum::extract::{MatchedPath, Request, State};
use axum::middleware::Next;
use axum::response::Response;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Registry, Unit};

/// A caller can make up other methods.
const METHODS: [&str; 4] = ["GET", "POST", "PATCH", "DELETE"];
const OTHER: &str = "other";

type Label = (&'static str, String);

#[derive(Clone)]
pub(crate) struct Metrics {
    requests: Family<[Label; 3], Counter>,
    latency: Family<[Label; 2], Histogram>,
}

impl Metrics {
    pub(crate) fn register(registry: &mut Registry) -> Self {
        let requests = Family::default();
        registry.register(
            "api_requests",
            "Requests, by method, route and status",
            requests.clone(),
        );

        let buckets: fn() -> Histogram = || Histogram::new(exponential_buckets(0.001, 2.0, 15));
        let latency = Family::new_with_constructor(buckets);
        let help = "Time from a request's headers to its response";
        registry.register_with_unit("api_request_duration", help, Unit::Seconds, latency.clone());
        Self { requests, latency }
    }
}

pub(crate) async fn record(
    State(metrics): State<Metrics>,
    request: Request,
    next: Next,
) -> Response {
    let method = METHODS.into_iter().find(|known| request.method() == *known).unwrap_or(OTHER);
    let route = request.extensions().get().map_or(OTHER, MatchedPath::as_str).to_owned();
    let began = Instant::now();
    let response = next.run(request).await;
    let (status, took) = (response.status(), began.elapsed());
    tracing::debug!(method, route, %status, ?took, "answered");

    let (method, route) = (("method", method.to_owned()), ("route", route));
    metrics.latency.get_or_create(&[method.clone(), route.clone()]).observe(took.as_secs_f64());
    metrics.requests.get_or_create(&[method, route, ("status", status.as_str().to_owned())]).inc();
    response
}
