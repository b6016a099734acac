//! The API about itself.

use std::sync::LazyLock;

use axum::Json;
use axum::http::header;
use axum::response::IntoResponse;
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

/// Get this document
#[utoipa::path(
    get,
    path = "/api/v1/openapi.json",
    security(()),
    responses((status = OK, description = "The OpenAPI document", body = Object))
)]
pub(super) async fn openapi() -> impl IntoResponse {
    static DOCUMENT: LazyLock<String> = LazyLock::new(crate::openapi::document);
    ([(header::CONTENT_TYPE, "application/json")], DOCUMENT.as_str())
}
