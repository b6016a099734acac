//! The instances that a watch knows of, and which of their changes are worth a line.

use std::collections::{BTreeMap, BTreeSet};

use kimo_core::ChallengeInstance;
use kimo_core::time::Time;

use super::filter::StatusFilter;
use crate::view::journal::{Change, Entry};
use crate::view::life;

/// A namespace and a name.
type Key = (Option<String>, Option<String>);

pub(super) struct Board<'a> {
    filter: &'a StatusFilter,
    known: BTreeMap<Key, Known>,
}

struct Known {
    instance: ChallengeInstance,
    is_shown: bool,
}

impl<'a> Board<'a> {
    pub(super) fn new(filter: &'a StatusFilter) -> Self {
        Self { filter, known: BTreeMap::new() }
    }

    /// Those that the filters take, the next to end first.
    pub(super) fn shown(&self, now: Time) -> Vec<&ChallengeInstance> {
        let shown = self.known.values().filter(|known| known.is_shown);
        life::by_urgency(shown.map(|known| &known.instance), now)
    }

    /// Takes a fresh list, and tells how it differs from what was known.
    pub(super) fn replace(&mut self, all: &[ChallengeInstance], now: Time) -> Vec<Entry> {
        let listed: BTreeSet<_> = all.iter().map(key).collect();
        let gone = self.known.extract_if(.., |key, _| !listed.contains(key));
        let mut entries: Vec<_> = gone.filter_map(|(_, known)| known.deletion()).collect();
        for instance in life::by_urgency(all, now) {
            entries.extend(self.put(instance.clone(), now));
        }
        entries
    }

    pub(super) fn put(&mut self, instance: ChallengeInstance, now: Time) -> Vec<Entry> {
        let mut old = self.known.remove(&key(&instance));
        let predecessor = old.take_if(|old| old.instance.metadata.uid != instance.metadata.uid);
        let is_shown = self.filter.takes(&instance, now);
        let change = match (old.filter(|old| old.is_shown), is_shown) {
            (None, false) => None,
            (None, true) => Some(Change::Added),
            (Some(_), false) => Some(Change::Dropped),
            (Some(old), true) => differs(&old.instance, &instance).then_some(Change::Changed),
        };
        let entry = change.map(|change| (change, instance.clone()));
        self.known.insert(key(&instance), Known { instance, is_shown });
        predecessor.and_then(Known::deletion).into_iter().chain(entry).collect()
    }

    pub(super) fn delete(&mut self, instance: &ChallengeInstance) -> Vec<Entry> {
        self.known.remove(&key(instance)).and_then(Known::deletion).into_iter().collect()
    }

    /// Lets in those that time alone has brought within `--expiring-within`.
    pub(super) fn age(&mut self, now: Time) -> Vec<Entry> {
        let due = (self.known.values_mut())
            .filter(|known| !known.is_shown && self.filter.takes(&known.instance, now));
        due.map(|known| {
            known.is_shown = true;
            (Change::Added, known.instance.clone())
        })
        .collect()
    }
}

impl Known {
    fn deletion(self) -> Option<Entry> {
        self.is_shown.then_some((Change::Deleted, self.instance))
    }
}

fn key(instance: &ChallengeInstance) -> Key {
    (instance.metadata.namespace.clone(), instance.metadata.name.clone())
}

/// An extension is two writes, to the spec and then to the status, and must be one line.
fn differs(old: &ChallengeInstance, new: &ChallengeInstance) -> bool {
    let [old, new] = [old, new].map(|one| {
        let status = one.status();
        (one.phase(), life::deadline(one), &status.reason, &status.endpoint, &status.pod_name)
    });
    old != new
}

#[cfg(test)]
mod tests {
    use chrono::TimeDelta;
    use kimo_core::time;
    use kube::ResourceExt;
    use serde_json::json;

    use super::*;

    fn instance(name: &str, uid: &str, minute: u32) -> ChallengeInstance {
        let spec = json!({"expiresAt": format!("2027-01-15T08:{minute:02}:00Z")});
        serde_json::from_value(json!({"metadata": {"name": name, "uid": uid}, "spec": spec}))
            .unwrap()
    }

    fn told(entries: &[Entry]) -> Vec<String> {
        entries.iter().map(|(change, one)| format!("{change:?} {}", one.name_any())).collect()
    }

    #[test]
    fn a_fresh_list_and_the_clock_tell_only_what_changed() {
        let filter = StatusFilter {
            expiring_within: Some(TimeDelta::minutes(10)),
            ..StatusFilter::default()
        };
        let (mut board, now) = (Board::new(&filter), time::parse("2027-01-15T08:00:00Z").unwrap());
        let before = ["extended", "gone", "moved", "reborn", "same"].map(|n| instance(n, "1", 5));
        assert_eq!(board.replace(&before, now).len(), 5);

        let after =
            [("extended", "1", 11), ("moved", "1", 6), ("reborn", "2", 5), ("same", "1", 5)]
                .map(|(name, uid, minute)| instance(name, uid, minute));
        assert_eq!(
            told(&board.replace(&after, now)),
            ["Deleted gone", "Deleted reborn", "Added reborn", "Changed moved", "Dropped extended"]
        );
        assert!(board.age(now + TimeDelta::seconds(59)).is_empty());
        assert_eq!(told(&board.age(now + TimeDelta::seconds(60))), ["Added extended"]);
    }
}
