//! Judging what is stored already by today's policies, before a pod is made of it.
//!
//! Admission cannot refuse what came before a policy. So the controller asks what admission would
//! say if the object's author wrote it now, and launches nothing that it would refuse.

use super::author::Author;
use super::{limits, privileges};
use crate::context::{Policies, Requester, RuleContext};
use crate::lifetime::limits::Violation;
use crate::resources::{ChallengeInstance, ChallengeTemplate, PolicyMode};
use crate::values::error::Denial;
use crate::values::time::Time;

/// Refuses a template that breaks `forbid` or `allowedRegistries`.
pub(crate) fn check_template(template: &ChallengeTemplate, ctx: RuleContext) -> Result<(), Denial> {
    if let Some(author) = Author::of(&template.metadata) {
        return check_template_for(author.as_requester(), template, ctx);
    }
    let mut violations = privileges::violations(&template.spec, ctx, Requester::default());
    violations.retain(|violation| !was_exempted(template, &violation.policy, ctx));
    enforce(violations)
}

/// Refuses a template that breaks `forbid` or `allowedRegistries` if `author` wrote it.
pub(crate) fn check_template_for(
    author: Requester,
    template: &ChallengeTemplate,
    ctx: RuleContext,
) -> Result<(), Denial> {
    enforce(privileges::violations(&template.spec, ctx, author))
}

/// Refuses an instance whose life breaks a limit. One with no author was stored without one being
/// recorded, and passes.
pub(crate) fn check_instance(
    instance: &ChallengeInstance,
    ctx: RuleContext,
    now: Time,
) -> Result<(), Denial> {
    let has_policies = ctx.policies.is_some_and(|all| all.iter().next().is_some());
    match has_policies.then(|| Author::of(&instance.metadata)).flatten() {
        Some(author) => check_instance_for(author.as_requester(), instance, ctx, now),
        None => Ok(()),
    }
}

/// Refuses an instance whose life breaks a limit if `author` wrote it.
pub(crate) fn check_instance_for(
    author: Requester,
    instance: &ChallengeInstance,
    ctx: RuleContext,
    now: Time,
) -> Result<(), Denial> {
    enforce(limits::of_instance(instance, None, ctx, author, now))
}

/// Whether a template with no recorded author got past a policy by an exemption. That is the only
/// way in if the policy is older than the template, has never been edited, and selects every namespace.
fn was_exempted(template: &ChallengeTemplate, policy: &str, ctx: RuleContext) -> bool {
    let mut policies = ctx.policies.into_iter().flat_map(Policies::iter);
    policies.find(|it| it.metadata.name.as_deref() == Some(policy)).is_some_and(|policy| {
        let exempt = &policy.spec.exempt;
        !(exempt.users.is_empty() && exempt.groups.is_empty())
            && policy.spec.namespace_selector.is_none()
            && policy.metadata.generation == Some(1)
            && policy.metadata.creation_timestamp < template.metadata.creation_timestamp
    })
}

fn enforce(violations: Vec<Violation>) -> Result<(), Denial> {
    let enforced = violations.into_iter().filter(|violation| violation.mode == PolicyMode::Enforce);
    Denial::unless_empty(enforced.map(|violation| violation.error).collect())
}
