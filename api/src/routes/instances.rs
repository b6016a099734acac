//! Reading, restarting and stopping instances.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{AppendHeaders, IntoResponse, Response};
use kimo_client::Effect;
use kimo_core::Phase;
use serde::Deserialize;
use serde::de::IntoDeserializer;
use serde::de::value::Error as WordError;
use utoipa::IntoParams;

use crate::app::App;
use crate::error::Error;
use crate::extract::{Name, NoQuery, Query};
use crate::view::Instance;

/// A longer list takes milliseconds to render, for which it must not hold up other requests.
const SHORT_LIST: usize = 100;

/// An empty value is the same as none.
#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Selection {
    /// Only those of this team.
    team: Option<String>,
    /// Only those of this template.
    challenge: Option<String>,
    /// Only those in this phase.
    #[param(
        pattern = "^([Pp]ending|[Cc]reating|[Rr]unning|[Uu]nhealthy|[Ee]xpiring|[Ff]inished|[Ee]xpired|[Ff]ailed)?$"
    )]
    status: Option<String>,
}

/// List instances
#[utoipa::path(
    get,
    path = "/api/v1/instances",
    params(Selection),
    responses((status = OK, description = "The instances, by name", body = [Instance]))
)]
pub(super) async fn list_instances(
    State(app): State<Arc<App>>,
    Query(Selection { team, challenge, status }): Query<Selection>,
) -> Result<Response, Error> {
    let given = |value: Option<String>| value.filter(|value| !value.is_empty());
    let phase = given(status).map(phase).transpose()?;
    let reader = app.reader().await?;
    let mut instances =
        reader.instances(given(team).as_deref(), given(challenge).as_deref()).await?;
    instances.retain(|instance| phase.is_none_or(|phase| instance.phase() == phase));
    let respond = || Json(Instance::all(&instances, reader)).into_response();
    if instances.len() <= SHORT_LIST {
        return Ok(respond());
    }
    let _turn = app.long_lists.acquire().await;
    Ok(tokio::task::block_in_place(respond))
}

/// Takes `running` for `Running`.
fn phase(mut word: String) -> Result<Phase, Error> {
    if let Some(initial) = word.get_mut(..1) {
        initial.make_ascii_uppercase();
    }
    Phase::deserialize(word.into_deserializer())
        .map_err(|error: WordError| Error::invalid(format!("status is not a phase: {error}")))
}

/// Get an instance
#[utoipa::path(
    get,
    path = "/api/v1/instances/{name}",
    params(Name),
    responses(
        (status = OK, description = "The instance", body = Instance),
        (status = NOT_FOUND, description = "not_found", body = Error),
    )
)]
pub(super) async fn get_instance(
    State(app): State<Arc<App>>,
    Name(name): Name,
    _: NoQuery,
) -> Result<Json<Instance>, Error> {
    let reader = app.reader().await?;
    Ok(Json(Instance::of(&reader.instance(&name).await?, reader)))
}

/// Restart an instance
///
/// It gets a fresh pod, and keeps its deadline, its endpoints and its flag.
#[utoipa::path(
    post,
    path = "/api/v1/instances/{name}/restart",
    params(Name),
    responses(
        (status = OK, description = "The instance, whose old pod may still run", body = Instance),
        (status = FORBIDDEN, description = "policy_violation", body = Error),
        (status = NOT_FOUND, description = "not_found", body = Error),
        (status = CONFLICT, description = "instance_expired or not_started", body = Error),
    )
)]
pub(super) async fn restart(
    State(app): State<Arc<App>>,
    Name(name): Name,
    _: NoQuery,
) -> Result<Json<Instance>, Error> {
    let reader = app.reader().await?;
    let seen = app.client.instance(&app.namespace, &name).await?;
    let reply = app.client.restart(&seen.value, seen.now, Effect::Store).await?;
    Ok(Json(Instance::written(reply, reader).await))
}

/// Stop an instance
#[utoipa::path(
    delete,
    path = "/api/v1/instances/{name}",
    params(Name),
    responses(
        (status = NO_CONTENT, description = "It is deleted. One that Helm or a GitOps tool applies stays as Expired, and a Warning header says so"),
        (status = NOT_FOUND, description = "not_found", body = Error),
    )
)]
pub(super) async fn stop(
    State(app): State<Arc<App>>,
    Name(name): Name,
    _: NoQuery,
) -> Result<impl IntoResponse, Error> {
    let reader = app.reader().await?;
    let instance = reader.instance(&name).await?;
    let warnings = app.client.stop(&instance, Effect::Store).await?;
    reader.note_stop(&instance).await;
    // As Kubernetes writes them. The quoting leaves no control character.
    let headers = warnings.into_iter().map(|text| (header::WARNING, format!("299 - {text:?}")));
    Ok((StatusCode::NO_CONTENT, AppendHeaders(headers)))
}
