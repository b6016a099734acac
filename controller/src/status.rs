//! The one way in which the controller writes a status.

use std::time::Duration;

use json_patch::jsonptr::PointerBuf;
use json_patch::{AddOperation, PatchOperation};
use k8s_openapi::NamespaceResourceScope;
use kimo_core::names::FIELD_MANAGER;
use kimo_runtime::{Cache, Watchable};
use kube::api::{Patch, PatchParams};
use kube::{Api, Client, ResourceExt};
use serde::Serialize;
use serde_json::json;

use crate::context::Context;
use crate::retry::{Backoff, CallError, QUICK_CALL, call};
use crate::worker::Next;

/// The least time between two writes of a [`Publisher`], so that a rush of launches takes a few.
const WRITE_GAP: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// Writes a status that only informs: no deadline waits for it.
#[derive(Default)]
pub(crate) struct Publisher(Backoff);

impl Publisher {
    /// Whether the write wins or loses, the cache changes and wakes the worker again.
    pub(crate) async fn publish<K: Watchable<Scope = NamespaceResourceScope> + PartialEq>(
        &mut self,
        ctx: &Context,
        cache: &Cache<K>,
        judged: &K,
        status: &impl Serialize,
    ) -> Next {
        if let Err(error) = record(&ctx.client, cache, judged, status).await {
            let (kind, namespace, name) = (K::kind(&()), judged.namespace(), judged.name_any());
            tracing::warn!(%kind, namespace, name, %error, "cannot write the status");
            ctx.metrics.errors.inc();
            return Next::At(Some(self.0.after_failure(LONGEST_PAUSE)));
        }
        self.0.reset();
        tokio::time::sleep(WRITE_GAP).await;
        Next::At(None)
    }
}

/// Replaces the status of `judged`, unless the object has changed in any way since.
///
/// Returns whether it did. Either way, `cache` then holds the object as it is now.
pub(crate) async fn record<K: Watchable<Scope = NamespaceResourceScope> + PartialEq>(
    client: &Client,
    cache: &Cache<K>,
    judged: &K,
    status: &impl Serialize,
) -> Result<bool, CallError> {
    let (namespace, name) = (judged.namespace().unwrap_or_default(), judged.name_any());
    // The API server answers 409 to a patch that leaves another version in the object than its own.
    let fields = [
        (&["metadata", "resourceVersion"][..], json!(judged.resource_version())),
        (&["status"], json!(status)),
    ];
    let patch = Patch::<()>::Json(json_patch::Patch(Vec::from(fields.map(|(path, value)| {
        let path = PointerBuf::from_tokens(path.iter().copied());
        PatchOperation::Add(AddOperation { path, value })
    }))));
    let api = Api::<K>::namespaced(client.clone(), &namespace);
    let params =
        PatchParams { field_manager: Some(FIELD_MANAGER.to_owned()), ..PatchParams::default() };

    match call(QUICK_CALL, api.patch_status(&name, &params, &patch)).await {
        // The status differs from the stored one, so its writer would go on writing it for ever.
        Ok(stored) if stored.resource_version() == judged.resource_version() => {
            Err(CallError::Pruned)
        }
        Ok(stored) => {
            cache.remember(stored);
            Ok(true)
        }
        Err(error) if error.is_outdated() => {
            call(QUICK_CALL, cache.refresh(&namespace, &name)).await.map(|_| false)
        }
        Err(error) => Err(error),
    }
}
