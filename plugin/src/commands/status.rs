//! `kubectl kimo status`

mod args;
mod board;
mod filter;
mod objects;
mod watch;

use kimo_client::Reply;

use super::listing::warn_about;
use crate::connection::Cluster;
use crate::failure::Failure;
use crate::options::{Options, Output};
use crate::view::{detail, json, life, list, yaml};
use crate::{background, console, near_miss, terminal, usage};
pub(super) use args::Status;

impl Status {
    pub(super) async fn run(mut self, options: &Options) -> Result<(), Failure> {
        if self.name.is_some() {
            options.connection.require_one_namespace()?;
            if self.kind.is_some() {
                return Err(
                    usage::misuse("give KIND/NAME or --kind, not both a name and --kind").into()
                );
            }
            if self.is_filtered() {
                return Err(usage::misuse("give a name or filters, not both").into());
            }
        }
        let cluster = options.connection.open().await?;
        let (kind, name) = match self.name.as_deref().and_then(usage::kind_and_name) {
            Some((kind, name)) => (Some(kind), Some(name.to_owned())),
            None => (self.kind.as_deref(), None),
        };
        if let Some(kind) = kind {
            let discovery = console::wait_for(cluster.client.discover()).await?;
            let resource = discovery.resolve(kind)?;
            if !resource.is_instance() {
                self.check_for_other_kind()?;
                return match &name {
                    Some(name) => {
                        Box::pin(objects::show(&self, resource, name, &cluster, options)).await
                    }
                    None => Box::pin(objects::list(&self, resource, &cluster, options)).await,
                };
            }
            self.name = name;
        }
        match &self.name {
            _ if self.watch => Box::pin(watch::run(&self, &cluster, options)).await,
            Some(name) => Box::pin(self.show(name, &cluster, options)).await,
            None => self.list(&cluster, options).await,
        }
    }

    async fn show(&self, name: &str, cluster: &Cluster, options: &Options) -> Result<(), Failure> {
        let Reply { value: instance, warnings, now } = near_miss::find(name, cluster).await?;
        console::warn(&warnings);
        match options.output {
            Output::Json => console::print(&json::instance(&instance, now))?,
            Output::Yaml => console::print(&yaml::render(&json::object(&instance, now)))?,
            Output::Name => console::print(&list::name(&instance))?,
            _ if self.wants_detail(options) => {
                let description = console::wait_for(cluster.client.describe(&instance)).await;
                terminal::print(&detail::render(&instance, &description, now))?;
            }
            _ => {
                let index = background::policies(&cluster.client, Some(&cluster.namespace))
                    .await
                    .unwrap_or_default();
                terminal::print(&list::render(
                    &[&instance],
                    &index,
                    self.headers.layout(options),
                    now,
                ))?;
            }
        }
        Ok(())
    }

    async fn list(&self, cluster: &Cluster, options: &Options) -> Result<(), Failure> {
        let namespace = (!options.connection.all_namespaces).then_some(cluster.namespace.as_str());
        let filter = self.selection.filter();
        // A script may act on what it reads, and so must not read the past.
        let reply = if matches!(options.output, Output::Text | Output::Wide) {
            console::wait_for(cluster.client.list_cached(namespace, &filter)).await?
        } else {
            console::wait_for(cluster.client.list(namespace, &filter)).await?
        };
        warn_about(&reply);

        let (all, now) = (reply.value.items.iter(), reply.now);
        let instances = life::by_urgency(all.filter(|one| self.filter.takes(one, now)), now);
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
            _ => {
                let index =
                    background::policies(&cluster.client, namespace).await.unwrap_or_default();
                terminal::print(&list::render(
                    &instances,
                    &index,
                    self.headers.layout(options),
                    now,
                ))?;
            }
        }
        Ok(())
    }
}
