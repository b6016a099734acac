mod flows;
mod objects;
mod pods;
mod profiles;
mod reading;

use super::{DesiredObject, NetworkSpec, PodSource};
use crate::context::network::NetworkConfig;
use crate::fixtures::network;
use crate::resources::{ChallengeInstance, TemplateSpec};

fn workload(instance: &ChallengeInstance, template: &TemplateSpec) -> DesiredObject {
    let source = PodSource { instance, template, service: None, network: &network(), public: &[] };
    super::workload(source, "web-alpha".to_owned())
}

fn instance_policy(
    instance: &ChallengeInstance,
    spec: &NetworkSpec,
    network: &NetworkConfig,
) -> DesiredObject {
    super::instance_policies(instance, spec, network).remove(0)
}
