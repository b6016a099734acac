//! Collecting the errors of one part of a template.

use std::ops::RangeInclusive;

use crate::resources::{Container, Quantity, file_mode};
use crate::values::error::{Code, FieldError, quote};
use crate::values::keyword::Keyword;
use crate::values::{names, quantity};

pub(super) const PORTS: RangeInclusive<i64> = 1..=65535;

pub(super) struct Check<'a> {
    path: &'a str,
    pub(super) errors: Vec<FieldError>,
}

impl<'a> Check<'a> {
    /// For the fields under `path`.
    pub(super) fn new(path: &'a str) -> Self {
        Self { path, errors: Vec::new() }
    }

    pub(super) fn error(&mut self, field: &str, problem: impl std::fmt::Display) {
        let path = format!("{}.{field}", self.path);
        self.errors.push(FieldError::new(Code::InvalidTemplate, path, problem));
    }

    /// Reports `text`, with `problem` after it, unless it `is_good`.
    pub(super) fn text(&mut self, field: &str, text: &str, is_good: bool, problem: &str) {
        if !is_good {
            self.error(field, format!("{} {problem}", quote(text)));
        }
    }

    pub(super) fn keyword<K: Keyword>(&mut self, field: &str, text: Option<&String>) {
        self.errors.extend(FieldError::of_keyword::<K>(
            Code::InvalidTemplate,
            &format!("{}.{field}", self.path),
            text,
        ));
    }

    pub(super) fn count(&mut self, field: &str, count: usize, most: usize) {
        if count > most {
            self.error(field, format!("has {count} entries; write at most {most}"));
        }
    }

    pub(super) fn port_number(&mut self, field: &str, number: i64) {
        if !PORTS.contains(&number) {
            self.error(field, format!("{number} is not a port; write 1 to 65535"));
        }
    }

    pub(super) fn quantity(&mut self, field: &str, amount: &Quantity) {
        let problem = "is not a quantity; write it like \"500m\", \"2\" or \"256Mi\"";
        self.text(field, &amount.text(), quantity::parse(&amount.text()).is_some(), problem);
    }

    /// Never repeats what follows an `=`: it may be a flag.
    pub(super) fn variable_name(&mut self, field: &str, name: &str) {
        let is_good =
            !name.is_empty() && name.chars().all(|c| c != '=' && (' '..='~').contains(&c));
        let problem = "cannot be a variable's name; write ASCII text without =";
        self.text(field, name.split('=').next().unwrap_or_default(), is_good, problem);
    }

    /// Only in its plainest spelling, so that two paths are the same exactly if their texts are.
    pub(super) fn mount_path(&mut self, field: &str, path: &str) {
        let is_good = path.strip_prefix('/').is_some_and(is_plain_path);
        self.text(field, path, is_good, "is not a plain absolute path; write it like \"/data\"");
    }

    /// The runtime must be able to create what it mounts on.
    pub(super) fn mount_point(&mut self, field: &str, path: &str, container: &Container) {
        let volumes =
            container.volume_mounts.iter().filter(|it| it.read_only).map(|it| &it.mount_path);
        let mut read_only = volumes.chain(container.files.iter().map(|it| &it.mount_path));
        let is_free = read_only.all(|folder| !is_inside(path, folder));
        self.text(field, path, is_free, "is inside a readOnly mount; move it out");
    }

    pub(super) fn file_mode(&mut self, field: &str, mode: Option<&String>) {
        if let Some(mode) = mode {
            let problem = "is not a mode; write octal digits up to \"0777\"";
            self.text(field, mode, file_mode(mode).is_some(), problem);
        }
    }

    /// The key of a Secret or a ConfigMap, which `owner` names.
    pub(super) fn data_key(&mut self, field: &str, key: &str, owner: &str) {
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.');
        let is_good =
            !matches!(key, "" | ".") && !key.starts_with("..") && key.chars().all(is_allowed);
        self.text(field, key, is_good, &format!("cannot be a {owner}'s key"));
    }

    pub(super) fn labels<'b>(
        &mut self,
        field: &str,
        all: impl IntoIterator<Item = (&'b String, &'b String)>,
    ) {
        for (key, value) in all {
            self.text(field, key, names::is_label_key(key), "cannot be a label's key");
            let is_value = value.is_empty() || names::is_label_value(value);
            self.text(field, value, is_value, "cannot be a label's value");
        }
    }
}

/// Whether `path` is relative, and has no empty part, `.` or `..`.
pub(super) fn is_plain_path(path: &str) -> bool {
    path.split('/').all(|part| !matches!(part, "" | "." | "..") && !part.contains([':', '\0']))
}

pub(super) fn is_inside(path: &str, folder: &str) -> bool {
    path.strip_prefix(folder).is_some_and(|rest| rest.starts_with('/'))
}
