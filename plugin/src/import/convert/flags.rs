//! Moves flags out of the template: one into `spec.flag`, and any others into a Secret.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::flag_text::{holds, is_file_name, is_in, prefix};
use super::flag_uses::{self, Slot, Survey, Use, WAY_OUT};
use super::mounts::Mounts;
use super::names::Names;
use super::text::{escape_dollars, unique};
use crate::import::model::{Challenge, Project};
use crate::import::notes::{Level, Notes};

const MAIN_KEY: &str = "flag";

#[derive(Default)]
pub(super) struct Flags {
    secret: String,
    per_team: bool,
    /// The flag that `spec.flag` stands for, as the challenge has it.
    value: String,
    /// The places that get that flag.
    main: Vec<Use>,
    env: Option<String>,
    file: Option<String>,
    services: BTreeSet<String>,
    /// The Secret's key for each other flag, by service and variable.
    keys: BTreeMap<(String, String), String>,
    data: BTreeMap<String, String>,
}

impl Flags {
    /// Takes the flag's file, if there is one, out of `mounts`.
    pub(super) fn take(
        challenge: &Challenge,
        mounts: &mut Mounts,
        template: &str,
        per_team: bool,
        notes: &mut Notes,
    ) -> Self {
        let names = || challenge.project.services.keys();
        let surveys: Vec<_> =
            names().map(|name| Survey::new(challenge, name, &mounts[name], per_team)).collect();
        let mut flags = Self { secret: format!("{template}-flag"), per_team, ..Self::default() };
        // A value with more in it than the flag, such as a cookie, cannot stand for the flag.
        let mut found = uses(&surveys, "");
        let first = found.iter().find(|it| prefix(&it.value).is_some() || !is_in(&it.value));
        if let Some(first) = first.cloned() {
            flags.value.clone_from(&first.value);
            found = flags.group(&first, &uses(&surveys, &first.value));
        } else if per_team {
            for survey in &surveys {
                survey.refuse_arguments(notes);
            }
            if !notes.has_refusal() {
                let text = "--per-team-flag found no flag to replace; have the challenge read \
                            $FLAG, and set FLAG in the compose file or the Dockerfile";
                notes.add(Level::Refusal, text);
            }
        }
        for (name, survey) in names().zip(&surveys).filter(|_| per_team && !flags.main.is_empty()) {
            survey.refuse_fixed_copies(&flags.value, &flags.main, notes);
            if survey.has_in_command(&flags.value) {
                flags.env.get_or_insert_with(|| "FLAG".into());
                flags.services.insert(name.clone());
            }
        }
        for (name, mounts) in mounts.iter_mut() {
            if let Some(file) = flags.file.as_ref().filter(|_| flags.services.contains(name)) {
                flag_uses::clear(mounts, file);
            }
        }
        flags.explain(notes);
        if !per_team && !flags.value.is_empty() {
            flags.data.insert(MAIN_KEY.into(), flags.value.clone());
        }
        for other in found {
            flags.keep(other, &challenge.project, notes);
        }
        flags
    }

    /// Takes the uses of the same flag as `first`, and returns the others.
    fn group(&mut self, first: &Use, found: &[Use]) -> Vec<Use> {
        let users = |slot: &Slot| -> Vec<_> {
            let same = found.iter().filter(|it| it.slot == *slot && it.value == first.value);
            same.map(|it| &it.service).collect()
        };
        let is_main = |it: &Use| {
            let is_same =
                it.value == first.value && (it.slot == first.slot || !it.value.is_empty());
            if self.per_team {
                // `FLAG` and `flag.txt` with no known value mean the flag, whichever that is.
                let is_blank = it.value.is_empty() && is_file_name(it.slot.place());
                return is_same || is_blank || holds(&it.value, &first.value);
            }
            // Further variables can refer to the Secret, which gives no service more than it had.
            let is_pair = matches!((&first.slot, &it.slot), (Slot::Variable(_), Slot::File(_)));
            is_same && (it.slot == first.slot || (is_pair && users(&it.slot) == users(&first.slot)))
        };
        let (main, others): (Vec<_>, Vec<_>) = found.iter().cloned().partition(is_main);
        for it in &main {
            let is_whole = it.value == first.value || it.value.is_empty();
            match &it.slot {
                Slot::Variable(name) if is_whole => self.env.get_or_insert_with(|| name.clone()),
                Slot::Variable(_) => continue,
                Slot::File(path) => self.file.get_or_insert_with(|| path.clone()),
            };
        }
        if main.iter().any(|it| matches!(it.slot, Slot::Variable(_))) {
            self.env.get_or_insert_with(|| "FLAG".into());
        }
        self.services = main.iter().map(|it| it.service.clone()).collect();
        self.main = main;
        others
    }

    fn explain(&self, notes: &mut Notes) {
        let home = if self.per_team {
            "now holds a flag for each team".into()
        } else {
            format!("moved to the Secret {}", self.secret)
        };
        for Use { service, slot, .. } in &self.main {
            let place = slot.place();
            match (slot, &self.file) {
                (Slot::File(_), Some(file)) if file == place => {
                    let mode = self.mode();
                    let who = if mode & 0o004 == 0 { "only root" } else { "any user" };
                    let text =
                        format!("{place} {home}, with mode {mode:04o}, so {who} can read it");
                    notes.on(Level::Change, service, text);
                }
                (Slot::File(_), Some(file)) if self.per_team => {
                    let text =
                        format!("KIMO mounts one file, {file}, but {place} has the flag too");
                    notes.on(Level::Refusal, service, format!("{text}, {WAY_OUT}"));
                }
                (Slot::File(_), _) => {}
                (Slot::Variable(_), _) => {
                    notes.on(Level::Change, service, format!("{place} {home}"));
                }
            }
        }
        for service in &self.services {
            let own = || self.main.iter().filter(|it| it.service == *service);
            let has_file = own().any(|it| matches!(it.slot, Slot::File(_)));
            let has_variable = own().any(|it| matches!(it.slot, Slot::Variable(_)));
            for (place, had) in [(&self.env, has_variable), (&self.file, has_file)] {
                if let Some(place) = place.as_ref().filter(|_| !had) {
                    let text = format!(
                        "it now has the flag in {place} too; check that this is no shortcut"
                    );
                    notes.on(Level::Warning, service, text);
                }
            }
        }
        if !self.per_team && !self.main.is_empty() && self.value.is_empty() {
            let command = format!(
                "kubectl create secret generic {} --from-literal={MAIN_KEY}=...",
                self.secret
            );
            let text = format!("the flag is empty; run `{command}`, or add --per-team-flag");
            notes.add(Level::Warning, text);
        }
    }

    /// The strictest mode that the flag's file has in any service.
    fn mode(&self) -> u32 {
        let files = self.main.iter().filter(|it| self.file.as_deref() == Some(it.slot.place()));
        files.fold(0o555, |mode, it| mode & it.mode)
    }

    /// A template has one flag. Any other variable refers to a key of the Secret.
    fn keep(
        &mut self,
        Use { service, slot, value, .. }: Use,
        project: &Project,
        notes: &mut Notes,
    ) {
        if self.per_team {
            let text = format!("{} stays the same for all teams", slot.place());
            notes.on(Level::Warning, &service, format!("{text}, and KIMO will not accept it"));
        }
        let Slot::Variable(variable) = slot else { return };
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

    /// Whether this variable gets the flag, from `spec.flag` or from [`Self::further_variables`].
    pub(super) fn sets(&self, service: &str, variable: &str) -> bool {
        self.main
            .iter()
            .any(|it| it.service == service && it.slot == Slot::Variable(variable.into()))
    }

    /// The entries of `env` that refer to the flag's own variable, which KIMO puts first.
    pub(super) fn further_variables(&self, service: &str) -> Vec<Value> {
        let own = self.main.iter().filter(|it| it.service == service);
        let entries = own.filter_map(|it| {
            let (Slot::Variable(name), Some(env)) = (&it.slot, &self.env) else { return None };
            let value = if it.value == self.value || it.value.is_empty() {
                (name != env).then(|| format!("$({env})"))?
            } else {
                self.spell(&it.value)
            };
            Some(json!({"name": name, "value": value}))
        });
        entries.collect()
    }

    /// `text` as Kubernetes reads it, with a reference in place of a flag that is now a team's.
    pub(super) fn spell(&self, text: &str) -> String {
        match &self.env {
            Some(env) if self.per_team && holds(text, &self.value) => {
                let parts: Vec<_> = text.split(&self.value).map(escape_dollars).collect();
                parts.join(&format!("$({env})"))
            }
            _ => escape_dollars(text),
        }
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
        if self.main.is_empty() {
            return None;
        }
        let mut spec = json!({
            "env": self.env,
            "file": self.file,
            "mode": self.file.as_ref().map(|_| format!("{:04o}", self.mode())),
            "containers": self.services.iter().map(|it| names.container(it)).collect::<Value>(),
        });
        if self.per_team {
            spec["perTeam"] = true.into();
            spec["format"] = prefix(&self.value).map(|prefix| format!("{prefix}{{%s}}")).into();
        }
        Some(spec)
    }
}

/// Every use, the one that is most likely the challenge's flag first.
fn uses(surveys: &[Survey], known: &str) -> Vec<Use> {
    let mut found: Vec<_> = surveys.iter().flat_map(|it| it.uses(known)).collect();
    found.sort_by_key(|it| {
        let (place, is_file) = (it.slot.place(), matches!(it.slot, Slot::File(_)));
        let is_unnamed = !place.to_uppercase().contains("FLAG");
        (is_unnamed, prefix(&it.value).is_none(), it.value.is_empty(), place != "FLAG", is_file)
    });
    found
}
