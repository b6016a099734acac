//! Whether a pod could be made of a template's names, volumes, files, privileges and placement.

use std::collections::{HashMap, HashSet};

use k8s_openapi::api::core::v1::Toleration;

use super::check::{Check, is_plain_path};
use crate::resources::defaults::CONTAINER_NAME;
use crate::resources::keys::MANAGED_LABEL;
use crate::resources::{Container, Files, Member, Placement, Profile, Security, TemplateSpec};
use crate::values::error::FieldError;
use crate::values::names;

const MAX_SIDECARS: usize = 8;
const MAX_SERVICES: usize = 16;
const MAX_ALIASES: usize = 8;
const MAX_FILES: usize = 64;
const MAX_VOLUMES: usize = 16;
/// Leaves room for what the pod puts before the name of a volume.
const MAX_NAME: usize = 50;
const MAX_POD_KEYS: usize = 32;
/// How the keys start that selectors rely on, or that would loosen a container behind a policy's back.
const RESERVED_KEYS: [&str; 10] = [
    "kimo.io/",
    MANAGED_LABEL.0,
    "pod-template-hash",
    "container.apparmor.security.",
    "container.seccomp.security.",
    "seccomp.security.",
    // A second network, which no NetworkPolicy covers.
    "k8s.v1.cni.cncf.io/",
    "v1.multus-cni.io/",
    // An image that no policy has judged.
    "config.linkerd.io/proxy-image",
    "sidecar.istio.io/proxyImage",
];

pub(super) fn errors(template: &TemplateSpec) -> Vec<FieldError> {
    let mut check = Check::new("spec");
    check.count("sidecars", template.sidecars.len(), MAX_SIDECARS);
    check.count("services", template.services.len(), MAX_SERVICES);
    let mut containers = HashSet::from([CONTAINER_NAME]);
    for (field, list) in [("sidecar", &template.sidecars), ("service", &template.services)] {
        for (index, named) in list.iter().enumerate() {
            check.name(&format!("{field}s[{index}].name"), &named.name, &mut containers);
            if named.container.restart_policy.is_some() {
                let problem = format!(
                    "is only for the first container, as a {field} always restarts; remove it"
                );
                check.error(&format!("{field}s[{index}].restartPolicy"), problem);
            }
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
    let mut pod_of_volume = HashMap::new();
    for Member { path, container, service, .. } in template.members() {
        let mut check = Check::new(&path);
        check.count("aliases", container.aliases.len(), MAX_ALIASES);
        for (index, alias) in container.aliases.iter().enumerate() {
            check.name(&format!("aliases[{index}]"), alias, &mut containers);
        }
        for (index, mount) in container.volume_mounts.iter().enumerate() {
            let is_one_pod = *pod_of_volume.entry(&mount.name).or_insert(service) == service;
            let problem = "is mounted in another pod too; only sidecars can share a volume";
            check.text(&format!("volumeMounts[{index}].name"), &mount.name, is_one_pod, problem);
        }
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
        let mut targets = Vec::new();
        for (index, mount) in container.volume_mounts.iter().enumerate() {
            let (field, name) = (format!("volumeMounts[{index}].name"), mount.name.as_str());
            self.text(&field, name, volumes.contains(name), "is not in spec.volumes; add it there");
            let (field, path) = (format!("volumeMounts[{index}].mountPath"), &mount.mount_path);
            targets.push((field, path));
        }
        self.count("files", container.files.len(), MAX_FILES);
        for (index, files) in container.files.iter().enumerate().take(MAX_FILES) {
            self.files(&format!("files[{index}]"), files);
            targets.push((format!("files[{index}].mountPath"), &files.mount_path));
        }
        let mut paths = HashSet::new();
        for (field, path) in targets {
            self.mount_path(&field, path);
            self.text(&field, path, paths.insert(path), "is used twice; change one");
            self.mount_point(&field, path, container);
        }
    }

    fn files(&mut self, field: &str, files: &Files) {
        let (name, problem) = (&files.config_map, "cannot be a ConfigMap's name");
        self.text(&format!("{field}.configMap"), name, names::is_object_name(name), problem);
        self.file_mode(&format!("{field}.mode"), files.mode.as_ref());
        if let Some(key) = &files.key {
            self.data_key(&format!("{field}.key"), key, "ConfigMap");
            if !files.items.is_empty() {
                self.error(field, "has both key and items; remove one");
            }
        }
        let mut paths = HashSet::new();
        let all: HashSet<_> = files.items.iter().map(|item| item.path.as_str()).collect();
        for (index, item) in files.items.iter().enumerate() {
            let field = |name| format!("{field}.items[{index}].{name}");
            self.data_key(&field("key"), &item.key, "ConfigMap");
            self.file_mode(&field("mode"), item.mode.as_ref());
            // The kubelet keeps names that start with two dots for itself.
            let is_good = is_plain_path(&item.path) && !item.path.starts_with("..");
            self.text(&field("path"), &item.path, is_good, "is not a plain relative path");
            let mut folders = item.path.match_indices('/').map(|(end, _)| &item.path[..end]);
            let is_in_file = folders.any(|folder| all.contains(folder));
            self.text(
                &field("path"),
                &item.path,
                !is_in_file,
                "is inside another item; change one",
            );
            self.text(
                &field("path"),
                &item.path,
                paths.insert(&item.path),
                "is used twice; change one",
            );
        }
    }

    fn security(&mut self, security: &Security) {
        self.keyword::<Profile>("security.profile", security.profile.as_ref());
        for (field, id) in
            [("runAsUser", security.run_as_user), ("runAsGroup", security.run_as_group)]
        {
            if let Some(id) = id.filter(|id| !(0..=i64::from(i32::MAX)).contains(id)) {
                self.error(
                    &format!("security.{field}"),
                    format!("{id} is out of range; write 0 or more"),
                );
            }
        }
        if security.run_as_group.is_some() && security.run_as_user.is_none() {
            self.error("security.runAsGroup", "needs runAsUser; add that");
        }
        for (index, name) in security.capabilities.iter().enumerate() {
            let is_good = name.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_');
            let is_good = is_good && !name.is_empty() && !name.starts_with("CAP_");
            let problem = "is not a capability; write it like \"SYS_CHROOT\", without CAP_";
            self.text(&format!("security.capabilities[{index}]"), name, is_good, problem);
        }
    }

    fn placement(&mut self, placement: &Placement) {
        let classes = [
            ("runtimeClassName", &placement.runtime_class_name),
            ("priorityClassName", &placement.priority_class_name),
        ];
        let class = classes
            .into_iter()
            .filter_map(|(field, name)| Some((field.to_owned(), name.as_ref()?)));
        let secrets = placement.image_pull_secrets.iter().enumerate();
        let secrets =
            secrets.map(|(index, it)| (format!("imagePullSecrets[{index}].name"), &it.name));
        for (field, name) in class.chain(secrets) {
            let problem = "cannot be an object's name";
            self.text(&format!("pod.{field}"), name, names::is_object_name(name), problem);
        }
        self.labels("pod.nodeSelector", &placement.node_selector);
        if let Some(name) = &placement.priority_class_name {
            let problem = "would outrank the cluster's own pods; use another class";
            self.text("pod.priorityClassName", name, !name.starts_with("system-"), problem);
        }
        self.labels("pod.labels", &placement.labels);
        for (field, map) in
            [("pod.labels", &placement.labels), ("pod.annotations", &placement.annotations)]
        {
            self.count(field, map.len(), MAX_POD_KEYS);
            for key in map.keys() {
                let is_free = !RESERVED_KEYS.iter().any(|start| key.starts_with(start));
                self.text(
                    field,
                    key,
                    is_free,
                    "is reserved, as it could undo isolation or a policy; remove it",
                );
            }
        }
        for key in placement.annotations.keys() {
            let is_key = names::is_label_key(&key.to_lowercase());
            self.text("pod.annotations", key, is_key, "cannot be an annotation's key");
        }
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
