//! `kubectl kimo policy`

use std::collections::BTreeMap;

use clap::Args;
use kimo_client::{Client, Error, Listing, PolicyIndex, Reply};
use kimo_core::{Code, LifecyclePolicy};

use super::listing::warn_of_unreadable;
use crate::failure::Failure;
use crate::options::{Format, Options};
use crate::{console, view};

const EXAMPLES: &str = "\
Examples:
  # What holds in this namespace, and which policy says so?
  kubectl kimo policy

  # Which namespaces does no policy cover?
  kubectl kimo policy -A

  # Another namespace, for a script
  kubectl kimo policy -n finals -o json";

/// Show the defaults and limits of a namespace, and which policy sets each
#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Policy {}

impl Policy {
    pub(super) async fn run(self, options: &Options) -> Result<(), Failure> {
        let cluster = options.connection.open().await?;
        let namespace = (!options.connection.all_namespaces).then_some(cluster.namespace.as_str());
        let all = read_policies(&cluster.client).await?;
        let index = PolicyIndex::new(all.items, read_namespaces(&cluster.client, namespace).await?);

        warn_of_unreadable(&all.unreadable);
        Ok(console::print(&match (namespace, options.format()) {
            (Some(name), Format::Text) => {
                view::policy::render(name, &index.of(name), &index.of_kinds(name))
            }
            (Some(name), Format::Json) => {
                view::policy::json(name, &index.of(name), &index.of_kinds(name))
            }
            (None, Format::Text) => view::coverage::render(&index),
            (None, Format::Json) => view::coverage::json(&index),
        })?)
    }
}

/// The labels of one namespace or of all, by name.
pub(super) async fn read_namespaces(
    client: &Client,
    namespace: Option<&str>,
) -> Result<BTreeMap<String, BTreeMap<String, String>>, Failure> {
    if let Some(name) = namespace {
        return Ok([(name.to_owned(), read_labels(client, name).await?)].into());
    }
    let advice = "Policies select namespaces by their labels. Use -n, or ask an administrator for \
                  the right to list namespaces.";
    read(client.labels_by_namespace(), advice).await
}

pub(super) async fn read_policies(client: &Client) -> Result<Listing<LifecyclePolicy>, Failure> {
    let advice = "Ask an administrator for a ClusterRoleBinding with the right to list \
                  lifecyclepolicies.kimo.kimo.io.";
    read(client.policies(), advice).await
}

pub(super) async fn read_labels(
    client: &Client,
    namespace: &str,
) -> Result<BTreeMap<String, String>, Failure> {
    let advice = "Policies select a namespace by its labels. Ask an administrator for the right \
                  to get this namespace.";
    read(client.namespace_labels(namespace), advice).await.map_err(|failure| match failure {
        Failure::Operation(error @ Error::Refused { code: Code::NotFound, .. }) => {
            Failure::Advised { error, advice: "Check -n and --context." }
        }
        other => other,
    })
}

/// Awaits a read that users of one namespace often have no right to. `advice` names that right.
async fn read<T>(
    request: impl Future<Output = Result<Reply<T>, Error>>,
    advice: &'static str,
) -> Result<T, Failure> {
    let reply = console::wait_for(request).await.map_err(|error| match error {
        Error::Forbidden(_) => Failure::Advised { error, advice },
        other => other.into(),
    })?;
    console::warn(&reply.warnings);
    Ok(reply.value)
}
