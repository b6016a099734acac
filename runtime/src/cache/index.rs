//! The names that are filed under each term.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

#[derive(Default)]
pub(super) struct Index(HashMap<Box<str>, Names>);

/// Most terms, such as a UID, have a single name, and a set for each would outweigh the objects.
enum Names {
    One(Arc<str>),
    #[expect(clippy::box_collection, reason = "it keeps the common case small")]
    Many(Box<HashSet<Arc<str>>>),
}

impl Index {
    pub(super) fn add(&mut self, term: String, name: &Arc<str>) {
        let name = Arc::clone(name);
        match self.0.entry(term.into()) {
            Entry::Vacant(free) => drop(free.insert(Names::One(name))),
            Entry::Occupied(mut taken) => match taken.get_mut() {
                Names::Many(names) => drop(names.insert(name)),
                Names::One(first) => {
                    let both = HashSet::from([Arc::clone(first), name]);
                    taken.insert(Names::Many(Box::new(both)));
                }
            },
        }
    }

    pub(super) fn remove(&mut self, term: &str, name: &str) {
        let is_emptied = match self.0.get_mut(term) {
            Some(Names::One(only)) => **only == *name,
            Some(Names::Many(names)) => names.remove(name) && names.is_empty(),
            None => false,
        };
        if is_emptied {
            self.0.remove(term);
        }
    }

    pub(super) fn names(&self, term: &str) -> impl Iterator<Item = &str> + use<'_> {
        let (one, many) = match self.0.get(term) {
            Some(Names::One(name)) => (Some(name), None),
            Some(Names::Many(names)) => (None, Some(names.iter())),
            None => (None, None),
        };
        one.into_iter().chain(many.into_iter().flatten()).map(Arc::as_ref)
    }

    pub(super) fn count(&self, term: &str) -> usize {
        match self.0.get(term) {
            Some(Names::One(_)) => 1,
            Some(Names::Many(names)) => names.len(),
            None => 0,
        }
    }
}
