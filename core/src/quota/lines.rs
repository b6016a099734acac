//! The queues of a namespace, kept in order, for a caller that is asked for places all the time.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::{Counter, awaited, awaited_in, is_queued, queue_order};
use crate::context::RuleContext;
use crate::resources::{ChallengeInstance, InstanceMode};

/// The reason for which its instances wait, and the count that they wait for.
type Line = (Option<String>, Counter);

/// The queued instances of one namespace, oldest first in each line.
#[derive(Default)]
pub struct Lines(HashMap<Line, Vec<Arc<ChallengeInstance>>>);

impl Lines {
    /// Takes in `instance`, if it is queued.
    pub fn join(&mut self, instance: &Arc<ChallengeInstance>) {
        for line in lines_of(instance) {
            let waiting = self.0.entry(line).or_default();
            waiting.insert(count_ahead(waiting, instance), Arc::clone(instance));
        }
    }

    /// Undoes the [`Self::join`] of this version of an instance.
    pub fn leave(&mut self, instance: &ChallengeInstance) {
        for line in lines_of(instance) {
            let Some(waiting) = self.0.get_mut(&line) else { continue };
            let index = count_ahead(waiting, instance);
            if waiting.get(index).is_some_and(|it| it.metadata.name == instance.metadata.name) {
                waiting.remove(index);
            }
            if waiting.is_empty() {
                self.0.remove(&line);
            }
        }
    }

    /// The [`place`](super::place) of a queued instance, found by a binary search.
    pub fn place(&self, instance: &ChallengeInstance, ctx: RuleContext) -> Option<usize> {
        if !is_queued(instance) {
            return None;
        }
        let line = (instance.status().reason.clone(), awaited(instance, ctx));
        Some(self.0.get(&line).map_or(0, |waiting| count_ahead(waiting, instance)) + 1)
    }
}

/// A queued instance stands in the line of each `instanceMode`, so that an edit of its template
/// moves nothing.
fn lines_of(instance: &ChallengeInstance) -> HashSet<Line> {
    if !is_queued(instance) {
        return HashSet::new();
    }
    [InstanceMode::Shared, InstanceMode::PerTeam, InstanceMode::PerPlayer]
        .map(|mode| (instance.status().reason.clone(), awaited_in(mode, instance)))
        .into()
}

fn count_ahead(waiting: &[Arc<ChallengeInstance>], instance: &ChallengeInstance) -> usize {
    let own = queue_order(instance);
    waiting.partition_point(|other| queue_order(other) < own)
}
