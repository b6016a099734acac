//! What matters of an object that may be marked, and whether its mark counts.

use chrono::TimeDelta;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use super::NAMESPACES;
use super::life::{Life, SigningKey};
use crate::resources::keys::{self, EXPIRES_AT_MARK, LIFETIME_ANNOTATION, MANAGED_LABEL, TTL_MARK};
use crate::resources::tracking;
use crate::values::error::quote;
use crate::values::time::{self, Time};

/// How far `creationTimestamp` may lie from the webhook's clock as it admitted the object.
const CREATION_TOLERANCE: TimeDelta = TimeDelta::seconds(60);
/// Kubernetes puts these into every namespace, with no owner.
const BUILT_IN: [&str; 2] = ["default", "kube-root-ca.crt"];
pub(super) const PART_OF_KIMO: &str =
    "the object is part of KIMO or of an instance; end the instance instead";
const OWN_LABELS: [(&str, &str); 2] = [MANAGED_LABEL, ("app.kubernetes.io/part-of", "kimo")];

/// Any object of a kind that can be marked. It is small unless it is marked, as a controller keeps all.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Object {
    /// When it was created, unless something else looks after it, so that no policy is about it.
    pub(super) unattended_since: Option<Time>,
    marked: Option<Box<Marked>>,
}

/// An object with a mark or a [`Life`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Marked {
    /// Its UID.
    pub uid: String,
    /// Its `resourceVersion`.
    pub version: String,
    /// Whether it is being deleted.
    pub is_deleted: bool,
    /// The value of its mark. If it has both, they are joined, which no life goes with.
    pub mark: Option<String>,
    pub(super) created: Option<Time>,
    name: String,
    generate_name: Option<String>,
    namespace: String,
    is_kimos: bool,
    life: Option<Life>,
    /// What to mark in its place, if something would bring it back.
    instead: Option<String>,
}

/// Whether an object has a lifetime.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Standing<'a> {
    /// It has none, and asks for none.
    Unmarked,
    /// Admission has accepted this.
    Accepted(&'a Life),
    /// It is marked, and this is why that has no effect.
    Ignored(String),
}

impl Object {
    /// Reads an object's metadata.
    pub fn of(meta: &ObjectMeta) -> Self {
        let (name, mark) = (meta.name.clone().unwrap_or_default(), mark_of(meta));
        let created = meta.creation_timestamp.as_ref().map(time::from_kubernetes);
        let is_deleted = meta.deletion_timestamp.is_some();
        let is_attended = is_deleted || controller_of(meta).is_some() || BUILT_IN.contains(&&*name);
        let record = keys::annotation(meta, LIFETIME_ANNOTATION);
        let marked = (mark.is_some() || record.is_some()).then(|| Marked {
            uid: meta.uid.clone().unwrap_or_default(),
            version: meta.resource_version.clone().unwrap_or_default(),
            is_deleted,
            mark,
            created,
            name,
            generate_name: meta.generate_name.clone(),
            namespace: meta.namespace.clone().unwrap_or_default(),
            is_kimos: is_kimos(meta),
            life: record.and_then(|text| serde_json::from_str(text).ok()),
            instead: advice_for_child(meta).or_else(|| advice_for_tracked(meta)),
        });
        let unattended_since = created.filter(|_| !is_attended && !is_kimos(meta));
        Self { unattended_since, marked: marked.map(Box::new) }
    }

    /// The rest of it, if it has a mark or a life.
    pub fn marked(&self) -> Option<&Marked> {
        self.marked.as_deref()
    }

    /// Whether it has a lifetime, as an object of `kind` where KIMO is installed in `home`.
    ///
    /// Without the `key`, a signature is taken on trust. That suits a program that only shows things.
    pub fn standing(&self, kind: &str, home: &str, key: Option<&SigningKey>) -> Standing<'_> {
        let Some(marked) = self.marked() else { return Standing::Unmarked };
        let Marked { namespace, name, .. } = marked;
        if let Some(why) = protection(kind, (namespace, name), home) {
            return Standing::Ignored(why.to_owned());
        }
        let is_genuine = |life: &&Life| {
            life.mark == marked.mark
                && marked.is_subject_of(life)
                && key.is_none_or(|key| life.signature == life.signature_by(kind, namespace, key))
        };
        match (marked.life.as_ref().filter(is_genuine), &marked.instead) {
            (Some(life), _) => Standing::Accepted(life),
            // Only now, as anyone can add a label to an object that has a life.
            (None, _) if marked.is_kimos => Standing::Ignored(PART_OF_KIMO.to_owned()),
            (None, Some(advice)) => Standing::Ignored(advice.clone()),
            (None, None) => Standing::Ignored(
                "admission has not accepted it; once its kind is in expiry.kinds, change its value or use \
                 kubectl kimo set-expiry"
                    .to_owned(),
            ),
        }
    }
}

impl Marked {
    fn is_subject_of(&self, life: &Life) -> bool {
        let is_named =
            life.subject == self.name || Some(&life.subject) == self.generate_name.as_ref();
        let is_as_old =
            self.created.is_some_and(|at| (at - life.since).abs() <= CREATION_TOLERANCE);
        life.subject == self.uid || (is_named && is_as_old)
    }
}

pub(super) fn mark_of(meta: &ObjectMeta) -> Option<String> {
    let marks =
        [TTL_MARK, EXPIRES_AT_MARK].into_iter().filter_map(|key| keys::annotation(meta, key));
    marks.map(str::to_owned).reduce(|ttl, time| format!("{ttl} and {time}"))
}

pub(super) fn is_kimos(meta: &ObjectMeta) -> bool {
    let has = |(key, value): &(&str, &str)| {
        meta.labels.as_ref().is_some_and(|all| all.get(*key).is_some_and(|it| it == value))
    };
    OWN_LABELS.iter().any(has) || meta.name.as_ref().is_some_and(|it| it.ends_with(".kimo.kimo.io"))
}

/// Why an object is never deleted, if it is not.
pub(super) fn protection(
    kind: &str,
    (namespace, name): (&str, &str),
    home: &str,
) -> Option<&'static str> {
    let place = if kind == NAMESPACES { name } else { namespace };
    let is_protected =
        place.starts_with("kube-") || place == home || (kind, name) == (NAMESPACES, "default");
    is_protected.then_some(
        "KIMO never deletes the namespace default, nor kube-* and its own with what is in them",
    )
}

fn controller_of(meta: &ObjectMeta) -> Option<(&str, &str)> {
    let owner = meta.owner_references.iter().flatten().find(|it| it.controller == Some(true))?;
    Some((&owner.kind, &owner.name))
}

pub(super) fn advice_for_child(meta: &ObjectMeta) -> Option<String> {
    let (kind, name) = controller_of(meta)?;
    Some(format!("the object belongs to the {kind} {}, and ends with that", quote(name)))
}

pub(super) fn advice_for_tracked(meta: &ObjectMeta) -> Option<String> {
    let (tool, source) = tracking::restorer(meta)?;
    Some(format!(
        "{tool} would bring the object back; mark {source} instead, or remove it from git"
    ))
}
