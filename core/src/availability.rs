//! Whether instances can be launched from a template.

use crate::cause::Cause;
use crate::flag::Unusable;
use crate::refusal::quote;
use crate::time::Time;
use crate::{ChallengeTemplate, Condition, Refusal, Surroundings, TemplateStatus};
use crate::{admission, kstatus, plan::hold::POLICY_VIOLATION, policy};

const INVALID_SPEC: &str = "InvalidSpec";

/// The status that `template` should have.
///
/// `secret_exists` and `unusable` are about the Secret in its `flagSecretRef`, and `live` counts its
/// instances for which [`is_live`](crate::ChallengeInstance::is_live) holds.
pub fn status(
    template: &ChallengeTemplate,
    around: Surroundings,
    secret_exists: bool,
    unusable: Option<&Unusable>,
    live: usize,
    now: Time,
) -> TemplateStatus {
    let of_secret = || unusable.map(|why| Cause::new("SecretUnusable", why.to_string()));
    let obstacle = obstacle(template, secret_exists, around).or_else(of_secret);

    let mut status = template.status.clone().unwrap_or_default();
    status.ready = obstacle.is_none();
    status.instance_count = live.try_into().unwrap_or(i64::MAX);
    status.message = obstacle.as_ref().map(|cause| cause.message.clone());
    status.observed_generation = template.metadata.generation;
    let cause = obstacle.unwrap_or_else(|| Cause::new("Available", "instances can be launched"));
    Condition::set(&mut status.conditions, Condition::READY, status.ready, &cause, now);
    // A Secret or a CRD that is missing may still be on its way.
    let is_stalled = [INVALID_SPEC, POLICY_VIOLATION].contains(&cause.reason.as_str());
    kstatus::set_stalled(&mut status.conditions, is_stalled.then_some(&cause), now);
    Condition::observe(&mut status.conditions, status.observed_generation);
    status
}

/// Why no pod can be made from `template`, if none can.
pub(crate) fn obstacle(
    template: &ChallengeTemplate,
    secret_exists: bool,
    around: Surroundings,
) -> Option<Cause> {
    if let Err(refusal) = Refusal::unless_empty(admission::template::faults(&template.spec)) {
        return Some(Cause::new(INVALID_SPEC, refusal.to_string()));
    }
    if let Err(refusal) = policy::stored::check_template(template, around) {
        return Some(Cause::new(POLICY_VIOLATION, refusal.to_string()));
    }
    if let Some(lack) = around.site.and_then(|site| site.obstacle(&template.spec)) {
        return Some(lack);
    }
    let name = quote(template.spec.flag_secret().filter(|_| !secret_exists)?);
    Some(Cause::new("SecretNotFound", format!("the flag Secret {name} does not exist")))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::{NOW, later, template};

    #[test]
    fn a_template_is_ready_if_it_is_valid_and_has_its_secret() {
        let flagged = json!({"flagSecretRef": {"name": "flag"}});
        for (spec, secret_exists, reason) in [
            (json!({}), false, "Available"),
            (json!({"flagSecretRef": {"name": ""}}), false, "Available"),
            (flagged.clone(), true, "Available"),
            (flagged, false, "SecretNotFound"),
            (json!({"ttl": "2d"}), true, "InvalidSpec"),
        ] {
            let status =
                status(&template(&spec), Surroundings::default(), secret_exists, None, 3, NOW);
            assert_eq!(status.conditions[0].reason, reason, "{spec}");
            assert_eq!(status.ready, reason == "Available", "{spec}");
            assert_eq!(status.message.is_none(), status.ready, "{spec}");
            assert_eq!((status.instance_count, status.observed_generation), (3, Some(1)));
        }
    }

    #[test]
    fn time_alone_changes_nothing() {
        let mut template = template(&json!({}));
        let around = Surroundings::default();
        template.status = Some(status(&template, around, true, None, 0, NOW));
        assert_eq!(Some(status(&template, around, true, None, 0, later(3600))), template.status);
    }
}
