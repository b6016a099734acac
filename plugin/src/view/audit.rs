//! What breaks today's policies.

use std::collections::{BTreeMap, BTreeSet};

use kimo_core::context::Policies;
use kimo_core::policy::{self, FIX_GRACE_PERIOD, Fix, Violation};
use kimo_core::time::Time;
use kimo_core::{ChallengeInstance, ChallengeTemplate, RuleContext};
use kube::Resource;
use serde_json::json;

use super::batch::counted;
use super::violation::problem;
use super::{change, table, text};
use crate::marked::MarkedObject;

const HEADINGS: [&str; 6] = ["NAMESPACE", "KIND", "NAME", "LIMIT", "MODE", "PROBLEM"];
/// One long team name must not push every problem off the screen.
const TEAM_COLUMNS: usize = 24;

/// The outcome of an audit.
#[derive(Default)]
pub(crate) struct Report<'a> {
    findings: Vec<Finding<'a>>,
    templates: usize,
    instances: usize,
    /// How many objects of other kinds were checked, if a policy names any such kind.
    objects: Option<usize>,
    /// The objects whose marks are ignored. That breaks no policy.
    ignored: Vec<&'a MarkedObject<'a>>,
}

pub(crate) struct Finding<'a> {
    /// Empty for a cluster-wide object.
    pub(crate) namespace: &'a str,
    pub(crate) subject: Subject<'a>,
    pub(crate) name: &'a str,
    pub(crate) violation: Violation,
}

/// What breaks a policy.
#[derive(Clone, Copy)]
pub(crate) enum Subject<'a> {
    Template,
    Instance(&'a ChallengeInstance, Option<&'a ChallengeTemplate>),
    Team,
    Object(&'a MarkedObject<'a>),
}

impl Subject<'_> {
    fn kind(self) -> String {
        match self {
            Self::Template => "template".to_owned(),
            Self::Instance(..) => "instance".to_owned(),
            Self::Team => "team".to_owned(),
            Self::Object(object) => object.resource.id(),
        }
    }
}

impl<'a> Report<'a> {
    /// Judges the objects in each of `namespaces` by the policies that apply there.
    pub(crate) fn of(
        namespaces: impl IntoIterator<Item = (&'a str, Policies)>,
        templates: &'a [ChallengeTemplate],
        instances: &'a [ChallengeInstance],
        now: Time,
    ) -> Self {
        let (mut templates, mut instances) = (by_namespace(templates), by_namespace(instances));
        let mut report = Self::default();
        for (namespace, policies) in namespaces {
            let templates = templates.remove(namespace).unwrap_or_default();
            let instances = instances.remove(namespace).unwrap_or_default();
            let ctx = RuleContext::status_only().with_policies(&policies);
            for (name, template) in &templates {
                report.add(
                    namespace,
                    Subject::Template,
                    name,
                    policy::audit_template(template, ctx),
                );
            }
            for (name, instance) in &instances {
                let template = templates.get(instance.spec.template_ref.as_str()).copied();
                let violations = policy::audit_instance(instance, ctx.with_template(template), now);
                report.add(namespace, Subject::Instance(instance, template), name, violations);
            }
            for (team, violation) in policy::audit_teams(instances.values().copied(), ctx) {
                report.add(namespace, Subject::Team, team, [violation]);
            }
            report.templates += templates.len();
            report.instances += instances.len();
        }
        report
    }

    /// Adds the `notable` ones among `checked` objects of other kinds.
    pub(crate) fn add_objects(&mut self, notable: &'a [MarkedObject<'a>], checked: usize) {
        self.objects = Some(checked);
        for object in notable {
            let at = object.at();
            self.add(at.namespace, Subject::Object(object), at.name, object.violations.clone());
            self.ignored.extend(object.ignored.as_ref().map(|_| object));
        }
    }

    pub(crate) fn findings(&self) -> &[Finding<'a>] {
        &self.findings
    }

    pub(crate) fn is_clean(&self) -> bool {
        self.findings.is_empty()
    }

    /// A row for each violation and each ignored mark. With none, there are no headings either.
    pub(crate) fn render(&self, with_namespace: bool) -> String {
        let rows = self
            .findings
            .iter()
            .map(Finding::row)
            .chain(self.ignored.iter().copied().map(ignored_row));
        let rows: Vec<_> = rows.collect();
        let headings = (!rows.is_empty()).then(|| HEADINGS.map(str::to_owned));
        let all = headings.into_iter().chain(rows);
        table::render(all.map(|row| row.into_iter().skip(usize::from(!with_namespace)).collect()))
    }

    pub(crate) fn json(&self) -> String {
        let findings =
            self.findings.iter().map(|Finding { namespace, subject, name, violation }| {
                let (namespace, kind) =
                    (Some(namespace).filter(|it| !it.is_empty()), subject.kind());
                json!({
                    "namespace": namespace, "kind": kind, "name": name, "policy": violation.policy,
                    "mode": violation.mode, "limit": violation.limit, "message": problem(violation),
                })
            });
        let mut report = json!({
            "checked": {"templates": self.templates, "instances": self.instances},
            "findings": findings.collect::<Vec<_>>(),
        });
        if let Some(count) = self.objects {
            let ignored = self.ignored.iter().map(|it| {
                let (meta, kind) = (&it.meta, it.resource.id());
                json!({"namespace": meta.namespace, "kind": kind, "name": meta.name, "message": it.ignored})
            });
            report["checked"]["objects"] = json!(count);
            report["ignored"] = ignored.collect();
        }
        super::json::render(&report)
    }

    /// How much was found, in how much.
    pub(crate) fn summary(&self) -> String {
        let culprits: BTreeSet<_> = self
            .findings
            .iter()
            .map(|found| (found.namespace, found.subject.kind(), found.name))
            .collect();
        let verdict = match culprits.len() {
            0 => "Nothing breaks".to_owned(),
            1 => "1 object breaks".to_owned(),
            many => format!("{many} objects break"),
        };
        let (templates, instances) =
            (counted(self.templates, "template"), counted(self.instances, "instance"));
        let checked = match self.objects {
            Some(count) => {
                format!("{templates}, {instances} and {}", counted(count, "other object"))
            }
            None => format!("{templates} and {instances}"),
        };
        format!("{verdict} today's policies (checked {checked})")
    }

    fn add(
        &mut self,
        namespace: &'a str,
        subject: Subject<'a>,
        name: &'a str,
        violations: impl IntoIterator<Item = Violation>,
    ) {
        let finding = |violation| Finding { namespace, subject, name, violation };
        self.findings.extend(violations.into_iter().map(finding));
    }
}

impl Finding<'_> {
    /// Its kind and its name, for a sentence.
    pub(crate) fn label(&self, with_namespace: bool) -> String {
        let (kind, name) = (self.subject.kind(), self.name);
        match self.namespace {
            namespace if with_namespace && !namespace.is_empty() => {
                format!("{kind} {namespace}/{name}")
            }
            _ => format!("{kind} {name}"),
        }
    }

    fn row(&self) -> [String; 6] {
        let Self { namespace, subject, name, violation } = self;
        let name =
            if matches!(subject, Subject::Team) { &text::clip(name, TEAM_COLUMNS) } else { *name };
        cells([
            namespace,
            &subject.kind(),
            name,
            violation.limit,
            violation.mode.as_str(),
            &problem(violation),
        ])
    }
}

fn ignored_row(object: &MarkedObject) -> [String; 6] {
    let problem = format!("its mark is ignored: {}", object.ignored.as_deref().unwrap_or_default());
    cells([object.at().namespace, &object.resource.id(), object.at().name, "", "", &problem])
}

fn cells(row: [&str; 6]) -> [String; 6] {
    row.map(|cell| if cell.is_empty() { "-" } else { cell }.to_owned())
}

/// One line on what `--fix` would do.
pub(crate) fn proposal(label: &str, fix: Fix, now: Time) -> String {
    let line = format!("To shorten {label}: {}", change::movement(fix.from, Some(fix.to), now));
    if fix.is_grace {
        return format!(
            "{line}; the policy allows less, but it gets {} from now",
            text::span(FIX_GRACE_PERIOD)
        );
    }
    line
}

/// `objects` by their namespace, and then by their name.
fn by_namespace<K: Resource>(objects: &[K]) -> BTreeMap<&str, BTreeMap<&str, &K>> {
    let mut index = BTreeMap::<_, BTreeMap<_, _>>::new();
    for object in objects {
        let [namespace, name] = [&object.meta().namespace, &object.meta().name]
            .map(|text| text.as_deref().unwrap_or_default());
        index.entry(namespace).or_default().insert(name, object);
    }
    index
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use insta::assert_snapshot;
    use serde_json::{Value, from_value};

    use super::*;

    /// An audit as text and as JSON. The namespace `ctf` has policies, and `free` has none.
    fn audit(namespaces: &[&'static str]) -> (String, Value) {
        let policies: Vec<_> = from_value(json!([
            {"metadata": {"name": "base"}, "spec": {
                "limits": {"minTTL": "5m", "maxLifetime": "4h", "maxInstancesPerTeam": 1},
            }},
            {"metadata": {"name": "trial"}, "spec": {"mode": "Warn", "limits": {"minTTL": "10m"}}},
        ]))
        .unwrap();
        let templates = [("ctf", "web", "10h"), ("ctf", "pwn", "1h"), ("free", "pwn", "0s")].map(
            |(namespace, name, ttl)| {
                let metadata = json!({"namespace": namespace, "name": name});
                from_value(json!({"metadata": metadata, "spec": {"ttl": ttl}})).unwrap()
            },
        );
        let team = "Équipe\n\u{1b}[2J with a very long name";
        let instances = [
            ("long", "Running", json!({"templateRef": "web", "team": team})),
            ("fine", "Running", json!({"templateRef": "pwn", "team": team})),
            ("short", "Pending", json!({"templateRef": "pwn", "team": "b", "ttlOverride": "1m"})),
            ("ended", "Expired", json!({"templateRef": "web", "team": team})),
        ]
        .map(|(name, phase, spec)| {
            let metadata = json!({"namespace": "ctf", "name": name});
            from_value(json!({"metadata": metadata, "spec": spec, "status": {"phase": phase}}))
                .unwrap()
        });
        let namespaces = namespaces.iter().map(|&name| {
            let applying = policies.iter().filter(|_| name == "ctf").cloned().map(Arc::new);
            (name, Policies::of(applying, &BTreeMap::new()))
        });
        let now = kimo_core::time::parse("2027-01-15T08:00:00Z").unwrap();
        let report = Report::of(namespaces, &templates, &instances, now);
        (report.render(true) + &report.summary(), serde_json::from_str(&report.json()).unwrap())
    }

    #[test]
    fn each_violation_has_a_row() {
        assert_snapshot!("table", audit(&["ctf", "free"]).0);
    }

    #[test]
    fn a_clean_audit_has_no_table_and_says_what_it_checked() {
        assert_eq!(
            audit(&["free"]).0,
            "Nothing breaks today's policies (checked 1 template and 0 instances)"
        );
    }

    #[test]
    fn json_has_whole_names() {
        let (_, mut parsed) = audit(&["ctf"]);
        parsed.sort_all_objects();
        assert_snapshot!("json", format!("{parsed:#}"));
    }
}
