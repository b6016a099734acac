//! An object as the API server sent it.

use std::borrow::Cow;
use std::fmt::Debug;

use kube::Resource;
use kube::api::ObjectMeta;
use kube::core::{ApiResource, DynamicResourceScope};
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

/// What a cache can watch.
pub trait Watchable:
    Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + Sync + 'static
{
}

impl<K> Watchable for K where
    K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + Sync + 'static
{
}

/// An object that is decoded only when its turn comes. So a page of a list takes little memory, and
/// one object that cannot be decoded does not fail every list of its kind, for ever.
#[derive(Clone, Debug)]
pub(super) struct Encoded {
    /// Only what identifies this version of the object.
    pub(super) meta: Box<ObjectMeta>,
    /// Without `managedFields`, which are half of a typical object.
    json: String,
}

#[derive(Deserialize)]
struct Outline<'a> {
    #[serde(borrow)]
    metadata: OutlineMeta<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct OutlineMeta<'a> {
    namespace: Option<String>,
    name: Option<String>,
    uid: Option<String>,
    resource_version: Option<String>,
    #[serde(borrow)]
    managed_fields: Option<&'a RawValue>,
}

impl Encoded {
    pub(super) fn decode<K: Watchable>(&self) -> Option<K> {
        let complain = |error: &serde_json::Error| {
            let (kind, ObjectMeta { namespace, name, .. }) = (K::kind(&()), &*self.meta);
            tracing::warn!(%kind, namespace, name, %error, "ignoring an object that cannot be read");
        };
        serde_json::from_str(&self.json).inspect_err(complain).ok()
    }
}

impl<'de> Deserialize<'de> for Encoded {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = <&RawValue>::deserialize(deserializer)?.get();
        let OutlineMeta { namespace, name, uid, resource_version, managed_fields } =
            serde_json::from_str::<Outline>(text).map_err(D::Error::custom)?.metadata;
        let json = match managed_fields.map(RawValue::get) {
            Some(part) => {
                let start = part.as_ptr().addr() - text.as_ptr().addr();
                [&text[..start], "null", &text[start + part.len()..]].concat()
            }
            None => text.to_owned(),
        };
        let meta = ObjectMeta { namespace, name, uid, resource_version, ..ObjectMeta::default() };
        Ok(Self { meta: Box::new(meta), json })
    }
}

/// What kube's watcher is given, whatever the kind. So a program has two copies of that large
/// function, and not one for each kind.
#[derive(Clone, Debug, Deserialize)]
#[serde(transparent)]
pub(super) struct Watched<const ONLY_METADATA: bool>(pub(super) Encoded);

impl<const ONLY_METADATA: bool> Resource for Watched<ONLY_METADATA> {
    type DynamicType = ApiResource;
    type Scope = DynamicResourceScope;

    fn kind(resource: &ApiResource) -> Cow<'_, str> {
        resource.kind.as_str().into()
    }

    fn group(resource: &ApiResource) -> Cow<'_, str> {
        resource.group.as_str().into()
    }

    fn version(resource: &ApiResource) -> Cow<'_, str> {
        resource.version.as_str().into()
    }

    fn plural(resource: &ApiResource) -> Cow<'_, str> {
        resource.plural.as_str().into()
    }

    fn metadata_api() -> bool {
        ONLY_METADATA
    }

    fn meta(&self) -> &ObjectMeta {
        &self.0.meta
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.0.meta
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::ConfigMap;
    use kube::ResourceExt;

    use super::*;

    #[test]
    fn only_the_managed_fields_of_the_metadata_are_dropped() {
        let text = r#"{"data": {"é": "[{}]", "managedFields": "kept"},
            "metadata": {"name": "a", "managedFields": [{}], "labels": {"b": "c"}}}"#;
        let object: ConfigMap = serde_json::from_str::<Encoded>(text).unwrap().decode().unwrap();
        assert_eq!(object.metadata.managed_fields, None);
        assert_eq!(object.labels()["b"], "c");
        assert_eq!(object.data.unwrap().into_values().collect::<Vec<_>>(), ["kept", "[{}]"]);
    }

    #[test]
    fn an_object_that_cannot_be_decoded_still_has_its_name() {
        let text = r#"{"metadata": {"name": "a"}, "data": 7}"#;
        let encoded: Encoded = serde_json::from_str(text).unwrap();
        assert_eq!(
            (encoded.meta.name.as_deref(), encoded.decode::<ConfigMap>()),
            (Some("a"), None)
        );
    }
}
