//! What a policy must be like.

use super::write::{Mutated, Write, introduced};
use crate::context::RuleContext;
use crate::resources::{LifecyclePolicy, PolicyMode};
use crate::validation::policy::errors;
use crate::values::document;
use crate::values::error::Denial;
use crate::values::time::Time;

#[expect(clippy::unnecessary_wraps, reason = "the rules of every kind have one signature")]
pub(super) fn mutate(write: Write, _: RuleContext, _: Time) -> Result<Mutated, Denial> {
    let mut object = write.object.clone();
    if write.needs_context() {
        document::set_default(&mut object, &["spec", "mode"], PolicyMode::Enforce.as_str());
    }
    Ok(Mutated { object, warnings: Vec::new() })
}

pub(super) fn validate(write: Write, _: RuleContext, _: Time) -> Result<Vec<String>, Denial> {
    let (new, old) = write.versions::<LifecyclePolicy>()?;
    Denial::unless_empty(introduced(errors(&new.spec), old.map(|old| errors(&old.spec))))?;
    Ok(Vec::new())
}
