//! Reading templates.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;

use crate::app::App;
use crate::error::Error;
use crate::extract::{Name, NoQuery};
use crate::view::Template;

/// List templates
#[utoipa::path(
    get,
    path = "/api/v1/templates",
    responses((status = OK, description = "All templates, by name", body = [Template]))
)]
pub(super) async fn list_templates(
    State(app): State<Arc<App>>,
    _: NoQuery,
) -> Result<Json<Vec<Template>>, Error> {
    let templates = app.reader().await?.templates().await?;
    Ok(Json(templates.iter().map(|template| Template::of(template)).collect()))
}

/// Get a template
#[utoipa::path(
    get,
    path = "/api/v1/templates/{name}",
    params(Name),
    responses(
        (status = OK, description = "The template", body = Template),
        (status = NOT_FOUND, description = "not_found", body = Error),
    )
)]
pub(super) async fn get_template(
    State(app): State<Arc<App>>,
    Name(name): Name,
    _: NoQuery,
) -> Result<Json<Template>, Error> {
    let template = app.reader().await?.template(&name).await?;
    Ok(Json(Template::of(&template)))
}
