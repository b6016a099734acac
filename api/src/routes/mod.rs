//! Every route, and the layers that a request passes on its way to one.

mod deadline;
mod flags;
mod instances;
mod launch;
mod meta;
mod pow;
mod receiver;
mod templates;

use std::sync::Arc;

use axum::Router;
use axum::http::{Method, StatusCode, Uri};
use axum::middleware::from_fn_with_state;
use kimo_core::Code;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::app::App;
use crate::auth;
use crate::error::Error;
use crate::limits::{self, Turns};
use crate::metrics::{self, Metrics};

/// The routes that need no key.
pub(crate) fn open() -> OpenApiRouter<Arc<App>> {
    OpenApiRouter::default().routes(routes!(meta::health)).routes(routes!(meta::openapi))
}

/// The routes that need one.
pub(crate) fn guarded() -> OpenApiRouter<Arc<App>> {
    OpenApiRouter::default()
        .routes(routes!(templates::list_templates))
        .routes(routes!(templates::get_template))
        .routes(routes!(instances::list_instances, launch::launch))
        .routes(routes!(instances::get_instance, instances::stop, deadline::set_expiry))
        .routes(routes!(deadline::extend))
        .routes(routes!(instances::restart))
        .routes(routes!(launch::fork))
        .routes(routes!(flags::verify_flag))
        .routes(routes!(pow::get_puzzle))
        .routes(routes!(receiver::configure_receiver))
}

pub(crate) fn router(app: Arc<App>, metrics: Metrics) -> Router {
    // The last layer is the first to see a request.
    Router::from(guarded())
        .route_layer(from_fn_with_state(Turns::default(), limits::enforce))
        .route_layer(from_fn_with_state(Arc::clone(&app), auth::guard))
        .merge(open())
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
