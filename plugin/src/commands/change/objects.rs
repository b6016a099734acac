//! `extend` and `set-expiry` when some name is a `KIND/NAME`.

use std::cell::Cell;
use std::collections::HashSet;

use kimo_client::{ApiResource, Effect, Error, ObjectRef};
use kimo_core::extension::Change;

use super::{TTL_IS_TOTAL, mistakes_ttl};
use crate::batch::{self, Done};
use crate::connection::Cluster;
use crate::failure::Failure;
use crate::near_miss::NearMisses;
use crate::options::{Format, Options};
use crate::targets::{Found, Target, Targets};
use crate::{console, usage, view};

/// The kind of a target, or `None` for an instance, and its bare name.
type Named<'a> = (Option<&'a ApiResource>, &'a str);

pub(super) async fn apply(
    cluster: &Cluster,
    targets: &Targets,
    change: Change,
    options: &Options,
) -> Result<(), Failure> {
    let discovery = console::wait_for(cluster.client.discover()).await?;
    // Every kind is resolved first, so that a typo in one changes nothing.
    let (mut all, mut known) = (Vec::new(), HashSet::new());
    for word in &targets.names {
        let (resource, name) = match usage::kind_and_name(word) {
            Some((kind, name)) => (Some(discovery.resolve(kind)?), name),
            None => (None, word.as_str()),
        };
        let resource = resource.filter(|resource| !resource.is_instance());
        let shown = resource.map_or(name.to_owned(), |resource| resource.reference(name));
        let is_namespaced = resource.is_none_or(|resource| resource.is_namespaced);
        let namespace = if is_namespaced { cluster.namespace.clone() } else { String::new() };
        if known.insert(shown.clone()) {
            all.push(Target { namespace, name: shown, seen: (resource, name) });
        }
    }

    let effect = targets.effect();
    let (near_misses, is_mistaken) = (NearMisses::new(cluster), Cell::new(false));
    let act = async |target: &Target<Named>| {
        let outcome = send(cluster, target.seen, change.clone(), effect).await;
        if mistakes_ttl(&change, outcome.as_ref().map(|(_, changed)| *changed)) {
            is_mistaken.set(true);
        }
        match (outcome, target.seen) {
            (Ok((done, _)), _) => Ok(done),
            (Err(error), (None, name)) => Err(near_misses.explain(name, error).await),
            (Err(error), _) => Err(error),
        }
    };
    let outcome = if let ([target], [_]) = (all.as_slice(), targets.names.as_slice()) {
        match console::wait_for(Box::pin(act(target))).await {
            Ok(done) => print(&done, effect, options),
            Err(error) if is_mistaken.get() => {
                return Err(Failure::Advised { error, advice: TTL_IS_TOTAL });
            }
            Err(error) => Err(Failure::about_object(error)),
        }
    } else {
        batch::run(&Found::objects(all), effect, options, act).await
    };
    if is_mistaken.get() {
        console::remark(TTL_IS_TOTAL);
    }
    outcome
}

/// Sends one request, and also returns whether it changed anything.
async fn send(
    Cluster { client, namespace }: &Cluster,
    (resource, name): Named<'_>,
    change: Change,
    effect: Effect,
) -> Result<(Done, bool), Error> {
    if let Some(resource) = resource {
        let at = ObjectRef { resource, namespace, name };
        let reply = client.move_object_deadline(at, None, change, effect).await?;
        let changed = reply.value.from != reply.value.to;
        return Ok((Done::of_object(resource, reply), changed));
    }
    let reply = client.move_deadline_of(namespace, name, None, change, effect).await?;
    let changed = reply.value.changed;
    Ok((Done::of_instance(reply), changed))
}

fn print(done: &Done, effect: Effect, options: &Options) -> Result<(), Failure> {
    console::warn(&done.warnings);
    Ok(console::print(&match options.format() {
        Format::Text => view::batch::mark(&done.line, effect),
        Format::Json => view::json::render(&done.object),
    })?)
}
