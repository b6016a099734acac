//! The arguments of `status`.

use clap::Args;
use kimo_client::Filter;

use super::filter::StatusFilter;
use crate::commands::listing::Headers;
use crate::options::{Options, Output};
use crate::selection::Selection;
use crate::usage;

const EXAMPLES: &str = "\
Examples:
  # The instances of this namespace, the next to end first
  kubectl kimo status

  # One instance, and why it is in its phase
  kubectl kimo status web-alpha

  # What is broken, in any namespace?
  kubectl kimo status -A --phase Unhealthy,Failed

  # Which still run an old image, file or flag?
  kubectl kimo status --outdated

  # Count down those that end soon
  kubectl kimo status --expiring-within 10m --watch

  # Which namespaces end when, and why does this one?
  kubectl kimo status --kind namespaces
  kubectl kimo status namespace/pr-123

  # For a script
  kubectl kimo status --team alpha -o json";

/// Show instances or marked objects, and the time that they have left
#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Status {
    /// Show this instance, or with KIND/NAME any object, in detail
    #[arg(value_parser = usage::instance_name())]
    pub(super) name: Option<String>,
    /// List the marked objects of this kind, such as namespaces or deploy, instead of instances
    #[arg(long)]
    pub(super) kind: Option<String>,
    /// Keep going: a live view on a terminal, and a line for each change in a pipe
    #[arg(short, long)]
    pub(super) watch: bool,
    #[command(flatten)]
    pub(super) headers: Headers,
    #[command(flatten)]
    pub(super) selection: Selection,
    #[command(flatten)]
    pub(super) filter: StatusFilter,
}

impl Status {
    /// Refuses the flags that only instances have.
    pub(super) fn check_for_other_kind(&self) -> Result<(), clap::Error> {
        let filter = self.selection.filter();
        let flags = [
            ("--watch", self.watch),
            ("--team", filter.team.is_some()),
            ("--challenge", filter.challenge.is_some()),
            ("--outdated", self.filter.outdated),
            ("--phase", !self.filter.phase.is_empty()),
        ];
        match flags.into_iter().find(|(_, is_given)| *is_given) {
            Some((flag, _)) => {
                Err(usage::misuse(&format!("{flag} is only for instances, not for other kinds")))
            }
            None => Ok(()),
        }
    }

    pub(super) fn is_filtered(&self) -> bool {
        self.selection.filter() != Filter::default() || self.filter != StatusFilter::default()
    }

    /// Asking for a part of a table turns the view of one instance into its row.
    pub(super) fn wants_detail(&self, options: &Options) -> bool {
        options.output == Output::Text && !self.headers.no_headers
    }
}
