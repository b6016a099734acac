//! Finding the pod in which a container of an instance runs.

use k8s_openapi::api::core::v1::Pod;
use kimo_core::defaults::CONTAINER_NAME;
use kimo_core::keys::{POD_LABEL, UID_LABEL};
use kimo_core::{ChallengeInstance, Code};
use kube::ResourceExt;
use kube::api::ListParams;

use crate::{Client, Error};

impl Client {
    /// The name of the instance's newest pod for `container`, never a predecessor's. A service has
    /// a pod of its own, and every other container is in the first pod.
    pub async fn pod_with(
        &self,
        instance: &ChallengeInstance,
        container: &str,
    ) -> Result<String, Error> {
        let namespace = instance.namespace().unwrap_or_default();
        let selector = format!("{UID_LABEL}={}", instance.uid().unwrap_or_default());
        let own = ListParams::default().labels(&selector);
        let pods: Vec<Pod> = self.list_with("pod", Some(&namespace), own).await?.value.items;
        let pod_name =
            |pod: &Pod| pod.labels().get(POD_LABEL).cloned().unwrap_or(CONTAINER_NAME.into());
        let is_service = pods.iter().any(|pod| pod_name(pod) == container);
        let wanted = if is_service { container } else { CONTAINER_NAME };
        let pod = pods.into_iter().filter(|pod| pod_name(pod) == wanted).max_by_key(|pod| {
            (pod.metadata.deletion_timestamp.is_none(), pod.metadata.creation_timestamp.clone())
        });
        // For a pod on no node, the API server would answer with an empty log.
        pod.filter(|pod| pod.spec.as_ref().is_some_and(|spec| spec.node_name.is_some()))
            .and_then(|pod| pod.metadata.name)
            .ok_or_else(|| no_pod(instance))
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
