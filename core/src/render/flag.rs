//! How a flag gets into a pod: always by a Secret, so that no spec holds it.
//!
//! That Secret is the instance's own, for a static flag too. So a container that restarts reads the
//! same flag again, whatever has happened to the template and its Secret.

use k8s_openapi::api::core::v1::{EnvVar, SecretKeySelector};
use kube::ResourceExt;
use serde_json::{Value, json};

use super::desired::{DesiredObject, FlagSource};
use super::metadata::{labels_and_annotations, metadata};
use super::network_spec::NetworkSpec;
use super::revision::revision;
use crate::ctf::flag::Recipe;
use crate::resources::keys::REVISION_ANNOTATION;
use crate::resources::{
    ChallengeInstance, ChallengeTemplate, ChildKind, Flag, TemplateSpec, file_mode,
};
use crate::values::names;

/// The instance's own Secret as its next pod needs it, if the template has a flag. The template's
/// Secret may have changed unseen, so every restart makes the flag anew.
pub(crate) fn flag_secret(
    instance: &ChallengeInstance,
    template: &ChallengeTemplate,
) -> Option<DesiredObject> {
    let source = FlagSource {
        recipe: Recipe::of(template)?,
        team: instance.spec.team.clone(),
        is_required: is_required(&template.spec),
    };
    let mut metadata =
        metadata(instance, labels_and_annotations(instance, &NetworkSpec::default()));
    metadata.name = Some(names::flag_secret_name(&instance.name_any()));
    let edition = (REVISION_ANNOTATION.to_owned(), edition(instance, &template.spec));
    metadata.annotations.get_or_insert_default().extend([edition]);
    let secret = DesiredObject::new(ChildKind::Secret, &metadata, &Value::Null);
    Some(DesiredObject { flag: Some(Box::new(source)), ..secret })
}

/// Changes with each restart, and with each part of the template that bears on the flag.
fn edition(instance: &ChallengeInstance, template: &TemplateSpec) -> String {
    let parts =
        json!([revision(instance), template.flag_secret(), template.flag, is_required(template)]);
    names::hash(&parts.to_string())
}

/// Whether any container gets the flag.
pub(super) fn is_delivered(template: &TemplateSpec) -> bool {
    let mut variables = template.members().flat_map(|member| &member.container.env);
    template.flag.is_some() || variables.any(|it| static_flag_ref(it, template).is_some())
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
        reference["name"] = json!(names::flag_secret_name(&instance.name_any()));
        reference["key"] = json!(Flag::DEFAULT_KEY);
    }
    pinned
}

/// The flag of one pod.
pub(super) struct Delivery<'a> {
    flag: &'a Flag,
    secret: String,
}

impl<'a> Delivery<'a> {
    const VOLUME: &'static str = "flag";

    pub(super) fn of(instance: &ChallengeInstance, template: &'a TemplateSpec) -> Option<Self> {
        Some(Self {
            flag: template.flag.as_ref()?,
            secret: names::flag_secret_name(&instance.name_any()),
        })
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
        let mode = self.flag.mode.as_deref().and_then(file_mode);
        let item = json!({"key": Flag::DEFAULT_KEY, "path": "flag", "mode": mode});
        let secret = json!({"secretName": self.secret, "items": [item]});
        self.flag.file.as_ref().map(|_| json!({"name": Self::VOLUME, "secret": secret}))
    }
}
