//! Keeps bind mounts without `:ro` writable, and shared between the services that have them.

use std::path::Path;

use super::flag_text;
use super::text::is_below;
use crate::import::model::{Content, File, Project, Volume};
use crate::import::notes::{Level, Notes};

const CONFIG_FOLDERS: [&str; 3] = ["/etc", "/usr/local/etc", "/run/secrets"];
const CONFIG_ENDINGS: [&str; 16] = [
    ".cfg",
    ".cnf",
    ".conf",
    ".crt",
    ".env",
    ".ini",
    ".key",
    ".pem",
    ".properties",
    ".sh",
    ".sql",
    ".template",
    ".toml",
    ".yaml",
    ".yml",
    "caddyfile",
];

/// Whether a mount is plainly configuration, a script or a flag, which a service only reads.
pub(super) fn is_configuration(target: &str, content: &Content) -> bool {
    let is_read = |path: &str, file: &File| {
        CONFIG_ENDINGS.iter().any(|it| path.to_lowercase().ends_with(it))
            || std::str::from_utf8(&file.bytes).is_ok_and(|text| flag_text::is_file(path, text))
    };
    let is_in_place = target.starts_with("/docker-entrypoint")
        || CONFIG_FOLDERS.iter().any(|it| is_below(target, it));
    match content {
        _ if is_in_place => true,
        Content::File(file) => is_read(target, file) || file.bytes.starts_with(b"#!"),
        // One such file in a folder may be a sample among those that the service will write.
        Content::Folder(files) => {
            let name = target.rsplit('/').next().unwrap_or_default();
            ["conf", "cert", "ssl", "init"].iter().any(|it| name.contains(it))
                && files.iter().all(|(path, file)| is_read(path, file))
        }
        _ => false,
    }
}

/// Each bind mount, with its service's name.
fn binds(project: &Project) -> impl Iterator<Item = (&String, &Volume)> {
    let services = project.services.iter();
    let all = services.flat_map(|(name, it)| it.volumes.iter().map(move |volume| (name, volume)));
    all.filter(|(_, volume)| volume.r#type == "bind")
}

/// Whether one service may write to `path`, and another would see that.
pub(super) fn is_shared(project: &Project, path: &str, content: &Content) -> bool {
    let mounts = || binds(project).filter(|(_, it)| it.source == path);
    let mut writers =
        mounts().filter(|(_, it)| !it.read_only && !is_configuration(&it.target, content));
    writers.any(|(writer, _)| mounts().any(|(name, _)| name != writer))
}

/// Warns if another service mounts a folder around one that `name` writes to.
pub(super) fn review_overlap(project: &Project, name: &str, volume: &Volume, notes: &mut Notes) {
    for (other, outer) in binds(project).filter(|(other, _)| *other != name) {
        if outer.source != volume.source && Path::new(&volume.source).starts_with(&outer.source) {
            let text = format!(
                "{other} no longer sees what it writes to {}; if it must, mount that same folder in both",
                volume.target
            );
            notes.on(Level::Warning, name, text);
        }
    }
}
