//! Which instances have a slot, and who gets the next.

use std::collections::HashMap;

use super::{Counter, Full, Quota, queue_order};
use crate::render::Child;
use crate::resources::{ChallengeInstance, QuotaKey};

/// The slots that are taken in one namespace.
#[derive(Clone, Debug, Default)]
pub struct Slots {
    /// By the instance's UID.
    holders: HashMap<String, QuotaKey>,
    counts: HashMap<Counter, u64>,
}

impl Slots {
    /// Whether the instance with this UID has a slot.
    pub fn is_held_by(&self, uid: &str) -> bool {
        self.holders.contains_key(uid)
    }

    /// Whether no slot is taken.
    pub fn is_empty(&self) -> bool {
        self.holders.is_empty()
    }

    /// Gives `instance` a slot, free or not, as one that already runs must be counted.
    pub fn hold(&mut self, instance: &ChallengeInstance) {
        self.hold_for(instance.metadata.uid.as_deref().unwrap_or_default(), || {
            QuotaKey::of(instance)
        });
    }

    /// Gives a slot to the instance of a workload that still runs, though the instance may be gone.
    pub fn hold_for_owner(&mut self, child: &Child) {
        if let Some((owner, quota_key)) =
            child.owner.as_ref().zip(child.quota_key.as_ref()).filter(|_| child.can_run())
        {
            self.hold_for(&owner.uid, || QuotaKey::clone(quota_key));
        }
    }

    fn hold_for(&mut self, uid: &str, quota_key: impl FnOnce() -> QuotaKey) {
        if !self.is_held_by(uid) {
            let quota_key = quota_key();
            for counter in quota_key.counters() {
                *self.counts.entry(counter).or_default() += 1;
            }
            self.holders.insert(uid.to_owned(), quota_key);
        }
    }

    /// Frees the slot of the instance with this UID, and returns whether it had one.
    pub fn release(&mut self, uid: &str) -> bool {
        let Some(quota_key) = self.holders.remove(uid) else { return false };
        for counter in quota_key.counters() {
            if let Some(count) = self.counts.remove(&counter).filter(|count| *count > 1) {
                self.counts.insert(counter, count - 1);
            }
        }
        true
    }

    /// Gives free slots to the `waiting`, oldest first. One that is blocked holds up nobody behind it.
    ///
    /// Returns each of them in that order, with what blocks it if it got no slot.
    pub fn grant<'a>(
        &mut self,
        mut waiting: Vec<(&'a ChallengeInstance, &Quota)>,
    ) -> Vec<(&'a ChallengeInstance, Option<Full>)> {
        waiting.sort_by_cached_key(|(instance, _)| queue_order(instance));
        for (instance, quota) in &waiting {
            if self.blocks(instance, quota).is_none() {
                self.hold(instance);
            }
        }
        // Asked again, as a grant further back may have filled another count of one in front.
        waiting
            .into_iter()
            .map(|(instance, quota)| (instance, self.blocks(instance, quota)))
            .collect()
    }

    /// The count that leaves no room for `instance`, if it has no slot and one does.
    pub fn blocks(&self, instance: &ChallengeInstance, quota: &Quota) -> Option<Full> {
        if self.is_held_by(instance.metadata.uid.as_deref().unwrap_or_default()) {
            return None;
        }
        quota.blocks(&QuotaKey::of(instance), |counter| {
            self.counts.get(&counter).copied().unwrap_or(0)
        })
    }
}
