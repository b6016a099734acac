//! Does the controller's service account have the rights that it works with?

use kimo_client::{Error, Right};
use kimo_core::context::network::UNLISTED_REASON;
use kimo_core::{ChallengeTemplate, ChildKind};
use kube::ResourceExt;

use super::{Finding, Verdict, first_few};

pub(crate) const ACCOUNT: &str = "kimo-controller";

const KIMO: &str = "kimo.kimo.io";
const READ: &[&str] = &["get", "list", "watch"];
const OWN: &[&str] = &["get", "list", "watch", "create", "delete"];
const REPAIR: &[&str] = &["get", "list", "watch", "create", "patch", "delete"];
const REMEDY: &str = "If the chart has `namespaces`, name one of them with -n. Otherwise install KIMO again, or \
    add each right to the ClusterRole kimo-controller.";
const SEE_TEMPLATES: &str = "Give the controller the right, or mend the API, that each one names.";

/// Some verbs on one resource.
#[derive(Clone, Copy)]
pub(crate) struct Rule {
    group: &'static str,
    resource: &'static str,
    verbs: &'static [&'static str],
    /// Whether only the templates that use this kind of route need it.
    is_route: bool,
}

/// What the controller needs, on a cluster that serves these kinds of route.
pub(crate) fn rules(routes: &[ChildKind]) -> Vec<Rule> {
    let own = [
        (KIMO, "challengetemplates", &["get", "list", "watch", "patch"][..]),
        (KIMO, "challengesets", READ),
        (KIMO, "lifecyclepolicies", READ),
        (KIMO, "challengeinstances", &["get", "list", "watch", "patch", "delete"]),
        (KIMO, "challengetemplates/status", &["patch"]),
        (KIMO, "challengesets/status", &["patch"]),
        (KIMO, "lifecyclepolicies/status", &["patch"]),
        (KIMO, "challengeinstances/status", &["patch"]),
        ("", "namespaces", &["list", "watch"]),
        ("", "configmaps", &["list", "watch"]),
        ("", "pods", OWN),
        ("", "services", REPAIR),
        ("", "secrets", REPAIR),
        ("discovery.k8s.io", "endpointslices", REPAIR),
        ("apps", "deployments", REPAIR),
        ("apps", "replicasets", &["list", "watch", "delete"]),
        ("networking.k8s.io", "networkpolicies", REPAIR),
    ];
    let own = own.map(|(group, resource, verbs)| Rule { group, resource, verbs, is_route: false });
    let of_route = |kind: &ChildKind| Rule {
        group: kind.group(),
        resource: kind.plural(),
        verbs: OWN,
        is_route: true,
    };
    own.into_iter().chain(routes.iter().map(of_route)).collect()
}

impl Rule {
    pub(crate) fn rights(self, namespace: &str) -> impl Iterator<Item = Right<'_>> {
        let Self { group, resource, verbs, .. } = self;
        let namespace = (!resource.starts_with("lifecyclepolicies") && resource != "namespaces")
            .then_some(namespace);
        verbs.iter().map(move |verb| Right { verb, group, resource, namespace, name: None })
    }
}

/// A rule, and those of its verbs that the account is denied.
pub(crate) type Review = (Rule, Vec<String>);

/// `reviews` takes a right that few users have. Without it, the templates still tell of a route
/// that the controller cannot list.
pub(crate) fn judge(
    reviews: &Result<Vec<Review>, Error>,
    templates: &[ChallengeTemplate],
) -> Finding {
    let held_up: Vec<_> = templates.iter().filter_map(why_held_up).collect();
    let of_reviews = Finding::about(reviews, |reviews| judge_reviews(reviews));
    match of_reviews.verdict {
        _ if held_up.is_empty() => of_reviews,
        Verdict::Warning | Verdict::Failed if reviews.is_ok() => {
            Finding { verdict: Verdict::Failed, ..of_reviews }
        }
        _ => Finding::new(Verdict::Failed, "the controller cannot list the routes of a template")
            .with_details(first_few(held_up))
            .with_remedy(SEE_TEMPLATES),
    }
}

fn judge_reviews(reviews: &[Review]) -> Finding {
    if reviews.iter().all(|(rule, denied)| denied.len() == rule.verbs.len()) {
        let summary =
            format!("the account {ACCOUNT} has no rights, or the controller uses another");
        return Finding::new(Verdict::Unknown, summary).with_remedy(REMEDY);
    }
    let gaps: Vec<_> = reviews.iter().filter(|(_, denied)| !denied.is_empty()).collect();
    if gaps.is_empty() {
        return Finding::ok("the controller has the rights that it needs");
    }
    // An administrator may have withheld a kind of route on purpose.
    let is_fatal = gaps.iter().any(|(rule, _)| !rule.is_route);
    let verdict = if is_fatal { Verdict::Failed } else { Verdict::Warning };
    let lines = gaps.iter().map(|(Rule { group, resource, .. }, denied)| {
        let group = if group.is_empty() { String::new() } else { format!(" in {group}") };
        format!("{} {resource}{group}", denied.join(", "))
    });
    Finding::new(verdict, "the controller may not:")
        .with_details(lines.collect())
        .with_remedy(REMEDY)
}

fn why_held_up(template: &ChallengeTemplate) -> Option<String> {
    let conditions = &template.status.as_ref()?.conditions;
    let cause = conditions.iter().find(|condition| condition.reason == UNLISTED_REASON)?;
    let (namespace, name) = (template.namespace().unwrap_or_default(), template.name_any());
    Some(format!("{namespace}/{name}: {}", cause.message))
}
