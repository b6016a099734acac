//! OpenAPI schemas that the derive cannot make from a type.

use kube::Resource;
use utoipa::ToSchema;
use utoipa::openapi::{Object, ObjectBuilder, Type};

/// A duration, such as `90m`, `1h30m`, `1.5h` or `7d`.
#[derive(ToSchema)]
#[schema(
    pattern = r"^[+-]?(0|(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|μs|ms|s|m|h))+)$",
    example = "30m"
)]
#[expect(dead_code, reason = "it only describes fields that core reads as text")]
pub(crate) struct Duration(String);

/// The outline of a Kubernetes object. Its CRD has the rest, and grows on its own.
pub(crate) fn stored<K: Resource<DynamicType = ()>>() -> Object {
    let word = |word| ObjectBuilder::new().schema_type(Type::String).enum_values(Some([word]));
    let part = |name| {
        let text = format!("See `kubectl explain {}.{name}`.", K::plural(&()));
        ObjectBuilder::new().description(Some(text))
    };
    ObjectBuilder::new()
        .property("apiVersion", word(K::api_version(&())))
        .property("kind", word(K::kind(&())))
        .property("metadata", part("metadata"))
        .property("spec", part("spec"))
        .property("status", part("status"))
        .required("apiVersion")
        .required("kind")
        .required("metadata")
        .required("spec")
        .build()
}
