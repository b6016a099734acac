//! `kubectl kimo rounds`

use clap::Args;

use super::listing::{Headers, warn_about};
use crate::failure::Failure;
use crate::options::{Options, Output};
use crate::view::{json, list, rounds, yaml};
use crate::{console, terminal};

const EXAMPLES: &str = "\
A round is a ChallengeSet. A challenge that no round lists is always open.

Examples:
  # Which round is on, and which is next?
  kubectl kimo rounds -n ctf";

/// Show rounds, when they open and close, and their challenges
#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Rounds {
    #[command(flatten)]
    headers: Headers,
}

impl Rounds {
    pub(super) async fn run(self, options: &Options) -> Result<(), Failure> {
        let cluster = options.connection.open().await?;
        let namespace = (!options.connection.all_namespaces).then_some(cluster.namespace.as_str());
        let reply = console::wait_for(cluster.client.sets(namespace)).await?;
        warn_about(&reply);

        let (sets, now) = (rounds::in_order(reply.value.items), reply.now);
        let document = || json::list(sets.iter().map(|set| rounds::object(set, now)));
        match options.output {
            Output::Json => console::print(&json::render(&document()))?,
            Output::Yaml => console::print(&yaml::render(&document()))?,
            Output::Name => console::print(&sets.iter().map(list::name).collect::<String>())?,
            _ if sets.is_empty() => console::remark(&list::nothing_in("rounds", namespace)),
            _ => terminal::print(&rounds::render(&sets, self.headers.layout(options), now))?,
        }
        Ok(())
    }
}
