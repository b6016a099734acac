//! A write that admission judges, and what the rules of every kind share.

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::context::Requester;
use crate::instance::checkpoint;
use crate::policy::Violation;
use crate::resources::{ChallengeInstance, PolicyMode, QuotaKey, keys};
use crate::values::error::{Denial, FieldError};
use crate::values::{document, names};

/// A create or an update of one of KIMO's objects.
#[derive(Clone, Copy, Debug)]
pub struct Write<'a> {
    pub(super) object: &'a Value,
    pub(super) old: Option<&'a Value>,
    pub(super) manager: Option<&'a str>,
    pub(super) requester: Requester<'a>,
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

    /// Whether the verdict depends on the context.
    ///
    /// It does not for a change of metadata alone, so no failed look-up can keep a finalizer in place.
    pub fn needs_context(&self) -> bool {
        self.old.is_none_or(|old| old["spec"] != self.object["spec"]) || self.request().is_some()
    }

    /// The name of the template that belongs in the context, if any does.
    pub fn template_ref(&self) -> Option<&'a str> {
        let name = self.object["spec"]["templateRef"].as_str()?;
        (self.object["kind"] == "ChallengeInstance" && names::is_object_name(name)).then_some(name)
    }

    /// The challenges that the write lists, if it is of a set. The context then needs the
    /// names of the namespace's templates.
    pub fn listed_challenges(&self) -> Option<impl Iterator<Item = &'a str>> {
        let listed = self.object["spec"]["challenges"].as_array()?.iter();
        (self.object["kind"] == "ChallengeSet").then(|| listed.filter_map(Value::as_str))
    }

    /// What the write would count towards, if it creates an instance.
    pub fn quota_key(&self) -> Option<QuotaKey> {
        self.template_ref().filter(|_| self.old.is_none())?;
        document::decode(self.object, None).ok().map(|instance| QuotaKey::of(&instance))
    }

    /// The object as it would be stored, and as it is stored if this is an update.
    pub(super) fn versions<K: DeserializeOwned>(&self) -> Result<(K, Option<K>), FieldError> {
        let old = self.old.map(|old| document::decode(old, self.old)).transpose()?;
        Ok((document::decode(self.object, self.old)?, old))
    }

    /// Reads a version of the instance that is written. One that has just been restored from a
    /// backup gets the status that the controller is about to give it.
    pub(super) fn instance(&self, version: &Value) -> Result<ChallengeInstance, FieldError> {
        let mut instance: ChallengeInstance = document::decode(version, self.old)?;
        if let Some(status) = checkpoint::restored_status(&instance) {
            instance.status = Some(status);
        }
        Ok(instance)
    }

    /// The instance as it is stored, if this is an update.
    pub(super) fn old_instance(&self) -> Result<Option<ChallengeInstance>, FieldError> {
        self.old.map(|old| self.instance(old)).transpose()
    }

    /// The request that this write brings. One that was stored while the webhook was away is
    /// long out of date, and does not count.
    pub(super) fn request(&self) -> Option<&'a str> {
        let of = |object: &'a Value| document::annotation(object, keys::REQUEST_ANNOTATION);
        of(self.object).filter(|request| self.old.and_then(of) != Some(request))
    }
}

/// The errors that an update brings. Those that the object already had must not wedge it.
pub(super) fn introduced(
    mut errors: Vec<FieldError>,
    before: Option<Vec<FieldError>>,
) -> Vec<FieldError> {
    let before: std::collections::HashSet<_> = before.into_iter().flatten().collect();
    errors.retain(|error| !before.contains(error));
    errors
}

/// Refuses for `errors` and for the `violations` of enforced policies. Other violations are warnings.
pub(super) fn verdict(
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
