//! An object as it should be, and how a stored one is brought in line with it.
//!
//! Someone's mutating webhook may change what KIMO writes. Writing it again would fight that webhook
//! for ever. So the reply to a write is taken as the cluster's version of it, and where that differs,
//! an annotation records the pair. The object is then left alone until either side changes.

use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::Deserialize;
use serde_json::{Value, json};

use super::child::Child;
use super::fingerprint::{FOREIGN_KEYS, Fingerprint, field, kept_fields};
use crate::ctf::flag::{Issued, Recipe, Unusable};
use crate::resources::ChildKind;
use crate::resources::keys::{ADMITTED_ANNOTATION, ORIGIN_ANNOTATION};
use crate::values::document;

const ORIGIN: &[&str] = &["metadata", "annotations", ORIGIN_ANNOTATION];

/// One entry in the list of what an instance should have.
pub(crate) enum Desired<'a> {
    Object(DesiredObject),
    /// A child that is wanted as it is.
    Existing(&'a Child),
}

/// An object that should exist.
#[derive(Clone, Debug, PartialEq)]
pub struct DesiredObject {
    /// Its kind.
    pub kind: ChildKind,
    /// Its name.
    pub name: String,
    pub(crate) object: Value,
    pub(super) flag: Option<Box<FlagSource>>,
}

/// How to make the data of an instance's Secret. The plan never sees a flag.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct FlagSource {
    pub(super) recipe: Recipe,
    pub(super) team: String,
    /// Whether the pod cannot start without the flag.
    pub(super) is_required: bool,
}

impl DesiredObject {
    pub(super) fn new(kind: ChildKind, metadata: &ObjectMeta, spec: &Value) -> Self {
        let mut object =
            json!({"apiVersion": kind.api_version(), "kind": kind, "metadata": metadata});
        if !spec.is_null() {
            object["spec"] = spec.clone();
        }
        Self { kind, name: metadata.name.clone().unwrap_or_default(), object, flag: None }
    }

    /// With the record of what it is made from. A change of that alone calls for no write.
    pub(crate) fn made_from(mut self, record: String) -> Self {
        document::set(&mut self.object, ORIGIN, record);
        self
    }

    /// Whether `child` has the fields that KIMO keeps, or what admission made of them.
    pub fn is_met_by(&self, child: &Child) -> bool {
        let wanted = Fingerprint::of(self.kind, &self.object);
        kept_fields(self.kind).is_empty()
            || wanted == child.fingerprint
            || child.admitted.as_deref() == Some(&wanted.admitted_as(child.fingerprint))
    }

    /// The merge patch that accepts `reply`, the answer to a write of this object, if it needs one.
    pub fn acceptance(&self, reply: &Child) -> Option<Value> {
        let record = self.admission_record(reply)?;
        Some(json!({"metadata": {"uid": reply.uid, "annotations": {ADMITTED_ANNOTATION: record}}}))
    }

    /// What says that `reply` is the cluster's version of this object, if that needs saying.
    pub fn admission_record(&self, reply: &Child) -> Option<String> {
        let wanted = Fingerprint::of(self.kind, &self.object);
        (!self.is_met_by(reply)).then(|| wanted.admitted_as(reply.fingerprint))
    }

    /// The name of the Secret that [`Self::body`] needs, if it needs one.
    pub fn source(&self) -> Option<&str> {
        Some(self.flag.as_ref()?.recipe.secret())
    }

    /// The object to write: a new one, or the `stored` one with the kept fields put right. It may
    /// hold a flag, so it belongs in no log.
    pub fn body(&self, stored: Option<&Value>, source: Option<&Secret>) -> Result<Value, Unusable> {
        let mut object = stored.map_or_else(|| self.object.clone(), |it| self.applied_to(it));
        if let Some((flag, source)) = self.flag.as_ref().zip(source) {
            let mut issued = Issued::of(&Secret::deserialize(&object).unwrap_or_default());
            match flag.recipe.flag(source, &flag.team) {
                Ok(value) => issued.issue(value, flag.recipe.is_static()),
                Err(unusable) if flag.is_required => return Err(unusable),
                // No container needs the flag, so the launch goes on with none.
                Err(_) => {}
            }
            object["data"] = json!(issued.into_data());
        }
        Ok(object)
    }

    fn applied_to(&self, stored: &Value) -> Value {
        let mut object = stored.clone();
        for path in kept_fields(self.kind) {
            match field(&self.object, path) {
                Value::Null => document::replace(&mut object, path, None),
                value => document::set(&mut object, path, value.clone()),
            }
        }
        if let Some(record) = field(&self.object, ORIGIN).as_str().filter(|_| self.flag.is_some()) {
            document::set(&mut object, ORIGIN, record);
        }
        // Players hold the node ports, so each port that stays keeps what others gave it.
        let keys = if object["spec"]["type"] == "NodePort" {
            &FOREIGN_KEYS[..]
        } else {
            &FOREIGN_KEYS[1..]
        };
        let earlier = || stored["spec"]["ports"].as_array().into_iter().flatten();
        for port in
            object.pointer_mut("/spec/ports").and_then(Value::as_array_mut).into_iter().flatten()
        {
            let is_same = |it: &&Value| ["port", "protocol"].iter().all(|key| it[key] == port[key]);
            if let Some(same) = earlier().find(is_same) {
                for key in keys.iter().filter(|key| !same[key].is_null()) {
                    port[key] = same[key].clone();
                }
            }
        }
        object
    }
}
