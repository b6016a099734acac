//! Reading what the pod of an instance has printed.

use http::StatusCode;
use k8s_openapi::api::core::v1::Pod;
use kimo_core::defaults::CONTAINER_NAME;
use kimo_core::{ChallengeInstance, Code};
use kube::ResourceExt;
use kube::api::LogParams;

use crate::{Client, Error, Stream, address};

impl Client {
    /// Opens the log of the instance's pod, never a predecessor's. The bytes are not to be trusted.
    pub async fn logs(
        &self,
        instance: &ChallengeInstance,
        mut params: LogParams,
    ) -> Result<Stream, Error> {
        let namespace = instance.namespace().unwrap_or_default();
        // A service mesh may have added containers of its own.
        let container = params.container.get_or_insert_with(|| CONTAINER_NAME.to_owned());
        let name = self.pod_with(instance, container).await?;

        let request = address::collection::<Pod>(Some(&namespace))?.logs(&name, &params)?;
        self.open(request).await.map_err(|error| match error {
            // The container has not started, or has had no earlier run.
            Error::Cluster { status: StatusCode::BAD_REQUEST, message } => {
                Error::Refused { code: Code::NotStarted, message }
            }
            other => other,
        })
    }
}
