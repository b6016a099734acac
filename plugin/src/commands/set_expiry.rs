//! `kubectl kimo set-expiry`

use clap::Args;
use kimo_core::extension::Change;

use crate::failure::Failure;
use crate::options::Options;
use crate::targets::Targets;
use crate::usage;

const USAGE: &str = "kubectl kimo set-expiry NAME... --ttl DURATION | --at TIME | --never";

const EXAMPLES: &str = "\
A DURATION is like 45s, 1h30m or 7d. A TIME is like 2027-03-01T18:00:00Z, or has an offset.
A NAME is an instance, or KIND/NAME for an object of a kind in the chart's expiry.kinds.
In place of names, give filters or --all, which select instances.

Examples:
  # End it five minutes from now
  kubectl kimo set-expiry web-alpha --ttl 5m

  # End it at a fixed time
  kubectl kimo set-expiry web-alpha --at 2027-03-01T18:00:00Z

  # Let it run until it is deleted or reaches a hard stop
  kubectl kimo set-expiry web-alpha --never

  # Delete a Deployment in a week
  kubectl kimo set-expiry deployment/preview --ttl 7d

  # End every instance of one challenge in ten minutes
  kubectl kimo set-expiry --challenge web --ttl 10m";

/// Replace the deadline of instances or other objects with a sooner one, a later one or none
#[derive(Debug, Args)]
#[command(override_usage = USAGE, after_help = EXAMPLES)]
pub(crate) struct SetExpiry {
    /// End this long from now; 0s is the same as --never
    #[arg(long, group = "deadline", value_name = "DURATION", allow_hyphen_values = true)]
    ttl: Option<String>,
    /// End at this time
    #[arg(long, group = "deadline", value_name = "TIME")]
    at: Option<String>,
    /// Remove the deadline; a hard stop still applies
    #[arg(long, group = "deadline")]
    never: bool,
    #[command(flatten)]
    targets: Targets,
}

impl SetExpiry {
    pub(super) async fn run(self, options: &Options) -> Result<(), Failure> {
        let change = (self.ttl.map(Change::ExpireIn))
            .or(self.at.map(Change::ExpireAt))
            .or(self.never.then(Change::never))
            .ok_or_else(|| {
                usage::misuse("say when it ends: --ttl, --at or --never, as in --ttl 1h")
            })?;
        super::change::apply(&self.targets, change, options).await
    }
}
