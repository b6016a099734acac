//! Every route, one subject to a file.

mod deadline;
mod flags;
mod health;
mod instances;
mod launch;
mod pow;
mod receiver;
mod templates;

use std::sync::Arc;

use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::app::App;

/// The routes that need no key.
pub(crate) fn open() -> OpenApiRouter<Arc<App>> {
    OpenApiRouter::default().routes(routes!(health::health))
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
