//! Judging the flags that teams hand in.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use k8s_openapi::api::core::v1::Secret;
use kimo_client::Error as ClientError;
use kimo_core::Code;
use kimo_core::flag::{self, Recipe};
use kube::Resource;
use kube::api::GetParams;
use kube::core::Request;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::app::App;
use crate::error::Error;
use crate::extract::{Body, NoQuery, confidential};

/// A flag, and who hands it in for what.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Submission {
    /// The template's name.
    #[schema(min_length = 1, max_length = 253)]
    template: String,
    /// The team, exactly as at the launch.
    #[schema(min_length = 1)]
    team: String,
    /// What the team handed in. White space around it does not count.
    #[serde(deserialize_with = "confidential")]
    flag: String,
}

/// What the flag is.
#[derive(Serialize, ToSchema)]
#[serde(tag = "verdict", rename_all = "snake_case")]
pub(super) enum Verdict {
    /// The team's own, or the one for all.
    Correct,
    /// Nobody's.
    Wrong,
    /// Another team's.
    OtherTeam {
        /// Whose it is.
        team: String,
    },
}

/// Verify a flag
///
/// It needs no instance, so it works after the team's has gone.
#[utoipa::path(
    post,
    path = "/api/v1/flags/verify",
    request_body = Submission,
    responses(
        (status = OK, description = "The verdict", body = Verdict),
        (status = NOT_FOUND, description = "There is no such template, or it has no flag: not_found", body = Error),
    )
)]
pub(super) async fn verify_flag(
    State(app): State<Arc<App>>,
    _: NoQuery,
    Body(Submission { template, team, flag }): Body<Submission>,
) -> Result<Json<Verdict>, Error> {
    if team.is_empty() {
        return Err(Error::invalid("team is empty; name the team that hands the flag in"));
    }
    let recipe = Recipe::of(&*app.mirror().await?.template(&template).await?).ok_or_else(|| {
        Error::refused(Code::NotFound, format!("the template {template:?} has no flagSecretRef"))
    })?;
    let verdict = recipe.verify(&read(&app, recipe.secret()).await?, &team, &flag);
    Ok(Json(match verdict.map_err(unavailable)? {
        flag::Verdict::Correct => Verdict::Correct,
        flag::Verdict::Wrong => Verdict::Wrong,
        flag::Verdict::OtherTeam(team) => Verdict::OtherTeam { team },
    }))
}

async fn read(app: &App, name: &str) -> Result<Secret, Error> {
    if !kimo_core::names::is_object_name(name) {
        return Err(unavailable("the template's flagSecretRef cannot name a Secret"));
    }
    let secrets = Request::new(Secret::url_path(&(), Some(&app.namespace)));
    let request = secrets.get(name, &GetParams::default()).map_err(ClientError::from)?;
    match app.client.send(&request).await {
        // Serde's own error could quote the data.
        Ok(reply) => serde_json::from_slice(&reply.value)
            .map_err(|_| unavailable(format!("the flag Secret {name:?} cannot be read"))),
        Err(ClientError::Refused { code: Code::NotFound, .. }) => {
            Err(unavailable(format!("the flag Secret {name:?} does not exist")))
        }
        Err(ClientError::Forbidden(_)) => Err(unavailable(format!(
            "the API may not read Secrets in {:?}; bind the ClusterRole kimo-api-flags to it there",
            app.namespace
        ))),
        Err(error) => Err(error.into()),
    }
}

/// Never a verdict: a right flag must not count as wrong for an organiser's slip.
fn unavailable(cause: impl std::fmt::Display) -> Error {
    Error::unavailable("flag_unavailable", cause)
}
