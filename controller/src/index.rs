//! The indexes of the caches.

use kimo_core::{ChallengeInstance, names};
use kube::ResourceExt;

/// What objects are looked up by, so that nothing scans a cache.
#[derive(Clone, Copy)]
pub(crate) enum By<'a> {
    /// An instance and its children, by the instance's UID.
    Uid(&'a str),
    /// Instances, by the name that their children get.
    ChildName(&'a str),
    /// Instances, by their template.
    Template(&'a str),
    /// Live instances, by their template.
    LiveOf(&'a str),
    /// Live instances with outdated pods, by their template.
    OutdatedOf(&'a str),
    /// Instances that are still to be launched.
    Waiting,
}

impl By<'_> {
    pub(crate) fn term(self) -> String {
        match self {
            Self::Uid(uid) => format!("uid/{uid}"),
            Self::ChildName(name) => format!("child/{name}"),
            Self::Template(name) => format!("template/{name}"),
            Self::LiveOf(name) => format!("live/{name}"),
            Self::OutdatedOf(name) => format!("outdated/{name}"),
            Self::Waiting => "waiting".to_owned(),
        }
    }
}

pub(crate) fn instance_terms(instance: &ChallengeInstance) -> Vec<String> {
    let template = &instance.spec.template_ref;
    let uid = instance.metadata.uid.as_deref().unwrap_or_default();
    [By::Uid(uid), By::ChildName(&names::child_name(&instance.name_any())), By::Template(template)]
        .into_iter()
        .chain(instance.is_live().then_some(By::LiveOf(template)))
        .chain(instance.is_outdated().then_some(By::OutdatedOf(template)))
        .chain(instance.is_waiting().then_some(By::Waiting))
        .map(By::term)
        .collect()
}
