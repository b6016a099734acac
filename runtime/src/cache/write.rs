//! Writes that are conditional on the version that was judged, and that the cache shows at once.

use kimo_core::names::FIELD_MANAGER;
use kube::ResourceExt;
use kube::api::{Patch, PatchParams};
use kube::core::{Request, request};
use serde::Serialize;
use serde_json::{Value, json};

use super::encoded::Watchable;
use super::objects::Cache;
use crate::retry::{CallError, QUICK_CALL, call};

impl<K: Watchable + PartialEq> Cache<K> {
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
            self.send(self.requests_for(judged).patch_subresource(
                "status",
                &judged.name_any(),
                &params(),
                &patch,
            ))
            .await
        };
        let pruned = "the API server dropped part of the status; apply this version's CRDs";
        self.take_reply(judged, call(QUICK_CALL, write).await, pruned).await
    }

    /// Applies a merge patch to `judged`, unless the object has changed in any way since. Either
    /// way, the cache then holds the object as it is now.
    pub async fn patch(&self, judged: &K, mut patch: Value) -> Result<(), CallError> {
        patch["metadata"]["resourceVersion"] = json!(judged.resource_version());
        let request =
            self.requests_for(judged).patch(&judged.name_any(), &params(), &Patch::Merge(patch));
        let reply = call(QUICK_CALL, self.send(request)).await;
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

    fn requests_for(&self, object: &K) -> Request {
        self.requests(&object.namespace().unwrap_or_default())
    }

    async fn send(
        &self,
        request: Result<http::Request<Vec<u8>>, request::Error>,
    ) -> kube::Result<K> {
        self.client.request(request.map_err(kube::Error::BuildRequest)?).await
    }
}

fn params() -> PatchParams {
    PatchParams { field_manager: Some(FIELD_MANAGER.to_owned()), ..PatchParams::default() }
}
