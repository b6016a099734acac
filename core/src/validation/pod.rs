//! Whether a pod could be made of a template's sidecars, volumes, privileges and placement.

use std::collections::HashSet;

use k8s_openapi::api::core::v1::Toleration;

use super::check::Check;
use crate::resources::defaults::CONTAINER_NAME;
use crate::resources::{Container, Member, Placement, Security, TemplateSpec};
use crate::values::error::FieldError;
use crate::values::names;

const MAX_SIDECARS: usize = 8;
const MAX_VOLUMES: usize = 16;
/// Leaves room for what the pod puts before the name of a volume.
const MAX_NAME: usize = 50;

pub(super) fn errors(template: &TemplateSpec) -> Vec<FieldError> {
    let mut check = Check::new("spec");
    check.count("sidecars", template.sidecars.len(), MAX_SIDECARS);
    let mut containers = HashSet::from([CONTAINER_NAME]);
    for (index, sidecar) in template.sidecars.iter().enumerate() {
        check.name(&format!("sidecars[{index}].name"), &sidecar.name, &mut containers);
        if sidecar.container.restart_policy.is_some() {
            let problem =
                "is only for the first container, as a sidecar always restarts; remove it";
            check.error(&format!("sidecars[{index}].restartPolicy"), problem);
        }
    }
    check.count("volumes", template.volumes.len(), MAX_VOLUMES);
    let mut volumes = HashSet::new();
    for (index, volume) in template.volumes.iter().enumerate() {
        check.name(&format!("volumes[{index}].name"), &volume.name, &mut volumes);
        if let Some(limit) = &volume.size_limit {
            check.quantity(&format!("volumes[{index}].sizeLimit"), limit);
        }
    }
    if let Some(placement) = &template.pod {
        check.placement(placement);
    }

    let mut errors = check.errors;
    for Member { path, container, .. } in template.members() {
        let mut check = Check::new(&path);
        check.mounts(container, &volumes);
        if let Some(security) = &container.security {
            check.security(security);
        }
        errors.extend(check.errors);
    }
    errors
}

impl Check<'_> {
    fn name<'a>(&mut self, field: &str, name: &'a str, taken: &mut HashSet<&'a str>) {
        let rule =
            format!("is no name; write up to {MAX_NAME} lower-case letters, digits and hyphens");
        self.text(field, name, name.len() <= MAX_NAME && names::is_dns_label(name), &rule);
        self.text(field, name, taken.insert(name) || name.is_empty(), "is taken; use another name");
    }

    fn mounts(&mut self, container: &Container, volumes: &HashSet<&str>) {
        let mut paths = HashSet::new();
        for (index, mount) in container.volume_mounts.iter().enumerate() {
            let (field, name) = (format!("volumeMounts[{index}].name"), mount.name.as_str());
            self.text(&field, name, volumes.contains(name), "is not in spec.volumes; add it there");
            let (field, path) = (format!("volumeMounts[{index}].mountPath"), &mount.mount_path);
            self.mount_path(&field, path);
            self.text(&field, path, paths.insert(path), "is used twice; change one");
            self.mount_point(&field, path, container);
        }
    }

    fn security(&mut self, security: &Security) {
        let users = 0..=i64::from(i32::MAX);
        if let Some(user) = security.run_as_user.filter(|user| !users.contains(user)) {
            self.error("security.runAsUser", format!("{user} is out of range; write 0 or more"));
        }
        for (index, name) in security.capabilities.iter().enumerate() {
            let is_good = name.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_');
            let is_good = is_good && !name.is_empty() && !name.starts_with("CAP_");
            let problem = "is not a capability; write it like \"SYS_CHROOT\", without CAP_";
            self.text(&format!("security.capabilities[{index}]"), name, is_good, problem);
        }
    }

    fn placement(&mut self, placement: &Placement) {
        let class =
            placement.runtime_class_name.iter().map(|name| ("runtimeClassName".to_owned(), name));
        let secrets = placement.image_pull_secrets.iter().enumerate();
        let secrets =
            secrets.map(|(index, it)| (format!("imagePullSecrets[{index}].name"), &it.name));
        for (field, name) in class.chain(secrets) {
            let problem = "cannot be an object's name";
            self.text(&format!("pod.{field}"), name, names::is_object_name(name), problem);
        }
        self.labels("pod.nodeSelector", &placement.node_selector);
        for (index, toleration) in placement.tolerations.iter().enumerate() {
            if let Some(problem) = toleration_problem(toleration) {
                self.error(&format!("pod.tolerations[{index}]"), problem);
            }
        }
    }
}

fn toleration_problem(toleration: &Toleration) -> Option<&'static str> {
    let [key, operator, value, effect] =
        [&toleration.key, &toleration.operator, &toleration.value, &toleration.effect]
            .map(|text| text.as_deref().unwrap_or_default());
    Some(match (operator, effect) {
        _ if !key.is_empty() && !names::is_label_key(key) => "has a key that no taint can have",
        _ if !value.is_empty() && !names::is_label_value(value) => {
            "has a value that no taint can have"
        }
        ("Exists", _) if !value.is_empty() => "has the operator Exists and a value; remove one",
        ("" | "Equal", _) if key.is_empty() => "has no key; add one, or write operator: Exists",
        (_, "" | "NoSchedule" | "PreferNoSchedule") if toleration.toleration_seconds.is_some() => {
            "has tolerationSeconds; write effect: NoExecute"
        }
        ("" | "Equal" | "Exists", "" | "NoSchedule" | "PreferNoSchedule" | "NoExecute") => {
            return None;
        }
        ("" | "Equal" | "Exists", _) => {
            "has an unknown effect; write NoSchedule, PreferNoSchedule or NoExecute"
        }
        _ => "has an unknown operator; write Equal or Exists",
    })
}
