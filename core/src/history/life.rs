//! The record of a life that has ended.

use serde::{Deserialize, Serialize};

use super::deadline_changes;
use crate::resources::ChallengeInstance;
use crate::values::time::Time;

/// One life of an instance. The Event that ends it has this as JSON in
/// [`LIFE_ANNOTATION`](super::LIFE_ANNOTATION), so that JSON must stay readable.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Life {
    /// The instance's name.
    pub name: String,
    /// The name of its template.
    pub challenge: String,
    /// Its team, as it was written.
    pub team: String,
    /// Its player, if it had one.
    pub player: Option<String>,
    /// When its pod was first ready, if it ever was.
    pub started_at: Option<Time>,
    /// When it expired, failed or was deleted.
    pub ended_at: Time,
    /// Why it ended, as one CamelCase word: Expired, Stopped, Deleted, or the reason of a failure.
    pub cause: String,
    /// How often a user moved its deadline later.
    pub extensions: u64,
}

impl Life {
    pub(super) fn of(instance: &ChallengeInstance, ended_at: Time, cause: &str) -> Self {
        let spec = &instance.spec;
        Self {
            name: instance.metadata.name.clone().unwrap_or_default(),
            challenge: spec.template_ref.clone(),
            team: spec.team.clone(),
            player: Some(spec.player.clone()).filter(|player| !player.is_empty()),
            started_at: instance.status().started_at,
            ended_at,
            cause: cause.to_owned(),
            extensions: deadline_changes::extensions(instance),
        }
    }
}
