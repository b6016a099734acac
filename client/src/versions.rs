//! Asking which objects exist right now, for a caller that has copies of them.

use kube::Resource;
use serde::Deserialize;

use crate::{Client, Error, Filter, Reply, address, listing};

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
    /// An empty list of metadata has null here.
    items: Option<Vec<Item>>,
}

#[derive(Deserialize)]
struct Item {
    metadata: Version,
}

impl Client {
    /// The version of each object of kind `K` that `filter` takes, as of a moment during this call.
    ///
    /// Only metadata is sent, and only two of its fields are decoded.
    pub async fn versions<K: Resource<DynamicType = ()>>(
        &self,
        namespace: &str,
        filter: &Filter,
    ) -> Result<Reply<Vec<Version>>, Error> {
        let params = filter.params();
        let request = address::collection::<K>(Some(namespace))?.list_metadata(&params)?;
        self.send(&request).await?.try_map(|body| {
            let Page { items } = listing::decode("list", &body)?;
            Ok(items.into_iter().flatten().map(|item| item.metadata).collect())
        })
    }
}
