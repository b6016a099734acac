//! `kubectl kimo launch`

use clap::Args;

use super::start::Start;
use crate::console;
use crate::failure::Failure;
use crate::options::Options;

const EXAMPLES: &str = "\
An earlier instance for the same team and player is replaced if it has ended.

Examples:
  # Start the challenge web for a team
  kubectl kimo launch web --team alpha

  # For one player and two hours, and print the endpoint once it is ready
  kubectl kimo launch web --team alpha --player alice --ttl 2h --wait";

/// Start an instance of a template for a team
#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Launch {
    /// The template
    template: String,
    #[command(flatten)]
    start: Start,
}

impl Launch {
    pub(super) async fn run(self, options: &Options) -> Result<(), Failure> {
        options.connection.require_one_namespace()?;
        let cluster = options.connection.open().await?;
        let launch = self.start.launch();
        let request = cluster.client.launch(&cluster.namespace, &self.template, &launch);
        self.start.report(console::wait_for(request).await, &cluster.client, options).await
    }
}
