//! `kubectl kimo restart`

use clap::Args;
use kimo_client::Reply;
use kimo_core::ChallengeInstance;

use crate::failure::Failure;
use crate::options::{Format, Options};
use crate::usage;
use crate::{console, near_miss, view};

const EXAMPLES: &str = "\
Examples:
  # A team has broken its challenge
  kubectl kimo restart web-alpha";

/// Give an instance a fresh pod; its deadline and endpoint stay
#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Restart {
    /// The instance
    #[arg(value_parser = usage::instance_name())]
    name: String,
}

impl Restart {
    pub(super) async fn run(self, options: &Options) -> Result<(), Failure> {
        let (cluster, seen) = near_miss::look_up(&self.name, options).await?;
        let reply = console::wait_for(cluster.client.restart(&seen.value, seen.now)).await?;
        report(&reply, "restarting; its deadline stays", options)
    }
}

pub(super) fn report(
    reply: &Reply<ChallengeInstance>,
    done: &str,
    options: &Options,
) -> Result<(), Failure> {
    console::warn(&reply.warnings);
    Ok(console::print(&match options.format() {
        Format::Text => view::batch::line(&reply.value, done),
        Format::Json => view::json::instance(&reply.value, reply.now),
    })?)
}
