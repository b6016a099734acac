//! How a flag gets into a pod: always by a Secret, so that no spec holds it.

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use serde_json::{Value, json};

use super::{Blueprint, Child, Kind, REVISION_ANNOTATION, Wiring, marks, metadata, revision};
use crate::flag::{Recipe, Unusable};
use crate::{ChallengeInstance, ChallengeTemplate, Flag, TemplateSpec, names};

/// What a [`Blueprint`] of a Secret still lacks.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Order {
    recipe: Recipe,
    team: String,
}

/// The Secret for the team's own flag, if the template gives one and `children` lack it.
pub(crate) fn missing_flag(
    instance: &ChallengeInstance,
    template: &ChallengeTemplate,
    children: &[Child],
) -> Option<Blueprint> {
    template.spec.flag.as_ref().filter(|flag| flag.per_team)?;
    let name = own_secret(instance);
    if children.iter().any(|child| child.kind() == Kind::Secret && child.name == name) {
        return None;
    }
    let mut metadata = metadata(instance, marks(instance, &Wiring::default()));
    metadata.name = Some(name.clone());
    let edition = (REVISION_ANNOTATION.to_owned(), edition(instance, &template.spec));
    metadata.annotations.get_or_insert_default().extend([edition]);
    // Not immutable: a kubelet would keep the old flag for a new pod that follows at once.
    let object = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata});
    let order = Order { recipe: Recipe::of(template)?, team: instance.spec.team.clone() };
    Some(Blueprint { kind: Kind::Secret, name, object, order: Some(Box::new(order)) })
}

/// Whether `child` holds a flag that the instance's next pod should not get. The key may have changed
/// unseen, so every restart makes the flag anew.
pub(crate) fn is_stale_flag(
    child: &Child,
    instance: &ChallengeInstance,
    template: &TemplateSpec,
) -> bool {
    child.kind() == Kind::Secret
        && child.revision.as_ref().is_some_and(|own| *own != edition(instance, template))
}

fn edition(instance: &ChallengeInstance, template: &TemplateSpec) -> String {
    names::hash(&json!([revision(instance), template.flag_secret(), template.flag]).to_string())
}

impl Blueprint {
    /// The name of the Secret that [`Self::completed_from`] needs, if the object is incomplete.
    pub fn source(&self) -> Option<&str> {
        Some(self.order.as_ref()?.recipe.secret())
    }

    /// The whole object. It may hold a flag, so it belongs in no log.
    pub fn completed_from(&self, source: &Secret) -> Result<Value, Unusable> {
        let mut object = self.object.clone();
        if let Some(order) = &self.order {
            let flag = ByteString(order.recipe.flag(source, &order.team)?);
            object["data"] = json!({Flag::DEFAULT_KEY: flag});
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
    key: &'a str,
}

impl<'a> Delivery<'a> {
    const VOLUME: &'static str = "flag";

    pub(super) fn of(instance: &ChallengeInstance, template: &'a TemplateSpec) -> Option<Self> {
        let flag = template.flag.as_ref()?;
        Some(if flag.per_team {
            Self { flag, secret: own_secret(instance), key: Flag::DEFAULT_KEY }
        } else {
            Self { flag, secret: template.flag_secret()?.to_owned(), key: flag.key() }
        })
    }

    pub(super) fn variable(&self, container: &str) -> Option<Value> {
        let name = self.flag.variable().filter(|_| self.flag.is_for(container))?;
        let source = json!({"secretKeyRef": {"name": self.secret, "key": self.key}});
        Some(json!({"name": name, "valueFrom": source}))
    }

    pub(super) fn mount(&self, container: &str) -> Option<Value> {
        let path = self.flag.file.as_ref().filter(|_| self.flag.is_for(container))?;
        Some(json!({"name": Self::VOLUME, "mountPath": path, "subPath": "flag", "readOnly": true}))
    }

    pub(super) fn volume(&self) -> Option<Value> {
        let secret =
            json!({"secretName": self.secret, "items": [{"key": self.key, "path": "flag"}]});
        self.flag.file.as_ref().map(|_| json!({"name": Self::VOLUME, "secret": secret}))
    }
}
