//! What `extend` and `set-expiry` do once they know the change.

mod objects;

use std::cell::Cell;

use kimo_client::{Effect, Error};
use kimo_core::Code;
use kimo_core::extension::Change;

use crate::batch::{self, Done};
use crate::connection::Cluster;
use crate::failure::Failure;
use crate::near_miss::NearMisses;
use crate::options::{Format, Options};
use crate::targets::{Target, Targets};
use crate::usage;
use crate::{console, view};

const TTL_IS_TOTAL: &str =
    "A TTL is the whole life, counted from the start. To add time, use --by.";

pub(super) async fn apply(
    targets: &Targets,
    change: Change,
    options: &Options,
) -> Result<(), Failure> {
    // A typo should be reported as such, and before a credential plugin asks for a login.
    change.check().map_err(Error::from)?;
    targets.check(options)?;
    // After a negative duration, the parser takes flags for names.
    if let Some(flag) = targets.names.iter().find(|name| name.starts_with('-')) {
        return Err(usage::misuse(&format!("{flag:?} is not a name")).into());
    }
    let cluster = options.connection.open().await?;
    match targets.names.as_slice() {
        names if names.iter().any(|name| usage::kind_and_name(name).is_some()) => {
            Box::pin(objects::apply(&cluster, targets, change, options)).await
        }
        [name] => one(&cluster, name, change, targets.effect(), options).await,
        _ => many(&cluster, targets, change, options).await,
    }
}

async fn one(
    cluster: &Cluster,
    name: &str,
    change: Change,
    effect: Effect,
    options: &Options,
) -> Result<(), Failure> {
    let request =
        cluster.client.move_deadline_of(&cluster.namespace, name, None, change.clone(), effect);
    let outcome = console::wait_for(request).await;
    let is_mistaken = mistakes_ttl(&change, outcome.as_ref().map(|reply| reply.value.changed));
    let reply = match outcome {
        Ok(reply) => reply,
        Err(error) if is_mistaken => return Err(Failure::Advised { error, advice: TTL_IS_TOTAL }),
        Err(error) => return Err(NearMisses::new(cluster).explain(name, error).await.into()),
    };

    console::warn(&reply.warnings);
    console::print(&match options.format() {
        Format::Text => view::batch::mark(&view::change::render(&reply.value, reply.now), effect),
        Format::Json => view::json::change(&reply.value, reply.now),
    })?;
    if is_mistaken {
        console::remark(TTL_IS_TOTAL);
    }
    Ok(())
}

async fn many(
    cluster: &Cluster,
    targets: &Targets,
    change: Change,
    options: &Options,
) -> Result<(), Failure> {
    let (effect, near_misses) = (targets.effect(), NearMisses::new(cluster));
    let found = targets.find(cluster, options).await?;
    let is_mistaken = Cell::new(false);
    let outcome =
        batch::run(&found, effect, options, async |Target { namespace, name, seen }: &Target| {
            // A name that could not be read is still tried: the right to patch is enough.
            let uid = seen.as_ref().ok().and_then(|seen| seen.metadata.uid.as_deref());
            let outcome =
                cluster.client.move_deadline_of(namespace, name, uid, change.clone(), effect).await;
            if mistakes_ttl(&change, outcome.as_ref().map(|reply| reply.value.changed)) {
                is_mistaken.set(true);
            }
            match outcome {
                Ok(reply) => Ok(Done::of_instance(reply)),
                Err(error) => Err(near_misses.explain(name, error).await),
            }
        })
        .await;
    if is_mistaken.get() {
        console::remark(TTL_IS_TOTAL);
    }
    outcome
}

/// Whether a TTL gave no more time. The likeliest slip is to read `extend NAME 10m` as ten minutes
/// more.
fn mistakes_ttl(change: &Change, changed: Result<bool, &Error>) -> bool {
    let gave_nothing = match changed {
        Ok(changed) => !changed,
        Err(error) => matches!(error, Error::Refused { code: Code::NotAnExtension, .. }),
    };
    gave_nothing && matches!(change, Change::Ttl(_))
}
