//! What each service mounts: files of the challenge, or folders that start empty.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::names::MAX_SLUG;
use super::text::{is_below, plain_path, slug, unique};
use super::writable;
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
    /// Why its files must be copied into an image, even if a ConfigMap could hold them.
    pub(super) needs_image: Option<&'static str>,
    /// Whether the volume starts with what this service's image has at the target.
    pub(super) is_seed: bool,
}

pub(super) enum Source {
    /// An empty folder. Mounts with the same name share it.
    Volume(String),
    /// A volume that stands for a folder of the challenge, which several services have.
    Shared(String, PathBuf),
    /// The content of a path, or with no path, of the compose file itself.
    Files(Option<PathBuf>, Content),
}

impl Mount {
    fn new(target: String, read_only: bool, source: Source) -> Self {
        Self { target, read_only, source, needs_image: None, is_seed: false }
    }

    pub(super) fn volume(&self) -> Option<&str> {
        match &self.source {
            Source::Volume(name) | Source::Shared(name, _) => Some(name),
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
            mounts.push(Mount::new(target, false, source));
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
        let target = plain_path(&volume.target);
        match volume.r#type.as_str() {
            "bind" => self.bind(name, service, volume),
            "volume" => self.named(name, service, volume),
            "tmpfs" => {
                let source = self.empty(&format!("{name}:{target}"), &format!("{name}{target}"));
                Some(Mount::new(target, volume.read_only, source))
            }
            other => {
                let text =
                    format!("{target} is a mount of type {other}; copy its files into the image");
                self.notes.on(Level::Refusal, name, text);
                None
            }
        }
    }

    fn bind(&mut self, name: &str, service: &Service, volume: &Volume) -> Option<Mount> {
        let (project, target) = (&self.challenge.project, plain_path(&volume.target));
        let source = self.path(name, Path::new(&volume.source))?;
        let mut mount = Mount::new(target.clone(), volume.read_only, source);
        let Source::Files(Some(path), content) = &mount.source else { return Some(mount) };
        let is_file = matches!(content, Content::File(_) | Content::Large);
        let is_shared = writable::is_shared(project, &volume.source, content);
        let is_written = !volume.read_only && !writable::is_configuration(&target, content);
        if is_written {
            writable::review_overlap(project, name, volume, self.notes);
        }
        // In an image, the files would be hidden by a volume around them, or be read-only.
        let mut around =
            service.volumes.iter().filter(|it| it.r#type != "bind").map(|it| &it.target);
        let needs_volume = service.read_only || around.any(|it| is_below(&target, &plain_path(it)));
        if is_shared && is_file {
            let text = format!(
                "{target} is a writable file that another service mounts too, but only folders can \
                 be shared; mount a folder with it, or add :ro if none writes to it"
            );
            self.notes.on(Level::Refusal, name, text);
        } else if is_shared || (is_written && needs_volume && !is_file) {
            mount.is_seed = !self.volumes.contains_key(&volume.source);
            let label = path.file_name().unwrap_or_default().to_string_lossy();
            mount.source = Source::Shared(self.volume_name(&volume.source, &label), path.clone());
            let text = format!(
                "{target} is a volume that starts with the folder's files; add :ro if none writes to it"
            );
            self.notes.on(Level::Change, name, text);
            self.explain_seed(name, service, &mount);
        } else if is_written {
            mount.needs_image = Some("it may be written to; add :ro if it is not");
        }
        Some(mount)
    }

    /// Docker fills a new volume with the image's files, which an empty folder would hide.
    fn named(&mut self, name: &str, service: &Service, volume: &Volume) -> Option<Mount> {
        let (from, target) = (&volume.source, plain_path(&volume.target));
        let services = self.challenge.project.services.iter();
        let users = services.filter_map(|(name, service)| {
            Some((name, service, service.volumes.iter().find(|it| it.source == *from)?))
        });
        let users: Vec<_> = users.filter(|_| !from.is_empty()).collect();
        let is_needed = users.len() > 1 || (service.read_only && service.has_shell());
        if !is_needed && (from.is_empty() || may_have_files(service, volume)) {
            let text = format!("the volume on {target}, so that the image's files stay in view");
            self.notes.on(Level::Drop, name, text);
            return None;
        }
        let sources = users.iter().filter(|(_, service, volume)| {
            may_have_files(service, volume) && (service.has_shell() || has_files(service, volume))
        });
        let seed = sources.min_by_key(|(_, service, volume)| {
            (!has_files(service, volume), !service.has_shell(), volume.read_only)
        });
        let is_seed = match seed {
            Some((seed, _, first)) => *seed == name && first.target == volume.target,
            None => from.is_empty(),
        };
        let source = match from.as_str() {
            "" => self.empty(&format!("{name}:{target}"), &format!("{name}{target}")),
            from => self.empty(from, from),
        };
        let start = match seed {
            Some((seed, ..)) => format!("with the files in the image of {seed}"),
            None if is_seed => "with the image's files".into(),
            None => "empty, without the image's files".into(),
        };
        let text = format!("the volume on {target} starts {start}, and ends with the pod");
        self.notes.on(Level::Change, name, text);
        let mount = Mount { is_seed, ..Mount::new(target, volume.read_only, source) };
        self.explain_seed(name, service, &mount);
        Some(mount)
    }

    fn explain_seed(&mut self, name: &str, service: &Service, mount: &Mount) {
        let text =
            format!("a sidecar fills the volume on {} with its image's sh and cp", mount.target);
        if mount.is_seed && service.has_shell() {
            self.notes.on(Level::Guess, name, text);
        } else if mount.is_seed {
            let way_out = "base it on an image with a shell, or give each service its own copy";
            self.notes.on(Level::Refusal, name, format!("{text}, but it has none; {way_out}"));
        }
    }

    fn grant(&mut self, name: &str, grant: &Grant, stored: &Stored, folder: &str) -> Option<Mount> {
        let target = grant.target.as_ref().unwrap_or(&grant.source);
        let folder = if target.starts_with('/') { "" } else { folder };
        let mut source = match (&stored.file, &stored.content) {
            (Some(path), _) => self.path(name, path)?,
            (None, Some(text)) => Source::Files(
                None,
                Content::File(File { bytes: text.clone().into(), mode: 0o444, is_private: false }),
            ),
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
            (file.mode, file.is_private) = ((mode & 0o777) as u32, false);
        }
        Some(Mount::new(plain_path(&format!("{folder}/{target}")), true, source))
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
        Source::Volume(self.volume_name(identity, label))
    }

    fn volume_name(&mut self, identity: &str, label: &str) -> String {
        let free =
            unique(&slug(label, MAX_SLUG), |it| self.volumes.values().any(|name| name == it));
        self.volumes.entry(identity.to_owned()).or_insert(free).clone()
    }
}

/// Whether the service's Dockerfile copies files to where the volume is.
fn has_files(service: &Service, volume: &Volume) -> bool {
    let target = plain_path(&volume.target);
    let mut filled = service.dockerfile.filled.iter();
    filled.any(|it| {
        *it == target || is_below(it, &target) || (is_below(&target, it) && !it.is_empty())
    })
}

/// Only stock databases and proxies are known to have nothing that matters where a volume is.
fn may_have_files(service: &Service, volume: &Volume) -> bool {
    let is_stock = service.database_port().is_some() || service.is_proxy();
    volume.options["nocopy"] != true && (has_files(service, volume) || !is_stock)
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
