//! The few changes that the controller makes to KIMO's objects outside their status.

use k8s_openapi::NamespaceResourceScope;
use kimo_core::names::FIELD_MANAGER;
use kimo_runtime::{Cache, Watchable};
use kube::api::{Patch, PatchParams};
use kube::{Api, Client, ResourceExt};
use serde_json::{Value, json};

use crate::retry::{CallError, QUICK_CALL, call};

/// Applies a merge patch to `judged`, unless the object has changed in any way since. Either way,
/// `cache` then holds the object as it is now.
pub(crate) async fn apply<K: Watchable<Scope = NamespaceResourceScope> + PartialEq>(
    client: &Client,
    cache: &Cache<K>,
    judged: &K,
    mut patch: Value,
) -> Result<(), CallError> {
    let (namespace, name) = (judged.namespace().unwrap_or_default(), judged.name_any());
    patch["metadata"]["resourceVersion"] = json!(judged.resource_version());
    let params =
        PatchParams { field_manager: Some(FIELD_MANAGER.to_owned()), ..PatchParams::default() };
    let api = Api::<K>::namespaced(client.clone(), &namespace);
    match call(QUICK_CALL, api.patch(&name, &params, &Patch::Merge(patch))).await {
        Ok(stored) if stored.resource_version() == judged.resource_version() => {
            Err(CallError::Undone)
        }
        Ok(stored) => {
            cache.remember(stored);
            Ok(())
        }
        Err(error) if error.is_outdated() => {
            call(QUICK_CALL, cache.refresh(&namespace, &name)).await.map(drop)
        }
        Err(error) => Err(error),
    }
}
