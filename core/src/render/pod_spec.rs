//! A pod of an instance: locked down, but for what its template loosens.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::EnvVar;
use serde_json::{Value, json};

use super::flag::{Delivery, pinned_variable};
use super::revision::overrides;
use super::{discovery, probes, volumes};
use crate::context::network::NetworkConfig;
use crate::resources::defaults::CONTAINER_NAME;
use crate::resources::{ChallengeInstance, Container, Member, Profile, TemplateSpec};
use crate::values::quantity;

/// A request and a limit for each resource that a container does not limit itself. The requests are
/// small, since Kubernetes would otherwise reserve the whole limit for a pod that mostly idles.
const DEFAULT_RESOURCES: [(&str, &str, &str); 3] =
    [("cpu", "10m", "1"), ("memory", "32Mi", "512Mi"), (DISK, "16Mi", "1Gi")];
const DISK: &str = "ephemeral-storage";

/// What one pod of an instance is made from.
#[derive(Clone, Copy)]
pub(crate) struct PodSource<'a> {
    pub(crate) instance: &'a ChallengeInstance,
    pub(crate) template: &'a TemplateSpec,
    /// The service that it runs. `None` is the first pod.
    pub(crate) service: Option<&'a str>,
    pub(crate) network: &'a NetworkConfig,
    /// The variables with the instance's public addresses.
    pub(crate) public: &'a [(String, String)],
}

pub(super) fn pod_spec(source: PodSource) -> Value {
    let PodSource { instance, template, service, network, .. } = source;
    let members = || template.members_of(service);
    let flag = Delivery::of(instance, template);
    let mut containers = members().enumerate().map(|(index, member)| {
        let mut rendered = container(source, &member, flag.as_ref());
        if index == 0 {
            rendered = with_room_for_volumes(rendered, source);
        }
        if network.is_autopilot {
            rendered["resources"]["requests"][DISK] = rendered["resources"]["limits"][DISK].clone();
        }
        rendered
    });
    let first = containers.next();
    // As sidecars in Kubernetes' sense, which let a pod run to completion and are restarted alone.
    let sidecars = containers.map(|mut sidecar| {
        sidecar["restartPolicy"] = json!("Always");
        sidecar
    });
    let has_flag = template.flag.iter().any(|flag| members().any(|it| flag.is_for(it.name)));
    let flag_volume = flag.as_ref().filter(|_| has_flag).and_then(Delivery::volume);
    // Docker lets any user listen on a low port.
    let low_ports = (members().any(|it| it.container.profile() >= Profile::Docker))
        .then(|| json!([{"name": "net.ipv4.ip_unprivileged_port_start", "value": "0"}]));
    let placement = template.pod.clone().unwrap_or_default();
    let mut pod = json!({
        "restartPolicy": members().next().map(|first| first.container.restart()),
        "automountServiceAccountToken": false,
        // Service links would tell every pod the address of every other instance.
        "enableServiceLinks": false,
        "terminationGracePeriodSeconds": 1,
        "securityContext": {
            "runAsNonRoot": true,
            "seccompProfile": {"type": "RuntimeDefault"},
            "sysctls": low_ports,
        },
        "runtimeClassName": placement.runtime_class_name,
        "imagePullSecrets": placement.image_pull_secrets,
        "priorityClassName": placement.priority_class_name,
        "nodeSelector": placement.node_selector,
        "tolerations": placement.tolerations,
        "volumes": volumes::of_pod(template, service).chain(flag_volume).collect::<Value>(),
        "initContainers": sidecars.collect::<Value>(),
        "containers": [first],
    });
    discovery::name_pod(&mut pod, instance, template, service, network);
    pod
}

fn container(source: PodSource, member: &Member, flag: Option<&Delivery>) -> Value {
    let (PodSource { instance, template, .. }, Member { name, container, .. }) = (source, member);
    let ports = container.ports.iter().map(|port| {
        json!({"name": port.name, "containerPort": port.container_port, "protocol": port.protocol})
    });
    let own =
        if *name == CONTAINER_NAME { env(instance, container) } else { container.env.clone() };
    // KIMO's variables come first, so that the template's own values can refer to them.
    let public = source.public.iter().filter(|(name, _)| own.iter().all(|it| it.name != *name));
    let public = public.map(|(name, value)| json!({"name": name, "value": value}));
    let flag_variable = flag.and_then(|flag| flag.variable(name));
    let own = own.iter().map(|variable| pinned_variable(variable, instance, template));
    let variables = flag_variable.into_iter().chain(public).chain(own);
    let mounts = volumes::mounts(member).chain(flag.and_then(|flag| flag.mount(name)));
    json!({
        "name": name,
        "image": container.image,
        "imagePullPolicy": container.image_pull_policy,
        "command": container.command,
        "args": container.args,
        "workingDir": container.working_dir,
        "env": variables.collect::<Value>(),
        "ports": ports.collect::<Value>(),
        "resources": resources(container),
        "readinessProbe": probes::readiness(container),
        "startupProbe": probes::startup(container),
        "livenessProbe": probes::liveness(container),
        "volumeMounts": mounts.collect::<Value>(),
        "securityContext": security(container),
    })
}

/// Volumes count towards the pod's disk, so the default limit must not undercut their own.
fn with_room_for_volumes(mut first: Value, source: PodSource) -> Value {
    let sizes = volumes::shared(source.template, source.service)
        .filter_map(|it| quantity::parse(&it.size_limit.as_ref()?.text()));
    let room: f64 = sizes.sum();
    let own = source
        .template
        .members_of(source.service)
        .next()
        .and_then(|it| it.container.resources.as_ref());
    let is_default = own.is_none_or(|own| !own.limits.contains_key(DISK));
    let limit = &mut first["resources"]["limits"][DISK];
    if let Some(bytes) =
        limit.as_str().and_then(quantity::parse).filter(|_| is_default && room > 0.0)
    {
        *limit = json!(format!("{}Ki", ((bytes + room) / 1024.0).ceil()));
    }
    first
}

fn security(container: &Container) -> Value {
    let security = container.security.clone().unwrap_or_default();
    let rights = security.rights();
    let added = Some(&rights.capabilities).filter(|added| !added.is_empty());
    let unconfined = rights.unconfined.then(|| json!({"type": "Unconfined"}));
    json!({
        "runAsUser": security.run_as_user,
        "runAsGroup": security.run_as_group,
        "runAsNonRoot": !rights.may_be_root,
        "allowPrivilegeEscalation": rights.escalation,
        "readOnlyRootFilesystem": !rights.writable_root,
        "capabilities": {"drop": ["ALL"], "add": added},
        "seccompProfile": unconfined,
        "appArmorProfile": unconfined,
        "privileged": rights.privileged.then_some(true),
    })
}

fn resources(container: &Container) -> Value {
    let own = container.resources.clone().unwrap_or_default();
    let [mut requests, mut limits] = [own.requests, own.limits].map(|amounts| {
        amounts.into_iter().map(|(name, amount)| (name, amount.text())).collect::<BTreeMap<_, _>>()
    });
    for (name, request, limit) in DEFAULT_RESOURCES {
        limits.entry(name.to_owned()).or_insert_with(|| {
            let request = requests.entry(name.to_owned()).or_insert(request.to_owned());
            let is_larger = quantity::parse(request) > quantity::parse(limit);
            if is_larger { request.clone() } else { limit.to_owned() }
        });
    }
    json!({"requests": requests, "limits": limits})
}

/// The variables of the first container, with the instance's own values.
pub(super) fn env(instance: &ChallengeInstance, container: &Container) -> Vec<EnvVar> {
    let overrides = overrides(instance);
    let mut env = container.env.clone();
    for var in &mut env {
        if let Some(value) = overrides.get(var.name.as_str())
            && container.allows_override_of(&var.name)
        {
            // Unescaped, `$(FLAG)` would copy a secret into a variable that the player can see.
            var.value = Some(value.replace('$', "$$"));
        }
    }
    env
}
