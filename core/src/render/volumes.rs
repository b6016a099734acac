//! The volumes of a pod, and where its containers see them.

use serde_json::{Value, json};

use crate::resources::defaults::CONTAINER_NAME;
use crate::resources::{Files, Member, Profile, Quantity, TemplateSpec, Volume, file_mode};

const TMP: &str = "/tmp";
/// What a single file is called in its volume.
const SINGLE_FILE: &str = "file";

/// The volumes of the pod of `service`, or with `None` of the first pod.
pub(super) fn of_pod<'a>(
    template: &'a TemplateSpec,
    service: Option<&'a str>,
) -> impl Iterator<Item = Value> {
    let members = move || template.members_of(service);
    let tmp =
        members().filter_map(|it| own_tmp(&it)).map(|name| json!({"name": name, "emptyDir": {}}));
    let shared = shared(template, service).map(|volume| {
        let limit = volume.size_limit.as_ref().map(Quantity::text);
        json!({"name": shared_name(&volume.name), "emptyDir": {"sizeLimit": limit}})
    });
    let files = members().flat_map(|member| named_files(&member));
    tmp.chain(shared)
        .chain(files.map(|(name, files)| json!({"name": name, "configMap": source(files)})))
}

/// Those of the template's volumes that this pod has: the ones that no other pod mounts.
pub(super) fn shared<'a>(
    template: &'a TemplateSpec,
    service: Option<&'a str>,
) -> impl Iterator<Item = &'a Volume> {
    template.volumes.iter().filter(move |volume| {
        let mounts =
            |it: &Member| it.container.volume_mounts.iter().any(|it| it.name == volume.name);
        template.members().find(mounts).and_then(|member| member.service) == service
    })
}

pub(super) fn mounts<'a>(member: &Member<'a>) -> impl Iterator<Item = Value> + use<'a> {
    let tmp = own_tmp(member).map(|name| json!({"name": name, "mountPath": TMP}));
    let shared = member.container.volume_mounts.iter().map(|mount| {
        json!({"name": shared_name(&mount.name), "mountPath": mount.mount_path, "readOnly": mount.read_only})
    });
    let files = named_files(member).map(|(name, files)| {
        let part = files.key.as_ref().map(|_| SINGLE_FILE);
        json!({"name": name, "mountPath": files.mount_path, "subPath": part, "readOnly": true})
    });
    tmp.into_iter().chain(shared).chain(files)
}

/// A restricted container has a /tmp to itself, so that a shell in one cannot plant files in
/// another. Any other keeps its image's, and what is in it.
fn own_tmp(Member { name, container, .. }: &Member) -> Option<String> {
    let volumes = container.volume_mounts.iter().map(|mount| &mount.mount_path);
    let is_replaced =
        volumes.chain(container.files.iter().map(|it| &it.mount_path)).any(|it| it == TMP);
    let volume = if *name == CONTAINER_NAME { "tmp".to_owned() } else { format!("tmp-{name}") };
    (!is_replaced && container.profile() == Profile::Restricted).then_some(volume)
}

fn shared_name(volume: &str) -> String {
    format!("shared-{volume}")
}

/// Each entry of a container's `files`, with the name of its volume.
fn named_files<'a>(member: &Member<'a>) -> impl Iterator<Item = (String, &'a Files)> + use<'a> {
    let name = member.name;
    member
        .container
        .files
        .iter()
        .enumerate()
        .map(move |(index, it)| (format!("files{index}-{name}"), it))
}

fn source(files: &Files) -> Value {
    let mode = |text: &Option<String>| text.as_deref().and_then(file_mode);
    let single = files.key.iter().map(|key| json!({"key": key, "path": SINGLE_FILE}));
    let items = files
        .items
        .iter()
        .map(|it| json!({"key": it.key, "path": it.path, "mode": mode(&it.mode)}));
    json!({"name": files.config_map, "defaultMode": mode(&files.mode), "items": single.chain(items).collect::<Value>()})
}
