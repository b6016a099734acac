//! Reading what the pod of an instance has printed.

use http::StatusCode;
use k8s_openapi::api::core::v1::Pod;
use kimo_core::defaults::CONTAINER_NAME;
use kimo_core::keys::{POD_LABEL, UID_LABEL};
use kimo_core::{ChallengeInstance, Code};
use kube::ResourceExt;
use kube::api::{ListParams, LogParams};

use crate::{Client, Error, Stream, address};

impl Client {
    /// Opens the log of the instance's pod, never a predecessor's. The bytes are not to be trusted.
    pub async fn logs(
        &self,
        instance: &ChallengeInstance,
        mut params: LogParams,
    ) -> Result<Stream, Error> {
        let namespace = instance.namespace().unwrap_or_default();
        let selector = format!("{UID_LABEL}={}", instance.uid().unwrap_or_default());
        let own = ListParams::default().labels(&selector);
        let pods: Vec<Pod> = self.list_with("pod", Some(&namespace), own).await?.value.items;
        // A service mesh may have added containers of its own.
        let container = params.container.get_or_insert_with(|| CONTAINER_NAME.to_owned());
        let pod_name =
            |pod: &Pod| pod.labels().get(POD_LABEL).cloned().unwrap_or(CONTAINER_NAME.into());
        // A container that is no service is in the first pod.
        let is_service = pods.iter().any(|pod| pod_name(pod) == *container);
        let wanted = if is_service { container.as_str() } else { CONTAINER_NAME };
        let pod = pods.into_iter().filter(|pod| pod_name(pod) == wanted).max_by_key(|pod| {
            (pod.metadata.deletion_timestamp.is_none(), pod.metadata.creation_timestamp.clone())
        });
        // For a pod on no node, the API server would answer with an empty log.
        let name = pod
            .filter(|pod| pod.spec.as_ref().is_some_and(|spec| spec.node_name.is_some()))
            .and_then(|pod| pod.metadata.name)
            .ok_or_else(|| no_pod(instance))?;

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

fn no_pod(instance: &ChallengeInstance) -> Error {
    let (name, phase) = (instance.name_any(), instance.phase());
    let (code, lack) = if instance.is_over() {
        (Code::InstanceExpired, "its pod and logs are gone")
    } else {
        (Code::NotStarted, "has no pod on a node yet")
    };
    let cause = instance.status().message.as_ref().map(|cause| format!(": {cause}"));
    let cause = cause.unwrap_or_default();
    Error::Refused { code, message: format!("the instance {name:?} is {phase}, and {lack}{cause}") }
}
