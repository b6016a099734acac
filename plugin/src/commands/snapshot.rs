//! `kubectl kimo snapshot`

use clap::Args;
use kimo_core::operations;

use crate::failure::Failure;
use crate::options::{Format, Options};
use crate::usage;
use crate::{console, near_miss, view};

const EXAMPLES: &str = "\
A snapshot has no memory, disk or deadline. Give it to `kubectl kimo restore` or `kubectl apply`.

Examples:
  # Print the manifest of an instance
  kubectl kimo snapshot web-alpha";

/// Print the definition of an instance as a manifest
#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Snapshot {
    /// The instance
    #[arg(value_parser = usage::instance_name())]
    name: String,
}

impl Snapshot {
    pub(super) async fn run(self, options: &Options) -> Result<(), Failure> {
        let (_, seen) = near_miss::look_up(&self.name, options).await?;
        let manifest = view::json::stored(&operations::snapshot(&seen.value));
        Ok(console::print(&match options.format() {
            Format::Text => view::yaml::render(&manifest),
            Format::Json => view::json::render(&manifest),
        })?)
    }
}
