//! Objects by name and by index term, in the newest version that any source has reported.
//!
//! There are two sources: the watch, which is ordered but lags, and the replies to our own calls.
//! Resource versions of one kind are integers that only grow, which puts the two in order.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use kube::api::ObjectMeta;

use super::index::Index;

/// One object's step from one state to the next. All its parts are shared with the store, as a first
/// list leaves a change waiting for every object.
#[derive(Debug)]
#[non_exhaustive]
pub struct Change<T> {
    /// Its namespace; empty for a cluster-scoped kind.
    pub namespace: Arc<str>,
    /// Its name.
    pub name: Arc<str>,
    /// What had that name before, which may be an object with another UID.
    pub old: Option<Arc<T>>,
    /// What has that name now.
    pub new: Option<Arc<T>>,
}

/// An object as one source reported it.
pub(super) struct Report<T> {
    pub(super) namespace: String,
    pub(super) name: String,
    pub(super) version: u64,
    /// A hash of its UID.
    pub(super) identity: u64,
    /// `None` if it was deleted.
    pub(super) value: Option<Arc<T>>,
}

impl<T> Report<T> {
    pub(super) fn of_deleted(meta: &ObjectMeta) -> Self {
        Self {
            namespace: meta.namespace.clone().unwrap_or_default(),
            name: meta.name.clone().unwrap_or_default(),
            version: version_number(meta.resource_version.as_deref()),
            identity: BuildHasherDefault::<DefaultHasher>::new().hash_one(&meta.uid),
            value: None,
        }
    }

    fn key(&self) -> Key {
        (self.namespace.clone(), self.name.clone())
    }
}

/// A `resourceVersion` as the number that it is, or else 0.
pub fn version_number(resource_version: Option<&str>) -> u64 {
    resource_version.and_then(|text| text.parse().ok()).unwrap_or(0)
}

/// An object as it is held.
pub(super) struct Entry<T> {
    pub(super) version: u64,
    pub(super) identity: u64,
    pub(super) value: T,
}

pub(super) struct Store<T> {
    namespaces: HashMap<Arc<str>, Namespace<T>>,
    terms: fn(&T) -> Vec<String>,
    /// The watch has reported everything up to this version.
    watermark: u64,
    list: Option<List>,
    finished_lists: u64,
    /// Objects that a reply has shown to be gone, and of which the watch may still report versions.
    tombstones: HashMap<Key, Entry<()>>,
}

/// A namespace and a name.
type Key = (String, String);

/// A list that is on its way.
#[derive(Default)]
struct List {
    /// The objects that replies have told of since it was asked for.
    overtaken: HashSet<Key>,
    /// The objects in the store that it has not mentioned yet. They are dropped at its end.
    unlisted: HashSet<Key>,
    highest_version: u64,
}

/// The objects of one namespace.
struct Namespace<T> {
    objects: HashMap<Arc<str>, Entry<Arc<T>>>,
    index: Index,
}

impl<T: PartialEq> Store<T> {
    pub(super) fn new(terms: fn(&T) -> Vec<String>) -> Self {
        Self {
            namespaces: HashMap::new(),
            terms,
            watermark: 0,
            list: None,
            finished_lists: 0,
            tombstones: HashMap::new(),
        }
    }

    pub(super) fn get(&self, namespace: &str, name: &str) -> Option<&Entry<Arc<T>>> {
        self.namespaces.get(namespace)?.objects.get(name)
    }

    pub(super) fn all(&self, namespace: &str) -> impl Iterator<Item = &Arc<T>> {
        self.namespaces
            .get(namespace)
            .into_iter()
            .flat_map(|s| s.objects.values().map(|e| &e.value))
    }

    pub(super) fn all_names(&self, namespace: &str) -> impl Iterator<Item = &Arc<str>> {
        self.namespaces.get(namespace).into_iter().flat_map(|held| held.objects.keys())
    }

    pub(super) fn namespaces(&self) -> impl Iterator<Item = &str> {
        self.namespaces.keys().map(Arc::as_ref)
    }

    pub(super) fn index(&self, namespace: &str) -> Option<&Index> {
        Some(&self.namespaces.get(namespace)?.index)
    }

    pub(super) fn watermark(&self) -> u64 {
        self.watermark
    }

    pub(super) fn epoch(&self) -> Option<u64> {
        self.list.is_none().then_some(self.finished_lists)
    }

    /// Takes in an event of the watch.
    pub(super) fn watched(&mut self, report: Report<T>) -> Option<Change<T>> {
        self.watermark = self.watermark.max(report.version);
        if report.value.is_none() {
            self.tombstones.retain(|_, tombstone| tombstone.identity != report.identity);
        }
        self.put_if_newest(report)
    }

    /// Takes in a reply, unless the watch is already past it and may have seen the object go.
    pub(super) fn replied(&mut self, report: Report<T>) -> Option<Change<T>> {
        if report.version <= self.watermark {
            return None;
        }
        let is_new = self.get(&report.namespace, &report.name).is_none();
        if let Some(list) = &mut self.list {
            // The object may have gone again before the list's snapshot, and then no watch would say
            // so. If it is newer than the snapshot, the watch brings it back.
            if list.overtaken.insert(report.key()) && is_new {
                list.unlisted.insert(report.key());
            }
        }
        self.put_if_newest(report)
    }

    /// Takes in a reply that the object of this version is gone, if that is still the one held.
    pub(super) fn missed(&mut self, report: Report<T>) -> Option<Change<T>> {
        let tombstone = Entry { version: report.version, identity: report.identity, value: () };
        let change = self.put_if_newest(report)?;
        let key = (change.namespace.to_string(), change.name.to_string());
        if let Some(list) = &mut self.list {
            list.overtaken.insert(key.clone());
        }
        self.tombstones.insert(key, tombstone);
        Some(change)
    }

    /// Notes that a list is about to be asked for.
    pub(super) fn begin_list(&mut self) {
        let held = self.namespaces.iter().flat_map(|(namespace, held)| {
            held.objects.keys().map(|name| (namespace.to_string(), name.to_string()))
        });
        self.list = Some(List { unlisted: held.collect(), ..List::default() });
    }

    /// Takes in one object of a list. It wins over all that was known before the list was asked for,
    /// since a restored cluster has lower versions, but not over a newer reply that overtook it.
    pub(super) fn listed(&mut self, report: Report<T>) -> Option<Change<T>> {
        let (list, key) = (self.list.get_or_insert_default(), report.key());
        list.highest_version = list.highest_version.max(report.version);
        list.unlisted.remove(&key);
        if list.overtaken.contains(&key) { self.put_if_newest(report) } else { self.put(report) }
    }

    /// Notes that the list is complete, and drops what it did not have.
    pub(super) fn end_list(&mut self) -> Vec<Change<T>> {
        let List { overtaken, unlisted, highest_version } = self.list.take().unwrap_or_default();
        self.watermark = highest_version;
        self.finished_lists += 1;
        self.tombstones.retain(|key, _| overtaken.contains(key));
        let gone =
            |(namespace, name)| Report { namespace, name, version: 0, identity: 0, value: None };
        unlisted.into_iter().filter_map(|key| self.put(gone(key))).collect()
    }

    /// Takes in a report unless a later version is known.
    fn put_if_newest(&mut self, report: Report<T>) -> Option<Change<T>> {
        let known = self.get(&report.namespace, &report.name).map(|entry| entry.version);
        (known <= Some(report.version) && !self.has_tombstone(&report)).then(|| self.put(report))?
    }

    fn has_tombstone(&self, report: &Report<T>) -> bool {
        let tombstone =
            (!self.tombstones.is_empty()).then(|| self.tombstones.get(&report.key())).flatten();
        tombstone.is_some_and(|it| report.version <= it.version || report.identity == it.identity)
    }

    fn put(
        &mut self,
        Report { namespace, name, version, identity, value: new }: Report<T>,
    ) -> Option<Change<T>> {
        let known = self.namespaces.get_key_value(namespace.as_str());
        let namespace = known.map_or_else(|| namespace.into(), |(key, _)| Arc::clone(key));
        let held = (self.namespaces.entry(Arc::clone(&namespace)))
            .or_insert_with(|| Namespace { objects: HashMap::new(), index: Index::default() });
        let (key, old) = held.objects.remove_entry(name.as_str()).unzip();
        let (name, old) = (key.unwrap_or_else(|| name.into()), old.map(|entry| entry.value));
        for term in old.iter().flat_map(|value| (self.terms)(value)) {
            held.index.remove(&term, &name);
        }
        if let Some(value) = new.clone() {
            for term in (self.terms)(&value) {
                held.index.add(term, &name);
            }
            held.objects.insert(Arc::clone(&name), Entry { version, identity, value });
        }
        if held.objects.is_empty() {
            self.namespaces.remove(&namespace);
        }
        (old != new).then_some(Change { namespace, name, old, new })
    }
}

#[cfg(test)]
mod tests;
