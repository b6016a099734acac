//! The command line.

use std::ffi::OsString;

use clap::error::ErrorKind;
use clap::{CommandFactory, FromArgMatches, Parser};

use crate::commands::Command;
use crate::options::{Options, Output};
use crate::redirect;
use crate::usage::misuse;

const EXAMPLES: &str = "\
Examples:
  # Which instances end next?
  kubectl kimo status

  # Why is this one down?
  kubectl kimo status web-alpha

  # Give it thirty more minutes
  kubectl kimo extend web-alpha --by 30m

  # End it in five minutes
  kubectl kimo set-expiry web-alpha --ttl 5m

Exit status: 0 on success, 1 on a refusal or failure, 2 on wrong usage.";

/// See, launch, extend and stop challenge instances
#[derive(Debug, Parser)]
#[command(name = "kubectl-kimo", bin_name = "kubectl kimo", version, after_help = EXAMPLES)]
// As in kubectl, the last of a repeated flag wins, so that an alias can be overruled.
#[command(args_override_self = true, max_term_width = 100)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
    #[command(flatten)]
    pub(crate) options: Options,
}

impl Output {
    /// Refuses a format that `command` does not have.
    fn check(self, command: &Command) -> Result<(), clap::Error> {
        let offered: &[Self] = match command {
            Command::Status(_) | Command::Templates(_) => {
                &[Self::Text, Self::Wide, Self::Json, Self::Yaml, Self::Name]
            }
            Command::Snapshot(_) | Command::Import(_) => &[Self::Text, Self::Json, Self::Yaml],
            Command::Rounds(_) => &[Self::Text, Self::Json, Self::Yaml, Self::Name],
            Command::History(_) => &[Self::Text, Self::Json, Self::Csv],
            Command::Validate(_) => &[Self::Text, Self::Json, Self::Github],
            _ => &[Self::Text, Self::Json],
        };
        if offered.contains(&self) {
            return Ok(());
        }
        let spell = |output: &Self| format!("{output:?}").to_lowercase();
        let choices = offered.iter().map(spell).collect::<Vec<_>>().join(", ");
        Err(misuse(&format!("this command has no -o {}; use one of {choices}", spell(&self))))
    }
}

pub(crate) fn parse(args: &[OsString]) -> Result<Cli, clap::Error> {
    let is_negative = |arg: &OsString| matches!(arg.as_encoded_bytes(), [b'-', b'0'..=b'9', ..]);
    let matches = match Cli::command().try_get_matches_from(args) {
        // `extend NAME -5m` has a bad duration, not an unknown flag. Allowing a hyphen there from
        // the outset would make durations of `-ojson` and of every misspelt flag.
        Err(error)
            if error.kind() == ErrorKind::UnknownArgument && args.iter().any(is_negative) =>
        {
            let lenient = Cli::command().mut_subcommand("extend", |extend| {
                extend.mut_arg("names", |words| words.allow_hyphen_values(true))
            });
            lenient.try_get_matches_from(args).or(Err(error))
        }
        other => other,
    };
    let cli = Cli::from_arg_matches(&matches.map_err(redirect::explain)?)?;
    cli.options.output.check(&cli.command)?;
    Ok(cli)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_line(line: &str) -> Result<Cli, clap::Error> {
        parse(&format!("kubectl-kimo {line}").split(' ').map(Into::into).collect::<Vec<_>>())
    }

    #[test]
    fn every_command_shows_an_example_of_itself() {
        for command in Cli::command().get_subcommands() {
            let name = command.get_name();
            let help = parse_line(&format!("{name} --help")).unwrap_err().to_string();
            assert!(help.contains(&format!("Usage: kubectl kimo {name}")), "{help}");
            assert!(help.contains(&format!("\n  kubectl kimo {name} ")), "{help}");
        }
    }

    #[test]
    fn every_example_parses() {
        let root = Cli::command();
        for command in root.get_subcommands().chain([&root]) {
            let help = command.get_after_help().unwrap().to_string();
            for example in help.lines().filter_map(|line| line.strip_prefix("  kubectl kimo ")) {
                parse_line(example).unwrap();
            }
        }
    }

    #[test]
    fn a_negative_duration_is_a_value_and_a_flag_is_not() {
        for line in ["extend web -5m", "extend web --by -5m", "extend web -ojson -nctf 1h"] {
            parse_line(line).unwrap();
        }
        assert_eq!(parse_line("extend web --untl").unwrap_err().kind(), ErrorKind::UnknownArgument);
    }
}
