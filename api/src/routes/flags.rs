//! Judging the flags that teams hand in.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use k8s_openapi::api::core::v1::Secret;
use kimo_client::Error as ClientError;
use kimo_core::flag::{self, Issued, Recipe};
use kimo_core::keys::{CHALLENGE_LABEL, UID_LABEL};
use kimo_core::render::Child;
use kimo_core::{Code, names};
use kube::Resource;
use kube::api::{GetParams, ListParams, ObjectList};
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
/// The template's present flag needs no instance. An earlier one counts while its instance runs.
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
    Body(submission): Body<Submission>,
) -> Result<Json<Verdict>, Error> {
    if submission.team.is_empty() {
        return Err(Error::invalid("team is empty; name the team that hands the flag in"));
    }
    let verdict = match by_template(&app, &submission).await {
        present @ (Ok(flag::Verdict::Wrong) | Err(_)) => {
            match by_instances(&app, &submission).await {
                Ok(flag::Verdict::Wrong) => present?,
                Ok(verdict) => verdict,
                // An API that may read no Secret must still say that a template has no flag.
                Err(Lookup::Forbidden) => present.and(Err(forbidden(&app)))?,
                Err(Lookup::Failed(error)) => return Err(error),
            }
        }
        Ok(verdict) => verdict,
    };
    Ok(Json(match verdict {
        flag::Verdict::Correct => Verdict::Correct,
        flag::Verdict::Wrong => Verdict::Wrong,
        flag::Verdict::OtherTeam(team) => Verdict::OtherTeam { team },
    }))
}

/// The verdict by what the template and its Secret say now.
async fn by_template(
    app: &App,
    Submission { template, team, flag }: &Submission,
) -> Result<flag::Verdict, Error> {
    let recipe = Recipe::of(&*app.reader().await?.template(template).await?).ok_or_else(|| {
        Error::refused(Code::NotFound, format!("the template {template:?} has no flagSecretRef"))
    })?;
    recipe.verify(&read(app, recipe.secret()).await?, team, flag).map_err(unavailable)
}

/// Why the flags of instances could not be looked up.
enum Lookup {
    Forbidden,
    Failed(Error),
}

impl From<ClientError> for Lookup {
    fn from(error: ClientError) -> Self {
        match error {
            ClientError::Forbidden(_) => Self::Forbidden,
            error => Self::Failed(error.into()),
        }
    }
}

/// The verdict by the flags that the template's running instances were given.
async fn by_instances(
    app: &App,
    Submission { template, team, flag }: &Submission,
) -> Result<flag::Verdict, Lookup> {
    let selector = format!("{UID_LABEL},{CHALLENGE_LABEL}={}", names::label_value(template));
    // From the API server's cache, as every wrong guess comes here. A flag that is too new to be in
    // it is the template's present one.
    let request = secrets(app).list(&ListParams::default().labels(&selector).match_any());
    let reply = app.client.send(&request.map_err(ClientError::from)?).await?;
    // Serde's own error could quote the data.
    let list: ObjectList<Secret> = serde_json::from_slice(&reply.value)
        .map_err(|_| Lookup::Failed(unavailable("the Secrets of instances cannot be read")))?;
    for secret in list {
        let issued = Issued::of(&secret);
        let Some(owner) = Child::from(&secret).owner.filter(|_| issued.contains(flag)) else {
            continue;
        };
        let holder = match app.client.instance(&app.namespace, &owner.name).await {
            Ok(reply) if reply.value.metadata.uid == Some(owner.uid) => reply.value,
            Ok(_) | Err(ClientError::Refused { code: Code::NotFound, .. }) => continue,
            Err(error) => return Err(error.into()),
        };
        let verdict = issued.verify(&holder, team, flag);
        if verdict != flag::Verdict::Wrong {
            return Ok(verdict);
        }
    }
    Ok(flag::Verdict::Wrong)
}

fn secrets(app: &App) -> Request {
    Request::new(Secret::url_path(&(), Some(&app.namespace)))
}

async fn read(app: &App, name: &str) -> Result<Secret, Error> {
    if !names::is_object_name(name) {
        return Err(unavailable("the template's flagSecretRef cannot name a Secret"));
    }
    let request = secrets(app).get(name, &GetParams::default()).map_err(ClientError::from)?;
    match app.client.send(&request).await {
        // Serde's own error could quote the data.
        Ok(reply) => serde_json::from_slice(&reply.value)
            .map_err(|_| unavailable(format!("the flag Secret {name:?} cannot be read"))),
        Err(ClientError::Refused { code: Code::NotFound, .. }) => {
            Err(unavailable(format!("the flag Secret {name:?} does not exist")))
        }
        Err(ClientError::Forbidden(_)) => Err(forbidden(app)),
        Err(error) => Err(error.into()),
    }
}

fn forbidden(app: &App) -> Error {
    unavailable(format!(
        "the API may not get and list Secrets in {:?}; bind the ClusterRole kimo-api-flags to it there",
        app.namespace
    ))
}

/// Never a verdict: a right flag must not count as wrong for an organiser's slip.
fn unavailable(cause: impl std::fmt::Display) -> Error {
    Error::unavailable("flag_unavailable", cause)
}
