//! Finds flags in variables and mounted files, and moves them out of the template.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::mounts::{Mounts, Source};
use super::names::Names;
use super::text::unique;
use crate::import::model::{Content, Project};
use crate::import::notes::{Level, Notes};

const MAIN_KEY: &str = "flag";

/// The `ctf` of a text that is `ctf{...}` and nothing else.
fn prefix(text: &str) -> Option<&str> {
    let (prefix, body) = text.strip_suffix('}')?.split_once('{')?;
    let is_word =
        prefix.len() > 1 && prefix.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    (is_word && !body.contains('\n')).then_some(prefix)
}

/// Whether a longer text seems to have a flag in it. Code has braces too, so this asks for more.
pub(super) fn is_in(text: &str) -> bool {
    let words = text.split(|c: char| c.is_whitespace() || "\"'=(),;".contains(c));
    words.filter(|word| word.len() > 10 && !word.contains(':')).any(|word| prefix(word).is_some())
}

fn is_flag(variable: &str, value: &str) -> bool {
    let name = variable.to_uppercase();
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '_');
    let is_setting = value.starts_with(['/', '-'])
        || value.parse::<u8>().is_ok()
        || value.to_lowercase().parse::<bool>().is_ok();
    (stem.ends_with("FLAG") && !is_setting) || prefix(value).is_some() || is_in(value)
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Slot {
    Variable(String),
    File { path: String, mode: u32 },
}

impl Slot {
    fn place(&self) -> &str {
        let (Self::Variable(place) | Self::File { path: place, .. }) = self;
        place
    }
}

#[derive(Clone, Debug)]
struct Found {
    service: String,
    slot: Slot,
    /// Empty if the compose file leaves it to the caller.
    value: String,
}

pub(super) struct Flags {
    secret: String,
    per_team: bool,
    /// The uses that `spec.flag` stands for: all with the same value, in the same variable or file.
    main: Vec<Found>,
    /// The Secret's key for each other flag, by service and variable.
    keys: BTreeMap<(String, String), String>,
    data: BTreeMap<String, String>,
}

impl Flags {
    /// Takes the flag's file, if there is one, out of `mounts`.
    pub(super) fn take(
        project: &Project,
        mounts: &mut Mounts,
        template: &str,
        per_team: bool,
        notes: &mut Notes,
    ) -> Self {
        let mut found = find(project, mounts, per_team);
        found.sort_by_key(|it| {
            let place = it.slot.place();
            (!place.to_uppercase().contains("FLAG"), prefix(&it.value).is_none(), place != "FLAG")
        });
        // A value with more in it than the flag, such as a cookie, cannot stand for the flag.
        let first =
            found.iter().find(|it| prefix(&it.value).is_some() || !is_in(&it.value)).cloned();
        let (main, others): (Vec<_>, Vec<_>) = found.into_iter().partition(|it| {
            first.as_ref().is_some_and(|first| first.slot == it.slot && first.value == it.value)
        });
        let secret = format!("{template}-flag");
        let mut flags =
            Self { secret, per_team, main, keys: BTreeMap::new(), data: BTreeMap::new() };
        let home = if per_team {
            "now holds a flag for each team".into()
        } else {
            format!("moved to the Secret {}", flags.secret)
        };
        for Found { service, slot, .. } in &flags.main {
            let place = slot.place();
            notes.on(Level::Change, service, format!("{place} {home}"));
            if let Some(mounts) = mounts.get_mut(service) {
                mounts.retain(|mount| mount.target != place);
            }
        }
        match first {
            None if per_team => {
                let text = "--per-team-flag found no flag to replace; have the challenge read \
                            $FLAG, and set FLAG in the compose file or the Dockerfile";
                notes.add(Level::Refusal, text);
            }
            Some(first) if !per_team && first.value.is_empty() => {
                let command = format!(
                    "kubectl create secret generic {} --from-literal={MAIN_KEY}=...",
                    flags.secret
                );
                notes.add(
                    Level::Warning,
                    format!("the flag is empty; run `{command}`, or add --per-team-flag"),
                );
            }
            Some(first) if !per_team => drop(flags.data.insert(MAIN_KEY.into(), first.value)),
            _ => {}
        }
        for other in others {
            flags.keep(other, project, notes);
        }
        flags
    }

    /// A template has one flag. Any other variable refers to a key of the Secret.
    fn keep(
        &mut self,
        Found { service, slot, value }: Found,
        project: &Project,
        notes: &mut Notes,
    ) {
        let Slot::Variable(variable) = slot else { return };
        if self.per_team {
            notes.on(Level::Warning, &service, format!("{variable} stays the same for all teams"));
        }
        if value.is_empty() || !project.services[&service].environment.contains_key(&variable) {
            return;
        }
        let same = self.data.iter().find(|(_, it)| **it == value).map(|(key, _)| key.clone());
        let key = same
            .unwrap_or_else(|| unique(MAIN_KEY, |it| it == MAIN_KEY || self.data.contains_key(it)));
        notes.on(
            Level::Change,
            &service,
            format!("{variable} moved to the Secret {}", self.secret),
        );
        self.data.insert(key.clone(), value);
        self.keys.insert((service, variable), key);
    }

    /// Whether `spec.flag` sets this variable.
    pub(super) fn sets(&self, service: &str, variable: &str) -> bool {
        self.main
            .iter()
            .any(|it| it.service == service && it.slot == Slot::Variable(variable.into()))
    }

    /// The `valueFrom` of a variable that moved to the Secret.
    pub(super) fn value_from(&self, service: &str, variable: &str) -> Option<Value> {
        let key = self.keys.get(&(service.to_owned(), variable.to_owned()))?;
        Some(json!({"secretKeyRef": {"name": self.secret, "key": key}}))
    }

    pub(super) fn secret(&self) -> Option<Value> {
        (!self.data.is_empty()).then(|| {
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": self.secret}, "stringData": self.data})
        })
    }

    pub(super) fn secret_ref(&self) -> Option<Value> {
        (!self.per_team && !self.main.is_empty()).then(|| json!({"name": self.secret}))
    }

    pub(super) fn spec(&self, names: &Names) -> Option<Value> {
        let first = self.main.first()?;
        let mut spec = match &first.slot {
            Slot::Variable(name) => json!({"env": name}),
            Slot::File { path, mode } => {
                json!({"file": path, "mode": format!("{:04o}", mode & 0o555)})
            }
        };
        spec["containers"] = self.main.iter().map(|it| names.container(&it.service)).collect();
        if self.per_team {
            spec["perTeam"] = true.into();
            spec["format"] = prefix(&first.value).map(|prefix| format!("{prefix}{{%s}}")).into();
        }
        Some(spec)
    }
}

/// A Dockerfile's flag is in the image anyway, so it counts only where a team's is to replace it.
fn find(project: &Project, mounts: &Mounts, with_dockerfiles: bool) -> Vec<Found> {
    let mut found = Vec::new();
    for (name, service) in &project.services {
        let mut add = |slot, value: &str| {
            found.push(Found { service: name.clone(), slot, value: value.into() });
        };
        let mut variables =
            if with_dockerfiles { service.dockerfile.env.clone() } else { BTreeMap::new() };
        let given = service.environment.iter();
        variables
            .extend(given.map(|(key, value)| (key.clone(), value.clone().unwrap_or_default())));
        for (variable, value) in variables.iter().filter(|(key, value)| is_flag(key, value)) {
            add(Slot::Variable(variable.clone()), value);
        }
        for mount in &mounts[name] {
            if let Source::Files(_, Content::File(file)) = &mount.source
                && let Ok(text) = std::str::from_utf8(&file.bytes)
                && prefix(text.trim()).is_some()
                && (is_in(text) || mount.target.to_lowercase().contains("flag"))
            {
                add(Slot::File { path: mount.target.clone(), mode: file.mode }, text.trim());
            }
        }
    }
    found
}
