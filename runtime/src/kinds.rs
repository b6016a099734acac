//! Finding a kind that is named at run time.

use k8s_openapi::api::core::v1::ConfigMap;
use kube::Client;
use kube::core::{ApiResource, PartialObjectMeta};
use kube::error::DiscoveryError;

/// The metadata of an object of any kind. The type inside only fills a place.
pub type AnyMetadata = PartialObjectMeta<ConfigMap>;

/// The most stable version of a kind such as `deployments.apps`, if the cluster serves it.
pub async fn find_kind(client: &Client, kind: &str) -> kube::Result<Option<ApiResource>> {
    let (plural, group) = kind.split_once('.').unwrap_or((kind, ""));
    match kube::discovery::group(client, group).await {
        Ok(group) => {
            let mut resources = group.resources_by_stability().into_iter().map(|(it, _)| it);
            Ok(resources.find(|resource| resource.plural == plural))
        }
        Err(kube::Error::Discovery(DiscoveryError::MissingApiGroup(_))) => Ok(None),
        Err(error) => Err(error),
    }
}
