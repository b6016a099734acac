//! Whether a pod could be made of a container.

use std::collections::HashSet;

use k8s_openapi::api::core::v1::{EnvVar, EnvVarSource};

use super::check::{Check, PORTS};
use crate::resources::{
    Container, Member, ProbeType, Protocol, PullPolicy, Resources, RestartPolicy, TemplateSpec, Via,
};
use crate::values::error::{FieldError, quote};
use crate::values::{names, quantity};

/// The containers of a pod share a network, so no two of them may have the same port.
pub(super) fn errors(template: &TemplateSpec) -> Vec<FieldError> {
    let (mut errors, mut taken) = (Vec::new(), Taken::default());
    for Member { path, container, service, .. } in template.members() {
        let mut check = Check::new(&path);
        check.image(&container.image);
        check.keyword::<PullPolicy>("imagePullPolicy", container.image_pull_policy.as_ref());
        if let Some(folder) = &container.working_dir {
            check.text("workingDir", folder, folder.starts_with('/'), "is not an absolute path");
        }
        check.ports(container, service, &mut taken);
        check.probes(container);
        check.keyword::<RestartPolicy>("restartPolicy", container.restart_policy.as_ref());
        for (index, var) in container.env.iter().enumerate() {
            check.variable(&format!("env[{index}]"), var);
        }
        if let Some(resources) = &container.resources {
            check.resources(resources);
        }
        errors.extend(check.errors);
    }
    errors
}

#[derive(Default)]
struct Taken<'a> {
    numbers: HashSet<(Option<&'a str>, i64, Protocol)>,
    names: HashSet<&'a String>,
}

impl Check<'_> {
    fn image(&mut self, image: &str) {
        if image.trim().is_empty() {
            self.error("image", "is missing; name the image to run");
        } else if image.contains(char::is_whitespace) {
            self.error("image", format!("{} has white space in it; remove that", quote(image)));
        }
    }

    fn ports<'a>(
        &mut self,
        container: &'a Container,
        service: Option<&'a str>,
        Taken { numbers, names }: &mut Taken<'a>,
    ) {
        for (index, port) in container.ports.iter().enumerate() {
            let (field, number) = (format!("ports[{index}].containerPort"), port.container_port);
            self.port_number(&field, number);
            if PORTS.contains(&number) && !numbers.insert((service, number, port.protocol())) {
                self.error(&field, format!("{number} is listed twice; remove one"));
            }
            let via = format!("ports[{index}].via");
            self.keyword::<Via>(&via, port.via.as_ref());
            self.keyword::<Protocol>(&format!("ports[{index}].protocol"), port.protocol.as_ref());
            if port.protocol() == Protocol::Udp && port.via().is_routed() {
                self.error(&via, "cannot carry UDP; write nodePort");
            }
            if port.via.is_some() && !port.expose {
                self.error(&via, "is set on a port that is not exposed; add expose: true");
            }
            if port.name.is_empty() {
                continue;
            }
            let (field, name) = (format!("ports[{index}].name"), &port.name);
            if !is_port_name(name) {
                let rule = "up to 15 lower-case letters, digits and single hyphens, with a letter";
                self.error(
                    &field,
                    format!("{} cannot be a port's name; write {rule}", quote(name)),
                );
            } else if !names.insert(name) {
                self.error(&field, format!("{} names two ports; rename one", quote(name)));
            }
        }
    }

    fn probes(&mut self, container: &Container) {
        for (field, probe) in
            [("readiness", &container.readiness), ("liveness", &container.liveness)]
        {
            let Some(probe) = probe else { continue };
            self.keyword::<ProbeType>(&format!("{field}.type"), probe.r#type.as_ref());
            if probe.port != 0 {
                self.port_number(&format!("{field}.port"), probe.port);
            }
            let probe_type = probe.probe_type(&container.ports);
            let is_aimless =
                field == "liveness" && probe_type == ProbeType::None && probe.r#type.is_none();
            if is_aimless || (probe_type.needs_port() && probe.target(&container.ports).is_none()) {
                self.error(field, "probes no port; give it a port, or write type: none");
            }
            if (probe_type == ProbeType::Exec) == probe.command.is_empty() {
                self.error(
                    &format!("{field}.command"),
                    "and type: exec go together; set both or neither",
                );
            }
            if let Some(period) = probe.period_seconds.filter(|it| !(1..=3600).contains(it)) {
                self.error(
                    &format!("{field}.periodSeconds"),
                    format!("{period} is out of range; write 1 to 3600"),
                );
            }
        }
        let range = 0..=i64::from(i32::MAX);
        if let Some(count) = container.unhealthy_threshold.filter(|count| !range.contains(count)) {
            self.error("unhealthyThreshold", format!("{count} is out of range; write 1 or more"));
        }
    }

    /// Never repeats a value: it may be a flag.
    fn variable(&mut self, field: &str, var: &EnvVar) {
        self.variable_name(&format!("{field}.name"), &var.name);
        let Some(source) = &var.value_from else { return };
        if var.value.as_ref().is_some_and(|value| !value.is_empty()) {
            self.error(field, "has both value and valueFrom; remove one");
        }
        if let Some(problem) = source_problem(source) {
            self.error(&format!("{field}.valueFrom"), problem);
        }
    }

    fn resources(&mut self, resources: &Resources) {
        for (part, amounts) in [("requests", &resources.requests), ("limits", &resources.limits)] {
            for (name, amount) in amounts {
                if is_resource_name(name) {
                    self.quantity(&format!("resources.{part}.{name}"), amount);
                } else {
                    let known = "cpu, memory, ephemeral-storage or a name with a domain";
                    let problem =
                        format!("has the unknown resource {}; write {known}", quote(name));
                    self.error(&format!("resources.{part}"), problem);
                }
            }
        }
        for (name, request) in resources.requests.iter().filter(|(name, _)| is_resource_name(name))
        {
            let Some(limit) = resources.limits.get(name) else { continue };
            let (request, limit) = (request.text(), limit.text());
            if quantity::parse(&request).zip(quantity::parse(&limit)).is_some_and(|(r, l)| r > l) {
                let (request, limit) = (quote(&request), quote(&limit));
                let problem = format!("{request} is above the limit of {limit}; lower it");
                self.error(&format!("resources.requests.{name}"), problem);
            }
        }
    }
}

fn source_problem(source: &EnvVarSource) -> Option<&'static str> {
    let is_key = |name: &str, key: &str| names::is_object_name(name) && !key.is_empty();
    let complete: Vec<bool> = [
        source.secret_key_ref.as_ref().map(|from| is_key(&from.name, &from.key)),
        source.config_map_key_ref.as_ref().map(|from| is_key(&from.name, &from.key)),
        source.field_ref.as_ref().map(|from| !from.field_path.is_empty()),
        source.resource_field_ref.as_ref().map(|from| !from.resource.is_empty()),
        source.file_key_ref.as_ref().map(|from| is_key(&from.volume_name, &from.key)),
    ]
    .into_iter()
    .flatten()
    .collect();
    match complete[..] {
        [true] => None,
        [false] => Some("does not say where the value is; fill in its fields, as in a Pod"),
        _ => Some("must have exactly one source, such as secretKeyRef"),
    }
}

fn is_port_name(name: &str) -> bool {
    name.len() <= 15
        && names::is_dns_label(name)
        && name.contains(|c: char| c.is_ascii_lowercase())
        && !name.contains("--")
}

fn is_resource_name(name: &str) -> bool {
    matches!(name, "cpu" | "memory" | "ephemeral-storage")
        || name.strip_prefix("hugepages-").and_then(quantity::parse).is_some()
        || (name.contains('/') && names::is_label_key(name))
}
