//! Which Kubernetes Events a change of an instance calls for.

use super::deadline_changes::{self, DeadlineChange};
use super::{DEADLINE_CHANGED, Life, RESTARTED};
use crate::instance::checkpoint::restored_status;
use crate::render::{self, RESTARTING};
use crate::resources::keys::{self, RESTARTED_BY_ANNOTATION};
use crate::resources::{ChallengeInstance, InstanceStatus, Phase};
use crate::values::time::{self, Time};

/// Stands for the user where admission has named none.
const UNKNOWN_AUTHOR: &str = "an update";

/// One Kubernetes Event.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Entry {
    /// What happened, as one CamelCase word.
    pub reason: &'static str,
    /// What happened, for people.
    pub note: String,
    /// Whether someone should look into it.
    pub is_warning: bool,
    /// Tells it from the instance's other Events with this reason.
    pub occasion: String,
    /// The life that it ends. Each life has one such Event.
    pub life: Option<Life>,
}

impl Entry {
    fn new(instance: &ChallengeInstance, reason: &'static str, note: String) -> Self {
        let occasion = instance.metadata.resource_version.clone().unwrap_or_default();
        Self { reason, note, is_warning: false, occasion, life: None }
    }
}

/// The Events for the step from `old` to `new`, which are versions of one instance. `old` is `None`
/// at a controller's first sight of it.
pub fn of_update(
    old: Option<&ChallengeInstance>,
    new: &ChallengeInstance,
    now: Time,
) -> Vec<Entry> {
    let mut entries: Vec<_> = restart(old, new).into_iter().collect();
    if let Some(old) = old {
        entries.extend(deadline_moves(old, new));
        entries.extend(transition(old, new, now));
    }
    entries
}

/// The Events for an instance that was deleted before it ended, given its `last` version.
pub fn of_deletion(last: &ChallengeInstance, now: Time) -> Vec<Entry> {
    let unreported = deadline_changes::since(last, last.status().observed_generation);
    let note = "the instance was deleted before its deadline".to_owned();
    let life = Some(Life::of(last, time::round_down(now), "Deleted"));
    let deletion = Entry { life, ..Entry::new(last, "Deleted", note) };
    unreported.iter().map(|change| by_user(last, change)).chain([deletion]).collect()
}

fn restart(old: Option<&ChallengeInstance>, new: &ChallengeInstance) -> Option<Entry> {
    let is_new = match old {
        Some(old) => {
            old.is_live()
                && new.phase() != Phase::Finished
                && render::revision(old) != render::revision(new)
        }
        // It was requested while no controller ran, unless one has emptied the revision.
        None => render::is_restarting(new) && new.status().ready_revision.as_deref() != Some(""),
    };
    if !is_new {
        return None;
    }
    let user = keys::annotation(&new.metadata, RESTARTED_BY_ANNOTATION).unwrap_or(UNKNOWN_AUTHOR);
    let has_new_env = old.is_some_and(|old| old.spec.env != new.spec.env);
    let detail = if has_new_env { " with another env" } else { "" };
    Some(Entry::new(new, RESTARTED, format!("{user} restarted the instance{detail}")))
}

/// A user's change is told with the status that answers it, so one made while no controller ran is
/// told too. What else has moved the deadline in that status follows.
fn deadline_moves(old: &ChallengeInstance, new: &ChallengeInstance) -> Vec<Entry> {
    let (before, after) = (old.status(), new.status());
    let mut changes = deadline_changes::since(new, before.observed_generation);
    changes.retain(|change| Some(change.generation) <= after.observed_generation);
    let mut entries: Vec<_> = changes.iter().map(|change| by_user(new, change)).collect();

    let from = changes.last().map_or(before.expires_at, |change| change.to);
    let has_started = old.is_live() && before.started_at.is_some();
    // The Event of a finish or an end stands for the deadline that comes with it.
    let goes_on = !new.is_over() && before.finished_at() == after.finished_at();
    if has_started && goes_on && from != after.expires_at {
        let author = inherited_from(before, after, &new.spec.template_ref);
        entries.push(Entry::new(new, DEADLINE_CHANGED, moved(&author, from, after.expires_at)));
    }
    entries
}

fn by_user(instance: &ChallengeInstance, change: &DeadlineChange) -> Entry {
    let DeadlineChange { generation, user, from, to } = change;
    let uid = instance.metadata.uid.as_deref().unwrap_or_default();
    let occasion = format!("{uid}-{generation}");
    Entry { occasion, ..Entry::new(instance, DEADLINE_CHANGED, moved(user, *from, *to)) }
}

/// What moved a deadline that no user is known to have written.
fn inherited_from(before: &InstanceStatus, after: &InstanceStatus, template: &str) -> String {
    let round_end = |status: &InstanceStatus| status.window.as_ref()?.end_at;
    if round_end(before) != round_end(after)
        && let Some(round) = after.window.as_ref().or(before.window.as_ref())
    {
        format!("the ChallengeSet {}", round.set)
    } else if before.template_ttl != after.template_ttl
        || before.ttl_seconds_after_finished != after.ttl_seconds_after_finished
    {
        format!("the template {template}")
    } else {
        UNKNOWN_AUTHOR.to_owned()
    }
}

fn moved(author: &str, from: Option<Time>, to: Option<Time>) -> String {
    let [from, to] = [from, to].map(|at| at.map_or_else(|| "never".to_owned(), time::format));
    format!("{author} moved the deadline from {from} to {to}")
}

fn transition(old: &ChallengeInstance, new: &ChallengeInstance, now: Time) -> Option<Entry> {
    let (status, phase) = (new.status(), new.phase());
    let is_restart = |it: &ChallengeInstance| it.status().reason.as_deref() == Some(RESTARTING);
    let has_moved = status.phase != old.status().phase;
    let is_told = if phase == Phase::Unhealthy {
        // A restart has an Event of its own, and gets a Warning only once it runs into trouble.
        !is_restart(new) && (has_moved || (is_restart(old) && !new.is_deleted()))
    } else {
        has_moved
    };
    let stopper = keys::annotation(&new.metadata, keys::STOPPED_BY_ANNOTATION);
    let by = stopper.filter(|_| phase == Phase::Expired).map(|user| format!(" by {user}"));
    let note = status.message.clone().unwrap_or_default() + &by.unwrap_or_default();
    is_told.then(|| Entry {
        is_warning: matches!(phase, Phase::Unhealthy | Phase::Failed),
        life: ended_life(old, new, now),
        ..Entry::new(new, phase.as_str(), note)
    })
}

/// The life that ends with this step. A deletion may have ended it earlier, and so may the cluster
/// that it was restored from.
fn ended_life(old: &ChallengeInstance, new: &ChallengeInstance, now: Time) -> Option<Life> {
    let restored = restored_status(old).and_then(|status| status.phase);
    if old.is_over() || restored.is_some_and(Phase::is_terminal) {
        return None;
    }
    let status = new.status();
    let ended_at = match new.phase() {
        Phase::Expired => status.expires_at,
        Phase::Failed => status.finished_at(),
        _ => return None,
    };
    let cause = status.reason.as_deref().unwrap_or(new.phase().as_str());
    Some(Life::of(new, ended_at.unwrap_or(time::round_down(now)), cause))
}
