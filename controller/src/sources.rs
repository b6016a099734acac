//! The versions of the Secrets and ConfigMaps that templates may use. Their data is not watched.

use std::sync::Arc;

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kimo_core::keys::UID_LABEL;
use kimo_runtime::{Cache, Changes, Watchable};
use kube::Client;
use kube::core::{Expression, PartialObjectMeta};

/// Metadata includes up to 256 KiB of annotations, and a page is held whole while it is decoded.
const PAGE_SIZE: u32 = 20;

/// The `resourceVersion` of each object.
pub(crate) type Versions<K> = Arc<Cache<PartialObjectMeta<K>, String>>;

pub(crate) struct Sources {
    pub(crate) secrets: Versions<Secret>,
    pub(crate) config_maps: Versions<ConfigMap>,
}

impl Sources {
    /// Returns the changes of Secrets and of ConfigMaps too. What KIMO makes for each instance is left out.
    pub(crate) async fn sync(client: &Client, served: &[String]) -> (Self, [Changes<String>; 2]) {
        let (secrets, config_maps) = tokio::join!(
            versions(client, served, UID_LABEL),
            versions(client, served, kimo_notify::LEDGER_LABEL),
        );
        (Self { secrets: secrets.0, config_maps: config_maps.0 }, [secrets.1, config_maps.1])
    }
}

async fn versions<K>(
    client: &Client,
    served: &[String],
    without_label: &str,
) -> (Versions<K>, Changes<String>)
where
    PartialObjectMeta<K>: Watchable,
{
    let version = |it: PartialObjectMeta<K>| it.metadata.resource_version.unwrap_or_default();
    Cache::transforming(client, version)
        .within(served)
        .selecting(Expression::DoesNotExist(without_label.to_owned()))
        .in_pages_of(PAGE_SIZE)
        .sync_and_watch()
        .await
}
