//! Is the API server told to call the webhook, and does the webhook answer?

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kimo_client::{Error, Webhook};
use kimo_core::Code;

use super::{Finding, Verdict, first_few};

/// It fails open on purpose, as it gets writes that have nothing to do with KIMO.
const DEFAULTS_WEBHOOK: &str = "defaults.kimo.kimo.io";
const INSTALL: &str = "Install KIMO again, with Helm or `kubectl apply -f manifests/install.yaml`.";
const REVIVE: &str = "Start kimo-webhook, or read its log. Its certificate must be unexpired, and \
                      signed by the caBundle.";

const OPEN_A_WAY: &str = "If kimo-webhook is ready, the API server has no way to it. Let the control plane \
    reach webhook.port of the pods, or on EKS with an overlay network, set webhook.hostNetwork.";
/// How the API server says that its packets went nowhere. A pod that is down gives other words.
const NO_WAY: [&str; 4] =
    ["deadline exceeded", "Client.Timeout", "i/o timeout", "Address is not allowed"];

pub(crate) fn judge(webhooks: &[Webhook], crds: &[CustomResourceDefinition]) -> Finding {
    let mut faults = Vec::new();
    for (is_mutating, kind) in [(true, "mutating"), (false, "validating")] {
        let hooks: Vec<_> = webhooks
            .iter()
            .filter(|hook| hook.is_mutating == is_mutating && hook.name != DEFAULTS_WEBHOOK)
            .collect();
        if hooks.is_empty() {
            faults.push(format!("the {kind} webhook is not configured"));
            continue;
        }
        if hooks.iter().any(|hook| hook.failure_policy.as_deref() == Some("Ignore")) {
            faults.push(format!("the {kind} webhook is passed over when it is down"));
        }
        for (crd, operation) in crds.iter().flat_map(|crd| [(crd, "CREATE"), (crd, "UPDATE")]) {
            if !hooks.iter().any(|hook| gets(hook, operation, crd)) {
                let plural = &crd.spec.names.plural;
                faults.push(format!("the {kind} webhook gets no {operation} of {plural}"));
            }
        }
    }
    if faults.is_empty() {
        return Finding::ok("both webhooks are configured for every kind, and fail closed");
    }
    Finding::new(Verdict::Failed, "objects can get in unchecked")
        .with_details(first_few(faults))
        .with_remedy(INSTALL)
}

fn gets(hook: &Webhook, operation: &str, crd: &CustomResourceDefinition) -> bool {
    let has = |list: &Option<Vec<String>>, word: &str| {
        list.iter().flatten().any(|entry| [word, "*", "*/*"].contains(&entry.as_str()))
    };
    hook.rules.iter().any(|rule| {
        has(&rule.operations, operation)
            && has(&rule.api_groups, &crd.spec.group)
            && has(&rule.resources, &crd.spec.names.plural)
    })
}

pub(crate) fn judge_dry_run(outcome: Result<(), Error>) -> Finding {
    match outcome {
        Err(Error::Refused { code: Code::InvalidTtl, .. }) => {
            Finding::ok("it refused a dry run with a bad TTL")
        }
        Ok(()) => Finding::new(Verdict::Failed, "a dry run with a bad TTL was accepted")
            .with_remedy(INSTALL),
        Err(Error::WebhookDown(cause)) if NO_WAY.iter().any(|words| cause.contains(words)) => {
            Finding::new(Verdict::Failed, "the API server's calls to it go unanswered")
                .with_details(vec![cause])
                .with_remedy(OPEN_A_WAY)
        }
        Err(Error::WebhookDown(cause)) => Finding::new(Verdict::Failed, "it does not answer")
            .with_details(vec![cause])
            .with_remedy(REVIVE),
        Err(Error::Refused { code: Code::NotFound, message }) => {
            Finding::new(Verdict::Failed, message).with_remedy("Check -n and --context.")
        }
        // A dry run has no outcome to be in doubt about.
        Err(Error::OutcomeUnknown(error)) => Finding::of_error(&error),
        Err(error) => Finding::of_error(&error),
    }
}
