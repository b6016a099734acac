//! The instances that a command changes: those that it names, or those that it selects.

use std::collections::HashSet;

use clap::Args;
use futures::{StreamExt, stream};
use kimo_client::{Effect, Error, Filter};
use kimo_core::{ChallengeInstance, Code, RuleContext, deadline};
use kube::ResourceExt;

use crate::connection::Cluster;
use crate::failure::Failure;
use crate::options::Options;
use crate::selection::Selection;
use crate::usage;
use crate::{console, view};

/// Enough to hide the round trips, and few enough to leave the webhook to others too.
pub(crate) const CONCURRENCY: usize = 16;

#[derive(Debug, Args)]
pub(crate) struct Targets {
    /// What to act on, unless filters or --all select it
    #[arg(value_name = "NAME", value_parser = usage::instance_name())]
    pub(crate) names: Vec<String>,
    /// Every instance in the namespace that has not ended
    #[arg(long)]
    all: bool,
    /// Ask the cluster what would happen, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    selection: Selection,
}

pub(crate) struct Target<T = Result<ChallengeInstance, Error>> {
    pub(crate) namespace: String,
    pub(crate) name: String,
    /// What is known of it: by default the instance as it was read. Only one that was named can have failed.
    pub(crate) seen: T,
}

/// The targets, each once and the nearest deadline first.
pub(crate) struct Found<T = Result<ChallengeInstance, Error>> {
    pub(crate) targets: Vec<Target<T>>,
    /// What a summary calls one of them.
    pub(crate) noun: &'static str,
    /// Why each of the other selected instances could not be read.
    pub(crate) unreadable: Vec<Error>,
    /// Whether they come from filters or `--all`, and not from names.
    pub(crate) is_selection: bool,
}

impl<T> Found<T> {
    /// Objects of any kinds, in the order given.
    pub(crate) fn objects(targets: Vec<Target<T>>) -> Self {
        Self { targets, noun: "object", unreadable: Vec::new(), is_selection: false }
    }
}

impl Targets {
    pub(crate) fn is_selection(&self) -> bool {
        self.all || self.selection.filter() != Filter::default()
    }

    /// Acts as `--all`, for a command with a filter of its own that is a selection by itself.
    pub(crate) fn select_all(&mut self) {
        self.all = true;
    }

    pub(crate) fn effect(&self) -> Effect {
        if self.dry_run { Effect::DryRun } else { Effect::Store }
    }

    /// Refuses to guess which instances are meant.
    pub(crate) fn check(&self, options: &Options) -> Result<(), clap::Error> {
        self.selection.refuse_repeats()?;
        options.connection.refuse_blanks()?;
        match (self.names.is_empty(), self.is_selection()) {
            (true, true) => Ok(()),
            (true, false) => {
                Err(usage::misuse("say which instances: names, --team, --challenge, -l or --all"))
            }
            (false, true) => Err(usage::misuse("give either names, or filters or --all")),
            (false, false) => options.connection.require_one_namespace(),
        }
    }

    pub(crate) async fn find(
        &self,
        cluster: &Cluster,
        options: &Options,
    ) -> Result<Found, Failure> {
        let mut found = if self.is_selection() {
            self.select(cluster, options.connection.all_namespaces).await?
        } else {
            let targets = console::wait_for(self.read(cluster)).await;
            Found { targets, noun: "instance", unreadable: Vec::new(), is_selection: false }
        };
        found.targets.sort_by_cached_key(|target| {
            let seen = target.seen.as_ref().ok();
            let deadline = seen.and_then(|seen| deadline::of(seen, RuleContext::status_only()));
            (deadline.is_none(), deadline)
        });
        Ok(found)
    }

    async fn read(&self, Cluster { client, namespace, .. }: &Cluster) -> Vec<Target> {
        let mut known = HashSet::new();
        let names = self.names.iter().filter(|name| known.insert(*name));
        let reads = stream::iter(names).map(|name| async move {
            let seen = client.instance(namespace, name).await.map(|reply| reply.value);
            Target { namespace: namespace.clone(), name: name.clone(), seen }
        });
        reads.buffered(CONCURRENCY).collect().await
    }

    async fn select(&self, cluster: &Cluster, everywhere: bool) -> Result<Found, Failure> {
        let namespace = (!everywhere).then_some(cluster.namespace.as_str());
        let filter = self.selection.filter();
        let reply =
            console::wait_for(cluster.client.instances_matching(namespace, &filter)).await?;
        console::warn(&reply.warnings);
        let (ended, left): (Vec<_>, Vec<_>) =
            (reply.value.items.into_iter()).partition(ChallengeInstance::is_over);

        let skipped = format!("{} that had ended", view::batch::instances(ended.len()));
        if left.is_empty() && reply.value.unreadable.is_empty() {
            let place =
                namespace.map_or("any namespace".into(), |n| format!("the namespace {n:?}"));
            let aside = if ended.is_empty() { String::new() } else { format!(" but {skipped}") };
            let message = format!("nothing matches in {place}{aside}");
            return Err(Error::Refused { code: Code::NotFound, message }.into());
        }
        if !ended.is_empty() {
            console::remark(&format!("Skipping {skipped}."));
        }
        let targets = left.into_iter().map(|instance| Target {
            namespace: instance.namespace().unwrap_or_default(),
            name: instance.name_any(),
            seen: Ok(instance),
        });
        Ok(Found {
            targets: targets.collect(),
            noun: "instance",
            unreadable: reply.value.unreadable,
            is_selection: true,
        })
    }
}
