//! What each service mounts: files of the challenge, or folders that start empty.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::names::MAX_SLUG;
use super::text::{is_below, plain_path, slug, unique};
use crate::import::model::{Challenge, Content, File, Grant, Service, Stored, Volume};
use crate::import::notes::{Level, Notes};

/// Paths of the host that a challenge runs as well without.
const NEEDLESS: [&str; 6] = [
    "/etc/localtime",
    "/etc/timezone",
    "/tmp/.X11-unix",
    "/dev/shm",
    "/dev/urandom",
    "/sys/fs/cgroup",
];

/// Each service's mounts, every folder before what is mounted inside it.
pub(super) type Mounts = BTreeMap<String, Vec<Mount>>;

pub(super) struct Mount {
    pub(super) target: String,
    pub(super) read_only: bool,
    pub(super) source: Source,
}

pub(super) enum Source {
    /// An empty folder. Mounts with the same name share it.
    Volume(String),
    /// The content of a path, or with no path, of the compose file itself.
    Files(Option<PathBuf>, Content),
}

impl Mount {
    pub(super) fn volume(&self) -> Option<&str> {
        match &self.source {
            Source::Volume(name) => Some(name),
            Source::Files(..) => None,
        }
    }
}

pub(super) fn of(challenge: &Challenge, notes: &mut Notes) -> Mounts {
    let project = &challenge.project;
    let mut reader = Reader { challenge, volumes: BTreeMap::new(), notes };
    let mut all = Mounts::new();
    for (name, service) in &project.services {
        let mut mounts = Vec::new();
        mounts.extend(service.volumes.iter().filter_map(|it| reader.volume(name, service, it)));
        for entry in &service.tmpfs {
            let target = plain_path(entry.split(':').next().unwrap_or_default());
            let source = reader.empty(&format!("{name}:{target}"), &format!("{name}{target}"));
            mounts.push(Mount { target, read_only: false, source });
        }
        for (grants, stored, folder) in [
            (&service.configs, &project.configs, ""),
            (&service.secrets, &project.secrets, "/run/secrets"),
        ] {
            mounts.extend(
                grants
                    .iter()
                    .filter_map(|it| reader.grant(name, it, stored.get(&it.source)?, folder)),
            );
        }
        mounts.sort_by(|a, b| a.target.cmp(&b.target));
        mounts.dedup_by(|a, b| a.target == b.target);
        all.insert(name.clone(), mounts);
    }
    all
}

struct Reader<'a> {
    challenge: &'a Challenge,
    /// The template's name for each volume, by what identifies it in the compose file.
    volumes: BTreeMap<String, String>,
    notes: &'a mut Notes,
}

impl Reader<'_> {
    fn volume(&mut self, name: &str, service: &Service, volume: &Volume) -> Option<Mount> {
        let (from, target) = (&volume.source, plain_path(&volume.target));
        let services = self.challenge.project.services.values();
        let users = services.filter(|it| it.volumes.iter().any(|it| it.source == *from));
        let is_shared = !from.is_empty() && users.count() > 1;
        // Docker fills a new volume with the image's files, which an empty folder would hide.
        let mut filled = service.dockerfile.filled.iter();
        let hides_files = filled.any(|it| {
            *it == target || is_below(it, &target) || (is_below(&target, it) && !it.is_empty())
        });
        let source = match volume.r#type.as_str() {
            "bind" => self.path(name, Path::new(from))?,
            "tmpfs" => self.empty(&format!("{name}:{target}"), &format!("{name}{target}")),
            "volume" if !is_shared && (hides_files || from.is_empty()) => {
                let text =
                    format!("the volume on {target}, so that the image's files stay in view");
                self.notes.on(Level::Drop, name, text);
                return None;
            }
            "volume" => {
                let text = format!(
                    "the volume on {target} starts empty, without the image's files, and ends with the pod"
                );
                self.notes.on(if hides_files { Level::Warning } else { Level::Change }, name, text);
                self.empty(from, from)
            }
            other => {
                self.notes.on(
                    Level::Refusal,
                    name,
                    format!("{target} is a mount of type {other}; copy its files into the image"),
                );
                return None;
            }
        };
        Some(Mount { target, read_only: volume.read_only, source })
    }

    fn grant(&mut self, name: &str, grant: &Grant, stored: &Stored, folder: &str) -> Option<Mount> {
        let target = grant.target.as_ref().unwrap_or(&grant.source);
        let folder = if target.starts_with('/') { "" } else { folder };
        let mut source = match (&stored.file, &stored.content) {
            (Some(path), _) => self.path(name, path)?,
            (None, Some(text)) => {
                Source::Files(None, Content::File(File { bytes: text.clone().into(), mode: 0o444 }))
            }
            (None, None) => {
                let text =
                    format!("{} comes from outside the challenge; give it a file", grant.source);
                self.notes.on(Level::Refusal, name, text);
                return None;
            }
        };
        let mode = match &grant.mode {
            Value::String(octal) => u64::from_str_radix(octal, 8).ok(),
            other => other.as_u64(),
        };
        if let (Some(mode), Source::Files(_, Content::File(file))) = (mode, &mut source) {
            file.mode = (mode & 0o777) as u32;
        }
        Some(Mount { target: plain_path(&format!("{folder}/{target}")), read_only: true, source })
    }

    fn path(&mut self, name: &str, path: &Path) -> Option<Source> {
        let shown = path.strip_prefix(&self.challenge.folder).unwrap_or(path).to_string_lossy();
        let content = self.challenge.contents.get(path).unwrap_or(&Content::Missing);
        let problem = match content {
            _ if ["docker.sock", "containerd.sock", "podman.sock"]
                .iter()
                .any(|it| path.ends_with(it)) =>
            {
                "would hand players the node; import the service that it starts for each player, \
                 as KIMO starts those itself"
            }
            Content::Outside if NEEDLESS.iter().any(|it| path.starts_with(it)) => {
                self.notes.on(Level::Drop, name, format!("the host's {shown}"));
                return None;
            }
            Content::Outside if path.starts_with("/dev") => {
                "is a device of the node; do without it"
            }
            Content::Outside => "is outside the challenge's folder; move it in, or widen --root",
            Content::Unreadable(error) => &format!("cannot be read: {error}"),
            Content::Missing | Content::Empty => {
                if matches!(content, Content::Missing) {
                    let text =
                        format!("{shown} does not exist, so as in Docker it is an empty folder");
                    self.notes.on(Level::Warning, name, text);
                }
                return Some(self.empty(&path.to_string_lossy(), &shown));
            }
            _ => return Some(Source::Files(Some(path.to_owned()), content.clone())),
        };
        self.notes.on(Level::Refusal, name, format!("the mount of {shown} {problem}"));
        None
    }

    fn empty(&mut self, identity: &str, label: &str) -> Source {
        let free =
            unique(&slug(label, MAX_SLUG), |it| self.volumes.values().any(|name| name == it));
        Source::Volume(self.volumes.entry(identity.to_owned()).or_insert(free).clone())
    }
}

pub(super) fn volume_mounts(mounts: &[Mount]) -> Vec<Value> {
    let entries = mounts.iter().filter_map(|mount| {
        // Nothing can be mounted inside a read-only volume.
        let is_parent = mounts.iter().any(|it| is_below(&it.target, &mount.target));
        let read_only = (mount.read_only && !is_parent).then_some(true);
        Some(json!({"name": mount.volume()?, "mountPath": mount.target, "readOnly": read_only}))
    });
    entries.collect()
}

pub(super) fn volumes(mounts: &Mounts) -> Vec<Value> {
    let names: BTreeSet<_> = mounts.values().flatten().filter_map(Mount::volume).collect();
    names.into_iter().map(|name| json!({"name": name})).collect()
}
