//! Whether instances can be launched from a template.

use crate::cause::Cause;
use crate::flag::Unusable;
use crate::refusal::quote;
use crate::site::Site;
use crate::time::Time;
use crate::{ChallengeTemplate, Condition, Refusal, TemplateStatus, admission};

/// The status that `template` should have.
///
/// `secret_exists` is about the Secret in its `flagSecretRef`, and `live` counts its instances for
/// which [`is_live`](crate::ChallengeInstance::is_live) holds.
pub fn status(
    template: &ChallengeTemplate,
    secret_exists: bool,
    live: usize,
    now: Time,
) -> TemplateStatus {
    status_with(obstacle(template, secret_exists, None), template, live, now)
}

/// The same, and not ready if a port needs a setting or an API that `site` lacks, or if the Secret
/// is there and `unusable`.
pub fn status_at(
    site: &Site,
    template: &ChallengeTemplate,
    secret_exists: bool,
    unusable: Option<&Unusable>,
    live: usize,
    now: Time,
) -> TemplateStatus {
    let of_secret = || unusable.map(|why| Cause::new("SecretUnusable", why.to_string()));
    status_with(
        obstacle(template, secret_exists, Some(site)).or_else(of_secret),
        template,
        live,
        now,
    )
}

fn status_with(
    obstacle: Option<Cause>,
    template: &ChallengeTemplate,
    live: usize,
    now: Time,
) -> TemplateStatus {
    let mut status = template.status.clone().unwrap_or_default();
    status.ready = obstacle.is_none();
    status.instance_count = live.try_into().unwrap_or(i64::MAX);
    status.message = obstacle.as_ref().map(|cause| cause.message.clone());
    status.observed_generation = template.metadata.generation;
    let cause = obstacle.unwrap_or_else(|| Cause::new("Available", "instances can be launched"));
    Condition::set(&mut status.conditions, Condition::READY, status.ready, &cause, now);
    Condition::observe(&mut status.conditions, status.observed_generation);
    status
}

/// Why no instance can be launched from `template`, if none can.
pub(crate) fn obstacle(
    template: &ChallengeTemplate,
    secret_exists: bool,
    site: Option<&Site>,
) -> Option<Cause> {
    if let Err(refusal) = Refusal::unless_empty(admission::template::faults(&template.spec)) {
        return Some(Cause::new("InvalidSpec", refusal.to_string()));
    }
    if let Some(lack) = site.and_then(|site| site.obstacle(&template.spec)) {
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
            let status = status(&template(&spec), secret_exists, 3, NOW);
            assert_eq!(status.conditions[0].reason, reason, "{spec}");
            assert_eq!(status.ready, reason == "Available", "{spec}");
            assert_eq!(status.message.is_none(), status.ready, "{spec}");
            assert_eq!((status.instance_count, status.observed_generation), (3, Some(1)));
        }
    }

    #[test]
    fn time_alone_changes_nothing() {
        let mut template = template(&json!({}));
        template.status = Some(status(&template, true, 0, NOW));
        assert_eq!(Some(status(&template, true, 0, later(3600))), template.status);
    }
}
