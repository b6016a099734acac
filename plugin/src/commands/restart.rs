//! `kubectl kimo restart`

mod readiness;
mod rollout;

use std::num::NonZeroUsize;
use std::time::Duration;

use clap::Args;
use kimo_client::{Effect, Error, Reply};
use kimo_core::{ChallengeInstance, Code};

use super::start::wait_timeout;
use crate::connection::Cluster;
use crate::failure::Failure;
use crate::near_miss::{self, NearMisses};
use crate::options::{Format, Options};
use crate::targets::{Found, Targets};
use crate::{console, question, view};
use rollout::Rollout;

const EXAMPLES: &str = "\
In place of names, give filters, --outdated or --all.
Of several, one goes first, and then a few at a time. Each must become ready, and the first that
does not stops the rest. A single NAME is not waited for without --wait.

Examples:
  # A team has broken its challenge
  kubectl kimo restart web-alpha

  # Give every team the mended challenge
  kubectl kimo restart --challenge web --outdated";

const NONE_OUTDATED: &str = "See `kubectl kimo templates`. An edit takes a moment to show there.";

/// Give instances fresh pods; their deadlines and endpoints stay
#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Restart {
    /// Do not ask before restarting more than one
    #[arg(short, long)]
    yes: bool,
    /// Wait until it is ready, even for a single NAME
    #[arg(long)]
    wait: bool,
    /// How many may be restarting at once, after the first
    #[arg(long, value_name = "COUNT", default_value = "3")]
    parallel: NonZeroUsize,
    /// How long each may take to become ready; 0s for no limit
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = wait_timeout)]
    timeout: Duration,
    #[command(flatten)]
    targets: Targets,
    /// Only the instances whose pods are older than their template, files or flag
    #[arg(long, help_heading = "Filters")]
    outdated: bool,
}

impl Restart {
    pub(super) async fn run(mut self, options: &Options) -> Result<(), Failure> {
        if self.outdated {
            self.targets.select_all();
        }
        self.targets.check(options)?;
        let (cluster, effect) = (options.connection.open().await?, self.targets.effect());
        if let [name] = self.targets.names.as_slice()
            && !self.wait
        {
            let Reply { value, now, .. } = near_miss::find(name, &cluster).await?;
            let reply = console::wait_for(cluster.client.restart(&value, now, effect)).await?;
            let done = view::batch::mark("restarting; its deadline stays", effect);
            return report(&reply, done.trim_end(), options);
        }

        let found = self.targets.find(&cluster, options).await?;
        let instances = self.choose(&found, &cluster).await?;
        let rollout = Rollout {
            client: &cluster.client,
            options,
            effect,
            parallel: self.parallel.get(),
            timeout: self.timeout,
            is_selection: found.is_selection,
            only_outdated: self.outdated,
        };
        if instances.len() > 1 && !self.yes && effect == Effect::Store {
            let names: Vec<_> = instances.iter().map(|one| rollout.subject(one)).collect();
            let mut roll = view::batch::roll(&names);
            if !options.connection.all_namespaces {
                roll = format!("{roll} in the namespace {}", cluster.namespace);
            }
            if !question::confirm("Restart", &roll)? {
                console::remark("Nothing was restarted.");
                return Err(Failure::Reported(1));
            }
        }
        Box::pin(rollout.run(instances, &found.unreadable)).await
    }

    /// The instances to restart. A name that cannot be read fails before any is restarted.
    async fn choose<'a>(
        &self,
        found: &'a Found,
        cluster: &Cluster,
    ) -> Result<Vec<&'a ChallengeInstance>, Failure> {
        let mut instances = Vec::new();
        for target in &found.targets {
            match &target.seen {
                Ok(instance) if self.outdated && !view::life::is_outdated(instance) => {}
                Ok(instance) => instances.push(instance),
                Err(error) => {
                    let near_misses = NearMisses::new(cluster);
                    return Err(near_misses.explain(&target.name, error.clone()).await.into());
                }
            }
        }
        if instances.is_empty() && found.unreadable.is_empty() {
            let message = "no selected instance is outdated".to_owned();
            let error = Error::Refused { code: Code::NotFound, message };
            return Err(Failure::Advised { error, advice: NONE_OUTDATED });
        }
        Ok(instances)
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
