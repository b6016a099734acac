//! `kubectl kimo fork`

use clap::Args;

use super::start::Start;
use crate::failure::Failure;
use crate::options::Options;
use crate::usage;
use crate::{console, near_miss};

const EXAMPLES: &str = "\
The copy has the original's template, env and labels, and not its memory, disk or deadline.

Examples:
  # See what a team sees, without touching its instance
  kubectl kimo fork web-alpha --team organisers --wait";

/// Start a copy of an instance's definition for another team or player
#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Fork {
    /// The instance to copy
    #[arg(value_parser = usage::instance_name())]
    name: String,
    #[command(flatten)]
    start: Start,
}

impl Fork {
    pub(super) async fn run(self, options: &Options) -> Result<(), Failure> {
        let (cluster, original) = near_miss::look_up(&self.name, options).await?;
        let launch = self.start.launch();
        let outcome = console::wait_for(cluster.client.fork(&original.value, &launch)).await;
        self.start.report(outcome, &cluster.client, options).await
    }
}
