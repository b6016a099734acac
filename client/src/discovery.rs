//! Which kinds the cluster serves, and which of them a word means to kubectl.

use http::header::ACCEPT;
use kimo_core::{ChallengeInstance, Code, suggest};
use kube::Resource;
use serde::Deserialize;

use crate::{Client, Error, listing};

const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";

/// A kind that the cluster serves, in one version.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ApiResource {
    /// Such as `Deployment`.
    pub kind: String,
    /// Whether its objects are in namespaces.
    pub is_namespaced: bool,
    /// Its API group, which is empty for the core group.
    pub(crate) group: String,
    pub(crate) plural: String,
    version: String,
    singular: String,
    short_names: Vec<String>,
}

impl ApiResource {
    /// As `expiry.kinds` and policies spell it, such as `deployments.apps`.
    pub fn id(&self) -> String {
        self.with_group(&self.plural)
    }

    /// One object, as `kubectl get -o name` prints it.
    pub fn reference(&self, name: &str) -> String {
        format!("{}/{name}", self.with_group(&self.kind.to_lowercase()))
    }

    /// Such as `apps/v1`.
    pub fn api_version(&self) -> String {
        format!("{}/{}", self.group, self.version).trim_start_matches('/').to_owned()
    }

    /// Whether it is ChallengeInstance.
    pub fn is_instance(&self) -> bool {
        self.group == ChallengeInstance::group(&()) && self.kind == ChallengeInstance::kind(&())
    }

    fn with_group(&self, word: &str) -> String {
        format!("{word}.{}", self.group).trim_end_matches('.').to_owned()
    }
}

/// Every kind that the cluster serves, the preferred groups and versions first.
#[derive(Clone, Debug, Default)]
pub struct Discovery(Vec<ApiResource>);

impl Discovery {
    /// The kind that a plural, singular, kind or short name means. `.GROUP` or `.VERSION.GROUP` may follow.
    pub fn resolve(&self, text: &str) -> Result<&ApiResource, Error> {
        let lower = text.to_lowercase();
        let (word, rest) = lower.split_once('.').unwrap_or((&lower, ""));
        let by_name = |it: &&ApiResource| {
            it.plural == word || it.singular == word || it.kind.eq_ignore_ascii_case(word)
        };
        let named = self.0.iter().filter(by_name).filter(|_| !word.is_empty());
        let shortened = self.0.iter().filter(|it| it.short_names.iter().any(|name| name == word));
        let mut candidates = named.chain(shortened);
        let is_exact = |it: &&ApiResource| {
            it.group == rest || it.with_group(&it.version) == rest.trim_end_matches('.')
        };
        // kubectl also takes the start of a group, as in `ingresses.networking`.
        let found = candidates.clone().find(is_exact);
        found.or_else(|| candidates.find(|it| it.group.starts_with(rest))).ok_or_else(|| {
            let advice = match suggest::closest(word, self.0.iter().map(|it| it.plural.as_str())) {
                Some(meant) if meant != word => format!("did you mean {meant:?}?"),
                _ => "see `kubectl api-resources`".to_owned(),
            };
            let message = format!("the cluster has no kind {text:?}; {advice}");
            Error::Refused { code: Code::InvalidRequest, message }
        })
    }

    /// The kind with exactly this [`ApiResource::id`].
    pub fn by_id(&self, id: &str) -> Option<&ApiResource> {
        self.0.iter().find(|it| it.id() == id)
    }

    /// The kind that a manifest names.
    pub fn by_kind(&self, group: &str, kind: &str) -> Option<&ApiResource> {
        self.0.iter().find(|it| it.group == group && it.kind == kind)
    }

    fn add(&mut self, list: GroupList) {
        for Group { metadata, versions } in list.items {
            for Version { version, resources } in versions {
                // An entry that only holds subresources has no kind.
                self.0.extend(resources.into_iter().filter_map(|entry| {
                    Some(ApiResource {
                        kind: entry.response_kind?.kind,
                        is_namespaced: entry.scope == "Namespaced",
                        group: metadata.name.clone(),
                        plural: entry.resource,
                        version: version.clone(),
                        singular: entry.singular_resource,
                        short_names: entry.short_names,
                    })
                }));
            }
        }
    }
}

impl Client {
    /// Reads the kinds that the cluster serves. Every user may.
    pub async fn discover(&self) -> Result<Discovery, Error> {
        let read = async |path| {
            let mut request = http::Request::new(Vec::new());
            *request.uri_mut() = http::Uri::from_static(path);
            request.headers_mut().insert(ACCEPT, http::HeaderValue::from_static(AGGREGATED));
            listing::decode::<GroupList>("list of kinds", &self.send(&request).await?.value)
        };
        let (core, others) = tokio::try_join!(Box::pin(read("/api")), Box::pin(read("/apis")))?;
        let mut discovery = Discovery::default();
        discovery.add(core);
        discovery.add(others);
        Ok(discovery)
    }
}

#[derive(Deserialize)]
struct GroupList {
    items: Vec<Group>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Group {
    metadata: GroupMeta,
    versions: Vec<Version>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct GroupMeta {
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Version {
    version: String,
    resources: Vec<Entry>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Entry {
    resource: String,
    response_kind: Option<ResponseKind>,
    scope: String,
    singular_resource: String,
    short_names: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ResponseKind {
    kind: String,
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_word_means_what_it_does_to_kubectl() {
        let group = |name: &str, kind: &str, short: &str| {
            let plural = kind.to_lowercase() + "s";
            let entry =
                json!({"resource": plural, "responseKind": {"kind": kind}, "shortNames": [short]});
            json!({"metadata": {"name": name}, "versions": [{"version": "v1", "resources": [entry]}]})
        };
        let items = [
            group("", "Service", "svc"),
            group("apps", "Deployment", "deploy"),
            group("serving.knative.dev", "Service", "ksvc"),
        ];
        let mut discovery = Discovery::default();
        discovery.add(serde_json::from_value(json!({"items": items})).unwrap());
        for (id, words) in [
            ("services", "svc Service services services.v1."),
            ("deployments.apps", "deploy deploy.apps Deployment.v1.apps"),
            ("services.serving.knative.dev", "ksvc service.serving services.serving.knative.dev"),
        ] {
            for word in words.split(' ') {
                assert_eq!(discovery.resolve(word).unwrap().id(), id, "{word}");
            }
        }
        for word in ["", ".", "..", "services.apps", "pods"] {
            assert_eq!(discovery.resolve(word).unwrap_err().code(), "invalid_request", "{word}");
        }
    }
}
