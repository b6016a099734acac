//! `kubectl kimo stop`

use clap::Args;
use kimo_client::Effect;

use crate::batch::{self, Done};
use crate::failure::Failure;
use crate::near_miss::NearMisses;
use crate::options::Options;
use crate::targets::{Found, Target, Targets};
use crate::{console, question, view};

const EXAMPLES: &str = "\
An instance is deleted, unless Helm or a GitOps tool applies it: that one stays as Expired.
In place of names, give filters or --all.

Examples:
  # End one instance now
  kubectl kimo stop web-alpha

  # End all that a team has, with no question
  kubectl kimo stop --team alpha --yes";

/// End instances now
#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Stop {
    /// Do not ask before ending more than one
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    targets: Targets,
}

impl Stop {
    pub(super) async fn run(self, options: &Options) -> Result<(), Failure> {
        self.targets.check(options)?;
        let cluster = options.connection.open().await?;
        let (effect, near_misses) = (self.targets.effect(), NearMisses::new(&cluster));
        let found = self.targets.find(&cluster, options).await?;
        if let [Target { name, seen: Err(error), .. }] = found.targets.as_slice() {
            return Err(near_misses.explain(name, error.clone()).await.into());
        }
        if !self.yes && effect == Effect::Store {
            confirm(&found, options.connection.all_namespaces)?;
        }
        batch::run(&found, effect, options, async |Target { name, seen, .. }: &Target| {
            let instance = match seen {
                Ok(instance) => instance,
                Err(error) => return Err(near_misses.explain(name, error.clone()).await),
            };
            Ok(Done {
                warnings: cluster.client.stop(instance, effect).await?,
                line: view::batch::line(instance, "stopped"),
                object: view::json::stored(instance),
            })
        })
        .await
    }
}

/// Asks before more than one instance ends.
fn confirm(found: &Found, everywhere: bool) -> Result<(), Failure> {
    let spell = |Target { namespace, name, .. }: &Target| {
        if everywhere { format!("{namespace}/{name}") } else { name.clone() }
    };
    let names: Vec<_> = found.targets.iter().filter(|t| t.seen.is_ok()).map(spell).collect();
    if names.len() <= 1 {
        return Ok(());
    }
    let place = found.targets.first().filter(|_| !everywhere).map(|first| &first.namespace);
    let place = place.map(|namespace| format!(" in the namespace {namespace}")).unwrap_or_default();
    let roll = view::batch::roll(&names) + &place;
    if question::confirm("End", &roll)? {
        return Ok(());
    }
    console::remark("Nothing was stopped.");
    Err(Failure::Reported(1))
}
