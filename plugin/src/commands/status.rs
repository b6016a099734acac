//! `kubectl kimo status`

mod board;
mod sieve;
mod watch;

use clap::Args;
use kimo_client::{Filter, Listing, Reply};
use kimo_core::ChallengeInstance;

use self::sieve::Sieve;
use crate::cli::{self, Options, Output};
use crate::connection::Cluster;
use crate::failure::Failure;
use crate::near_miss::NearMisses;
use crate::selection::Selection;
use crate::view::list::{self, Layout};
use crate::view::{detail, json, life, yaml};
use crate::{console, terminal};

const EXAMPLES: &str = "\
Examples:
  # The instances of this namespace, the next to end first
  kubectl kimo status

  # One instance, and why it is in its phase
  kubectl kimo status web-alpha

  # What is broken, in any namespace?
  kubectl kimo status -A --phase Unhealthy,Failed

  # Count down those that end soon
  kubectl kimo status --expiring-within 10m --watch

  # For a script
  kubectl kimo status --team alpha -o json";

/// Show instances and the time that they have left
#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Status {
    /// Show this instance in detail
    #[arg(value_parser = cli::instance_name())]
    name: Option<String>,
    /// Keep going: a live view on a terminal, and a line for each change in a pipe
    #[arg(short, long)]
    watch: bool,
    #[command(flatten)]
    headers: Headers,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    sieve: Sieve,
}

#[derive(Debug, Args)]
pub(super) struct Headers {
    /// Print only the rows of a table
    #[arg(long)]
    no_headers: bool,
}

impl Headers {
    pub(super) fn layout(&self, options: &Options) -> Layout {
        Layout {
            has_namespace: options.connection.all_namespaces,
            is_wide: options.output == Output::Wide,
            has_headers: !self.no_headers,
        }
    }
}

impl Status {
    pub(super) async fn run(self, options: &Options) -> Result<(), Failure> {
        if self.name.is_some() {
            options.connection.require_one_namespace()?;
            if self.is_filtered() {
                return Err(cli::misuse("give a name or filters, not both").into());
            }
        }
        let cluster = options.connection.open().await?;
        match &self.name {
            _ if self.watch => Box::pin(watch::run(&self, &cluster, options)).await,
            Some(name) => Box::pin(self.show(name, &cluster, options)).await,
            None => self.list(&cluster, options).await,
        }
    }

    fn is_filtered(&self) -> bool {
        self.selection.filter() != Filter::default() || self.sieve != Sieve::default()
    }

    /// Asking for a part of a table turns the view of one instance into its row.
    fn wants_detail(&self, options: &Options) -> bool {
        options.output == Output::Text && !self.headers.no_headers
    }

    async fn show(&self, name: &str, cluster: &Cluster, options: &Options) -> Result<(), Failure> {
        let Reply { value: instance, warnings, now } =
            console::wait_for(find(name, cluster)).await?;
        console::warn(&warnings);
        match options.output {
            Output::Json => console::print(&json::instance(&instance, now))?,
            Output::Yaml => console::print(&yaml::render(&json::object(&instance, now)))?,
            Output::Name => console::print(&list::name(&instance))?,
            _ if self.wants_detail(options) => {
                let dossier = console::wait_for(cluster.client.dossier(&instance)).await;
                terminal::print(&detail::render(&instance, &dossier, now))?;
            }
            _ => terminal::print(&list::render(&[&instance], self.headers.layout(options), now))?,
        }
        Ok(())
    }

    async fn list(&self, cluster: &Cluster, options: &Options) -> Result<(), Failure> {
        let namespace = (!options.connection.all_namespaces).then_some(cluster.namespace.as_str());
        let filter = self.selection.filter();
        // A script may act on what it reads, and so must not read the past.
        let reply = if matches!(options.output, Output::Text | Output::Wide) {
            console::wait_for(cluster.client.glance(namespace, &filter)).await?
        } else {
            console::wait_for(cluster.client.survey(namespace, &filter)).await?
        };
        warn_about(&reply);

        let (all, now) = (reply.value.items.iter(), reply.now);
        let instances = life::by_urgency(all.filter(|one| self.sieve.takes(one, now)), now);
        let document = || json::list(instances.iter().map(|one| json::object(one, now)));
        match options.output {
            Output::Json => console::print(&json::render(&document()))?,
            Output::Yaml => console::print(&yaml::render(&document()))?,
            Output::Name => {
                console::print(&instances.iter().copied().map(list::name).collect::<String>())?;
            }
            _ if instances.is_empty() => {
                let things = if self.is_filtered() { "such instances" } else { "instances" };
                console::remark(&list::nothing_in(things, namespace));
            }
            _ => terminal::print(&list::render(&instances, self.headers.layout(options), now))?,
        }
        Ok(())
    }
}

/// Passes on the warnings of a list, and names the objects that are missing from it.
pub(super) fn warn_about<K>(reply: &Reply<Listing<K>>) {
    console::warn(&reply.warnings);
    for error in &reply.value.unreadable {
        console::warn(&[format!("{error}; it is left out, so mend it with `kubectl edit`")]);
    }
}

/// Reads an instance. If there is none, the error says how it ended or which may be meant.
async fn find(name: &str, cluster: &Cluster) -> Result<Reply<ChallengeInstance>, Failure> {
    match cluster.client.instance(&cluster.namespace, name).await {
        Ok(reply) => Ok(reply),
        Err(error) => Err(NearMisses::new(cluster).explain(name, error).await.into()),
    }
}
