//! The names of the template and its containers, and the references to those that had to change.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use kimo_core::defaults::CONTAINER_NAME;
use kimo_core::names::is_dns_label;

use super::layout::{Layout, Place};
use super::text::{slug, unique};
use crate::import::model::Project;
use crate::import::notes::{Level, Notes};
use crate::import::settings::MAX_NAME;

/// Leaves room for a number after the name.
pub(super) const MAX_SLUG: usize = MAX_NAME - 4;
/// Folder names that say nothing about the challenge in them.
const GENERIC: [&str; 16] = [
    "app",
    "build",
    "chal",
    "chall",
    "challenge",
    "compose",
    "deploy",
    "deployment",
    "dist",
    "docker",
    "files",
    "hosted",
    "server",
    "service",
    "source",
    "src",
];

pub(super) fn of_folder(folder: &Path) -> String {
    let names = folder.ancestors().filter_map(Path::file_name);
    let mut slugs = names.map(|name| slug(&name.to_string_lossy(), MAX_NAME));
    slugs.find(|it| !GENERIC.contains(&it.as_str())).unwrap_or_else(|| CONTAINER_NAME.into())
}

#[derive(Default)]
pub(super) struct Names {
    containers: BTreeMap<String, String>,
    aliases: BTreeMap<String, Vec<String>>,
    /// The new name for each that is no DNS label.
    renamed: BTreeMap<String, String>,
}

impl Names {
    pub(super) fn new(project: &Project, layout: &Layout, notes: &mut Notes) -> Self {
        let mut names = Self::default();
        let mut taken = BTreeSet::from([CONTAINER_NAME.to_owned()]);
        let is_alone = layout.0.len() == 1;
        for (service, place) in &layout.0 {
            let mut own = Vec::new();
            for old in host_names(project, service) {
                let is_valid = is_dns_label(&old.to_lowercase()) && old.len() <= MAX_NAME;
                let wanted = if is_valid { old.to_lowercase() } else { slug(&old, MAX_SLUG) };
                let is_others = |it: &str| it != service && project.services.contains_key(it);
                let is_taken = |it: &str| taken.contains(it) || is_others(it);
                let new = if own.contains(&wanted)
                    || (*place == Place::First && wanted == CONTAINER_NAME)
                {
                    wanted
                } else if is_valid && old != *service && is_taken(&wanted) {
                    notes.on(Level::Drop, service, format!("the name {old}, which another has"));
                    continue;
                } else {
                    unique(&wanted, is_taken)
                };
                if !new.eq_ignore_ascii_case(&old) && !is_alone {
                    let text = format!(
                        "the host name {old} is now {new}; change it in any code in the images"
                    );
                    notes.on(Level::Warning, service, text);
                    names.renamed.insert(old, new.clone());
                }
                taken.insert(new.clone());
                if !own.contains(&new) {
                    own.push(new);
                }
            }
            let container =
                if *place == Place::First { CONTAINER_NAME.into() } else { own.remove(0) };
            own.retain(|it| *it != container && !is_alone);
            names.containers.insert(service.clone(), container);
            names.aliases.insert(service.clone(), own);
        }
        names
    }

    pub(super) fn container(&self, service: &str) -> &str {
        &self.containers[service]
    }

    pub(super) fn aliases(&self, service: &str) -> &[String] {
        &self.aliases[service]
    }

    /// Replaces each old name where `text` clearly means a host. A database or a user may have the
    /// same name. `key` is the variable or option whose value `text` is.
    pub(super) fn rewrite(&self, key: &str, text: &str) -> String {
        let key = key.to_lowercase();
        let is_host_key =
            key == "-h" || ["host", "server", "addr", "domain"].iter().any(|it| key.contains(it));
        self.renamed.iter().fold(text.to_owned(), |text, (old, new)| {
            if is_host_key && text == *old {
                return new.clone();
            }
            let (mut result, mut done) = (String::new(), 0);
            for (start, _) in text.match_indices(old.as_str()) {
                if is_host(&text[..start], &text[start + old.len()..]) {
                    result.extend([&text[done..start], new]);
                    done = start + old.len();
                }
            }
            result + &text[done..]
        })
    }
}

/// Whether the word between two texts is in a host's place.
fn is_host(before: &str, after: &str) -> bool {
    const LEADS: [&str; 9] =
        ["://", "@", "host=", "host: ", "host = ", "-h ", "--host ", "server ", "upstream "];
    let is_name_char = |c: char| c.is_alphanumeric() || "-_.".contains(c);
    let authority = after.split(|c: char| c == '/' || c.is_whitespace()).next().unwrap_or_default();
    if before.ends_with(is_name_char) || after.starts_with(is_name_char) || authority.contains('@')
    {
        return false;
    }
    let has_port =
        after.strip_prefix(':').is_some_and(|it| it.starts_with(|c: char| c.is_ascii_digit()));
    has_port || LEADS.iter().any(|lead| before.ends_with(lead))
}

/// Every name by which Compose lets others reach a service, its own first.
fn host_names(project: &Project, name: &str) -> Vec<String> {
    let service = &project.services[name];
    let aliases = service.networks.values().filter_map(|it| it["aliases"].as_array()).flatten();
    let links = project.services.values().flat_map(|it| &it.links);
    let links = links.filter_map(|link| link.strip_prefix(name)?.strip_prefix(':'));
    let given = service.container_name.iter().chain(&service.hostname).map(String::as_str);
    let all =
        [name].into_iter().chain(given).chain(aliases.filter_map(|it| it.as_str())).chain(links);
    let mut seen = BTreeSet::new();
    all.filter(|it| seen.insert(*it)).map(str::to_owned).collect()
}
