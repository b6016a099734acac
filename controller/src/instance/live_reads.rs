//! Asking the API server before a step that a lagging cache could make wrong.

use chrono::Utc;
use kimo_core::plan::Step;
use kimo_core::time::Time;
use kimo_core::{ChallengeInstance, Phase, deadline, names};

use super::snapshot::Snapshot;
use crate::context::Context;
use crate::retry::{CallError, QUICK_CALL, call};

/// An object whose cached state is not good enough.
pub(super) enum LiveRead {
    Instance {
        name: String,
    },
    /// A template, and the sets of its namespace if any lists it.
    Challenge {
        name: String,
        has_sets: bool,
        as_of: Time,
    },
}

/// What one reconcile has already read.
#[derive(Default)]
pub(super) struct LiveReads {
    has_instance: bool,
    challenge_as_of: Option<Time>,
}

impl LiveReads {
    pub(super) fn needed_for(&self, step: &Step, snapshot: &Snapshot) -> Option<LiveRead> {
        let instance = |name: &str| {
            (!self.has_instance && names::is_object_name(name))
                .then(|| LiveRead::Instance { name: name.to_owned() })
        };
        match (step, snapshot.instance.as_deref()) {
            // The write is conditional on the instance alone, so a longer TTL or a later round
            // that the caches have not heard of would not stop it.
            (Step::UpdateStatus(status), Some(ending)) if !snapshot.is_over() => {
                let as_of = match status.phase? {
                    Phase::Expired if is_own_deadline(status.expires_at, ending) => return None,
                    Phase::Expired if status.expires_at == ending.status().expires_at => {
                        status.expires_at?
                    }
                    // The cause is news, and what undoes it may be newer than any earlier read.
                    Phase::Expired | Phase::Failed => self.challenge_as_of.unwrap_or_else(Utc::now),
                    _ => return None,
                };
                let name = &ending.spec.template_ref;
                (self.challenge_as_of < Some(as_of) && names::is_object_name(name)).then(|| {
                    LiveRead::Challenge {
                        name: name.clone(),
                        has_sets: snapshot.context.has_sets(),
                        as_of,
                    }
                })
            }
            // A child may have vanished because its instance has, in a watch that is further behind.
            (Step::Create(_), Some(live)) if live.is_live() => {
                instance(live.metadata.name.as_ref()?)
            }
            // And an instance that the cache lacks may only be late.
            (Step::DeleteChildren(children), None) => {
                instance(&children.first()?.owner.as_ref()?.name)
            }
            _ => None,
        }
    }

    /// Brings the cache up to date on one object.
    pub(super) async fn make(
        &mut self,
        live_read: LiveRead,
        ctx: &Context,
        namespace: &str,
    ) -> Result<(), CallError> {
        match live_read {
            LiveRead::Instance { name } => {
                call(QUICK_CALL, ctx.instances.refresh(namespace, &name)).await?;
                self.has_instance = true;
            }
            LiveRead::Challenge { name, has_sets, as_of } => {
                let read = call(QUICK_CALL, async {
                    ctx.catalog.templates.refresh(namespace, &name).await?;
                    if has_sets {
                        ctx.catalog.sets.refresh_all(namespace).await?;
                    }
                    Ok(())
                });
                // All that expire at one moment share one read.
                ctx.challenge_reads.ensure((namespace, &name), as_of, read).await?;
                self.challenge_as_of = Some(as_of);
            }
        }
        Ok(())
    }
}

fn is_own_deadline(at: Option<Time>, instance: &ChallengeInstance) -> bool {
    at.is_some() && at == deadline::own(instance)
}
