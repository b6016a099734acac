//! An instance's pod: locked down, but for what its template loosens.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::EnvVar;
use serde_json::{Value, json};

use super::flag::{Delivery, pinned_variable};
use super::revision::overrides;
use crate::resources::defaults::CONTAINER_NAME;
use crate::resources::{ChallengeInstance, Container, Member, ProbeType, Quantity, TemplateSpec};
use crate::values::quantity;

/// The default of ten seconds would add five to the average launch.
const PROBE_PERIOD_SECONDS: u32 = 2;
const TMP: &str = "/tmp";
/// A request and a limit for each resource that a container does not limit itself. The requests are
/// small, since Kubernetes would otherwise reserve the whole limit for a pod that mostly idles.
const DEFAULT_RESOURCES: [(&str, &str, &str); 3] =
    [("cpu", "10m", "1"), ("memory", "32Mi", "512Mi"), ("ephemeral-storage", "16Mi", "1Gi")];

pub(super) fn pod_spec(instance: &ChallengeInstance, template: &TemplateSpec) -> Value {
    let flag = Delivery::of(instance, template);
    let mut containers =
        template.members().map(|member| container(instance, template, &member, flag.as_ref()));
    let first = containers.next().map(|first| with_room_for_volumes(first, template));
    // As sidecars in Kubernetes' sense, which let a pod run to completion and are restarted alone.
    let sidecars = containers.map(|mut sidecar| {
        sidecar["restartPolicy"] = json!("Always");
        sidecar
    });
    let own = template.members().filter_map(|member| own_tmp(&member));
    let shared = template.volumes.iter().map(|volume| {
        let limit = volume.size_limit.as_ref().map(Quantity::text);
        json!({"name": shared_name(&volume.name), "emptyDir": {"sizeLimit": limit}})
    });
    let volumes = own.map(|name| json!({"name": name, "emptyDir": {}})).chain(shared);
    let placement = template.pod.clone().unwrap_or_default();
    json!({
        "restartPolicy": template.container.restart(),
        "automountServiceAccountToken": false,
        // Service links would tell every pod the address of every other instance.
        "enableServiceLinks": false,
        "terminationGracePeriodSeconds": 1,
        "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
        "runtimeClassName": placement.runtime_class_name,
        "imagePullSecrets": placement.image_pull_secrets,
        "nodeSelector": placement.node_selector,
        "tolerations": placement.tolerations,
        "volumes": volumes.chain(flag.as_ref().and_then(Delivery::volume)).collect::<Value>(),
        "initContainers": sidecars.collect::<Value>(),
        "containers": [first],
    })
}

fn container(
    instance: &ChallengeInstance,
    template: &TemplateSpec,
    member: &Member,
    flag: Option<&Delivery>,
) -> Value {
    let Member { name, container, .. } = *member;
    let ports = (container.ports.iter())
        .map(|port| json!({"name": port.name, "containerPort": port.container_port}));
    let own = if name == CONTAINER_NAME { env(instance, container) } else { container.env.clone() };
    // The flag comes first, so that the template's own values can refer to it.
    let flag_variable = flag.and_then(|flag| flag.variable(name));
    let own = own.iter().map(|variable| pinned_variable(variable, instance, template));
    let variables = flag_variable.into_iter().chain(own);
    let tmp = own_tmp(member).map(|name| json!({"name": name, "mountPath": TMP}));
    let shared = container.volume_mounts.iter().map(|mount| {
        json!({"name": shared_name(&mount.name), "mountPath": mount.mount_path, "readOnly": mount.read_only})
    });
    let mounts = tmp.into_iter().chain(shared).chain(flag.and_then(|flag| flag.mount(name)));
    json!({
        "name": name,
        "image": container.image,
        "command": container.command,
        "args": container.args,
        "env": variables.collect::<Value>(),
        "ports": ports.collect::<Value>(),
        "resources": resources(container),
        "readinessProbe": probe(container),
        "volumeMounts": mounts.collect::<Value>(),
        "securityContext": security(container),
    })
}

/// Volumes count towards the pod's disk, so the default limit must not undercut their own.
fn with_room_for_volumes(mut first: Value, template: &TemplateSpec) -> Value {
    const DISK: &str = "ephemeral-storage";
    let sizes =
        template.volumes.iter().filter_map(|it| quantity::parse(&it.size_limit.as_ref()?.text()));
    let room: f64 = sizes.sum();
    let is_default = template.container.resources.iter().all(|own| !own.limits.contains_key(DISK));
    let limit = &mut first["resources"]["limits"][DISK];
    if let Some(bytes) =
        limit.as_str().and_then(quantity::parse).filter(|_| is_default && room > 0.0)
    {
        *limit = json!(format!("{}Ki", ((bytes + room) / 1024.0).ceil()));
    }
    first
}

/// Each container has a /tmp to itself, so that a shell in one cannot plant files in another.
fn own_tmp(Member { name, container, .. }: &Member) -> Option<String> {
    let is_replaced = container.volume_mounts.iter().any(|mount| mount.mount_path == TMP);
    let volume = if *name == CONTAINER_NAME { "tmp".to_owned() } else { format!("tmp-{name}") };
    (!is_replaced).then_some(volume)
}

fn shared_name(volume: &str) -> String {
    format!("shared-{volume}")
}

fn security(container: &Container) -> Value {
    let security = container.security.clone().unwrap_or_default();
    let added = Some(&security.capabilities).filter(|added| !added.is_empty());
    json!({
        "runAsUser": security.run_as_user,
        "runAsNonRoot": !security.is_root(),
        "allowPrivilegeEscalation": security.allow_privilege_escalation,
        "readOnlyRootFilesystem": !security.writable_root,
        "capabilities": {"drop": ["ALL"], "add": added},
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

fn env(instance: &ChallengeInstance, container: &Container) -> Vec<EnvVar> {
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

fn probe(container: &Container) -> Option<Value> {
    let port = container.probe_port()?;
    let path = container.readiness.as_ref().map(|readiness| readiness.path.as_str());
    let (handler, action) = match container.probe_type() {
        ProbeType::None => return None,
        ProbeType::Tcp => ("tcpSocket", json!({"port": port})),
        ProbeType::Http => (
            "httpGet",
            json!({"port": port, "path": path.filter(|p| !p.is_empty()).unwrap_or("/")}),
        ),
    };
    let threshold = container.unhealthy_threshold.filter(|count| *count > 0);
    Some(json!({
        handler: action,
        "periodSeconds": PROBE_PERIOD_SECONDS,
        "timeoutSeconds": PROBE_PERIOD_SECONDS,
        "failureThreshold": threshold.unwrap_or(Container::DEFAULT_UNHEALTHY_THRESHOLD),
    }))
}
