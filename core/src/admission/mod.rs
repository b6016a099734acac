//! What may be stored, and with which defaults.
//!
//! The rules work on JSON, and decode it only once its shape is known to be right. So a malformed
//! object gets a message, and what a user wrote is passed on exactly as it came.

pub(crate) mod document;
mod egress;
mod flag;
pub(crate) mod instance;
pub(crate) mod set;
pub(crate) mod template;

mod annotations;
mod check;
mod container;
mod expiry;
mod metadata;
mod pod;
mod policy;
mod shape;
mod size;
mod stamp;
mod text;

#[cfg(test)]
mod tests;

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::policy::{Breach, Requester};
use crate::queue::Claim;
use crate::time::Time;
use crate::{ChallengeInstance, Code, Fault, PolicyMode, Refusal, Surroundings};
use crate::{checkpoint, extension, names};

/// A create or an update of one of KIMO's objects.
#[derive(Clone, Copy, Debug)]
pub struct Write<'a> {
    object: &'a Value,
    old: Option<&'a Value>,
    manager: Option<&'a str>,
    requester: Requester<'a>,
}

/// An object as it should be stored.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Mutated {
    /// The object, with its defaults.
    pub object: Value,
    /// What the user should know.
    pub warnings: Vec<String>,
}

impl<'a> Write<'a> {
    /// A write of `object`, which replaces `old` if it is an update.
    pub fn new(object: &'a Value, old: Option<&'a Value>) -> Self {
        Self { object, old, manager: None, requester: Requester::default() }
    }

    /// With the field manager that the client named.
    pub fn with_manager(self, manager: Option<&'a str>) -> Self {
        Self { manager, ..self }
    }

    /// With who asks for it, since policies may exempt them.
    pub fn with_requester(self, requester: Requester<'a>) -> Self {
        Self { requester, ..self }
    }

    /// Whether the verdict depends on the [`Surroundings`].
    ///
    /// It does not for a change of metadata alone, so no failed look-up can keep a finalizer in place.
    pub fn needs_surroundings(&self) -> bool {
        self.old.is_none_or(|old| old["spec"] != self.object["spec"]) || self.request().is_some()
    }

    /// The name of the template that belongs in the [`Surroundings`], if any does.
    pub fn template_ref(&self) -> Option<&'a str> {
        let name = self.object["spec"]["templateRef"].as_str()?;
        (self.object["kind"] == "ChallengeInstance" && names::is_object_name(name)).then_some(name)
    }

    /// The challenges that the write lists, if it is of a set. The [`Surroundings`] then need the
    /// names of the namespace's templates.
    pub fn listed_challenges(&self) -> Option<impl Iterator<Item = &'a str>> {
        let listed = self.object["spec"]["challenges"].as_array()?.iter();
        (self.object["kind"] == "ChallengeSet").then(|| listed.filter_map(Value::as_str))
    }

    /// Refuses an object that is too large. [`Self::mutate`] and [`Self::validate`] do so too, but
    /// this needs no [`Surroundings`].
    pub fn check_size(&self) -> Result<(), Refusal> {
        size::check(self.object, self.old)
    }

    /// Stamps defaults, and resolves a request to move the deadline.
    pub fn mutate(&self, around: Surroundings, now: Time) -> Result<Mutated, Refusal> {
        self.of_sound_shape(around, now, |rules, write| (rules.mutate)(write, around, now))
    }

    /// Judges an object that has been through [`Self::mutate`], and returns the warnings.
    pub fn validate(&self, around: Surroundings, now: Time) -> Result<Vec<String>, Refusal> {
        self.of_sound_shape(around, now, |rules, write| (rules.validate)(write, around, now))
    }

    /// What the write would count towards, if it creates an instance.
    pub fn claim(&self) -> Option<Claim> {
        self.template_ref().filter(|_| self.old.is_none())?;
        document::decode(self.object, None).ok().map(|instance| Claim::of(&instance))
    }

    /// The object as it would be stored, and as it is stored if this is an update.
    fn versions<K: DeserializeOwned>(&self) -> Result<(K, Option<K>), Fault> {
        let old = self.old.map(|old| document::decode(old, self.old)).transpose()?;
        Ok((document::decode(self.object, self.old)?, old))
    }

    /// Reads a version of the instance that is written. One that has just been restored from a
    /// backup gets the status that the controller is about to give it.
    fn instance(&self, version: &Value) -> Result<ChallengeInstance, Fault> {
        let mut instance: ChallengeInstance = document::decode(version, self.old)?;
        if let Some(status) = checkpoint::restored_status(&instance) {
            instance.status = Some(status);
        }
        Ok(instance)
    }

    /// The instance as it is stored, if this is an update.
    fn old_instance(&self) -> Result<Option<ChallengeInstance>, Fault> {
        self.old.map(|old| self.instance(old)).transpose()
    }

    /// Runs `rule` if every field is known, has the right type and can be printed. Else refuses,
    /// with the faults of the other fields too, so that one reply has them all.
    fn of_sound_shape<T>(
        &self,
        around: Surroundings,
        now: Time,
        rule: impl FnOnce(&Rules, Write) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        let rules = Rules::of(self.object)?;
        self.check_size()?;
        let mut object = self.object.clone();
        let mut faults = shape::drop_misfits(&mut object, (rules.schema)());
        faults.extend(metadata::faults(&object["metadata"]));
        faults.extend(text::faults(&object));
        if let Some(old) = self.old.filter(|_| !faults.is_empty()) {
            // An unknown field may have been stored by a later version, or with no webhook.
            let mut excused = shape::drop_misfits(&mut old.clone(), (rules.schema)());
            excused.retain(shape::is_unknown_field);
            excused.extend(text::faults(old));
            faults = introduced(faults, Some(excused));
        }
        let write = Write { object: &object, ..*self };
        if !faults.is_empty()
            && let Err(rest) = (rules.validate)(write, around, now)
        {
            let is_news = |fault: &&Fault| {
                !faults.iter().any(|known| document::is_within(&fault.field, &known.field))
            };
            let news: Vec<_> = rest.faults().iter().filter(is_news).cloned().collect();
            faults.extend(news);
        }
        Refusal::unless_empty(faults)?;
        rule(rules, write)
    }

    /// The request that this write brings. One that was stored while the webhook was away is
    /// long out of date, and does not count.
    fn request(&self) -> Option<&'a str> {
        let of = |object: &'a Value| document::annotation(object, extension::REQUEST_ANNOTATION);
        of(self.object).filter(|request| self.old.and_then(of) != Some(request))
    }
}

/// The rules for one kind.
struct Rules {
    schema: fn() -> &'static shape::Schema,
    mutate: fn(Write, Surroundings, Time) -> Result<Mutated, Refusal>,
    validate: fn(Write, Surroundings, Time) -> Result<Vec<String>, Refusal>,
}

impl Rules {
    fn of(object: &Value) -> Result<&'static Self, Fault> {
        match object["kind"].as_str() {
            Some("ChallengeInstance") => Ok(&Self {
                schema: || &shape::INSTANCE,
                mutate: stamp::instance,
                validate: instance::validate,
            }),
            Some("ChallengeTemplate") => Ok(&Self {
                schema: || &shape::TEMPLATE,
                mutate: stamp::template,
                validate: template::validate,
            }),
            Some("ChallengeSet") => {
                Ok(&Self { schema: || &shape::SET, mutate: set::mutate, validate: set::validate })
            }
            Some("LifecyclePolicy") => Ok(&Self {
                schema: || &shape::POLICY,
                mutate: policy::mutate,
                validate: policy::validate,
            }),
            _ => Err(Fault::new(Code::InvalidRequest, "kind", "is not one of KIMO's kinds")),
        }
    }
}

/// The faults that an update brings. Those that the object already had must not wedge it.
fn introduced(mut faults: Vec<Fault>, before: Option<Vec<Fault>>) -> Vec<Fault> {
    let before: std::collections::HashSet<_> = before.into_iter().flatten().collect();
    faults.retain(|fault| !before.contains(fault));
    faults
}

/// Refuses for `faults` and for the `breaches` of enforced policies. Other breaches are warnings.
fn verdict(
    mut faults: Vec<Fault>,
    breaches: Vec<Breach>,
    mut warnings: Vec<String>,
) -> Result<Vec<String>, Refusal> {
    for breach in breaches {
        match breach.mode {
            PolicyMode::Enforce => faults.push(breach.fault),
            PolicyMode::Warn => warnings.push(breach.fault.to_string()),
        }
    }
    Refusal::unless_empty(faults).map(|()| warnings)
}
