//! Handing out puzzles.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::{HeaderMap, HeaderName, header};
use chrono::Utc;
use kimo_core::pow::Terms;
use kimo_core::time;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::app::App;
use crate::auth;
use crate::error::Error;
use crate::extract::Query;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct PuzzleQuery {
    /// The template that is to be launched.
    template: String,
}

/// What a launch costs.
#[derive(Serialize, ToSchema)]
#[serde(untagged)]
pub(super) enum Work {
    /// A puzzle, which is good for one launch of that template.
    Puzzle {
        /// Goes back as powChallenge, exactly as it is.
        challenge: String,
        /// How many leading zero bits SHA-256 of `challenge:nonce` needs, with the nonce in decimal.
        #[schema(maximum = 256)]
        difficulty: u32,
        /// From when a solution is too late.
        #[serde(rename = "expiresAt")]
        #[schema(format = DateTime)]
        expires_at: String,
    },
    /// The template asks for no work.
    Free {
        /// Always false.
        required: bool,
    },
}

/// Get a proof-of-work puzzle
///
/// Nothing is stored until a solution is used, and any replica takes it.
#[utoipa::path(
    get,
    path = "/api/v1/pow/challenge",
    params(PuzzleQuery),
    responses(
        (status = OK, description = "A new puzzle, or that none is needed", body = Work),
        (status = NOT_FOUND, description = "There is no such template: not_found", body = Error),
    )
)]
pub(super) async fn get_puzzle(
    State(app): State<Arc<App>>,
    headers: HeaderMap,
    Query(query): Query<PuzzleQuery>,
) -> Result<([(HeaderName, &'static str); 1], Json<Work>), Error> {
    let template = app.reader().await?.template(&query.template).await?;
    let work = Terms::of(&template)?.map_or(Work::Free { required: false }, |terms| {
        let puzzle = terms.issue(&auth::puzzle_key(&headers), fastrand::u128(..), Utc::now());
        Work::Puzzle {
            challenge: puzzle.challenge,
            difficulty: puzzle.difficulty,
            expires_at: time::format(puzzle.expires_at),
        }
    });
    // A cache on the way would give two players one puzzle.
    Ok(([(header::CACHE_CONTROL, "no-store")], Json(work)))
}
