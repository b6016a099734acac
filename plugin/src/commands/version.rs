//! `kubectl kimo version`

use clap::Args;
use serde_json::json;

use crate::failure::Failure;
use crate::options::{Format, Options};
use crate::{console, view};

const VERSION: &str = env!("CARGO_PKG_VERSION");

const EXAMPLES: &str = "\
It needs no cluster. `kubectl kimo doctor` checks that the cluster's KIMO fits the plugin.

Examples:
  # For a script
  kubectl kimo version -o json";

/// Print the version of the plugin
#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Version {
    /// Accepted as in kubectl, and changes nothing
    #[arg(long = "client", hide = true)]
    _client: bool,
}

pub(super) fn run(options: &Options) -> Result<(), Failure> {
    Ok(console::print(&match options.format() {
        Format::Text => format!("kubectl-kimo {VERSION}\n"),
        Format::Json => view::json::render(&json!({"version": VERSION})),
    })?)
}
