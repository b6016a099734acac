//! `kubectl kimo templates`

use clap::Args;
use kimo_client::Filter;

use super::listing::{Headers, warn_about};
use crate::failure::Failure;
use crate::options::{Options, Output};
use crate::view::templates::{self, Usage};
use crate::view::{json, list, yaml};
use crate::{background, console, terminal};

const EXAMPLES: &str = "\
Examples:
  # Which challenges can be launched, and which are full?
  kubectl kimo templates

  # In every namespace, with category, points and image
  kubectl kimo templates -A -o wide";

/// Show templates, whether they are ready and open, and how full they are
#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Templates {
    #[command(flatten)]
    headers: Headers,
    /// Only the templates with instances whose pods are older than the template, its files or its flag
    #[arg(long)]
    outdated: bool,
}

impl Templates {
    pub(super) async fn run(self, options: &Options) -> Result<(), Failure> {
        let cluster = options.connection.open().await?;
        let namespace = (!options.connection.all_namespaces).then_some(cluster.namespace.as_str());
        let (client, all) = (&cluster.client, Filter::default());
        let reads = async {
            tokio::join!(
                client.templates(namespace),
                client.list(namespace, &all),
                client.sets(namespace)
            )
        };
        let (reply, instances, sets) = console::wait_for(Box::pin(reads)).await;
        let reply = reply?;

        warn_about(&reply);
        match &instances {
            Ok(instances) => warn_about(instances),
            Err(error) => console::warn(&[format!("cannot count waiting instances: {error}")]),
        }
        let instances = instances.as_ref().ok().map(|reply| reply.value.items.as_slice());
        let mut usages = templates::count(&reply.value.items, instances);
        usages.retain(|usage| !self.outdated || usage.has_outdated());
        match &sets {
            Ok(sets) => {
                warn_about(sets);
                for usage in &mut usages {
                    usage.schedule(&sets.value.items, sets.now);
                }
            }
            Err(error) => console::warn(&[format!("cannot tell which are closed: {error}")]),
        }
        if matches!(options.output, Output::Text | Output::Wide)
            && !usages.is_empty()
            && let Some(index) = background::policies(client, namespace).await
        {
            for usage in &mut usages {
                usage.judge(&index);
            }
        }
        let document = || json::list(usages.iter().map(Usage::object));
        match options.output {
            Output::Json => console::print(&json::render(&document()))?,
            Output::Yaml => console::print(&yaml::render(&document()))?,
            Output::Name => {
                console::print(&usages.iter().map(Usage::name).collect::<String>())?;
            }
            _ if usages.is_empty() => {
                let things = if self.outdated { "such templates" } else { "templates" };
                console::remark(&list::nothing_in(things, namespace));
            }
            _ => terminal::print(&templates::render(&usages, self.headers.layout(options)))?,
        }
        Ok(())
    }
}
