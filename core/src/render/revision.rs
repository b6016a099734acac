//! The parts of an instance whose change calls for a new pod.

use std::collections::BTreeMap;

use serde_json::json;

use crate::resources::keys::{self, RESTART_ANNOTATION, RESTARTED_BY_ANNOTATION};
use crate::resources::{ChallengeInstance, Phase};
use crate::values::names;

/// Changes when the instance needs a new pod. The template is no part of it, so that editing one
/// restarts nothing. Running workloads store it: a new formula would restart them all.
pub(crate) fn revision(instance: &ChallengeInstance) -> Option<String> {
    let env = overrides(instance);
    let restart = keys::annotation(&instance.metadata, RESTART_ANNOTATION).unwrap_or_default();
    (!env.is_empty() || !restart.is_empty())
        .then(|| names::hash(&format!("{}{restart}", json!(env))))
}

/// The reason in the status of an instance whose new pods are on their way.
pub const RESTARTING: &str = "Restarting";

/// Whether a restart or a change of `env` has been stored, and not all the new pods are ready yet.
/// It is right before the controller has seen the request, too.
pub fn is_restarting(instance: &ChallengeInstance) -> bool {
    if !instance.is_live() || instance.phase() == Phase::Finished {
        return false;
    }
    match &instance.status().ready_revision {
        Some(ready) => ready != status_revision(revision(instance).as_deref()),
        // An earlier release launched it, and recorded no revision.
        None => keys::annotation(&instance.metadata, RESTARTED_BY_ANNOTATION).is_some(),
    }
}

/// How `status.readyRevision` spells a [`revision`].
pub(crate) fn status_revision(revision: Option<&str>) -> &str {
    revision.unwrap_or("initial")
}

pub(super) fn overrides(instance: &ChallengeInstance) -> BTreeMap<&str, &str> {
    instance.spec.env.iter().map(|var| (var.name.as_str(), var.value.as_str())).collect()
}
