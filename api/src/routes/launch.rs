//! Making new instances.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::{HeaderName, StatusCode, header};
use kimo_client::Reply;
use kimo_core::operations::Launch;
use kimo_core::{ChallengeInstance, ChallengeTemplate, quota};
use kube::ResourceExt;
use serde::Deserialize;
use utoipa::ToSchema;

use crate::app::App;
use crate::error::Error;
use crate::extract::{Body, Name, NoQuery};
use crate::pow;
use crate::reader::Reader;
use crate::view::Instance;

type Created = (StatusCode, [(HeaderName, String); 1], Json<Instance>);

/// What to launch, for whom, and until when.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"template": "web", "team": "alpha"}))]
pub(super) struct LaunchRequest {
    /// The template's name.
    #[schema(min_length = 1, max_length = 253)]
    template: String,
    /// The team, as any printable text.
    #[schema(min_length = 1, max_length = 256)]
    team: String,
    /// The player, as any printable text.
    #[schema(max_length = 256)]
    player: Option<String>,
    /// Its whole life in place of the template's TTL, as a duration. `0s` means no TTL.
    #[schema(value_type = Option<crate::schema::Duration>)]
    ttl: Option<String>,
    /// When it ends. Never together with `ttl`.
    #[schema(format = DateTime)]
    expires_at: Option<String>,
    /// The challenge of a puzzle, if the template asks for proof of work.
    #[serde(rename = "powChallenge")]
    pow_challenge: Option<String>,
    /// The number that solves it.
    #[serde(rename = "powNonce")]
    #[schema(format = "uint64")]
    pow_nonce: Option<u64>,
}

/// Whom a copy is for, and when it ends if not by the template's TTL.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"team": "organisers"}))]
pub(super) struct ForkRequest {
    /// The team, as any printable text.
    #[schema(min_length = 1, max_length = 256)]
    team: String,
    /// The player, as any printable text.
    #[schema(max_length = 256)]
    player: Option<String>,
    /// Its whole life in place of the template's TTL, as a duration. `0s` means no TTL.
    #[schema(value_type = Option<crate::schema::Duration>)]
    ttl: Option<String>,
    /// When it ends. Never together with `ttl`.
    #[schema(format = DateTime)]
    expires_at: Option<String>,
}

/// Launch an instance
///
/// An earlier one of the same template, team and player is replaced if it has ended.
#[utoipa::path(
    post,
    path = "/api/v1/instances",
    request_body = LaunchRequest,
    responses(
        (status = CREATED, description = "The new instance, not yet started", body = Instance),
        (status = FORBIDDEN, description = "policy_violation", body = Error),
        (status = NOT_FOUND, description = "There is no such template: not_found", body = Error),
        (status = CONFLICT, description = "already_exists or round_over", body = Error),
        (status = PRECONDITION_REQUIRED, description = "pow_required", body = Error),
        (status = TOO_MANY_REQUESTS, description = "team_limit", body = Error),
    )
)]
pub(super) async fn launch(
    State(app): State<Arc<App>>,
    _: NoQuery,
    Body(request): Body<LaunchRequest>,
) -> Result<Created, Error> {
    let launch = order(request.team, request.player, request.ttl, request.expires_at);
    let new = launch.instance(&request.template)?;
    let reader = app.reader().await?;
    let template = check_room(&new, reader).await?;
    let challenge = request.pow_challenge.as_deref();
    let solution = pow::check(&template, &app.keys, challenge, request.pow_nonce)?;
    let (client, namespace) = (app.client.clone(), app.namespace.clone());
    let launching = async move { client.launch(&namespace, &request.template, &launch).await };
    Ok(created(pow::pay_for(&app, solution, launching).await?, reader).await)
}

/// Fork an instance
///
/// The copy has the original's template, env and labels, and not its memory, disk or deadline.
#[utoipa::path(
    post,
    path = "/api/v1/instances/{name}/fork",
    params(Name),
    request_body = ForkRequest,
    responses(
        (status = CREATED, description = "The new instance, not yet started", body = Instance),
        (status = FORBIDDEN, description = "policy_violation", body = Error),
        (status = NOT_FOUND, description = "The original or its template is gone: not_found", body = Error),
        (status = CONFLICT, description = "already_exists or round_over", body = Error),
        (status = TOO_MANY_REQUESTS, description = "team_limit", body = Error),
    )
)]
pub(super) async fn fork(
    State(app): State<Arc<App>>,
    Name(name): Name,
    _: NoQuery,
    Body(request): Body<ForkRequest>,
) -> Result<Created, Error> {
    let launch = order(request.team, request.player, request.ttl, request.expires_at);
    let reader = app.reader().await?;
    let original = reader.instance(&name).await?;
    check_room(&launch.fork(&original)?, reader).await?;
    Ok(created(app.client.fork(&original, &launch).await?, reader).await)
}

fn order(team: String, player: Option<String>, ttl: Option<String>, at: Option<String>) -> Launch {
    let mut launch = Launch::for_team(team);
    (launch.player, launch.ttl, launch.expires_at) = (player.unwrap_or_default(), ttl, at);
    launch
}

/// Refuses `new` if its template is missing, or if it would only wait for its team's own instances.
/// Returns the template.
async fn check_room(
    new: &ChallengeInstance,
    reader: &Reader,
) -> Result<Arc<ChallengeTemplate>, Error> {
    let (template, existing) = tokio::try_join!(
        reader.template(&new.spec.template_ref),
        reader.instances(Some(&new.spec.team), None)
    )?;
    let context = reader.context(&new.spec.template_ref);
    let ctx = context.rule_context().with_template(Some(&template));
    quota::check_launch(new, existing.iter().map(Arc::as_ref), ctx)?;
    Ok(template)
}

async fn created(reply: Reply<ChallengeInstance>, reader: &Reader) -> Created {
    let location = format!("/api/v1/instances/{}", reply.value.name_any());
    (
        StatusCode::CREATED,
        [(header::LOCATION, location)],
        Json(Instance::written(reply, reader).await),
    )
}
