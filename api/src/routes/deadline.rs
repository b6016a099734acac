//! Moving the deadline of an instance.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use kimo_client::Reply;
use kimo_core::extension::Change;
use serde::Deserialize;
use utoipa::ToSchema;

use crate::app::App;
use crate::error::Error;
use crate::extract::{Body, Name, NoQuery};
use crate::view::Instance;

/// Exactly one way to extend. Durations are Go's, such as `90m` or `1h30m`.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"by": "30m"}))]
pub(super) struct Extension {
    /// End this long after the start. With a plus sign, as in `+30m`, it is the same as `by`.
    #[schema(value_type = Option<crate::schema::Duration>)]
    ttl: Option<String>,
    /// End this long after the present deadline.
    #[schema(value_type = Option<crate::schema::Duration>)]
    by: Option<String>,
    /// End this long after now.
    #[serde(rename = "in")]
    #[schema(value_type = Option<crate::schema::Duration>)]
    from_now: Option<String>,
    /// End at this time.
    #[schema(format = DateTime)]
    until: Option<String>,
}

/// Exactly one way to end.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"ttl": "1h"}))]
pub(super) struct Expiry {
    /// End this long after now, as a duration. `0s` means never.
    #[schema(value_type = Option<crate::schema::Duration>)]
    ttl: Option<String>,
    /// End at this time.
    #[schema(format = DateTime)]
    expires_at: Option<String>,
}

/// Extend an instance
///
/// This never shortens its life. Asking for what it already has succeeds and changes nothing.
#[utoipa::path(
    patch,
    path = "/api/v1/instances/{name}/extend",
    params(Name),
    request_body = Extension,
    responses(
        (status = OK, description = "The instance, with its new deadline", body = Instance),
        (status = FORBIDDEN, description = "policy_violation", body = Error),
        (status = NOT_FOUND, description = "not_found", body = Error),
        (status = CONFLICT, description = "instance_expired, not_an_extension or not_started", body = Error),
    )
)]
pub(super) async fn extend(
    State(app): State<Arc<App>>,
    Name(name): Name,
    _: NoQuery,
    Body(Extension { ttl, by, from_now, until }): Body<Extension>,
) -> Result<Json<Instance>, Error> {
    let change = one_of([
        ("ttl", ttl.map(Change::Ttl)),
        ("by", by.map(Change::By)),
        ("in", from_now.map(Change::In)),
        ("until", until.map(Change::Until)),
    ])?;
    apply(&app, &name, change).await
}

/// Set when an instance ends
///
/// This may shorten its life.
#[utoipa::path(
    patch,
    path = "/api/v1/instances/{name}",
    params(Name),
    request_body = Expiry,
    responses(
        (status = OK, description = "The instance, with its new deadline", body = Instance),
        (status = FORBIDDEN, description = "policy_violation", body = Error),
        (status = NOT_FOUND, description = "not_found", body = Error),
        (status = CONFLICT, description = "instance_expired", body = Error),
    )
)]
pub(super) async fn set_expiry(
    State(app): State<Arc<App>>,
    Name(name): Name,
    _: NoQuery,
    Body(Expiry { ttl, expires_at }): Body<Expiry>,
) -> Result<Json<Instance>, Error> {
    let change = one_of([
        ("ttl", ttl.map(Change::ExpireIn)),
        ("expires_at", expires_at.map(Change::ExpireAt)),
    ])?;
    apply(&app, &name, change).await
}

fn one_of<const N: usize>(fields: [(&str, Option<Change>); N]) -> Result<Change, Error> {
    let choices = fields.each_ref().map(|(name, _)| *name).join(", ");
    let mut given = fields.into_iter().filter_map(|(name, change)| Some((name, change?)));
    match (given.next(), given.next()) {
        (Some((_, change)), None) => Ok(change),
        (Some((one, _)), Some((other, _))) => {
            Err(Error::invalid(format!("{one} and {other} exclude each other; remove one")))
        }
        (None, _) => {
            Err(Error::invalid(format!("the body asks for nothing; send one of {choices}")))
        }
    }
}

async fn apply(app: &App, name: &str, change: Change) -> Result<Json<Instance>, Error> {
    let reader = app.reader().await?;
    let Reply { value, warnings, now } =
        app.client.move_deadline(&app.namespace, name, change).await?;
    Ok(Json(Instance::written(Reply { value: value.instance, warnings, now }, reader).await))
}
