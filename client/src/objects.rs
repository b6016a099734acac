//! Single objects of kinds that no operation covers. The names are the caller's own, not a user's.

use k8s_openapi::api::core::v1::Pod;
use kimo_core::names::FIELD_MANAGER;
use kube::Resource;
use kube::api::{DeleteParams, GetParams, LogParams, PostParams};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Client, Error, address, listing};

impl Client {
    /// Reads an object.
    pub async fn object<K>(&self, namespace: &str, name: &str) -> Result<K, Error>
    where
        K: Resource<DynamicType = ()> + DeserializeOwned,
    {
        let request =
            address::collection::<K>(Some(namespace))?.get(name, &GetParams::default())?;
        listing::decode("object", &self.send(&request).await?.value)
    }

    /// Creates an object.
    pub async fn create_object<K>(&self, namespace: &str, object: &Value) -> Result<K, Error>
    where
        K: Resource<DynamicType = ()> + DeserializeOwned,
    {
        let params = PostParams { field_manager: Some(FIELD_MANAGER.to_owned()), dry_run: false };
        let all = address::collection::<K>(Some(namespace))?;
        listing::decode(
            "object",
            &self.send(&all.create(&params, object.to_string().into())?).await?.value,
        )
    }

    /// Deletes an object, unless it is gone already.
    pub async fn delete_object<K>(&self, namespace: &str, name: &str) -> Result<(), Error>
    where
        K: Resource<DynamicType = ()>,
    {
        let all = address::collection::<K>(Some(namespace))?;
        match self.send(&all.delete(name, &DeleteParams::background())?).await {
            Err(error) if !error.is_not_found() => Err(error),
            _ => Ok(()),
        }
    }

    /// Reads what one container of a pod has printed so far.
    pub async fn log_so_far(
        &self,
        namespace: &str,
        pod: &str,
        container: &str,
    ) -> Result<String, Error> {
        let params = LogParams { container: Some(container.to_owned()), ..LogParams::default() };
        let request = address::collection::<Pod>(Some(namespace))?.logs(pod, &params)?;
        Ok(String::from_utf8_lossy(&self.send(&request).await?.value).into_owned())
    }
}
