//! Where objects are in the API. Names come from users, so none reaches a URL unchecked.

use std::fmt::Write;

use kimo_core::{ChallengeInstance, ChildKind, Code, names};
use kube::Resource;
use kube::core::Request;

use crate::{ApiResource, Error};

const NAME_RULE: &str = "names have only lower-case letters, digits, hyphens and dots";

/// The builder of requests for the objects of a kind in one namespace, or in the whole cluster.
pub(crate) fn collection<K: Resource<DynamicType = ()>>(
    namespace: Option<&str>,
) -> Result<Request, Error> {
    Ok(Request::new(K::url_path(&(), namespace.map(self::namespace).transpose()?)))
}

/// The builder of requests for the objects of a kind that instances own.
pub(crate) fn children(kind: ChildKind, namespace: &str) -> Result<Request, Error> {
    let root = if kind.group().is_empty() { "api" } else { "apis" };
    let (version, namespace) = (kind.api_version(), self::namespace(namespace)?);
    Ok(Request::new(format!("/{root}/{version}/namespaces/{namespace}/{}", kind.plural())))
}

/// The builder of requests for the objects of any kind. One that is cluster-wide ignores `namespace`.
pub(crate) fn objects(resource: &ApiResource, namespace: Option<&str>) -> Result<Request, Error> {
    let root = if resource.group.is_empty() { "api" } else { "apis" };
    let place = match namespace.filter(|_| resource.is_namespaced) {
        Some(name) => format!("/namespaces/{}", self::namespace(name)?),
        None => String::new(),
    };
    Ok(Request::new(format!("/{root}/{}{place}/{}", resource.api_version(), resource.plural)))
}

/// The name of an object of any kind, as part of a path. Some kinds allow nearly any text.
pub(crate) fn segment(name: &str) -> Result<String, Error> {
    if matches!(name, "" | "." | "..") || name.contains(['/', '%']) {
        let message = format!("no object can be called {name:?}");
        return Err(Error::Refused { code: Code::NotFound, message });
    }
    let mut encoded = String::new();
    for byte in name.bytes() {
        if byte.is_ascii_alphanumeric() || b"-._:".contains(&byte) {
            encoded.push(byte.into());
        } else {
            let _ = write!(encoded, "%{byte:02X}");
        }
    }
    Ok(encoded)
}

/// `name`, if a namespace could have it.
pub(crate) fn namespace(name: &str) -> Result<&str, Error> {
    if !names::is_object_name(name) {
        let message = format!("{name:?} cannot be a namespace; check its spelling");
        return Err(Error::Refused { code: Code::InvalidRequest, message });
    }
    Ok(name)
}

/// The builder of requests for the instance `name`.
pub(crate) fn instance(namespace: &str, name: &str) -> Result<Request, Error> {
    if !names::is_object_name(name) {
        let message = format!("no instance can be called {name:?}; {NAME_RULE}");
        return Err(Error::Refused { code: Code::NotFound, message });
    }
    collection::<ChallengeInstance>(Some(namespace))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_name_of_any_object_stays_one_segment() {
        assert_eq!(segment("system:a b?c#é").unwrap(), "system:a%20b%3Fc%23%C3%A9");
        for text in ["", ".", "..", "web/status", "a%2Fb"] {
            assert_eq!(segment(text).unwrap_err().code(), "not_found", "{text}");
        }
    }

    #[test]
    fn no_name_changes_the_path() {
        for text in ["", ".", "..", "../pods", "web/status", "web?dryRun=All", "web#", "a%2Fb"] {
            assert_eq!(instance("ctf", text).unwrap_err().code(), "not_found", "{text}");
            assert_eq!(instance(text, "web").unwrap_err().code(), "invalid_request", "{text}");
        }
        assert_eq!(
            instance("ctf", "web.1-a").unwrap().url_path,
            "/apis/kimo.kimo.io/v1alpha1/namespaces/ctf/challengeinstances"
        );
    }
}
