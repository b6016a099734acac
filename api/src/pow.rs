//! Making a solution good once, across replicas and restarts.
//!
//! To spend a solution is to create a Lease that is named for it, which the API server lets exactly
//! one request do. The Lease goes once the puzzle has expired, as nobody accepts it then.

use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use chrono::Utc;
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use kimo_client::{Client, Error as ClientError};
use kimo_core::pow::{CLOCK_MARGIN, Solution, Terms};
use kimo_core::{ChallengeTemplate, Code};
use kube::Resource;
use kube::api::{DeleteParams, GetParams, ListParams, ObjectMeta, PostParams, Preconditions};
use kube::core::Request;

use crate::app::App;
use crate::auth::Keys;
use crate::error::Error;

/// On the Lease of a spent solution: when its puzzle expires, in seconds since 1970.
const EXPIRY_LABEL: &str = "kimo.io/puzzle-expiry";
const SWEEP_INTERVAL: Duration = Duration::from_mins(1);

/// The solution that a launch of `template` must spend, or `None` if it is free.
pub(crate) fn check(
    template: &ChallengeTemplate,
    keys: &Keys,
    challenge: Option<&str>,
    nonce: Option<u64>,
) -> Result<Option<Solution>, Error> {
    let Some(terms) = Terms::of(template)? else { return Ok(None) };
    let (challenge, nonce) = challenge
        .zip(nonce)
        .ok_or_else(|| refusal("this template needs both powChallenge and powNonce"))?;
    terms.check(&keys.for_puzzles(), challenge, nonce, Utc::now()).map(Some).map_err(refusal)
}

/// Runs `launch` if this request is the one to spend `solution`. A launch that is known not to have
/// happened gives the solution back.
pub(crate) async fn pay_for<T: Send + 'static>(
    app: &App,
    solution: Option<Solution>,
    launch: impl Future<Output = Result<T, ClientError>> + Send + 'static,
) -> Result<T, Error> {
    let Some(solution) = solution else { return Ok(launch.await?) };
    let spent = Spent::of(app);
    // A task of its own, or a caller that hangs up halfway would have paid for nothing.
    let purchase = tokio::spawn(async move {
        let receipt = spent.spend(&solution).await?;
        let outcome = launch.await;
        if outcome.as_ref().is_err_and(|error| !matches!(error, ClientError::OutcomeUnknown(_))) {
            spent.refund(receipt).await;
        }
        Ok(outcome?)
    });
    purchase.await.map_err(|error| Error::unavailable("outcome_unknown", error))?
}

/// Forgets solutions whose puzzles have expired, for as long as the process runs.
pub(crate) async fn sweep(app: Arc<App>) {
    loop {
        if let Err(error) = Spent::of(&app).forget_expired().await {
            tracing::warn!(%error, "cannot delete the Leases of expired puzzles");
        }
        tokio::time::sleep(SWEEP_INTERVAL).await;
    }
}

fn refusal(problem: impl std::fmt::Display) -> Error {
    let message = format!("{problem}; solve a puzzle from GET /api/v1/pow/challenge?template=NAME");
    Error::new(StatusCode::PRECONDITION_REQUIRED, "pow_required", message)
}

/// The Leases of spent solutions.
struct Spent {
    client: Client,
    leases: Request,
}

impl Spent {
    fn of(app: &App) -> Self {
        let leases = Request::new(Lease::url_path(&(), Some(&kimo_runtime::system_namespace())));
        Self { client: app.client.clone(), leases }
    }

    /// Returns the metadata of this request's own Lease.
    async fn spend(&self, solution: &Solution) -> Result<ObjectMeta, Error> {
        let name = format!("kimo-pow-{}", solution.id);
        let expiry = (EXPIRY_LABEL.to_owned(), solution.expires_at.timestamp().to_string());
        let holder_identity = Some(format!("{:032x}", fastrand::u128(..)));
        let own = Lease {
            metadata: ObjectMeta {
                name: Some(name.clone()),
                labels: Some([expiry].into()),
                ..ObjectMeta::default()
            },
            spec: Some(LeaseSpec { holder_identity, ..LeaseSpec::default() }),
        };
        let body = serde_json::json!(own).to_string().into();
        let failure = match self.call(self.leases.create(&PostParams::default(), body)).await {
            Ok(created) => return Ok(created.metadata),
            // Whatever became of the Lease, nothing has been launched.
            Err(ClientError::OutcomeUnknown(last)) => *last,
            Err(failure) => failure,
        };
        // After a lost reply, the Lease that is in the way may be this very request's.
        let was_taken = matches!(failure, ClientError::Cluster { status, .. } if status == 409);
        let holder = |lease: &Lease| lease.spec.as_ref()?.holder_identity.clone();
        match self.call(self.leases.get(&name, &GetParams::default())).await {
            Ok(found) if holder(&found) == holder(&own) => Ok(found.metadata),
            Ok(_) => Err(refusal("powChallenge has been used")),
            Err(ClientError::Refused { code: Code::NotFound, .. }) if was_taken => {
                Err(refusal("powChallenge was in use by another request"))
            }
            Err(unread) if was_taken => Err(Error::unavailable(unread.code(), unread)),
            Err(_) => Err(Error::unavailable(failure.code(), failure)),
        }
    }

    /// By UID, so that a retry cannot delete the Lease of whoever spends the solution next.
    async fn refund(&self, receipt: ObjectMeta) {
        let preconditions = Preconditions { uid: receipt.uid, resource_version: None };
        let params = DeleteParams::default().preconditions(preconditions);
        let deletion = self.leases.delete(&receipt.name.unwrap_or_default(), &params);
        if let Err(error) = self.send(deletion).await {
            tracing::warn!(%error, "the solution of a refused launch may stay spent");
        }
    }

    async fn forget_expired(&self) -> Result<(), ClientError> {
        let selector = format!("{EXPIRY_LABEL}<{}", (Utc::now() - CLOCK_MARGIN).timestamp());
        let expired = ListParams::default().labels(&selector);
        self.send(self.leases.delete_collection(&DeleteParams::default(), &expired)).await.map(drop)
    }

    async fn call(&self, request: Built) -> Result<Lease, ClientError> {
        self.client.send_for("Lease", &request?).await
    }

    async fn send(&self, request: Built) -> Result<Vec<u8>, ClientError> {
        Ok(self.client.send(&request?).await?.value)
    }
}

type Built = Result<axum::http::Request<Vec<u8>>, kube::core::request::Error>;
