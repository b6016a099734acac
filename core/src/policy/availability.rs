//! Whether instances can be launched from a template.

use crate::context::RuleContext;
use crate::resources::ChallengeTemplate;
use crate::values::cause::Cause;
use crate::values::error::{Denial, quote};
use crate::{policy, validation};

pub(crate) const INVALID_SPEC: &str = "InvalidSpec";

/// Why no pod can be made from `template`, if none can.
pub(crate) fn obstacle(
    template: &ChallengeTemplate,
    secret_exists: bool,
    ctx: RuleContext,
) -> Option<Cause> {
    if let Err(denial) = Denial::unless_empty(validation::template::errors(&template.spec)) {
        return Some(Cause::new(INVALID_SPEC, denial.to_string()));
    }
    if let Err(denial) = policy::stored::check_template(template, ctx) {
        return Some(Cause::new(POLICY_VIOLATION, denial.to_string()));
    }
    if let Some(lack) = ctx.network.and_then(|network| network.obstacle(&template.spec)) {
        return Some(lack);
    }
    let name = quote(template.spec.flag_secret().filter(|_| !secret_exists)?);
    Some(Cause::new("SecretNotFound", format!("the flag Secret {name} does not exist")))
}

pub(crate) const POLICY_VIOLATION: &str = "PolicyViolation";
