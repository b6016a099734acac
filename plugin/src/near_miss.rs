//! Looking up an instance by a name that may be misspelt, or whose instance has ended.

use chrono::Utc;
use kimo_client::{Error, Reply};
use kimo_core::{ChallengeInstance, Code, suggest};
use kube::ResourceExt;
use tokio::sync::OnceCell;

use crate::connection::Cluster;
use crate::console;
use crate::failure::Failure;
use crate::options::Options;
use crate::view::detail;

/// The names in a namespace, which are listed only once one is not found.
pub(crate) struct NearMisses<'a> {
    cluster: &'a Cluster,
    names: OnceCell<Vec<String>>,
}

impl<'a> NearMisses<'a> {
    pub(crate) fn new(cluster: &'a Cluster) -> Self {
        Self { cluster, names: OnceCell::new() }
    }

    /// Adds to a `not_found` how the instance ended, or else the name that was probably meant, as
    /// far as the user may list Events and instances.
    pub(crate) async fn explain(&self, name: &str, error: Error) -> Error {
        let Error::Refused { code: code @ Code::NotFound, message } = &error else { return error };
        let Cluster { client, namespace, .. } = self.cluster;
        let events = client.events_by_name(namespace, name).await.unwrap_or_default();
        if let Some(ending) = detail::ending(&events, Utc::now()) {
            return Error::Gone(format!("{message}; {ending}"));
        }
        let names = self.names.get_or_init(|| async {
            let listed = client.instances(Some(namespace)).await;
            listed.iter().flat_map(|reply| &reply.value.items).map(ResourceExt::name_any).collect()
        });
        match suggest::closest(name, names.await.iter().map(String::as_str)) {
            Some(meant) if meant != name => Error::Refused {
                code: *code,
                message: format!("{message}; did you mean {meant:?}?"),
            },
            _ => error,
        }
    }
}

/// Connects, and reads the one instance that a command is about.
pub(crate) async fn look_up(
    name: &str,
    options: &Options,
) -> Result<(Cluster, Reply<ChallengeInstance>), Failure> {
    options.connection.require_one_namespace()?;
    let cluster = options.connection.open().await?;
    let reply = find(name, &cluster).await?;
    Ok((cluster, reply))
}

/// Reads an instance. If there is none, the error says how it ended or which may be meant.
pub(crate) async fn find(
    name: &str,
    cluster: &Cluster,
) -> Result<Reply<ChallengeInstance>, Failure> {
    match console::wait_for(cluster.client.instance(&cluster.namespace, name)).await {
        Ok(reply) => Ok(reply),
        Err(error) => Err(NearMisses::new(cluster).explain(name, error).await.into()),
    }
}
