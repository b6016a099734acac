//! Admission's record of the changes that users make to a started instance's deadline.
//!
//! It is a list, as several changes can be stored before the controller looks.

use serde::{Deserialize, Serialize};

use crate::context::RuleContext;
use crate::instance::deadline;
use crate::policy;
use crate::resources::ChallengeInstance;
use crate::resources::keys::{self, DEADLINE_CHANGES_ANNOTATION};
use crate::values::printable;
use crate::values::time::Time;

/// How many changes can wait for a controller that is down.
const MAX_CHANGES: usize = 16;

/// It is stored, so its JSON must stay readable.
#[derive(Debug, Default, Deserialize, Serialize)]
#[serde(default)]
struct Record {
    /// How many changes of the whole life moved the deadline later.
    extensions: u64,
    changes: Vec<DeadlineChange>,
}

/// One update that moved the deadline. `None` stands for no deadline.
#[derive(Debug, Deserialize, Serialize)]
pub(super) struct DeadlineChange {
    /// The generation that the update gave the instance.
    pub(super) generation: i64,
    pub(super) user: String,
    pub(super) from: Option<Time>,
    pub(super) to: Option<Time>,
}

impl Record {
    fn of(instance: &ChallengeInstance) -> Self {
        keys::annotation(&instance.metadata, DEADLINE_CHANGES_ANNOTATION)
            .and_then(|text| serde_json::from_str(text).ok())
            .unwrap_or_default()
    }
}

/// The value of [`DEADLINE_CHANGES_ANNOTATION`] once `user` has updated `old` to `new`, if that moves
/// the deadline of a started instance.
pub(crate) fn record(
    old: &ChallengeInstance,
    new: &ChallengeInstance,
    user: &str,
    ctx: RuleContext,
) -> Option<String> {
    let (from, to) = (deadline::of(old, ctx), deadline::of(new, ctx));
    if old.status().started_at.is_none() || old.is_over() || from == to {
        return None;
    }
    let mut changes = since(old, old.status().observed_generation);
    let generation = old.metadata.generation.unwrap_or_default().saturating_add(1);
    changes.push(DeadlineChange { generation, user: user.to_owned(), from, to });
    changes.drain(..changes.len().saturating_sub(MAX_CHANGES));
    let is_later = to.unwrap_or(Time::MAX_UTC) > from.unwrap_or(Time::MAX_UTC);
    let extensions = extensions(old).saturating_add(is_later.into());
    Some(printable::json(&Record { extensions, changes }))
}

/// The recorded changes that came after `generation`, oldest first.
pub(super) fn since(instance: &ChallengeInstance, generation: Option<i64>) -> Vec<DeadlineChange> {
    let mut changes = Record::of(instance).changes;
    changes.retain(|change| Some(change.generation) > generation);
    changes
}

/// How often users have moved the deadline later. The count that policies go by leaves out exempt
/// users, but it also covers the time before an upgrade or a restore.
pub(super) fn extensions(instance: &ChallengeInstance) -> u64 {
    Record::of(instance).extensions.max(policy::extensions::count(instance))
}
