//! Packs a service's mounted files into a ConfigMap, and leaves what does not fit to its image.

use std::collections::BTreeMap;
use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::flag_text;
use super::images::Addition;
use super::mounts::{Mount, Source};
use super::names::Names;
use super::text::{is_below, unique};
use crate::import::model::{Content, File};
use crate::import::notes::{Level, Notes};

/// `kubectl apply` copies an object, as JSON, into an annotation of at most 256 KiB.
const MAX_JSON_BYTES: usize = 200 * 1024;
const MAX_ENTRIES: usize = 64;
const DEFAULT_MODE: u32 = 0o644;

#[derive(Default)]
pub(super) struct Packed {
    pub(super) config_map: Option<Value>,
    /// The container's `files`.
    pub(super) entries: Vec<Value>,
    /// What a derived image must copy, and where to.
    pub(super) copies: Vec<Addition>,
}

pub(super) fn pack(
    map: &str,
    service: &str,
    mounts: &[Mount],
    names: &Names,
    notes: &mut Notes,
) -> Packed {
    let (mut packed, mut data) = (Packed::default(), Data::default());
    for mount in mounts {
        let target = &mount.target;
        let addition = |path: &Path| Addition {
            path: path.to_owned(),
            target: target.clone(),
            is_writable: !mount.read_only,
        };
        if let Source::Shared(_, path) = &mount.source
            && mount.is_seed
        {
            packed.copies.push(addition(path));
        }
        let Source::Files(path, content) = &mount.source else { continue };
        let mut grown = data.clone();
        let mut entry = match content {
            Content::File(file) => {
                let key = grown.add(target, file, names);
                json!({"key": key, "mode": mode(file)})
            }
            // The runtime cannot create a mount point inside a ConfigMap.
            Content::Folder(files) if !mounts.iter().any(|it| is_below(&it.target, target)) => {
                let items = files.iter().map(|(path, file)| {
                    json!({"key": grown.add(path, file, names), "path": path, "mode": mode(file)})
                });
                json!({"items": items.collect::<Vec<_>>()})
            }
            _ => Value::Null,
        };
        let fits = !entry.is_null()
            && grown.size() <= MAX_JSON_BYTES
            && packed.entries.len() < MAX_ENTRIES;
        let is_hidden =
            mounts.iter().any(|it| it.volume().is_some() && is_below(target, &it.target));
        let needs_image = mount.needs_image.filter(|_| !is_hidden);
        if let Some(path) = path.as_ref().filter(|_| !fits || needs_image.is_some()) {
            let why = needs_image.filter(|_| fits).unwrap_or("a ConfigMap cannot hold it");
            notes.on(Level::Change, service, format!("{target} is copied into an image, as {why}"));
            if is_hidden {
                let text = format!("a volume would hide the copy of {target}; mount it elsewhere");
                notes.on(Level::Refusal, service, text);
            }
            packed.copies.push(addition(path));
            continue;
        }
        if mount.needs_image.is_some() {
            let text = format!(
                "{target} is inside a volume, and so read-only; to write to it, mount its folder"
            );
            notes.on(Level::Warning, service, text);
        }
        let lost = if mount.read_only { "" } else { ", and is now read-only" };
        notes.on(Level::Change, service, format!("{target} comes from the ConfigMap {map}{lost}"));
        if grown.renamed > data.renamed {
            notes.on(Level::Change, service, format!("{target} has the new host names"));
        }
        if grown.flags > data.flags {
            notes.on(
                Level::Warning,
                service,
                format!("{target} seems to hold a flag, so keep the ConfigMap private"),
            );
        }
        entry["configMap"] = map.into();
        entry["mountPath"] = target.as_str().into();
        packed.entries.push(entry);
        data = grown;
    }
    if !packed.entries.is_empty() {
        packed.config_map = Some(data.manifest(map));
    }
    packed
}

fn mode(file: &File) -> Option<String> {
    (file.mode != DEFAULT_MODE).then(|| format!("{:04o}", file.mode))
}

#[derive(Clone, Default)]
struct Data {
    text: BTreeMap<String, String>,
    binary: BTreeMap<String, String>,
    /// How many files had a host's name replaced.
    renamed: usize,
    /// How many files seem to hold a flag.
    flags: usize,
}

impl Data {
    /// Returns the file's key.
    fn add(&mut self, path: &str, file: &File, names: &Names) -> String {
        let name = path.rsplit('/').next().unwrap_or_default().chars().take(200);
        let name: String = name
            .map(|c| if c.is_ascii_alphanumeric() || "-.".contains(c) { c } else { '_' })
            .collect();
        let key = unique(&name.replace("..", "_"), |it| {
            self.text.contains_key(it) || self.binary.contains_key(it)
        });
        match std::str::from_utf8(&file.bytes) {
            Ok(text) if !text.contains('\0') => {
                let rewritten = names.rewrite("", text);
                self.renamed += usize::from(rewritten != text);
                self.flags += usize::from(flag_text::is_in(text));
                self.text.insert(key.clone(), rewritten)
            }
            _ => self.binary.insert(key.clone(), BASE64_STANDARD.encode(&file.bytes)),
        };
        key
    }

    /// As kubectl writes JSON, which spends six bytes on each of `<`, `>` and `&`.
    fn size(&self) -> usize {
        let json = self.manifest("").to_string();
        json.len() + 5 * json.matches(['<', '>', '&']).count()
    }

    fn manifest(&self, name: &str) -> Value {
        let mut manifest =
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}});
        for (field, entries) in [("data", &self.text), ("binaryData", &self.binary)] {
            if !entries.is_empty() {
                manifest[field] = json!(entries);
            }
        }
        manifest
    }
}
