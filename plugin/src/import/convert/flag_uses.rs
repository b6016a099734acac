//! Where the services have flags, and which of those places a team's flag cannot reach.

use std::collections::BTreeMap;

use super::baked::{Baked, Text, texts_at};
use super::flag_text::{hard_codes, holds, is_file, is_variable};
use super::mounts::{Mount, Source};
use super::text::is_below;
use crate::import::model::{Challenge, Content, Service};
use crate::import::notes::{Level, Notes};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Slot {
    Variable(String),
    File(String),
}

impl Slot {
    pub(super) fn place(&self) -> &str {
        let (Self::Variable(place) | Self::File(place)) = self;
        place
    }
}

#[derive(Clone, Debug)]
pub(super) struct Use {
    pub(super) service: String,
    pub(super) slot: Slot,
    /// Empty if the compose file leaves it to the caller.
    pub(super) value: String,
    /// For a file: the mode that gives the same users access, once root owns it.
    pub(super) mode: u32,
}

/// What one service can see that might hold a flag.
pub(super) struct Survey<'a> {
    name: &'a str,
    service: &'a Service,
    variables: BTreeMap<String, String>,
    /// Its files are those of the image with the mounts over them.
    image: Baked,
}

impl<'a> Survey<'a> {
    /// A flag in an image or a folder stays there anyway, so it counts only if `per_team`.
    pub(super) fn new(
        challenge: &'a Challenge,
        name: &'a str,
        mounts: &[Mount],
        per_team: bool,
    ) -> Self {
        let service = &challenge.project.services[name];
        let (mut variables, mut image) = (BTreeMap::new(), Baked::default());
        if per_team {
            (variables, image) = (service.dockerfile.env.clone(), Baked::of(challenge, service));
        }
        let given = service.environment.iter();
        variables.extend(given.map(|(key, it)| (key.clone(), it.clone().unwrap_or_default())));
        for Mount { target, source, .. } in mounts {
            match source {
                Source::Files(_, Content::File(file)) => {
                    image.files.extend(Text::of(file).map(|text| (target.clone(), text)));
                }
                Source::Files(Some(path), _) | Source::Shared(_, path) if per_team => {
                    image.files.extend(texts_at(challenge, path, target));
                }
                _ => {}
            }
        }
        Self { name, service, variables, image }
    }

    /// Whatever looks like a flag, or has the flag `known` in it.
    pub(super) fn uses(&self, known: &str) -> Vec<Use> {
        let new = |slot, value: &str, mode| Use {
            service: self.name.into(),
            slot,
            value: value.trim().into(),
            mode,
        };
        let variables = self.variables.iter();
        let variables = variables.filter(|(key, it)| is_variable(key, it) || holds(it, known));
        let variables = variables
            .map(|(key, it)| Use { value: it.clone(), ..new(Slot::Variable(key.clone()), "", 0) });
        let files = self.image.files.iter().filter(|(path, Text { content, .. })| {
            is_file(path, content) || (content.trim() == known && holds(content, known))
        });
        let files = files.map(|(path, text)| {
            let mode = if text.has_owner { 0o444 } else { text.mode & 0o555 };
            new(Slot::File(path.clone()), &text.content, mode)
        });
        variables.chain(files).collect()
    }

    /// Whether the compose file gives it a command with the flag in it.
    pub(super) fn has_in_command(&self, flag: &str) -> bool {
        self.service
            .entrypoint
            .iter()
            .chain(&self.service.command)
            .flatten()
            .any(|it| holds(it, flag))
    }

    /// Refuses each copy of `flag` that is neither a variable nor a file by itself.
    pub(super) fn refuse_fixed_copies(&self, flag: &str, main: &[Use], notes: &mut Notes) {
        let (service, mut causes) = (self.service, Vec::new());
        let is_flag_file = |path: &str, text: &Text| {
            is_file(path, &text.content) && [flag, ""].contains(&text.content.trim())
        };
        for (path, text) in &self.image.inputs {
            if is_flag_file(path, text) || hard_codes(&text.content, flag) {
                causes.push(format!("a RUN step takes the flag from {path}"));
            }
        }
        if self.image.commands.iter().any(|it| holds(it, flag)) {
            causes.push("a RUN step builds the flag into the image".into());
        }
        let is_replaced = main.iter().any(|it| it.service == self.name && it.value == flag);
        for (key, value) in &service.dockerfile.args {
            let is_same = holds(value, flag) || (flag.is_empty() && is_variable(key, value));
            if is_same && !is_replaced && causes.is_empty() {
                causes.push(format!("the build argument {key} builds the flag into the image"));
            }
        }
        let built_in = service.dockerfile.entrypoint.iter().chain(&service.dockerfile.command);
        if service.entrypoint.is_none() && built_in.flatten().any(|it| hard_codes(it, flag)) {
            causes.push("the Dockerfile's command has the flag in it".into());
        }
        for (path, text) in &self.image.files {
            if text.content.trim() == flag || !hard_codes(&text.content, flag) {
                continue;
            }
            if is_paperwork(path) {
                let text = format!("{path} has the old flag, which will not be accepted");
                notes.on(Level::Warning, self.name, text);
            } else {
                causes.push(format!("{path} has the flag among other text"));
            }
        }
        for cause in causes {
            notes.on(Level::Refusal, self.name, format!("{cause}, {WAY_OUT}"));
        }
    }

    /// Refuses a flag that only a build argument has.
    pub(super) fn refuse_arguments(&self, notes: &mut Notes) {
        for (key, _) in self.service.dockerfile.args.iter().filter(|(k, v)| is_variable(k, v)) {
            let cause = format!("the build argument {key} builds the flag into the image");
            notes.on(Level::Refusal, self.name, format!("{cause}, {WAY_OUT}"));
        }
    }
}

pub(super) const WAY_OUT: &str = "so teams would find a flag that is not theirs; have the \
    challenge read $FLAG or one file when it runs, or leave out --per-team-flag";

/// Files that `COPY .` takes along, but that a challenge does not read its flag from.
fn is_paperwork(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or_default().to_lowercase();
    let words = ["compose", "dockerfile", "readme", "challenge.y", "solve", "writeup", ".env"];
    words.iter().any(|it| name.contains(it))
}

/// Makes way for the flag's file, which KIMO mounts.
pub(super) fn clear(mounts: &mut Vec<Mount>, file: &str) {
    mounts.retain(|mount| mount.target != file);
    // Nothing can be mounted inside a ConfigMap.
    for mount in mounts.iter_mut().filter(|it| is_below(file, &it.target)) {
        mount.needs_image.get_or_insert("the flag is mounted inside it");
    }
}
