//! The first difference between what an instance should have and what it has, whatever the kind.

use super::observation::Observation;
use super::step::{self, Step};
use crate::render::{Child, Desired, DesiredObject};
use crate::resources::ChildKind;

/// The step that removes the first difference, if there is one.
///
/// NetworkPolicies come first, so that nothing else can keep them from being repaired. Then a
/// workload that is not desired goes, so that two never run at once. The rest of what is not desired
/// goes last, once what replaces it is there.
pub(super) fn next_step(desired: &[Desired], seen: &Observation) -> Option<Step> {
    let objects = || {
        desired.iter().filter_map(|entry| match entry {
            Desired::Object(object) => Some(object),
            Desired::Existing(_) => None,
        })
    };
    let is_desired = |child: &Child| {
        desired.iter().any(|entry| match entry {
            Desired::Object(object) => object.kind == child.kind() && object.name == child.name,
            Desired::Existing(existing) => existing.uid == child.uid,
        })
    };
    let is_policy = |object: &&DesiredObject| object.kind == ChildKind::NetworkPolicy;
    let is_network = |it: &Child| it.is_entry_point() || it.kind() == ChildKind::NetworkPolicy;
    (objects().filter(is_policy).find_map(|it| write(it, seen)))
        .or_else(|| step::delete(seen.children, |it| seen.is_workload(it) && !is_desired(it)))
        .or_else(|| objects().filter(|it| !is_policy(it)).find_map(|it| write(it, seen)))
        .or_else(|| {
            step::delete(seen.children, |it| is_network(it) && it.is_direct && !is_desired(it))
        })
}

/// The step that creates or updates `object`, unless it is as desired.
fn write(object: &DesiredObject, seen: &Observation) -> Option<Step> {
    // A name that another instance's child holds is found out by trying to create it.
    let shared = seen.others.iter().filter(|other| other.owner.is_none());
    let mut candidates = seen.children.iter().chain(shared);
    match candidates.find(|child| child.kind() == object.kind && child.name == object.name) {
        None => Some(Step::Create(object.clone())),
        Some(child) if child.terminating || object.is_met_by(child) => None,
        Some(child) => Some(Step::Update(child.uid.clone(), object.clone())),
    }
}
