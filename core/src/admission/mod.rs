//! What may be stored, and with which defaults.
//!
//! The rules work on JSON, and decode it only once its shape is known to be right. So a malformed
//! object gets a message, and what a user wrote is passed on exactly as it came.

mod annotations;
mod expiry;
mod instance;
mod metadata;
mod policy;
mod set;
mod shape;
mod size;
mod stamp;
mod template;
mod text;

#[cfg(test)]
mod tests;

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::context::{Requester, RuleContext};
use crate::instance::checkpoint;
use crate::policy::Violation;
use crate::resources::{ChallengeInstance, PolicyMode, QuotaKey, keys};
use crate::values::document;
use crate::values::error::{Code, Denial, FieldError};
use crate::values::names;
use crate::values::time::Time;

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

    /// Whether the verdict depends on the [`RuleContext`].
    ///
    /// It does not for a change of metadata alone, so no failed look-up can keep a finalizer in place.
    pub fn needs_context(&self) -> bool {
        self.old.is_none_or(|old| old["spec"] != self.object["spec"]) || self.request().is_some()
    }

    /// The name of the template that belongs in the [`RuleContext`], if any does.
    pub fn template_ref(&self) -> Option<&'a str> {
        let name = self.object["spec"]["templateRef"].as_str()?;
        (self.object["kind"] == "ChallengeInstance" && names::is_object_name(name)).then_some(name)
    }

    /// The challenges that the write lists, if it is of a set. The [`RuleContext`] then need the
    /// names of the namespace's templates.
    pub fn listed_challenges(&self) -> Option<impl Iterator<Item = &'a str>> {
        let listed = self.object["spec"]["challenges"].as_array()?.iter();
        (self.object["kind"] == "ChallengeSet").then(|| listed.filter_map(Value::as_str))
    }

    /// Refuses an object that is too large. [`Self::mutate`] and [`Self::validate`] do so too, but
    /// this needs no [`RuleContext`].
    pub fn check_size(&self) -> Result<(), Denial> {
        size::check(self.object, self.old)
    }

    /// Stamps defaults, and resolves a request to move the deadline.
    pub fn mutate(&self, ctx: RuleContext, now: Time) -> Result<Mutated, Denial> {
        self.of_sound_shape(ctx, now, |rules, write| (rules.mutate)(write, ctx, now))
    }

    /// Judges an object that has been through [`Self::mutate`], and returns the warnings.
    pub fn validate(&self, ctx: RuleContext, now: Time) -> Result<Vec<String>, Denial> {
        self.of_sound_shape(ctx, now, |rules, write| (rules.validate)(write, ctx, now))
    }

    /// What the write would count towards, if it creates an instance.
    pub fn quota_key(&self) -> Option<QuotaKey> {
        self.template_ref().filter(|_| self.old.is_none())?;
        document::decode(self.object, None).ok().map(|instance| QuotaKey::of(&instance))
    }

    /// The object as it would be stored, and as it is stored if this is an update.
    fn versions<K: DeserializeOwned>(&self) -> Result<(K, Option<K>), FieldError> {
        let old = self.old.map(|old| document::decode(old, self.old)).transpose()?;
        Ok((document::decode(self.object, self.old)?, old))
    }

    /// Reads a version of the instance that is written. One that has just been restored from a
    /// backup gets the status that the controller is about to give it.
    fn instance(&self, version: &Value) -> Result<ChallengeInstance, FieldError> {
        let mut instance: ChallengeInstance = document::decode(version, self.old)?;
        if let Some(status) = checkpoint::restored_status(&instance) {
            instance.status = Some(status);
        }
        Ok(instance)
    }

    /// The instance as it is stored, if this is an update.
    fn old_instance(&self) -> Result<Option<ChallengeInstance>, FieldError> {
        self.old.map(|old| self.instance(old)).transpose()
    }

    /// Runs `rule` if every field is known, has the right type and can be printed. Else refuses,
    /// with the errors of the other fields too, so that one reply has them all.
    fn of_sound_shape<T>(
        &self,
        ctx: RuleContext,
        now: Time,
        rule: impl FnOnce(&Rules, Write) -> Result<T, Denial>,
    ) -> Result<T, Denial> {
        let rules = Rules::of(self.object)?;
        self.check_size()?;
        let mut object = self.object.clone();
        let mut errors = shape::prune_type_mismatches(&mut object, (rules.schema)());
        errors.extend(metadata::errors(&object["metadata"]));
        errors.extend(text::errors(&object));
        if let Some(old) = self.old.filter(|_| !errors.is_empty()) {
            // An unknown field may have been stored by a later version, or with no webhook.
            let mut excused = shape::prune_type_mismatches(&mut old.clone(), (rules.schema)());
            excused.retain(shape::is_unknown_field);
            excused.extend(text::errors(old));
            errors = introduced(errors, Some(excused));
        }
        let write = Write { object: &object, ..*self };
        if !errors.is_empty()
            && let Err(rest) = (rules.validate)(write, ctx, now)
        {
            let is_news = |error: &&FieldError| {
                !errors.iter().any(|known| document::is_within(&error.field, &known.field))
            };
            let news: Vec<_> = rest.errors().iter().filter(is_news).cloned().collect();
            errors.extend(news);
        }
        Denial::unless_empty(errors)?;
        rule(rules, write)
    }

    /// The request that this write brings. One that was stored while the webhook was away is
    /// long out of date, and does not count.
    fn request(&self) -> Option<&'a str> {
        let of = |object: &'a Value| document::annotation(object, keys::REQUEST_ANNOTATION);
        of(self.object).filter(|request| self.old.and_then(of) != Some(request))
    }
}

/// The rules for one kind.
struct Rules {
    schema: fn() -> &'static shape::Schema,
    mutate: fn(Write, RuleContext, Time) -> Result<Mutated, Denial>,
    validate: fn(Write, RuleContext, Time) -> Result<Vec<String>, Denial>,
}

impl Rules {
    fn of(object: &Value) -> Result<&'static Self, FieldError> {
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
            _ => Err(FieldError::new(Code::InvalidRequest, "kind", "is not one of KIMO's kinds")),
        }
    }
}

/// The errors that an update brings. Those that the object already had must not wedge it.
fn introduced(mut errors: Vec<FieldError>, before: Option<Vec<FieldError>>) -> Vec<FieldError> {
    let before: std::collections::HashSet<_> = before.into_iter().flatten().collect();
    errors.retain(|error| !before.contains(error));
    errors
}

/// Refuses for `errors` and for the `violations` of enforced policies. Other violations are warnings.
fn verdict(
    mut errors: Vec<FieldError>,
    violations: Vec<Violation>,
    mut warnings: Vec<String>,
) -> Result<Vec<String>, Denial> {
    for violation in violations {
        match violation.mode {
            PolicyMode::Enforce => errors.push(violation.error),
            PolicyMode::Warn => warnings.push(violation.error.to_string()),
        }
    }
    Denial::unless_empty(errors).map(|()| warnings)
}
