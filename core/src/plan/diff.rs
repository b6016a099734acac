//! The first difference between what an instance should have and what it has, whatever the kind.

use super::observation::Observation;
use super::step::{self, Step};
use crate::render::{Child, Desired};

/// The step that removes the first difference, if there is one.
///
/// A workload that is not desired goes first, so that two never run at once. An entry point that is
/// not desired goes last, as the NetworkPolicy has closed its port by then.
pub(super) fn next_step(desired: Vec<Desired>, seen: &Observation) -> Option<Step> {
    let is_desired = |child: &Child| {
        desired.iter().any(|entry| match entry {
            Desired::Object(object) => object.kind == child.kind() && object.name == child.name,
            Desired::Existing(existing) => existing.uid == child.uid,
        })
    };
    if let Some(step) = step::delete(seen.children, |it| seen.is_workload(it) && !is_desired(it)) {
        return Some(step);
    }
    let last =
        step::delete(seen.children, |it| it.is_entry_point() && it.is_direct && !is_desired(it));

    for entry in desired {
        let Desired::Object(object) = entry else { continue };
        // A name that another instance's child holds is found out by trying to create it.
        let shared = seen.others.iter().filter(|other| other.owner.is_none());
        let mut candidates = seen.children.iter().chain(shared);
        match candidates.find(|child| child.kind() == object.kind && child.name == object.name) {
            None => return Some(Step::Create(object)),
            Some(child) if child.terminating || object.is_met_by(child) => {}
            Some(child) => return Some(Step::Update(child.uid.clone(), object)),
        }
    }
    last
}
