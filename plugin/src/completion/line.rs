//! What the last word of an unfinished command line stands for, going by clap's definition.

use std::fmt::Display;

use clap::{Arg, ArgAction, Command};

use super::live::NameKind;

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Wanted {
    OneOf(Vec<String>),
    Name(NameKind),
    File,
}

#[derive(Debug)]
pub(super) struct Line {
    pub(super) wanted: Wanted,
    /// What has been typed of it.
    pub(super) prefix: String,
    /// The global flags so far, each by its long name.
    pub(super) connection: Vec<(String, Option<String>)>,
    /// The positional arguments so far, if one more is wanted.
    pub(super) operands: Vec<String>,
}

impl Line {
    pub(super) fn read(mut root: Command, words: &[String]) -> Self {
        root.build();
        let (last, before) = words.split_last().map_or(("", words), |(last, rest)| (last, rest));
        let (mut command, mut awaited) = (&root, None);
        let (mut flags, mut operands) = (Vec::new(), Vec::new());
        for word in before {
            if let Some(arg) = awaited.take() {
                flags.push((arg, Some(word.as_str())));
            } else if let Some((arg, value)) = flag(command, word) {
                if value.is_none() && takes_value(arg) && !arg.is_require_equals_set() {
                    awaited = Some(arg);
                } else {
                    flags.push((arg, value));
                }
            } else if let Some(inner) = command.find_subcommand(word) {
                command = inner;
            } else if !word.starts_with('-') {
                operands.push(word.clone());
            }
        }

        let mut line = Self {
            wanted: Wanted::OneOf(Vec::new()),
            prefix: last.to_owned(),
            connection: (flags.into_iter().filter(|(arg, _)| arg.is_global_set()))
                .filter_map(|(arg, value)| Some((arg.get_long()?.into(), value.map(Into::into))))
                .collect(),
            operands: Vec::new(),
        };
        if let Some(arg) = awaited {
            line.wanted = values(command, arg);
        } else if let Some((arg, Some(value))) = flag(command, last).filter(|_| last.contains('='))
        {
            // The shell keeps `--flag=`, and wants only the value.
            (line.wanted, line.prefix) = (values(command, arg), value.to_owned());
        } else if last.starts_with('-') {
            line.wanted = flags_of(command);
        } else if command.has_subcommands() {
            let shown = command.get_subcommands().filter(|inner| !inner.is_hide_set());
            line.wanted =
                Wanted::OneOf(shown.map(|c| described(c.get_name(), c.get_about())).collect());
        } else if let Some(arg) = positional(command, operands.len()) {
            (line.wanted, line.operands) = (values(command, arg), operands);
        }
        line
    }
}

/// The flag in `--name`, `--name=value`, `-n`, `-n=value` or `-nvalue`, with any value.
fn flag<'a>(command: &'a Command, word: &'a str) -> Option<(&'a Arg, Option<&'a str>)> {
    if let Some(long) = word.strip_prefix("--") {
        let (name, value) = long.split_once('=').map_or((long, None), |(n, v)| (n, Some(v)));
        return Some((command.get_arguments().find(|arg| arg.get_long() == Some(name))?, value));
    }
    let mut letters = word.strip_prefix('-')?.chars();
    let letter = letters.next()?;
    let arg = command.get_arguments().find(|arg| arg.get_short() == Some(letter))?;
    let rest = Some(letters.as_str()).filter(|rest| takes_value(arg) && !rest.is_empty());
    Some((arg, rest.map(|rest| rest.strip_prefix('=').unwrap_or(rest))))
}

fn takes_value(arg: &Arg) -> bool {
    arg.get_action().takes_values()
}

fn positional(command: &Command, index: usize) -> Option<&Arg> {
    let repeats = |arg: &Arg| matches!(arg.get_action(), ArgAction::Append);
    let mut all = command.get_positionals().enumerate();
    all.find(|(place, arg)| *place == index || repeats(arg)).map(|(_, arg)| arg)
}

fn flags_of(command: &Command) -> Wanted {
    let shown = command.get_arguments().filter(|arg| !arg.is_hide_set());
    let flags =
        shown.filter_map(|arg| Some(described(&format!("--{}", arg.get_long()?), arg.get_help())));
    Wanted::OneOf(flags.collect())
}

/// Goes by the value's name in the help, so that a new command needs no code here.
fn values(command: &Command, arg: &Arg) -> Wanted {
    let name =
        arg.get_value_names().and_then(<[_]>::first).map_or(arg.get_id().as_str(), |n| n.as_str());
    Wanted::Name(match name.to_uppercase().as_str() {
        "NAME" | "NAMES" if command.get_name() == "templates" => NameKind::Template,
        "NAME" | "NAMES" => NameKind::Instance,
        "TEMPLATE" | "CHALLENGE" => NameKind::Template,
        "TEAM" => NameKind::Team,
        "NAMESPACE" => NameKind::Namespace,
        "CONTEXT" => NameKind::Context,
        "CLUSTER" => NameKind::Cluster,
        "USER" => NameKind::User,
        "FILE" | "PATH" => return Wanted::File,
        _ => {
            let shown = arg.get_possible_values().into_iter().filter(|value| !value.is_hide_set());
            return Wanted::OneOf(shown.map(|v| described(v.get_name(), v.get_help())).collect());
        }
    })
}

fn described(word: &str, help: Option<impl Display>) -> String {
    match help.map(|help| help.to_string()).as_deref().and_then(|help| help.lines().next()) {
        Some(summary) => format!("{word}\t{summary}"),
        None => word.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;
    use crate::cli::Cli;

    fn read(line: &str) -> Line {
        Line::read(Cli::command(), &line.split(' ').map(Into::into).collect::<Vec<_>>())
    }

    #[test]
    fn the_place_of_a_word_decides_what_it_names() {
        for (line, kind, prefix) in [
            ("status ", NameKind::Instance, ""),
            ("-n status extend --by 5m we", NameKind::Instance, "we"),
            ("status --insecure-skip-tls-verify ", NameKind::Instance, ""),
            ("status -A --team ", NameKind::Team, ""),
            ("status --challenge=w", NameKind::Template, "w"),
            ("-n ", NameKind::Namespace, ""),
            ("doctor --context ", NameKind::Context, ""),
        ] {
            let read = read(line);
            assert_eq!((read.wanted, &*read.prefix), (Wanted::Name(kind), prefix), "{line}");
        }
        assert_eq!(read("validate --cluster -f ").wanted, Wanted::File);
        assert_eq!(read("status alpha ").wanted, Wanted::OneOf(Vec::new()));
    }
}
