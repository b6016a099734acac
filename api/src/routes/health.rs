//! Whether the API is up.

use axum::Json;
use serde::Serialize;
use utoipa::ToSchema;

#[derive(Serialize, ToSchema)]
pub(super) struct Health {
    #[schema(value_type = String, example = "ok")]
    status: &'static str,
}

/// Check that the API is up
///
/// This does not ask the cluster.
#[utoipa::path(
    get,
    path = "/api/v1/health",
    security(()),
    responses((status = OK, description = "It is up", body = Health))
)]
pub(super) async fn health() -> Json<Health> {
    Json(Health { status: "ok" })
}
