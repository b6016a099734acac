//! Does every namespace with a live instance deny its pods' traffic by default?

use std::collections::BTreeSet;

use k8s_openapi::api::networking::v1::NetworkPolicy;
use kimo_core::ChallengeInstance;
use kimo_core::render::{Child, DEFAULT_DENY_POLICY, default_deny_policy};
use kube::ResourceExt;

use super::{Finding, Verdict, first_few};

const REMEDY: &str = "Check that the controller runs and may patch NetworkPolicies. Delete a policy that has lost KIMO's label, and it is made again.";

pub(crate) fn judge(policies: &[NetworkPolicy], instances: &[ChallengeInstance]) -> Finding {
    let live = instances
        .iter()
        .filter(|instance| instance.is_live() && instance.status().finished_at().is_none());
    let namespaces: BTreeSet<_> = live.filter_map(ResourceExt::namespace).collect();
    let fault = |namespace: &String| match policies
        .iter()
        .find(|it| it.metadata.namespace.as_ref() == Some(namespace))
    {
        None => Some(format!("{namespace}: it is missing")),
        Some(policy) if default_deny_policy(namespace).is_met_by(&Child::from(policy)) => None,
        Some(_) => Some(format!("{namespace}: it has been edited")),
    };
    let faults: Vec<_> = namespaces.iter().filter_map(fault).collect();
    if faults.is_empty() {
        return Finding::ok(format!(
            "{DEFAULT_DENY_POLICY} is intact wherever an instance is live"
        ));
    }
    Finding::new(Verdict::Failed, format!("the NetworkPolicy {DEFAULT_DENY_POLICY} is not intact"))
        .with_details(first_few(faults))
        .with_remedy(REMEDY)
}
