//! How a flag gets into a pod: always by a Secret, so that no spec holds it.
//!
//! That Secret is the instance's own, for a static flag too. So a container that restarts reads the
//! same flag again, whatever has happened to the template and its Secret.

use k8s_openapi::api::core::v1::{EnvVar, Secret, SecretKeySelector};
use kube::ResourceExt;
use serde_json::{Value, json};

use super::{Child, DesiredObject, NetworkSpec, labels_and_annotations, metadata, revision};
use crate::ctf::flag::{Issued, Recipe, Unusable};
use crate::resources::keys::REVISION_ANNOTATION;
use crate::resources::{ChallengeInstance, ChallengeTemplate, ChildKind, Flag, TemplateSpec};
use crate::values::names;

/// What a [`DesiredObject`] of a Secret still lacks.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Order {
    recipe: Recipe,
    team: String,
    /// Whether the pod cannot start without the flag.
    is_required: bool,
    /// Whether the Secret exists, and is to be updated.
    is_renewal: bool,
}

/// The instance's own Secret, if the template has a flag and `children` lack that Secret.
pub(crate) fn missing_flag(
    instance: &ChallengeInstance,
    template: &ChallengeTemplate,
    children: &[Child],
) -> Option<DesiredObject> {
    template.spec.flag_secret()?;
    if find_secret(instance, children).is_some() {
        return None;
    }
    desired(instance, template, false)
}

/// The update of the instance's own Secret that must come before its next pod, if any must. The
/// template's Secret may have changed unseen, so every restart makes the flag anew.
pub(crate) fn renewed_flag(
    instance: &ChallengeInstance,
    template: &ChallengeTemplate,
    children: &[Child],
) -> Option<DesiredObject> {
    let secret = find_secret(instance, children).filter(|secret| !secret.terminating)?;
    if secret.revision == Some(edition(instance, &template.spec)) {
        return None;
    }
    desired(instance, template, true)
}

fn find_secret<'a>(instance: &ChallengeInstance, children: &'a [Child]) -> Option<&'a Child> {
    let name = own_secret(instance);
    children.iter().find(|child| child.kind() == ChildKind::Secret && child.name == name)
}

fn desired(
    instance: &ChallengeInstance,
    template: &ChallengeTemplate,
    is_renewal: bool,
) -> Option<DesiredObject> {
    let order = Order {
        recipe: Recipe::of(template)?,
        team: instance.spec.team.clone(),
        is_required: is_required(&template.spec),
        is_renewal,
    };
    let name = own_secret(instance);
    let mut metadata =
        metadata(instance, labels_and_annotations(instance, &NetworkSpec::default()));
    metadata.name = Some(name.clone());
    let edition = (REVISION_ANNOTATION.to_owned(), edition(instance, &template.spec));
    metadata.annotations.get_or_insert_default().extend([edition]);
    let object = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata});
    Some(DesiredObject { kind: ChildKind::Secret, name, object, order: Some(Box::new(order)) })
}

/// Changes with each restart, and with each part of the template that bears on the flag.
fn edition(instance: &ChallengeInstance, template: &TemplateSpec) -> String {
    let parts =
        json!([revision(instance), template.flag_secret(), template.flag, is_required(template)]);
    names::hash(&parts.to_string())
}

fn is_required(template: &TemplateSpec) -> bool {
    let mut variables = template.members().flat_map(|member| &member.container.env);
    template.flag.is_some()
        || variables
            .any(|it| static_flag_ref(it, template).is_some_and(|to| to.optional != Some(true)))
}

/// The `secretKeyRef` of `variable`, if it points at the template's static flag.
fn static_flag_ref<'a>(
    variable: &'a EnvVar,
    template: &TemplateSpec,
) -> Option<&'a SecretKeySelector> {
    let reference = variable.value_from.as_ref()?.secret_key_ref.as_ref()?;
    let key = match &template.flag {
        Some(flag) if flag.per_team => return None,
        Some(flag) => flag.key(),
        None => Flag::DEFAULT_KEY,
    };
    (reference.name == template.flag_secret()? && reference.key == key).then_some(reference)
}

/// One of the template's own variables. If it reads the static flag, it reads the instance's copy.
pub(super) fn pinned_variable(
    variable: &EnvVar,
    instance: &ChallengeInstance,
    template: &TemplateSpec,
) -> Value {
    let mut pinned = json!(variable);
    if static_flag_ref(variable, template).is_some() {
        let reference = &mut pinned["valueFrom"]["secretKeyRef"];
        reference["name"] = json!(own_secret(instance));
        reference["key"] = json!(Flag::DEFAULT_KEY);
    }
    pinned
}

impl DesiredObject {
    /// The name of the Secret that [`Self::completed_from`] needs, if the object is incomplete.
    pub fn source(&self) -> Option<&str> {
        Some(self.order.as_ref()?.recipe.secret())
    }

    /// Whether it updates the Secret of its name, which the instance owns already.
    pub fn is_renewal(&self) -> bool {
        self.order.as_ref().is_some_and(|order| order.is_renewal)
    }

    /// The whole object. A renewal keeps the flags of the `stored` Secret, and is conditional on
    /// its version. The result may hold a flag, so it belongs in no log.
    pub fn completed_from(
        &self,
        source: &Secret,
        stored: Option<&Secret>,
    ) -> Result<Value, Unusable> {
        let mut object = self.object.clone();
        let Some(order) = &self.order else { return Ok(object) };
        let mut issued = stored.map(Issued::of).unwrap_or_default();
        match order.recipe.flag(source, &order.team) {
            Ok(flag) => issued.issue(flag, order.recipe.is_static()),
            Err(unusable) if order.is_required => return Err(unusable),
            // No container needs the flag, so the launch goes on with none.
            Err(_) => {}
        }
        object["data"] = json!(issued.into_data());
        if let Some(stored) = stored {
            object["metadata"]["resourceVersion"] = json!(stored.resource_version());
        }
        Ok(object)
    }
}

fn own_secret(instance: &ChallengeInstance) -> String {
    format!("{}.flag", names::child_name(&instance.name_any()))
}

/// The flag of one pod.
pub(super) struct Delivery<'a> {
    flag: &'a Flag,
    secret: String,
}

impl<'a> Delivery<'a> {
    const VOLUME: &'static str = "flag";

    pub(super) fn of(instance: &ChallengeInstance, template: &'a TemplateSpec) -> Option<Self> {
        Some(Self { flag: template.flag.as_ref()?, secret: own_secret(instance) })
    }

    pub(super) fn variable(&self, container: &str) -> Option<Value> {
        let name = self.flag.variable().filter(|_| self.flag.is_for(container))?;
        let source = json!({"secretKeyRef": {"name": self.secret, "key": Flag::DEFAULT_KEY}});
        Some(json!({"name": name, "valueFrom": source}))
    }

    pub(super) fn mount(&self, container: &str) -> Option<Value> {
        let path = self.flag.file.as_ref().filter(|_| self.flag.is_for(container))?;
        Some(json!({"name": Self::VOLUME, "mountPath": path, "subPath": "flag", "readOnly": true}))
    }

    pub(super) fn volume(&self) -> Option<Value> {
        let secret = json!({"secretName": self.secret, "items": [{"key": Flag::DEFAULT_KEY, "path": "flag"}]});
        self.flag.file.as_ref().map(|_| json!({"name": Self::VOLUME, "secret": secret}))
    }
}
