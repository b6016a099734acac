//! Judging what is stored already by today's policies, before a pod is made of it.
//!
//! Admission cannot refuse what came before a policy. So the controller asks what admission would
//! say if the object's author wrote it now, and launches nothing that it would refuse.

use super::author::Author;
use super::{Breach, Policies, Requester, limits, privileges};
use crate::time::Time;
use crate::{ChallengeInstance, ChallengeTemplate, PolicyMode, Refusal, Surroundings};

/// Refuses a template that breaks `forbid` or `allowedRegistries`.
pub(crate) fn check_template(
    template: &ChallengeTemplate,
    around: Surroundings,
) -> Result<(), Refusal> {
    if let Some(author) = Author::of(&template.metadata) {
        return check_template_for(author.as_requester(), template, around);
    }
    let mut breaches = privileges::breaches(&template.spec, around, Requester::default());
    breaches.retain(|breach| !was_exempted(template, &breach.policy, around));
    enforce(breaches)
}

/// Refuses a template that breaks `forbid` or `allowedRegistries` if `author` wrote it.
pub(crate) fn check_template_for(
    author: Requester,
    template: &ChallengeTemplate,
    around: Surroundings,
) -> Result<(), Refusal> {
    enforce(privileges::breaches(&template.spec, around, author))
}

/// Refuses an instance whose life breaks a limit. One with no author was stored without one being
/// recorded, and passes.
pub(crate) fn check_instance(
    instance: &ChallengeInstance,
    around: Surroundings,
    now: Time,
) -> Result<(), Refusal> {
    let has_policies = around.policies.is_some_and(|all| all.iter().next().is_some());
    match has_policies.then(|| Author::of(&instance.metadata)).flatten() {
        Some(author) => check_instance_for(author.as_requester(), instance, around, now),
        None => Ok(()),
    }
}

/// Refuses an instance whose life breaks a limit if `author` wrote it.
pub(crate) fn check_instance_for(
    author: Requester,
    instance: &ChallengeInstance,
    around: Surroundings,
    now: Time,
) -> Result<(), Refusal> {
    enforce(limits::of_instance(instance, None, around, author, now))
}

/// Whether a template with no recorded author got past a policy by an exemption. That is the only
/// way in if the policy is older than the template, has never been edited, and selects every namespace.
fn was_exempted(template: &ChallengeTemplate, policy: &str, around: Surroundings) -> bool {
    let mut policies = around.policies.into_iter().flat_map(Policies::iter);
    policies.find(|it| it.metadata.name.as_deref() == Some(policy)).is_some_and(|policy| {
        let exempt = &policy.spec.exempt;
        !(exempt.users.is_empty() && exempt.groups.is_empty())
            && policy.spec.namespace_selector.is_none()
            && policy.metadata.generation == Some(1)
            && policy.metadata.creation_timestamp < template.metadata.creation_timestamp
    })
}

fn enforce(breaches: Vec<Breach>) -> Result<(), Refusal> {
    let enforced = breaches.into_iter().filter(|breach| breach.mode == PolicyMode::Enforce);
    Refusal::unless_empty(enforced.map(|breach| breach.fault).collect())
}
