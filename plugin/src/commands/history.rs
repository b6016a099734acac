//! `kubectl kimo history`

use clap::Args;
use kimo_client::Filter;

use super::listing::Headers;
use crate::failure::Failure;
use crate::options::{Options, Output};
use crate::selection::not_blank;
use crate::view::{history, list};
use crate::{background, console, terminal};

const EXAMPLES: &str = "\
It reads Kubernetes Events, which a cluster keeps for an hour by default.

Examples:
  # Why did this team's instances end?
  kubectl kimo history --team alpha

  # For a spreadsheet
  kubectl kimo history --challenge web -o csv";

/// List the instances that have ended, with their start, end, cause and extensions
#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct History {
    /// Only the instances of this team
    #[arg(long, value_parser = not_blank)]
    team: Option<String>,
    /// Only the instances of this template
    #[arg(long, value_name = "TEMPLATE", value_parser = not_blank)]
    challenge: Option<String>,
    #[command(flatten)]
    headers: Headers,
}

impl History {
    pub(super) async fn run(self, options: &Options) -> Result<(), Failure> {
        let cluster = options.connection.open().await?;
        let namespace = (!options.connection.all_namespaces).then_some(cluster.namespace.as_str());
        let mut filter = Filter::default();
        (filter.team, filter.challenge) = (self.team, self.challenge);
        let reply = console::wait_for(cluster.client.history(namespace, &filter)).await?;
        console::warn(&reply.warnings);
        for error in &reply.value.unreadable {
            console::warn(&[format!("{error}; it is left out")]);
        }
        let oldest = background::oldest_event(&cluster.client, namespace).await;

        let (lives, layout) = (&reply.value.items, self.headers.layout(options));
        match options.output {
            Output::Json => return Ok(console::print(&history::json(lives, oldest))?),
            Output::Csv => console::print(&history::csv(lives, layout.has_headers)?)?,
            _ if lives.is_empty() => {
                let things = if filter == Filter::default() { "ended" } else { "such ended" };
                console::remark(&list::nothing_in(&format!("{things} instances"), namespace));
            }
            _ => terminal::print(&history::render(lives, layout))?,
        }
        console::remark(&history::reach(oldest, reply.now));
        Ok(())
    }
}
