//! What kubectl and the API server demand of an object besides the verdict of admission: a kind
//! that they know, a name, and metadata that decodes.

use std::sync::LazyLock;

use kimo_core::{ChallengeInstance, Code, names, schema, suggest};
use kube::Resource;
use kube::core::ObjectMeta;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use crate::manifests::quote;

/// The most that the API server takes in one request.
const MAX_MEBIBYTES: usize = 3;

static METADATA: LazyLock<Value> = LazyLock::new(|| {
    let settings = SchemaSettings::default().with(|settings| settings.inline_subschemas = true);
    settings.into_generator().into_root_schema_for::<ObjectMeta>().into()
});
static CRDS: LazyLock<Vec<Value>> =
    LazyLock::new(|| schema::crds().iter().map(|crd| json!(crd.spec)).collect());

/// KIMO's kinds, in an order in which none bears on the verdict of an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum ResourceKind {
    Policy,
    Template,
    Set,
    Instance,
}

impl ResourceKind {
    const ALL: [Self; 4] = [Self::Policy, Self::Template, Self::Set, Self::Instance];

    fn name(self) -> &'static str {
        match self {
            Self::Policy => "LifecyclePolicy",
            Self::Set => "ChallengeSet",
            Self::Template => "ChallengeTemplate",
            Self::Instance => "ChallengeInstance",
        }
    }

    fn status_schema(self) -> &'static Value {
        let crd = CRDS.iter().find(|crd| crd["names"]["kind"] == self.name());
        let path = "/versions/0/schema/openAPIV3Schema/properties/status";
        crd.and_then(|crd| crd.pointer(path)).unwrap_or(&Value::Null)
    }
}

/// A fault that is not admission's, worded as if it were.
pub(super) struct EnvelopeError {
    pub(super) field: String,
    pub(super) message: String,
}

impl EnvelopeError {
    pub(super) const CODE: Code = Code::InvalidRequest;

    pub(super) fn new(field: impl Into<String>, problem: &str) -> Self {
        let field = field.into();
        Self { message: format!("{}: {field} {problem}", Self::CODE), field }
    }
}

/// Which of KIMO's kinds a document is, or `None` if it is someone else's business.
///
/// A folder holds other YAML too, such as Helm's values. So unless the file `is_named`, a document
/// with no kind is a fault only if it looks like a manifest.
pub(super) fn identify(
    object: &Value,
    is_named: bool,
) -> Result<Option<ResourceKind>, EnvelopeError> {
    let (own_group, own_version) =
        (ChallengeInstance::group(&()), ChallengeInstance::api_version(&()));
    let text = |field: &str| object[field].as_str().unwrap_or_default();
    let (version, name) = (text("apiVersion"), text("kind"));
    let group = version.split('/').next().unwrap_or_default();
    let kind = ResourceKind::ALL.into_iter().find(|kind| kind.name() == name);
    let meant = suggest::closest(name, ResourceKind::ALL.map(ResourceKind::name));

    // Other projects have a LifecyclePolicy too, each in a group with a dot.
    let is_ours = group == own_group
        || (kind.is_some() && !group.contains('.'))
        || (meant.is_some() && suggest::closest(group, [&*own_group, "kimo.io"]).is_some());
    if name.is_empty() {
        let is_manifest = ["metadata", "spec"].iter().any(|field| object.get(field).is_some());
        let missing =
            EnvelopeError::new("kind", "is missing; every manifest needs apiVersion and kind");
        return if is_named || is_ours || is_manifest { Err(missing) } else { Ok(None) };
    }
    if !is_ours {
        return Ok(None);
    }
    if version != own_version {
        let found = if version.is_empty() { "missing".to_owned() } else { quote(version) };
        return Err(EnvelopeError::new("apiVersion", &format!("is {found}; write {own_version}")));
    }
    kind.map(Some).ok_or_else(|| {
        let all =
            || format!("write one of {}", ResourceKind::ALL.map(ResourceKind::name).join(", "));
        let advice = meant.map_or_else(all, did_you_mean);
        EnvelopeError::new("kind", &format!("{} is not one of KIMO's kinds; {advice}", quote(name)))
    })
}

/// Refuses an object that would never reach admission for its size.
pub(super) fn check_size(object: &Value) -> Result<(), EnvelopeError> {
    if object.to_string().len() > MAX_MEBIBYTES << 20 {
        let problem = format!("makes the object larger than the {MAX_MEBIBYTES} MiB of a request");
        return Err(EnvelopeError::new("spec", &problem));
    }
    Ok(())
}

/// The errors of `metadata` and `status`. What does not decode is taken out, so that admission can
/// still judge the rest.
pub(super) fn check_schema(kind: ResourceKind, object: &mut Value) -> Vec<EnvelopeError> {
    let mut errors = Vec::new();
    unknown_fields(&object["metadata"], &METADATA, "metadata", &mut errors);
    unknown_fields(&object["status"], kind.status_schema(), "status", &mut errors);

    let metadata = &mut object["metadata"];
    if ["name", "generateName"].iter().all(|key| metadata[key].is_null() || metadata[key] == "") {
        errors.push(EnvelopeError::new("metadata.name", "is missing; name the object"));
    }
    let namespace = metadata["namespace"].as_str().filter(|_| kind != ResourceKind::Policy);
    if let Some(name) = namespace.filter(|name| !name.is_empty() && !names::is_dns_label(name)) {
        let rule = "write up to 63 lower-case letters, digits and hyphens";
        let problem = format!("{} cannot be a namespace; {rule}", quote(name));
        errors.push(EnvelopeError::new("metadata.namespace", &problem));
    }

    let Value::Object(fields) = metadata else {
        *metadata = json!({});
        return errors;
    };
    fields.retain(|name, field| {
        if let ("labels" | "annotations", Value::Object(entries)) = (name.as_str(), &mut *field) {
            for (key, value) in entries.iter_mut().filter(|(_, value)| !value.is_string()) {
                if !value.is_null() {
                    errors.push(EnvelopeError::new(
                        child(&format!("metadata.{name}"), key),
                        NOT_TEXT,
                    ));
                }
                *value = json!("");
            }
        }
        let Err(error) = serde_json::from_value::<ObjectMeta>(json!({name: field})) else {
            return true;
        };
        let schema = &METADATA["properties"][name];
        let problem = match (schema["type"].as_str(), schema.get("format")) {
            (Some("string"), None) => NOT_TEXT.to_owned(),
            _ => format!("is malformed: {}", quote(&error.to_string())),
        };
        errors.push(EnvelopeError::new(child("metadata", name), &problem));
        false
    });
    errors
}

pub(super) const NOT_TEXT: &str = "must be text; quote it";

/// What only some ways of sending the object refuse.
pub(super) fn warnings(object: &Value) -> Vec<String> {
    let has = |field: &str| !object["metadata"][field].is_null();
    let exported = ["uid", "managedFields"].into_iter().filter(|field| has(field));
    let mut warnings: Vec<_> = exported
        .map(|field| format!("metadata.{field} can make a server-side apply fail; remove it"))
        .collect();
    if has("generateName") && !has("name") {
        warnings.push("metadata.generateName works with kubectl create, but not apply".to_owned());
    }
    warnings
}

fn unknown_fields(value: &Value, schema: &Value, path: &str, errors: &mut Vec<EnvelopeError>) {
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        unknown_fields(item, &schema["items"], &format!("{path}[{index}]"), errors);
    }
    let Some((fields, known)) = value.as_object().zip(schema["properties"].as_object()) else {
        return;
    };
    for (name, field) in fields {
        if let Some(schema) = known.get(name) {
            unknown_fields(field, schema, &child(path, name), errors);
        } else {
            let meant = suggest::closest(name, known.keys().map(String::as_str));
            let advice = meant.map_or("remove it".to_owned(), did_you_mean);
            errors.push(EnvelopeError::new(
                child(path, name),
                &format!("is an unknown field; {advice}"),
            ));
        }
    }
}

fn child(path: &str, name: &str) -> String {
    format!("{path}.{}", quote(name).trim_matches('"'))
}

fn did_you_mean(name: &str) -> String {
    format!("did you mean {name:?}?")
}
