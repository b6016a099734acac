//! Reading the objects of the other kinds that policies name.

use kimo_client::{ApiResource, Client, Error, ObjectRef, PolicyIndex};
use kimo_core::marks;

use crate::background::Installation;
use crate::console;
use crate::marked::MarkedObject;

/// What an audit found among other kinds.
#[derive(Default)]
pub(super) struct Objects<'a> {
    /// Those that break a policy, or whose mark is ignored.
    pub(super) notable: Vec<MarkedObject<'a>>,
    pub(super) checked: usize,
    /// Why each kind that could not be read could not.
    pub(super) failures: Vec<Error>,
    /// The namespace that KIMO is installed in.
    pub(super) home: String,
}

/// The kinds that policies name for one namespace, or for the whole cluster.
pub(super) async fn kinds(
    client: &Client,
    index: &PolicyIndex,
    namespace: Option<&str>,
) -> Result<Vec<ApiResource>, Error> {
    let named: Vec<_> = match namespace {
        Some(name) => index.of_kinds(name).into_iter().map(|(kind, _)| kind).collect(),
        None => index.kinds().into_iter().collect(),
    };
    if named.is_empty() {
        return Ok(Vec::new());
    }
    let discovery = client.discover().await?;
    let mut served = Vec::new();
    for kind in named {
        match discovery.by_id(kind) {
            None => {
                console::warn(&[format!(
                    "a policy names {kind}, which the cluster does not serve"
                )]);
            }
            Some(it) if it.is_namespaced || namespace.is_none() || kind == marks::NAMESPACES => {
                served.push(it.clone());
            }
            Some(_) => {}
        }
    }
    Ok(served)
}

/// Judges the objects of `kinds`. An audit of one namespace includes the Namespace itself.
pub(super) async fn read<'a>(
    client: &Client,
    kinds: &'a [ApiResource],
    index: &PolicyIndex,
    namespace: Option<&str>,
) -> Objects<'a> {
    if kinds.is_empty() {
        return Objects::default();
    }
    let installation = Installation::read(client).await;
    let mut found = Objects { home: installation.home().to_owned(), ..Objects::default() };
    for resource in kinds {
        installation.warn_if_off(resource);
        let mut judge = |meta| {
            found.checked += 1;
            let object = MarkedObject::new(resource, meta, installation.home(), Some(index));
            (object.ignored.is_some() || !object.violations.is_empty()).then_some(object)
        };
        let notable = if let Some(name) = namespace.filter(|_| !resource.is_namespaced) {
            let reply = client.metadata_of(ObjectRef { resource, namespace: "", name }).await;
            reply.map(|reply| Vec::from_iter(judge(reply.value)))
        } else {
            client.list_metadata(resource, namespace, None, judge).await.map(|reply| reply.value)
        };
        match notable {
            Ok(notable) => found.notable.extend(notable),
            Err(error) => {
                console::warn(&[format!("{} were not checked: {error}", resource.id())]);
                found.failures.push(error);
            }
        }
    }
    found
}
