//! Defaults that were stamped a moment before the policy that decides them arrived.
//!
//! Helm and Argo CD apply a policy after the templates and instances beside it. So admission notes
//! which defaults it gave an object from a manifest. If they are out of date within a minute, the
//! controller removes them, and admission stamps them again as part of that write.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::{Value, json};

use crate::context::RuleContext;
use crate::resources::keys::{self, DEFAULTS_ANNOTATION};
use crate::resources::{ChallengeInstance, ChallengeTemplate};
use crate::values::document;
use crate::values::time::{self, Time};

const TTL: &str = "ttl";
const STARTUP_TIMEOUT: &str = "startupTimeout";
const SHUTDOWN_POLICY: &str = "lifecycle/shutdownPolicy";
const WINDOW: TimeDelta = TimeDelta::seconds(60);

type Stamps = BTreeMap<String, String>;

/// The value of [`DEFAULTS_ANNOTATION`] for an object that was `sent` and is now `stamped`, if it needs one.
pub(crate) fn record(sent: &Value, stamped: &Value) -> Option<String> {
    let earlier = parse(document::annotation(sent, DEFAULTS_ANNOTATION));
    let stamps: BTreeMap<_, _> = [TTL, STARTUP_TIMEOUT, SHUTDOWN_POLICY]
        .into_iter()
        .filter_map(|path| {
            let field = |object: &Value| {
                Some(object["spec"].pointer(&format!("/{path}"))?.as_str()?.to_owned())
            };
            let value = field(stamped)?;
            (field(sent).is_none() || earlier.get(path) == Some(&value)).then_some((path, value))
        })
        .collect();
    (!stamps.is_empty()).then(|| json!(stamps).to_string())
}

/// The merge patch that has the defaults of `template` stamped again, if they are out of date.
pub fn of_template(template: &ChallengeTemplate, ctx: RuleContext, now: Time) -> Option<Value> {
    let (stamps, policies) = (recent_stamps(&template.metadata, now)?, ctx.policies?);
    let fields = [
        (TTL, &template.spec.ttl, policies.default_ttl().0),
        (STARTUP_TIMEOUT, &template.spec.startup_timeout, policies.default_startup_timeout().0),
    ];
    let outdated = fields.into_iter().filter(|(path, value, default)| {
        stamps.get(*path).is_some_and(|stamp| Some(stamp) == value.as_ref() && stamp != default)
    });
    let spec: serde_json::Map<_, _> =
        outdated.map(|(path, ..)| (path.into(), Value::Null)).collect();
    (!spec.is_empty()).then(|| json!({"spec": spec}))
}

/// The merge patch that has the shutdown policy of `instance` stamped again, if it is out of date.
pub(crate) fn of_instance(
    instance: &ChallengeInstance,
    ctx: RuleContext,
    now: Time,
) -> Option<Value> {
    ctx.template?;
    let stamp = recent_stamps(&instance.metadata, now)?.remove(SHUTDOWN_POLICY)?;
    let mut unstamped = instance.clone();
    let is_outdated = unstamped.spec.lifecycle.shutdown_policy.take()? == stamp
        && ctx.shutdown_policy(&unstamped).as_str() != stamp;
    is_outdated.then(|| json!({"spec": {"lifecycle": {"shutdownPolicy": null}}}))
}

fn recent_stamps(meta: &ObjectMeta, now: Time) -> Option<Stamps> {
    let created = time::from_kubernetes(meta.creation_timestamp.as_ref()?);
    (now < created + WINDOW).then(|| parse(keys::annotation(meta, DEFAULTS_ANNOTATION)))
}

fn parse(annotation: Option<&str>) -> Stamps {
    annotation.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::webhook::Webhook;
    use crate::fixtures::{at, instance_json, later, merged, policies, template_json};

    /// The spec of `object` once a policy has arrived `seconds` after it, and the controller has acted.
    fn settled(object: &Value, client: &'static str, seconds: i64) -> Value {
        let stored = Webhook { manager: Some(client), ..Webhook::new() }.create(object).unwrap();
        let stored = merged(stored.object, &json!({"metadata": {"creationTimestamp": at(0)}}));
        let defaults = json!({"ttl": "5m", "lifecycle": {"shutdownPolicy": "Retain"}});
        let policy = json!({"defaults": defaults, "limits": {"maxLifetime": "8m"}});
        let webhook = Webhook { policies: policies(&[policy]), ..Webhook::new() };
        let patch = |object: &Value| match serde_json::from_value(object.clone()) {
            Ok(template) if object["kind"] == "ChallengeTemplate" => {
                of_template(&template, webhook.ctx(), later(seconds))
            }
            _ => {
                let instance = serde_json::from_value(object.clone()).unwrap();
                of_instance(&instance, webhook.ctx(), later(seconds))
            }
        };
        let Some(first) = patch(&stored) else { return stored["spec"].clone() };
        let mut again =
            webhook.admit(&merged(stored.clone(), &first), Some(&stored)).unwrap().object;
        assert_eq!(patch(&again), None);
        again["spec"].take()
    }

    #[test]
    fn only_a_recent_default_from_a_manifest_gives_way_to_a_policy() {
        for (own, client, seconds, expected) in [
            (false, "kubectl-create", 59, ["5m", "8m", "Retain"]),
            (false, "kubectl-create", 60, ["30m", "10m", "Delete"]),
            (false, "scoreboard", 0, ["30m", "10m", "Delete"]),
            (true, "kubectl-create", 0, ["30m", "8m", "Delete"]),
        ] {
            let template =
                settled(&template_json(&json!({"ttl": own.then_some("30m")})), client, seconds);
            let lifecycle = json!({"lifecycle": {"shutdownPolicy": own.then_some("Delete")}});
            let instance = settled(&instance_json(&lifecycle, &Value::Null), client, seconds);
            let policy = &instance["lifecycle"]["shutdownPolicy"];
            let found = json!([template["ttl"], template["startupTimeout"], policy]);
            assert_eq!(found, json!(expected), "{own} {client} {seconds}");
        }
    }
}
