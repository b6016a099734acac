//! Writes that are conditional on the version that was judged, and that the cache shows at once.

use k8s_openapi::NamespaceResourceScope;
use kimo_core::names::FIELD_MANAGER;
use kube::api::{Patch, PatchParams};
use kube::{Api, ResourceExt};
use serde::Serialize;
use serde_json::{Value, json};

use super::encoded::Watchable;
use super::objects::Cache;
use crate::retry::{CallError, QUICK_CALL, call};

impl<K: Watchable<Scope = NamespaceResourceScope> + PartialEq> Cache<K> {
    /// Replaces the status of `judged`, unless the object has changed in any way since.
    ///
    /// Returns whether it did. Either way, the cache then holds the object as it is now.
    pub async fn replace_status(
        &self,
        judged: &K,
        status: &impl Serialize,
    ) -> Result<bool, CallError> {
        // The API server answers 409 to a patch that leaves another version in the object than its own.
        let patch = json!([
            {"op": "add", "path": "/metadata/resourceVersion", "value": judged.resource_version()},
            {"op": "add", "path": "/status", "value": status},
        ]);
        let write = async {
            let patch =
                Patch::<()>::Json(serde_json::from_value(patch).map_err(kube::Error::SerdeError)?);
            self.api(judged).patch_status(&judged.name_any(), &params(), &patch).await
        };
        let pruned = "the API server dropped part of the status; apply this version's CRDs";
        self.take_reply(judged, call(QUICK_CALL, write).await, pruned).await
    }

    /// Applies a merge patch to `judged`, unless the object has changed in any way since. Either
    /// way, the cache then holds the object as it is now.
    pub async fn patch(&self, judged: &K, mut patch: Value) -> Result<(), CallError> {
        patch["metadata"]["resourceVersion"] = json!(judged.resource_version());
        let (api, name) = (self.api(judged), judged.name_any());
        let reply = call(QUICK_CALL, api.patch(&name, &params(), &Patch::Merge(patch))).await;
        self.take_reply(judged, reply, "an admission webhook undid the change").await.map(drop)
    }

    /// A write that changed nothing is an error with the text `if_unchanged`, or its writer would go
    /// on making it for ever.
    async fn take_reply(
        &self,
        judged: &K,
        reply: Result<K, CallError>,
        if_unchanged: &str,
    ) -> Result<bool, CallError> {
        match reply {
            Ok(stored) if stored.resource_version() == judged.resource_version() => {
                Err(CallError::Other(if_unchanged.to_owned()))
            }
            Ok(stored) => {
                self.write_through(stored);
                Ok(true)
            }
            Err(error) if error.is_outdated() => {
                let (namespace, name) = (judged.namespace().unwrap_or_default(), judged.name_any());
                call(QUICK_CALL, self.refresh(&namespace, &name)).await.map(|_| false)
            }
            Err(error) => Err(error),
        }
    }

    fn api(&self, object: &K) -> Api<K> {
        Api::namespaced(self.client.clone(), &object.namespace().unwrap_or_default())
    }
}

fn params() -> PatchParams {
    PatchParams { field_manager: Some(FIELD_MANAGER.to_owned()), ..PatchParams::default() }
}
