//! What all writes to an instance have in common.

use http::StatusCode;
use kimo_core::{ChallengeInstance, Code, names};
use kube::api::{Patch, PatchParams};
use serde_json::Value;

use crate::retry::Delay;
use crate::{Client, Error, Reply, address, listing};

/// Whether a write is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// It is.
    Store,
    /// The API server and admission judge it as usual, and nothing is stored.
    DryRun,
}

impl Effect {
    pub(crate) fn patch_params(self) -> PatchParams {
        PatchParams {
            field_manager: Some(names::FIELD_MANAGER.to_owned()),
            dry_run: self == Self::DryRun,
            ..PatchParams::default()
        }
    }
}

impl Client {
    /// Sends a merge patch. With a `metadata.uid` in it, it cannot land on a successor.
    pub(crate) async fn patch(
        &self,
        namespace: &str,
        name: &str,
        patch: &Value,
        effect: Effect,
    ) -> Result<Reply<ChallengeInstance>, Error> {
        let params = effect.patch_params();
        let write =
            address::instance(namespace, name)?.patch(name, &params, &Patch::Merge(patch))?;
        let was_seen = patch["metadata"]["uid"].is_string();
        let reply = self.send_traced(&write).await.map_err(|(error, delay)| match error {
            // The API server takes another UID for an attempt to change it.
            Error::Cluster { status: StatusCode::UNPROCESSABLE_ENTITY, message }
                if message.contains("metadata.uid") =>
            {
                relaunched(name)
            }
            other => explain_lateness(other, (namespace, name), was_seen, delay),
        })?;
        written(reply)
    }
}

/// Adds to the failure of a patch that its instance ended on the way, if so, and what held it up.
fn explain_lateness(
    error: Error,
    (namespace, name): (&str, &str),
    was_seen: bool,
    delay: Option<Delay>,
) -> Error {
    let existed = was_seen || delay.as_ref().is_some_and(|delay| delay.reached_admission);
    let outage = delay.map(|Delay { cause, length, .. }| {
        format!(". The request was held up for {:.1}s: {cause}", length.as_secs_f32())
    });
    let instance = format!("instance {name:?} in the namespace {namespace:?}");
    match (error, outage) {
        (Error::Refused { code: Code::NotFound, .. }, outage) if existed => {
            let outage = outage.unwrap_or_default();
            Error::Gone(format!("the {instance} ended or was deleted meanwhile{outage}"))
        }
        (Error::Refused { code: Code::NotFound, .. }, Some(outage)) => Error::Gone(format!(
            "there is no {instance}; if there was, it ended or was deleted meanwhile{outage}"
        )),
        (Error::Refused { code: code @ Code::InstanceExpired, message }, Some(outage)) => {
            Error::Refused { code, message: message + &outage }
        }
        (other, _) => other.about(namespace, name),
    }
}

/// Makes a write recognisable, so that a retry of it is not taken for a second one.
pub(crate) fn unique_id() -> String {
    format!("{:016x}", fastrand::u64(..))
}

/// The write has succeeded, so a reply that cannot be read must not look like a refusal.
pub(crate) fn written(reply: Reply<Vec<u8>>) -> Result<Reply<ChallengeInstance>, Error> {
    reply.try_map(|body| {
        listing::decode("instance", &body).map_err(|error| Error::OutcomeUnknown(Box::new(error)))
    })
}

pub(crate) fn relaunched(name: &str) -> Error {
    let message =
        format!("{name:?} was relaunched meanwhile, and the new instance was not touched");
    Error::Gone(message)
}
