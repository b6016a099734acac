//! The CustomResourceDefinitions, generated from the types.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition, JSON, JSONSchemaProps, JSONSchemaPropsOrArray, JSONSchemaPropsOrBool,
};
use kube::CustomResourceExt;
use serde_json::json;

use super::{ChallengeInstance, ChallengeSet, ChallengeTemplate, LifecyclePolicy};

/// Deleting a CRD deletes every object of its kind, so these tell Argo CD, Helm and Flux never to.
const KEEP: [(&str, &str); 3] = [
    ("argocd.argoproj.io/sync-options", "Prune=false,Delete=false"),
    ("helm.sh/resource-policy", "keep"),
    ("kustomize.toolkit.fluxcd.io/prune", "disabled"),
];

/// The definition of each of KIMO's kinds.
pub fn crds() -> Vec<CustomResourceDefinition> {
    vec![
        crd::<ChallengeTemplate>(),
        crd::<ChallengeInstance>(),
        crd::<ChallengeSet>(),
        crd::<LifecyclePolicy>(),
    ]
}

/// The schema of the spec of `K`.
pub(crate) fn of_spec<K: CustomResourceExt>() -> JSONSchemaProps {
    roots(&mut crd::<K>())
        .find_map(|root| root.properties.take()?.remove("spec"))
        .unwrap_or_default()
}

fn crd<K: CustomResourceExt>() -> CustomResourceDefinition {
    let mut crd = K::crd();
    crd.metadata.annotations = Some(KEEP.map(|(key, value)| (key.into(), value.into())).into());
    for root in roots(&mut crd) {
        *root = types_only(std::mem::take(root));
        root.x_kubernetes_preserve_unknown_fields = Some(true);
        if let Some(spec) = root.properties.as_mut().and_then(|fields| fields.get_mut("spec")) {
            // An object with no spec would not decode, and the controller could not say what it lacks.
            spec.default = Some(JSON(json!({})));
            keep_unknown_fields(spec);
        }
        if let Some(status) = root.properties.as_mut().and_then(|fields| fields.get_mut("status")) {
            // To kstatus, an object with no status is healthy, and one with this has not been seen.
            status.default = Some(JSON(json!({"observedGeneration": -1})));
        }
    }
    for version in &mut crd.spec.versions {
        version.selectable_fields.take_if(|fields| fields.is_empty());
    }
    crd.spec.names.short_names.take_if(|names| names.is_empty());
    crd
}

fn roots(crd: &mut CustomResourceDefinition) -> impl Iterator<Item = &mut JSONSchemaProps> {
    crd.spec.versions.iter_mut().filter_map(|v| v.schema.as_mut()?.open_api_v3_schema.as_mut())
}

/// Keeps types and descriptions, and drops every other constraint.
///
/// The API server answers a broken constraint with 422, on which `kubectl apply --force` and Flux
/// with `force` delete the object and create it again. The webhook checks the rest and answers 400.
fn types_only(schema: JSONSchemaProps) -> JSONSchemaProps {
    let inner = |schema: Box<JSONSchemaProps>| Box::new(types_only(*schema));
    JSONSchemaProps {
        description: schema.description.as_deref().map(unwrap_lines),
        x_kubernetes_preserve_unknown_fields: schema.type_.is_none().then_some(true),
        type_: schema.type_,
        properties: (schema.properties).map(|fields| {
            fields.into_iter().map(|(name, field)| (name, types_only(field))).collect()
        }),
        items: match schema.items {
            Some(JSONSchemaPropsOrArray::Schema(item)) => {
                Some(JSONSchemaPropsOrArray::Schema(inner(item)))
            }
            other => other,
        },
        additional_properties: match schema.additional_properties {
            Some(JSONSchemaPropsOrBool::Schema(value)) => {
                Some(JSONSchemaPropsOrBool::Schema(inner(value)))
            }
            other => other,
        },
        ..JSONSchemaProps::default()
    }
}

/// Lets a misspelt field reach the webhook. The API server would answer it with 422 too, or for a
/// lenient client drop it without a word.
fn keep_unknown_fields(schema: &mut JSONSchemaProps) {
    if let Some(fields) = &mut schema.properties {
        schema.x_kubernetes_preserve_unknown_fields = Some(true);
        fields.values_mut().for_each(keep_unknown_fields);
    }
    if let Some(JSONSchemaPropsOrArray::Schema(item)) = &mut schema.items {
        keep_unknown_fields(item);
    }
}

/// `kubectl explain` wraps text itself, so the line breaks of a doc comment would show.
fn unwrap_lines(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    fn visit(path: &str, schema: &Value, described: bool) {
        let allowed = ["type", "description", "properties", "items", "additionalProperties"];
        for keyword in schema.as_object().unwrap().keys() {
            let harmless =
                ["x-kubernetes-preserve-unknown-fields", "default"].contains(&&**keyword);
            assert!(harmless || allowed.contains(&&**keyword), "{path} has {keyword}");
        }
        assert!(!described || schema["description"].is_string(), "{path} has no description");
        for (name, field) in schema["properties"].as_object().into_iter().flatten() {
            visit(&format!("{path}.{name}"), field, true);
        }
        for inner in ["items", "additionalProperties"].into_iter().filter_map(|k| schema.get(k)) {
            visit(&format!("{path}[]"), inner, false);
        }
    }

    #[test]
    fn every_field_has_a_description_and_no_constraint_but_its_type() {
        for mut crd in crds() {
            let root = serde_json::to_value(roots(&mut crd).next().unwrap()).unwrap();
            assert!(root["properties"]["spec"]["properties"].is_object());
            visit(&crd.spec.names.kind, &root, true);
        }
    }
}
