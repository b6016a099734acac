//! Asking which objects exist right now, for a caller that has copies of them.

use kube::Resource;
use kube::api::ListParams;
use kube::core::ListMeta;
use serde::Deserialize;

use crate::{Client, Error, Reply, address, listing};

/// Which version of an object is stored.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Version {
    /// The object's name.
    pub name: String,
    /// Its `resourceVersion`.
    pub resource_version: String,
}

#[derive(Deserialize)]
struct Page {
    metadata: ListMeta,
    /// An empty list of metadata has null here.
    items: Option<Vec<Item>>,
}

#[derive(Deserialize)]
struct Item {
    metadata: Version,
}

impl Client {
    /// The version of each object of kind `K`, as of a moment during this call.
    ///
    /// Only metadata is sent, and only two of its fields are decoded.
    pub async fn versions<K: Resource<DynamicType = ()>>(
        &self,
        namespace: &str,
    ) -> Result<Reply<Vec<Version>>, Error> {
        let params = ListParams::default();
        let request = address::collection::<K>(Some(namespace))?.list_metadata(&params)?;
        self.send(&request).await?.try_map(|body| {
            let Page { items, .. } = listing::decode("list", &body)?;
            Ok(items.into_iter().flatten().map(|item| item.metadata).collect())
        })
    }

    /// The version of the cluster's storage, which no earlier write of kind `K` is above.
    pub async fn revision<K: Resource<DynamicType = ()>>(
        &self,
        namespace: &str,
    ) -> Result<Option<String>, Error> {
        let request = address::collection::<K>(Some(namespace))?
            .list_metadata(&ListParams::default().limit(1))?;
        Ok(self.send_for::<Page>("list", &request).await?.metadata.resource_version)
    }
}
