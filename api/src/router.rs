//! The layers that a request passes on its way to a route.

use std::sync::Arc;

use axum::Router;
use axum::http::{Method, StatusCode, Uri};
use axum::middleware::from_fn_with_state;
use kimo_core::Code;

use crate::app::App;
use crate::error::Error;
use crate::limits::{self, Permits};
use crate::metrics::{self, Metrics};
use crate::{auth, openapi, routes};

pub(crate) fn router(app: Arc<App>, metrics: Metrics) -> Router {
    // The last layer is the first to see a request.
    Router::from(routes::guarded())
        .route_layer(from_fn_with_state(Permits::default(), limits::enforce))
        .route_layer(from_fn_with_state(app.keys.clone(), auth::guard))
        .merge(routes::open().merge(openapi::route()))
        .fallback(no_route)
        .method_not_allowed_fallback(wrong_method)
        .layer(from_fn_with_state(metrics, metrics::record))
        .with_state(app)
}

async fn no_route(uri: Uri) -> Error {
    let message = format!("there is no route {:?}; /api/v1/openapi.json lists them", uri.path());
    Error::refused(Code::NotFound, message)
}

async fn wrong_method(method: Method) -> Error {
    let message = format!("this route does not take {method}; the Allow header has what it takes");
    Error::new(StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed", message)
}
