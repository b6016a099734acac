//! The status that a template should have.

use super::kstatus;
use crate::context::RuleContext;
use crate::ctf::flag::Unusable;
use crate::policy::availability::{INVALID_SPEC, POLICY_VIOLATION, obstacle};
use crate::resources::{ChallengeTemplate, Condition, TemplateStatus};
use crate::values::cause::Cause;
use crate::values::time::Time;

/// The status that `template` should have.
///
/// `secret_exists` and `unusable` are about the Secret in its `flagSecretRef`, `live` counts its
/// instances for which [`is_live`](crate::ChallengeInstance::is_live) holds, and `outdated` those of
/// them whose status lists a difference.
pub fn template_status(
    template: &ChallengeTemplate,
    ctx: RuleContext,
    secret_exists: bool,
    unusable: Option<&Unusable>,
    live: usize,
    outdated: usize,
    now: Time,
) -> TemplateStatus {
    let of_secret = || unusable.map(|why| Cause::new("SecretUnusable", why.to_string()));
    let obstacle = obstacle(template, secret_exists, ctx).or_else(of_secret);

    let mut status = template.status.clone().unwrap_or_default();
    status.ready = obstacle.is_none();
    status.instance_count = live.try_into().unwrap_or(i64::MAX);
    status.outdated_count = outdated.try_into().unwrap_or(i64::MAX);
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
            (json!({"ttl": "2days"}), true, "InvalidSpec"),
        ] {
            let status = template_status(
                &template(&spec),
                RuleContext::status_only(),
                secret_exists,
                None,
                3,
                2,
                NOW,
            );
            assert_eq!(status.conditions[0].reason, reason, "{spec}");
            assert_eq!(status.ready, reason == "Available", "{spec}");
            assert_eq!(status.message.is_none(), status.ready, "{spec}");
            assert_eq!((status.instance_count, status.observed_generation), (3, Some(1)));
            assert_eq!(status.outdated_count, 2);
        }
    }

    #[test]
    fn time_alone_changes_nothing() {
        let mut template = template(&json!({}));
        let ctx = RuleContext::status_only();
        template.status = Some(template_status(&template, ctx, true, None, 0, 0, NOW));
        assert_eq!(
            Some(template_status(&template, ctx, true, None, 0, 0, later(3600))),
            template.status
        );
    }
}
