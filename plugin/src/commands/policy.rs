//! `kubectl kimo policy`

use std::collections::BTreeMap;
use std::sync::Arc;

use clap::Args;
use kimo_client::{Client, Error, Listing, Reply};
use kimo_core::context::Policies;
use kimo_core::{Code, LifecyclePolicy};

use super::listing::warn_of_unreadable;
use crate::failure::Failure;
use crate::options::{Format, Options};
use crate::usage;
use crate::{console, view};

const EXAMPLES: &str = "\
Examples:
  # What holds in this namespace, and which policy says so?
  kubectl kimo policy

  # Another namespace, for a script
  kubectl kimo policy -n finals -o json";

/// Show the defaults and limits of a namespace, and which policy sets each
#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Policy {}

impl Policy {
    pub(super) async fn run(self, options: &Options) -> Result<(), Failure> {
        if options.connection.all_namespaces {
            return Err(usage::misuse("each namespace has its own limits; use -n, not -A").into());
        }
        let cluster = options.connection.open().await?;
        let all = read_policies(&cluster.client).await?;
        let labels = read_labels(&cluster.client, &cluster.namespace).await?;
        let policies = Policies::of(all.items.into_iter().map(Arc::new), &labels);

        warn_of_unreadable(&all.unreadable);
        Ok(console::print(&match options.format() {
            Format::Text => view::policy::render(&cluster.namespace, &policies),
            Format::Json => view::policy::json(&cluster.namespace, &policies),
        })?)
    }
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
pub(super) async fn read<T>(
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
