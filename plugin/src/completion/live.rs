//! The names that are in the cluster or the kubeconfig.

use std::collections::BTreeSet;
use std::thread;
use std::time::Duration;

use clap::{Args, Command, FromArgMatches};
use kube::ResourceExt;
use tokio::sync::oneshot;
use tokio::{runtime, time};

use crate::connection::{Cluster, Connection};
use crate::failure::Failure;

/// The shell is frozen meanwhile.
const TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum NameKind {
    Instance,
    Template,
    Team,
    Namespace,
    Context,
    Cluster,
    User,
}

/// The names of a kind, or none if they cannot be had soon.
pub(super) async fn names(kind: NameKind, flags: &[(String, Option<String>)]) -> BTreeSet<String> {
    let Some(connection) = connection(flags) else { return BTreeSet::new() };
    let limit = connection.time_limit().unwrap_or(TIMEOUT);
    let (sender, receiver) = oneshot::channel();
    // A credential plugin blocks its thread, and a runtime would wait for one of its own.
    thread::spawn(move || {
        let runtime = runtime::Builder::new_current_thread().enable_all().build().ok()?;
        sender.send(runtime.block_on(look_up(kind, &connection)).ok()?).ok()
    });
    time::timeout(limit, receiver).await.ok().and_then(Result::ok).unwrap_or_default()
}

fn connection(flags: &[(String, Option<String>)]) -> Option<Connection> {
    let parser = Command::new("").no_binary_name(true).args_override_self(true);
    let parser = Connection::augment_args(parser);
    let is_known = |name: &str| parser.get_arguments().any(|arg| arg.get_long() == Some(name));
    let words: Vec<_> = (flags.iter().filter(|(name, _)| is_known(name)))
        .map(|(name, value)| match value {
            Some(value) => format!("--{name}={value}"),
            None => format!("--{name}"),
        })
        .collect();
    Connection::from_arg_matches(&parser.try_get_matches_from(words).ok()?).ok()
}

async fn look_up(kind: NameKind, connection: &Connection) -> Result<BTreeSet<String>, Failure> {
    let open = async || {
        let Cluster { client, namespace } = connection.open_silently().await?;
        let namespace = (!connection.all_namespaces).then_some(namespace);
        Ok::<_, Failure>((client.without_retries(), namespace))
    };
    Ok(match kind {
        NameKind::Context => {
            connection.kubeconfig()?.contexts.into_iter().map(|c| c.name).collect()
        }
        NameKind::Cluster => {
            connection.kubeconfig()?.clusters.into_iter().map(|c| c.name).collect()
        }
        NameKind::User => connection.kubeconfig()?.auth_infos.into_iter().map(|u| u.name).collect(),
        NameKind::Namespace => {
            open().await?.0.labels_by_namespace().await?.value.into_keys().collect()
        }
        NameKind::Template => {
            let (client, namespace) = open().await?;
            let templates = client.templates(namespace.as_deref()).await?.value.items;
            templates.iter().map(ResourceExt::name_any).collect()
        }
        NameKind::Instance | NameKind::Team => {
            let (client, namespace) = open().await?;
            let instances = client.instances(namespace.as_deref()).await?.value.items.into_iter();
            instances
                .map(|i| if kind == NameKind::Team { i.spec.team } else { i.name_any() })
                .collect()
        }
    })
}
