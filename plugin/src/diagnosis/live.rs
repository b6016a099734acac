//! Does the cluster's network do what KIMO's NetworkPolicies say? Three pods run `kimo-probe`:
//!
//! | Pod | Is | Tries |
//! |---|---|---|
//! | server | An instance with an endpoint and `egress.dns` | A name |
//! | intruder | An instance with closed egress | The server's pod, and the API server |
//! | control | No instance | The server's endpoint, and what the intruder tries |
//!
//! A connection that fails proves nothing unless the control can make it.

use std::collections::HashMap;

use k8s_openapi::api::core::v1::LocalObjectReference;
use kimo_core::defaults::CONTAINER_NAME;
use kimo_core::time::{self, Time};
use serde_json::{Value, json};

use super::{Check, Finding, Verdict};

pub(crate) const CHECKS: [Check; 4] =
    [Check::Endpoint, Check::Separation, Check::Egress, Check::Dns];
const PORT: u16 = 8080;
/// The kubelet fills these in.
const API_SERVER: &str = "$(KUBERNETES_SERVICE_HOST):$(KUBERNETES_SERVICE_PORT)";
const ENFORCE: &str = "Use a CNI that enforces NetworkPolicies, and look for one of yours that selects \
    every pod. Until then, a player with a shell can reach other teams.";

/// The image that the pods run.
pub(crate) struct Image {
    pub(crate) name: String,
    pub(crate) pull_secrets: Vec<LocalObjectReference>,
}

pub(crate) fn server_checks() -> Vec<String> {
    vec!["dns=resolve:kubernetes.default.svc".to_owned()]
}

pub(crate) fn intruder_checks(server: &str) -> Vec<String> {
    vec![format!("server=avoid:{server}:{PORT}"), format!("api=avoid:{API_SERVER}")]
}

pub(crate) fn control_checks(server: &str, endpoint: &str) -> Vec<String> {
    vec![
        format!("endpoint=reach:{endpoint}"),
        format!("control-server=reach:{server}:{PORT}"),
        format!("control-api=reach:{API_SERVER}"),
    ]
}

/// An instance that is deleted at `end`, with all that it owns, even if this program is killed.
pub(crate) fn instance(name: &str, end: Time) -> Value {
    let lifecycle = json!({"shutdownPolicy": "Delete"});
    json!({
        "apiVersion": "kimo.kimo.io/v1alpha1",
        "kind": "ChallengeInstance",
        "metadata": {"name": name},
        "spec": {"templateRef": name, "team": name, "expiresAt": time::format(end), "lifecycle": lifecycle},
    })
}

/// The template of the instance that owns `metadata`.
pub(crate) fn template(
    metadata: &Value,
    image: &Image,
    checks: &[String],
    is_server: bool,
) -> Value {
    let ports = [json!({"containerPort": PORT, "expose": is_server})];
    json!({
        "apiVersion": "kimo.kimo.io/v1alpha1",
        "kind": "ChallengeTemplate",
        "metadata": metadata,
        "spec": {
            "container": {"image": image.name, "command": ["/kimo-probe"], "args": checks, "ports": ports},
            "egress": {"dns": is_server},
            "pod": {"imagePullSecrets": image.pull_secrets},
        },
    })
}

pub(crate) fn control(metadata: &Value, image: &Image, checks: &[String]) -> Value {
    let resources = json!({"cpu": "50m", "memory": "32Mi"});
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": metadata,
        "spec": {
            "automountServiceAccountToken": false,
            "terminationGracePeriodSeconds": 1,
            "imagePullSecrets": image.pull_secrets,
            "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
            "containers": [{
                "name": CONTAINER_NAME,
                "image": image.name,
                "command": ["/kimo-probe"],
                "args": checks,
                "resources": {"requests": resources, "limits": resources},
                "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
            }],
        },
    })
}

/// Judges what the three pods have printed.
pub(crate) fn judge(output: &str) -> [Finding; 4] {
    let answers: HashMap<_, _> = output.lines().filter_map(|line| line.split_once(' ')).collect();
    let cause = |label| match answers.get(label) {
        Some(&"yes") => None,
        Some(answer) => Some(answer.trim_start_matches("no: ").to_owned()),
        None => Some("the probe said nothing".to_owned()),
    };
    let must_work = |label, (works, fails): (&str, &str), remedy| match cause(label) {
        None => Finding::ok(works),
        Some(cause) => {
            Finding::new(Verdict::Failed, fails).with_details(vec![cause]).with_remedy(remedy)
        }
    };
    let must_fail = |label, control, target: &str| match (cause(label), cause(control)) {
        (None, _) => Finding::new(Verdict::Failed, format!("an instance can connect to {target}"))
            .with_remedy(ENFORCE),
        (Some(_), None) if answers.contains_key(label) => {
            Finding::ok(format!("an instance cannot connect to {target}, and another pod can"))
        }
        (Some(own), other) => {
            Finding::new(Verdict::Unknown, format!("no evidence on connections to {target}"))
                .with_details(vec![other.map_or(own, |it| format!("no pod can connect: {it}"))])
        }
    };
    [
        must_work(
            "endpoint",
            ("an instance answers at its endpoint", "an instance does not answer at its endpoint"),
            "Check the cluster's DNS and Services, and any NetworkPolicy of yours in this namespace.",
        ),
        must_fail("server", "control-server", "another instance"),
        must_fail("api", "control-api", "the API server"),
        must_work(
            "dns",
            ("egress.dns resolves names", "egress.dns resolves no name"),
            "Name your cluster's DNS server in the template's egress.peers.",
        ),
    ]
}

/// The findings when the pods could not be run. A check that was asked for and not made has failed.
pub(crate) fn not_run(why: &str) -> [Finding; 4] {
    let skipped = || Finding::new(Verdict::Skipped, "it needs the same pods");
    let first = Finding::new(Verdict::Failed, "the test pods did not run")
        .with_details(vec![why.to_owned()]);
    [first, skipped(), skipped(), skipped()]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_connection_that_fails_counts_only_if_the_control_can_make_it() {
        use Verdict::{Failed, Ok, Unknown};
        let good = "dns yes\nserver no: timed out\napi no: timed out\n\
            endpoint yes\ncontrol-server yes\ncontrol-api yes";
        for (from, to, verdicts) in [
            ("", "", [Ok, Ok, Ok, Ok]),
            ("no: timed out", "yes", [Ok, Failed, Failed, Ok]),
            ("control-api yes", "control-api no: timed out", [Ok, Ok, Unknown, Ok]),
            ("server no: timed out", "", [Ok, Unknown, Ok, Ok]),
            ("endpoint yes", "endpoint no: refused", [Failed, Ok, Ok, Ok]),
            ("dns yes", "", [Ok, Ok, Ok, Failed]),
        ] {
            assert_eq!(judge(&good.replace(from, to)).map(|it| it.verdict), verdicts, "{from}");
        }
    }
}
