//! The options that every command takes.

use clap::{Args, ValueEnum};

use crate::connection::Connection;

/// What may come before or after any command.
#[derive(Debug, Args)]
#[command(next_help_heading = "Global options")]
pub(crate) struct Options {
    /// The format of the result. Lists add wide, yaml or name; history adds csv; validate adds github
    #[arg(short, long, global = true, value_name = "FORMAT", default_value = "text")]
    pub(crate) output: Output,
    #[command(flatten)]
    pub(crate) connection: Connection,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(crate) enum Output {
    Text,
    Wide,
    Json,
    Yaml,
    Name,
    Csv,
    Github,
}

/// The outputs that every command has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Text,
    Json,
}

impl Options {
    pub(crate) fn format(&self) -> Format {
        if self.output == Output::Json { Format::Json } else { Format::Text }
    }
}
