//! The defaults and limits of a namespace, and where each comes from.

use chrono::TimeDelta;
use kimo_core::context::{Limits, Policies, Requester, Setting};
use kimo_core::{
    ChallengeInstance, InstanceSpec, LifecyclePolicy, PolicyMode, RuleContext, duration,
};
use kube::ResourceExt;
use serde_json::{Map, Value, json};

use super::line::{self, Line, plain};
use super::{table, text};

/// A value, which is null where there is none, and the policy that sets it.
type Sourced<'a> = (Value, Option<&'a str>);

/// The one limit that is not about a lifetime, and so not about other kinds.
const PER_TEAM: &str = "maxInstancesPerTeam";

/// The policies for templates and instances, and then those for each of the other `kinds`.
pub(crate) fn render(namespace: &str, policies: &Policies, kinds: &[(&str, Policies)]) -> String {
    let names = names(policies);
    let headline = text::escape(&format!("Policies in the namespace {namespace}: {names}"));
    let tables = [default_table(policies), table::render(limit_rows(policies))];
    let tables: Vec<_> = tables
        .into_iter()
        .chain(restriction_table(policies))
        .chain(
            exemption_table(policies)
                .map(|table| format!("{table}Nobody is exempt from {PER_TEAM}.\n")),
        )
        .chain(kinds.iter().map(|(kind, policies)| render_kind(kind, policies)))
        .collect();
    format!("{headline}\n\n{}", tables.join("\n"))
}

fn names(policies: &Policies) -> String {
    let names: Vec<_> = policies.iter().map(ResourceExt::name_any).collect();
    if names.is_empty() { "none".to_owned() } else { names.join(", ") }
}

fn render_kind(kind: &str, policies: &Policies) -> String {
    let headline = text::escape(&format!("Policies for {kind}: {}", names(policies)));
    let (ttl, source) = default_mark(policies);
    let default =
        [row(["DEFAULT", "VALUE", "FROM"]), row(["ttl", &shown(&ttl), source.unwrap_or("-")])];
    let tables = [table::render(default), line::paint(&lifetime_limits(policies), false)];
    let tables: Vec<_> = tables.into_iter().chain(exemption_table(policies)).collect();
    format!("{headline}\n\n{}", tables.join("\n"))
}

/// The table of the limits that marked objects have.
pub(super) fn lifetime_limits(policies: &Policies) -> Vec<Line> {
    let rows = limit_rows(policies).into_iter().filter(|row| row[0] != PER_TEAM);
    table::align(rows.map(|row| row.iter().map(plain).collect()))
}

/// The TTL that a new object of another kind gets. None is built in.
fn default_mark(policies: &Policies) -> Sourced<'_> {
    policies.default_mark().map(|(ttl, policy)| (json!(ttl), Some(policy))).unwrap_or_default()
}

pub(crate) fn json(namespace: &str, policies: &Policies, kinds: &[(&str, Policies)]) -> String {
    let mut report = settings(policies, &defaults(policies));
    report["namespace"] = json!(namespace);
    for (kind, policies) in kinds {
        report["kinds"][*kind] = settings(policies, &[("ttl", default_mark(policies))]);
    }
    super::json::render(&report)
}

fn settings(policies: &Policies, defaults: &[(&str, Sourced)]) -> Value {
    let object = |settings: &[(&str, Sourced)]| -> Map<_, _> {
        let entries = settings.iter().map(|(name, (value, policy))| {
            ((*name).to_owned(), json!({"value": value, "policy": policy}))
        });
        entries.collect()
    };
    let applying = policies.iter().map(|policy| {
        let (users, groups) = (&policy.spec.exempt.users, &policy.spec.exempt.groups);
        let mut entry =
            json!({"name": policy.name_any(), "exempt": {"users": users, "groups": groups}});
        for (name, list) in restrictions(policy) {
            entry[name] = json!(list);
        }
        entry
    });
    json!({
        "policies": applying.collect::<Vec<_>>(),
        "defaults": object(defaults),
        "limits": {
            "enforce": object(&limits(policies, PolicyMode::Enforce)),
            "warn": object(&limits(policies, PolicyMode::Warn)),
        },
    })
}

fn defaults(policies: &Policies) -> [(&'static str, Sourced<'_>); 4] {
    let (ttl, timeout) = (policies.default_ttl(), policies.default_startup_timeout());
    let blank = ChallengeInstance::new("", InstanceSpec::default());
    let ending = RuleContext::status_only().with_policies(policies).shutdown_policy(&blank);
    [
        ("ttl", (json!(ttl.0), ttl.1)),
        ("startupTimeout", (json!(timeout.0), timeout.1)),
        ("shutdownPolicy", (json!(ending), policies.default_shutdown_policy().map(|s| s.policy))),
        ("ttlSecondsAfterFinished", number(policies.default_seconds_after_finished())),
    ]
}

/// The limits on someone who is exempt from nothing.
fn limits(policies: &Policies, mode: PolicyMode) -> [(&'static str, Sourced<'_>); 5] {
    let Limits {
        min_ttl, max_lifetime, max_extensions, extend_window, max_instances_per_team, ..
    } = policies.limits(mode, Requester::default());
    [
        ("minTTL", span(min_ttl)),
        ("maxLifetime", span(max_lifetime)),
        ("maxExtensions", number(max_extensions)),
        ("extendWindow", span(extend_window)),
        (PER_TEAM, number(max_instances_per_team)),
    ]
}

fn span(setting: Option<Setting<'_, TimeDelta>>) -> Sourced<'_> {
    setting.map(|s| (duration::format(s.value).into(), Some(s.policy))).unwrap_or_default()
}

fn number(setting: Option<Setting<'_, impl Into<Value>>>) -> Sourced<'_> {
    setting.map(|s| (s.value.into(), Some(s.policy))).unwrap_or_default()
}

fn default_table(policies: &Policies) -> String {
    let rows = defaults(policies)
        .map(|(name, (value, policy))| row([name, &shown(&value), policy.unwrap_or("(built in)")]));
    table::render([row(["DEFAULT", "VALUE", "FROM"])].into_iter().chain(rows))
}

/// A limit has a row for each mode in which some policy sets it.
fn limit_rows(policies: &Policies) -> Vec<Vec<String>> {
    let modes = [PolicyMode::Enforce, PolicyMode::Warn];
    let [enforced, warned] = modes.map(|mode| limits(policies, mode));
    let mut rows = vec![row(["LIMIT", "VALUE", "MODE", "FROM"])];
    for ((name, enforced), (_, warned)) in enforced.into_iter().zip(warned) {
        if enforced.1.or(warned.1).is_none() {
            rows.push(row([name, "none", "-", "-"]));
        }
        for (mode, (value, policy)) in modes.into_iter().zip([enforced, warned]) {
            rows.extend(policy.map(|policy| row([name, &shown(&value), mode.as_str(), policy])));
        }
    }
    rows
}

fn restrictions(policy: &LifecyclePolicy) -> impl Iterator<Item = (&'static str, &Vec<String>)> {
    let limits = &policy.spec.limits;
    let all = [("forbid", &limits.forbid), ("allowedRegistries", &limits.allowed_registries)];
    all.into_iter().filter(|(_, list)| !list.is_empty())
}

/// Each policy's lists hold on their own, so each has a row.
fn restriction_table(policies: &Policies) -> Option<String> {
    let mut rows = vec![row(["RESTRICTION", "VALUE", "MODE", "FROM"])];
    for policy in policies.iter() {
        let mode = policy.spec.mode.as_deref().unwrap_or(PolicyMode::Enforce.as_str());
        let lists = restrictions(policy);
        rows.extend(
            lists.map(|(name, list)| row([name, &list.join(", "), mode, &policy.name_any()])),
        );
    }
    (rows.len() > 1).then(|| table::render(rows))
}

fn exemption_table(policies: &Policies) -> Option<String> {
    let mut rows = vec![row(["EXEMPT", "KIND", "FROM THE LIMITS OF"])];
    for policy in policies.iter() {
        let exempt = &policy.spec.exempt;
        for (kind, names) in [("user", &exempt.users), ("group", &exempt.groups)] {
            rows.extend(names.iter().map(|name| row([name, kind, &policy.name_any()])));
        }
    }
    (rows.len() > 1).then(|| table::render(rows))
}

fn row<const N: usize>(cells: [&str; N]) -> Vec<String> {
    cells.map(str::to_owned).into()
}

fn shown(value: &Value) -> String {
    match value {
        Value::Null => "none".to_owned(),
        Value::String(text) => text.clone(),
        number => number.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use insta::assert_snapshot;

    use super::*;

    fn policies() -> Policies {
        let all = json!([
            {"metadata": {"name": "base"}, "spec": {
                "exempt": {"users": ["root\u{1b}[2J"], "groups": ["organisers"]},
                "defaults": {"ttl": "3h", "lifecycle": {"ttlSecondsAfterFinished": 300}},
                "limits": {"minTTL": "5m", "maxLifetime": "4h", "maxExtensions": 3},
            }},
            {"metadata": {"name": "finals"}, "spec": {
                "defaults": {"ttl": "10m", "lifecycle": {"shutdownPolicy": "Retain"}},
                "limits": {"maxLifetime": "90m"},
            }},
            {"metadata": {"name": "trial"}, "spec": {
                "mode": "Warn", "limits": {"maxExtensions": 0, "maxInstancesPerTeam": 2},
            }},
        ]);
        let all: Vec<_> = serde_json::from_value(all).unwrap();
        Policies::of(all.into_iter().map(std::sync::Arc::new), &BTreeMap::new())
    }

    #[test]
    fn each_setting_names_its_source() {
        assert_snapshot!("several", render("ctf", &policies(), &[]));
    }

    #[test]
    fn with_no_policy_the_defaults_are_built_in() {
        assert_snapshot!("none", render("ctf", &Policies::default(), &[]));
    }

    #[test]
    fn json_has_every_key_whatever_is_set() {
        let mut parsed: Value = serde_json::from_str(&json("ctf", &policies(), &[])).unwrap();
        parsed.sort_all_objects();
        assert_snapshot!("json", format!("{parsed:#}"));
    }
}
