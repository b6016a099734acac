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
mod write;

#[cfg(test)]
mod tests;

use serde_json::Value;
pub use write::{Mutated, Write};

use crate::context::RuleContext;
use crate::values::document;
use crate::values::error::{Code, Denial, FieldError, quote};
use crate::values::time::Time;
use write::introduced;

impl Write<'_> {
    /// Refuses an object that is too large. [`Self::mutate`] and [`Self::validate`] do so too, but
    /// this needs no [`RuleContext`].
    pub fn check_size(&self) -> Result<(), Denial> {
        size::check(self.object, self.old)
    }

    /// Refuses a write to a namespace that KIMO does not serve, where nothing would act on it. With no
    /// `served` namespace named, it serves all.
    pub fn check_namespace(&self, namespace: &str, served: &[String]) -> Result<(), Denial> {
        let is_served = served.is_empty() || served.iter().any(|it| it == namespace);
        if is_served || namespace.is_empty() || !self.needs_context() {
            return Ok(());
        }
        let problem = format!(
            "{} is not served by KIMO; use one of {}, or add it to the chart's namespaces",
            quote(namespace),
            served.join(", ")
        );
        Err(FieldError::new(Code::InvalidRequest, "metadata.namespace", problem).into())
    }

    /// Stamps defaults, and resolves a request to move the deadline.
    pub fn mutate(&self, ctx: RuleContext, now: Time) -> Result<Mutated, Denial> {
        self.of_sound_shape(ctx, now, |rules, write| (rules.mutate)(write, ctx, now))
    }

    /// Judges an object that has been through [`Self::mutate`], and returns the warnings.
    pub fn validate(&self, ctx: RuleContext, now: Time) -> Result<Vec<String>, Denial> {
        self.of_sound_shape(ctx, now, |rules, write| (rules.validate)(write, ctx, now))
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
            let is_new = |error: &&FieldError| {
                !errors.iter().any(|known| document::is_within(&error.field, &known.field))
            };
            let further: Vec<_> = rest.errors().iter().filter(is_new).cloned().collect();
            errors.extend(further);
        }
        Denial::unless_empty(errors)?;
        rule(rules, write)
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
