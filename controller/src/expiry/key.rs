//! The key that admission signs deadlines with. The controller makes it, and the webhook only reads it.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Secret;
use kimo_core::marks::{KEY_LABEL, KEY_SECRET, SigningKey};
use kimo_runtime::Cache;
use kube::Client;
use kube::core::Expression;

use crate::secrets;

pub(crate) struct KeyCache {
    secrets: Arc<Cache<Secret, Option<SigningKey>>>,
    home: String,
}

impl KeyCache {
    pub(super) async fn sync(client: &Client, home: &str) -> Self {
        let cache = Cache::transforming(client, |secret| SigningKey::in_secret(&secret));
        let cache =
            cache.within(&[home.to_owned()]).selecting(Expression::Exists(KEY_LABEL.to_owned()));
        Self { secrets: cache.sync().await, home: home.to_owned() }
    }

    pub(crate) fn get(&self) -> Option<SigningKey> {
        self.secrets.get(&self.home, KEY_SECRET).and_then(Arc::unwrap_or_clone)
    }

    pub(super) async fn create_if_missing(&self, client: &Client) {
        if self.get().is_none() {
            let error = secrets::create_key(client, &self.home, SigningKey::new_secret).await.err();
            let error = error.map(|error| error.to_string());
            tracing::warn!(
                error,
                "found no Secret {KEY_SECRET} with a key and the label {KEY_LABEL}; making it"
            );
        }
    }
}
