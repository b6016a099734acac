//! Which commands do the user's rights allow?

use kimo_client::Right;

use super::{Finding, Verdict};

const KIMO: &str = "kimo.kimo.io";
const INSTANCES: &str = "challengeinstances";
const TEMPLATES: &str = "challengetemplates";
const POLICIES: &str = "lifecyclepolicies";
const NAMESPACES: &str = "namespaces";
const REMEDY: &str =
    "Check -n and --context, or ask an administrator for the rights that you need.";

/// A right, and what is lost without it.
pub(crate) struct Need {
    verb: &'static str,
    group: &'static str,
    resource: &'static str,
    cost: &'static str,
}

pub(crate) const NEEDS: [Need; 15] = [
    need("get", KIMO, INSTANCES, "most commands that take a NAME, and launch"),
    need("list", KIMO, INSTANCES, "status, templates, audit, --all and the filters"),
    need("watch", KIMO, INSTANCES, "status --watch"),
    need("patch", KIMO, INSTANCES, "extend, set-expiry, restart, restore"),
    need("create", KIMO, INSTANCES, "launch, fork"),
    need("delete", KIMO, INSTANCES, "stop"),
    need("list", KIMO, TEMPLATES, "templates, audit, validate --cluster"),
    need("list", KIMO, "challengesets", "rounds, templates, validate --cluster"),
    need("list", KIMO, POLICIES, "policy, audit, validate --cluster"),
    need("get", "", NAMESPACES, "policy, audit, validate --cluster"),
    need("list", "", "pods", "logs, exec, the pods in status NAME"),
    need("get", "", "pods/log", "logs"),
    need("list", "", "events", "history, the events in status NAME"),
    need("get", "", "pods", "exec"),
    need("create", "", "pods/exec", "exec"),
];

const fn need(
    verb: &'static str,
    group: &'static str,
    resource: &'static str,
    cost: &'static str,
) -> Need {
    Need { verb, group, resource, cost }
}

impl Need {
    /// The right in one namespace, or in all.
    pub(crate) fn right<'a>(&self, scope: Option<&'a str>) -> Right<'a> {
        let Self { verb, group, resource, .. } = *self;
        let namespace = scope.filter(|_| resource != POLICIES);
        Right { verb, group, resource, namespace, name: scope.filter(|_| resource == NAMESPACES) }
    }
}

/// `granted` is in the order of [`NEEDS`]. A narrow role may be meant, so a gap only warns.
pub(crate) fn judge(granted: &[bool], scope: Option<&str>) -> Finding {
    let place = scope.map_or("across namespaces".into(), |name| format!("in the namespace {name}"));
    let rights = || NEEDS.iter().zip(granted.iter().copied());
    let gaps: Vec<_> = (rights().filter(|(_, is_granted)| !is_granted))
        .map(|(need, _)| format!("{} {}, for {}", need.verb, need.resource, need.cost))
        .collect();
    let finding = if gaps.is_empty() {
        return Finding::ok(format!("you may use every command {place}"));
    } else if rights().any(|(need, is_granted)| is_granted && need.resource == INSTANCES) {
        Finding::new(Verdict::Warning, format!("{place}, you lack:"))
    } else {
        Finding::new(Verdict::Failed, format!("you have no right to instances {place}, and lack:"))
    };
    finding.with_details(gaps).with_remedy(REMEDY)
}
