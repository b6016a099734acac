//! Status conditions.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::lenient;
use crate::values::cause::Cause;
use crate::values::time::{self, Time};

/// One aspect of an object's state, in the form that `kubectl wait` understands.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Condition {
    /// What the condition is about, such as Ready.
    pub r#type: String,
    /// True or False.
    pub status: String,
    /// Why, as one CamelCase word.
    pub reason: String,
    /// Why, for people.
    pub message: String,
    /// When the status last changed.
    #[serde(deserialize_with = "lenient", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub last_transition_time: Option<Time>,
    /// The generation of the spec that the condition describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
}

impl Condition {
    pub(crate) const READY: &str = "Ready";
    pub(crate) const FINISHED: &str = "Finished";

    /// Sets one of `conditions`. Its time moves only if its status does.
    pub(crate) fn set(conditions: &mut Vec<Self>, kind: &str, holds: bool, why: &Cause, now: Time) {
        let index = conditions.iter().position(|c| c.r#type == kind).unwrap_or_else(|| {
            conditions.push(Self { r#type: kind.to_owned(), ..Self::default() });
            conditions.len() - 1
        });
        let condition = &mut conditions[index];
        let status = if holds { "True" } else { "False" };
        if condition.status != status || condition.last_transition_time.is_none() {
            status.clone_into(&mut condition.status);
            condition.last_transition_time = Some(time::round_down(now));
        }
        condition.reason.clone_from(&why.reason);
        condition.message.clone_from(&why.message);
    }

    pub(crate) fn remove(conditions: &mut Vec<Self>, kind: &str) {
        conditions.retain(|condition| condition.r#type != kind);
    }

    /// Marks all of `conditions` as current for a generation.
    pub(crate) fn observe(conditions: &mut [Self], generation: Option<i64>) {
        for condition in conditions {
            condition.observed_generation = generation;
        }
    }

    /// Since when one of `conditions` has been true, if it is.
    pub(crate) fn true_since(conditions: &[Self], kind: &str) -> Option<Time> {
        conditions.iter().find(|c| c.r#type == kind && c.status == "True")?.last_transition_time
    }
}
