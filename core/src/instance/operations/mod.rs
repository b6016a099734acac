//! The definition of an instance: making one, copying it, and putting it back.
//!
//! A copy never has the memory or the disk of the original, nor its deadline.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use kube::core::ObjectMeta;
use serde_json::{Value, json};

use super::extension;
use crate::context::RuleContext;
use crate::resources::keys::RESTART_ANNOTATION;
use crate::resources::{ChallengeInstance, InstanceSpec, Phase, tracking};
use crate::validation;
use crate::validation::expiry::{duration_error, time_error};
use crate::values::error::{Code, Denial, FieldError, quote};
use crate::values::names;
use crate::values::time::Time;

/// Who a new instance is for, and when it ends if not by its template's TTL.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Launch {
    /// The team, as any text.
    pub team: String,
    /// The player, as any text; empty for none.
    pub player: String,
    /// Its `ttlOverride`.
    pub ttl: Option<String>,
    /// Its `expiresAt`.
    pub expires_at: Option<String>,
}

impl Launch {
    /// For a team, on the template's TTL.
    pub fn for_team(team: impl Into<String>) -> Self {
        Self { team: team.into(), ..Self::default() }
    }

    /// An instance of `template`, with the first of its [`names`].
    pub fn instance(&self, template: &str) -> Result<ChallengeInstance, Denial> {
        let spec = InstanceSpec { template_ref: template.to_owned(), ..InstanceSpec::default() };
        self.complete(ChallengeInstance::new("", spec))
    }

    /// A copy of the definition of `original`, with the first of its [`names`].
    pub fn fork(&self, original: &ChallengeInstance) -> Result<ChallengeInstance, Denial> {
        self.complete(snapshot(original))
    }

    fn complete(&self, mut instance: ChallengeInstance) -> Result<ChallengeInstance, Denial> {
        let errors = duration_error("the TTL", self.ttl.as_deref());
        let errors = errors.into_iter().chain(time_error("the time", self.expires_at.as_deref()));
        Denial::unless_empty(errors.collect())?;
        let spec = &mut instance.spec;
        (spec.team, spec.player) = (self.team.clone(), self.player.clone());
        (spec.ttl_override, spec.expires_at) = (self.ttl.clone(), self.expires_at.clone());
        Denial::unless_empty(validation::instance::errors(spec))?;
        instance.metadata.name = names(spec).into_iter().next();
        Ok(instance)
    }
}

/// The names for a new instance, best first.
///
/// `template-team[-player]` comes first if it is valid. It may be taken, as the team `a-b` with the
/// player `c` spells it like `a` with `b-c`. The last name is this template's, team's and player's alone.
pub fn names(spec: &InstanceSpec) -> Vec<String> {
    let mut parts = vec![spec.template_ref.as_str(), &spec.team];
    parts.extend(Some(spec.player.as_str()).filter(|player| !player.is_empty()));
    let plain = parts.join("-");
    let unique = names::slug_with_hash_of(&plain, &json!(parts).to_string());
    let is_usable = names::child_name(&plain) == plain && !names::ends_in_hash(&plain);
    is_usable.then_some(plain).into_iter().chain([unique]).collect()
}

/// Whether two instances are of the same template, for the same team and player.
pub fn is_same_launch(a: &InstanceSpec, b: &InstanceSpec) -> bool {
    (&a.template_ref, &a.team, &a.player) == (&b.template_ref, &b.team, &b.player)
}

/// Whether a launch may delete `holder`, an earlier one of the same, to take its name.
pub fn check_replaceable(holder: &ChallengeInstance) -> Result<(), Denial> {
    let name =
        format!("the instance {}", quote(holder.metadata.name.as_deref().unwrap_or_default()));
    let problem = if let Some(tool) = tracking::tool(&holder.metadata)
        && !holder.is_deleted()
    {
        format!("is applied by {tool}; change or remove its manifest")
    } else if holder.is_over() {
        return Ok(());
    } else {
        format!("exists and is {}; extend, restart or stop it", holder.phase())
    };
    Err(FieldError::new(Code::AlreadyExists, name, problem).into())
}

/// What to tell whoever stops `instance`, if it must stay as a record because its tool would create
/// it again. Such an instance is stopped by [`Change::Stop`](extension::Change::Stop), not deleted.
pub fn stop_warning(instance: &ChallengeInstance) -> Option<String> {
    let name = quote(instance.metadata.name.as_deref().unwrap_or_default());
    let tool = tracking::tool(&instance.metadata)?;
    Some(format!(
        "the instance {name} is applied by {tool}, so it stays as a record; to let it run again, \
         delete it with kubectl"
    ))
}

/// The definition of `instance`, as a manifest that starts on its template's TTL in any namespace.
pub fn snapshot(instance: &ChallengeInstance) -> ChallengeInstance {
    let own = |labels_and_annotations: &Option<BTreeMap<String, String>>| {
        let mut labels_and_annotations = labels_and_annotations.clone()?;
        labels_and_annotations.retain(|key, _| !tracking::is_tool_mark(key));
        Some(labels_and_annotations)
            .filter(|labels_and_annotations| !labels_and_annotations.is_empty())
    };
    let ObjectMeta { name, labels, annotations, .. } = &instance.metadata;
    let metadata = ObjectMeta {
        name: name.clone(),
        labels: own(labels),
        annotations: own(annotations),
        ..ObjectMeta::default()
    };
    let mut spec = instance.spec.clone();
    (spec.ttl_override, spec.expires_at, spec.extended_until) = (None, None, None);
    spec.lifecycle.shutdown_time = None;
    ChallengeInstance { metadata, spec, status: None }
}

/// The merge patch that gives `instance` a fresh pod. `id` is unique to the request, and the same
/// on each retry.
pub fn restart(instance: &ChallengeInstance, id: &str, now: Time) -> Result<Value, Denial> {
    let no_pod = match instance.phase() {
        Phase::Pending => Some((Code::NotStarted, "has none yet; wait until it is launched")),
        Phase::Finished => {
            Some((Code::InstanceExpired, "has finished; stop it and launch a new one"))
        }
        _ => None,
    };
    let no_pod = no_pod.map(|(code, why)| {
        FieldError::new(code, "the pod", format!("cannot change, as the instance {why}"))
    });
    let error =
        extension::too_late("the pod", instance, RuleContext::status_only(), now).or(no_pod);
    Denial::unless_empty(error.into_iter().collect())?;
    // With the UID, the patch cannot land on a successor of the same name.
    Ok(json!({"metadata": {"uid": instance.metadata.uid, "annotations": {RESTART_ANNOTATION: id}}}))
}

/// The merge patch that gives `instance` the `env` of `snapshot` and a fresh pod. Its team and its
/// deadline stay.
pub fn restore(
    instance: &ChallengeInstance,
    snapshot: &InstanceSpec,
    id: &str,
    now: Time,
) -> Result<Value, Denial> {
    if snapshot.template_ref != instance.spec.template_ref {
        let (theirs, own) = (quote(&snapshot.template_ref), quote(&instance.spec.template_ref));
        let problem =
            format!("is of the template {theirs} and the instance of {own}; use one of {own}");
        return Err(FieldError::new(Code::InvalidRequest, "the snapshot", problem).into());
    }
    let mut patch = restart(instance, id, now)?;
    patch["spec"] = json!({"env": Some(&snapshot.env).filter(|env| !env.is_empty())});
    Ok(patch)
}
