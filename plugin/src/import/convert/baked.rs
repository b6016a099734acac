//! Follows a Dockerfile's `COPY` and `RUN` steps, to find where its image keeps a flag.

use std::collections::BTreeMap;
use std::path::Path;

use super::flag_text;
use super::text::{is_below, plain_path};
use crate::import::dockerfile::{Step, Transfer};
use crate::import::model::{Challenge, File, Service};

#[derive(Clone, Debug)]
pub(super) struct Text {
    /// Empty for a file that is named like a flag, but was not read.
    pub(super) content: String,
    pub(super) mode: u32,
    /// Whether it belongs to a user or a group other than root.
    pub(super) has_owner: bool,
}

impl Text {
    pub(super) fn of(file: &File) -> Option<Self> {
        let content = String::from_utf8(file.bytes.clone()).ok()?;
        let mode = if file.is_private { file.mode & 0o700 } else { file.mode };
        Some(Self { content, mode, has_owner: false })
    }

    fn new(content: &str) -> Self {
        Self { content: content.into(), mode: 0o644, has_owner: false }
    }
}

#[derive(Default)]
pub(super) struct Baked {
    /// The image's text files, by path.
    pub(super) files: BTreeMap<String, Text>,
    /// Each `RUN` command whose result is unknown.
    pub(super) commands: Vec<String>,
    /// The files that those commands name.
    pub(super) inputs: Vec<(String, Text)>,
}

/// The text files at or below `source`, by their paths once that is put at `target`.
pub(super) fn texts_at(challenge: &Challenge, source: &Path, target: &str) -> Vec<(String, Text)> {
    let texts = challenge.texts.iter().filter_map(|(path, file)| {
        let rest = path.strip_prefix(source).ok()?.to_string_lossy().replace('\\', "/");
        Some((plain_path(&format!("{target}/{rest}")), Text::of(file)?))
    });
    texts.collect()
}

impl Baked {
    pub(super) fn of(challenge: &Challenge, service: &Service) -> Self {
        let Some(build) = &service.build else { return Self::default() };
        let context = texts_at(challenge, &build.context, "").into_iter().collect();
        Self::after(&service.dockerfile.steps, &context)
    }

    fn after(steps: &[Step], context: &BTreeMap<String, Text>) -> Self {
        let mut baked = Self::default();
        for step in steps {
            match step {
                Step::Copy { transfer, stage: None } => baked.copy(transfer, context, true),
                Step::Copy { transfer, stage: Some(steps) } => {
                    let stage = Self::after(steps, context);
                    baked.copy(transfer, &stage.files, false);
                    baked.commands.extend(stage.commands);
                    baked.inputs.extend(stage.inputs);
                }
                Step::Run { script, working_dir } => {
                    for command in script.split("&&").flat_map(|it| it.split(';')) {
                        baked.run(command.trim(), working_dir);
                    }
                }
            }
        }
        baked
    }

    fn copy(&mut self, transfer: &Transfer, from: &BTreeMap<String, Text>, is_context: bool) {
        for source in transfer.sources.iter().map(|it| plain_path(it)) {
            let found = from.iter().filter_map(|(path, text)| {
                let rest = path.strip_prefix(source.trim_end_matches('/'));
                if is_match(&source, path) {
                    return Some((self.destination(path, transfer), text.clone()));
                }
                let rest = rest.filter(|it| it.starts_with('/'))?;
                Some((plain_path(&format!("{}{rest}", transfer.target)), text.clone()))
            });
            let mut found: Vec<_> = found.collect();
            if found.is_empty() && is_context && flag_text::is_file_name(&source) {
                found.push((self.destination(&source, transfer), Text::new("")));
            }
            for (path, mut text) in found {
                text.mode = transfer.mode.unwrap_or(text.mode);
                text.has_owner =
                    transfer.owner.as_deref().map_or(text.has_owner, |it| !is_root(it));
                self.files.insert(path, text);
            }
        }
    }

    /// Where a single file goes: to the target, or into it if that is a folder.
    fn destination(&self, source: &str, Transfer { target, is_folder, .. }: &Transfer) -> String {
        const FOLDERS: [&str; 7] = ["/app", "/etc", "/home", "/opt", "/root", "/srv", "/tmp"];
        let is_folder = *is_folder
            || FOLDERS.contains(&target.as_str())
            || self.files.keys().any(|it| is_below(it, target));
        let name = source.rsplit('/').next().filter(|_| is_folder).unwrap_or_default();
        plain_path(&format!("{target}/{name}"))
    }

    fn run(&mut self, command: &str, working_dir: &str) {
        let absolute = |path: &str| {
            plain_path(&format!("{}/{path}", if path.starts_with('/') { "" } else { working_dir }))
        };
        let spaced = command.replace('>', " > ");
        let words = spaced.split_whitespace().filter(|it| !it.starts_with('-'));
        let words: Vec<_> = words.map(|it| it.trim_matches(['"', '\''])).collect();
        let paths: Vec<_> = words.iter().skip(1).map(|it| absolute(it)).collect();
        let is_recursive = command.contains(" -R") || command.contains(" -r");
        let is_named = |path: &str| {
            paths.iter().any(|it| is_match(it, path) || (is_recursive && is_below(path, it)))
        };
        let is_literal = !command.contains(['$', '`', '|']);
        let named = self.files.iter_mut().filter(|(path, _)| is_named(path));
        match words[..] {
            ["echo" | "printf", text, ">", path] | ["printf", "%s" | r"%s\n", text, ">", path]
                if is_literal =>
            {
                self.files.insert(absolute(path), Text::new(text.trim_end_matches(r"\n")));
            }
            ["chmod", mode, ..] => named.for_each(|(_, it)| it.mode = chmod(it.mode, mode)),
            ["chown" | "chgrp", owner, ..] => {
                named.for_each(|(_, it)| it.has_owner = !is_root(owner));
            }
            ["rm", ..] => self.files.retain(|path, _| !is_named(path)),
            ["ls" | "test" | "touch" | "ln" | "mkdir", ..] => {}
            [verb @ ("mv" | "cp"), from, to] if is_literal => {
                let transfer = Transfer {
                    sources: vec![absolute(from)],
                    target: absolute(to),
                    is_folder: to.ends_with(['/', '.']),
                    ..Transfer::default()
                };
                let before = self.files.clone();
                let from = absolute(from);
                if verb == "mv" {
                    self.files.retain(|path, _| !is_match(&from, path) && !is_below(path, &from));
                }
                self.copy(&transfer, &before, false);
            }
            _ => {
                // `$(cat /flag)` names a file too.
                let words = command.split(|c: char| c.is_whitespace() || "\"'`()<>|=".contains(c));
                let paths: Vec<_> = words.map(absolute).collect();
                let inputs = self.files.iter().filter(|(path, _)| paths.contains(path));
                self.inputs.extend(inputs.map(|(path, text)| (path.clone(), text.clone())));
                self.commands.push(command.into());
            }
        }
    }
}

/// Whether a path matches a pattern, which may have one `*`.
fn is_match(pattern: &str, path: &str) -> bool {
    let Some((start, end)) = pattern.split_once('*') else { return pattern == path };
    path.strip_prefix(start).and_then(|it| it.strip_suffix(end)).is_some_and(|it| !it.contains('/'))
}

fn is_root(owner: &str) -> bool {
    owner.split([':', '.']).all(|it| matches!(it, "" | "0" | "root"))
}

/// The mode after `chmod`. Of a symbolic change, only taking away the right to read counts.
fn chmod(mode: u32, change: &str) -> u32 {
    if let Ok(mode) = u32::from_str_radix(change, 8) {
        return mode & 0o777;
    }
    match change.split_once('-') {
        Some((who, rights)) if rights.contains('r') => {
            let masks = [('g', 0o070), ('o', 0o007)].into_iter();
            masks.filter(|(it, _)| who.contains(*it)).fold(mode, |mode, (_, mask)| mode & !mask)
        }
        _ => mode,
    }
}
