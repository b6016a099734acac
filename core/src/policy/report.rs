//! Where one policy applies and what breaks it: its status, and the warnings for whoever writes it.

use std::collections::BTreeMap;
use std::sync::Arc;

use kube::ResourceExt;

use super::limits::{audit_instance, audit_teams, audit_template};
use crate::context::{Policies, RuleContext, selects};
use crate::lifetime::limits::Violation;
use crate::marks::{self, Object, SigningKey};
use crate::resources::{ChallengeInstance, ChallengeTemplate, LifecyclePolicy, PolicyStatus};
use crate::values::cause::Cause;
use crate::values::error::quote;
use crate::values::time::Time;

const LISTED_NAMESPACES: usize = 50;
const LISTED_VIOLATIONS: usize = 5;

type Labels = BTreeMap<String, String>;

/// What has been found about one policy so far.
pub struct Report {
    policy: Arc<LifecyclePolicy>,
    /// The labels of each namespace that it selects.
    namespaces: BTreeMap<String, Arc<Labels>>,
    violations: usize,
    /// The first violations in the order of their texts, so that a status does not flicker.
    examples: Vec<String>,
    kinds_off: Vec<String>,
}

impl Report {
    /// Starts a report, given the name and the labels of every namespace.
    pub fn new(
        policy: Arc<LifecyclePolicy>,
        all: impl IntoIterator<Item = (String, Arc<Labels>)>,
    ) -> Self {
        let namespaces =
            all.into_iter().filter(|(_, labels)| selects(&policy.spec, labels)).collect();
        Self { policy, namespaces, violations: 0, examples: Vec::new(), kinds_off: Vec::new() }
    }

    /// The namespaces whose templates and instances it needs to see.
    pub fn challenge_namespaces(&self) -> Vec<String> {
        self.namespaces.keys().filter(|_| self.policy.spec.kinds.is_empty()).cloned().collect()
    }

    /// Judges the templates and the instances of one namespace.
    pub fn add_challenges(
        &mut self,
        namespace: &str,
        templates: &[Arc<ChallengeTemplate>],
        instances: &[Arc<ChallengeInstance>],
        now: Time,
    ) {
        let Some(labels) = self.namespaces.get(namespace) else { return };
        let policies = Policies::of([Arc::clone(&self.policy)], labels);
        let ctx = RuleContext::status_only().with_policies(&policies);
        let templates: BTreeMap<_, _> = templates.iter().map(|it| (it.name_any(), &**it)).collect();
        for (name, template) in &templates {
            self.add("template", namespace, name, &audit_template(template, ctx));
        }
        for instance in instances {
            let ctx = ctx.with_template(templates.get(&instance.spec.template_ref).copied());
            self.add(
                "instance",
                namespace,
                &instance.name_any(),
                &audit_instance(instance, ctx, now),
            );
        }
        for (team, violation) in audit_teams(instances.iter().map(Arc::as_ref), ctx) {
            self.add("team", namespace, &quote(team), &[violation]);
        }
    }

    /// Judges one object of a kind that the policy names.
    pub fn add_object(
        &mut self,
        (kind, home): (&str, &str),
        (namespace, name): (&str, &str),
        object: &Object,
        key: Option<&SigningKey>,
    ) {
        let labels = match if kind == marks::NAMESPACES { name } else { namespace } {
            "" => Some(Arc::default()),
            place => self.namespaces.get(place).cloned(),
        };
        let Some(labels) = labels else { return };
        let policies = Policies::of_kind(kind, [Arc::clone(&self.policy)], &labels);
        let standing = object.standing(kind, home, key);
        let violations =
            marks::audit((kind, home), (namespace, name), object, &standing, &policies);
        self.add(kind, namespace, name, &violations);
    }

    /// Notes that the policy names a kind that this installation does not watch.
    pub fn add_kind_that_is_off(&mut self, kind: &str) {
        self.kinds_off.push(quote(kind));
    }

    /// The status that the policy should have.
    pub fn status(&self) -> PolicyStatus {
        let message = self.idleness().or_else(|| self.examples.first().cloned());
        PolicyStatus {
            namespaces: self.namespaces.keys().take(LISTED_NAMESPACES).cloned().collect(),
            namespace_count: self.namespaces.len().try_into().unwrap_or(i64::MAX),
            violations: self.violations.try_into().unwrap_or(i64::MAX),
            message: message.map(|text| Cause::new("", text).message),
            observed_generation: self.policy.metadata.generation,
        }
    }

    /// What to tell whoever writes the policy.
    pub fn warnings(&self) -> Vec<String> {
        let existing = self.examples.iter().map(|text| format!("already broken by {text}"));
        let more = Some(self.violations - self.examples.len()).filter(|more| *more > 0);
        let more = more.map(|count| format!("and by {count} more; see kubectl kimo audit -A"));
        self.idleness().into_iter().chain(existing).chain(more).collect()
    }

    /// Why all or part of the policy does nothing.
    fn idleness(&self) -> Option<String> {
        if self.kinds_off.is_empty() {
            return self
                .namespaces
                .is_empty()
                .then(|| "spec.namespaceSelector selects no namespace".to_owned());
        }
        let kinds = self.kinds_off.join(", ");
        Some(format!(
            "spec.kinds has {kinds}, which the chart's expiry.kinds lacks or the cluster does not serve"
        ))
    }

    fn add(&mut self, kind: &str, namespace: &str, name: &str, violations: &[Violation]) {
        let Some(Violation { error, .. }) = violations.first() else { return };
        let place = if namespace.is_empty() { String::new() } else { format!("{namespace}/") };
        self.violations += 1;
        self.examples.push(format!("{kind} {place}{name}: {} {}", error.field, error.problem));
        self.examples.sort();
        self.examples.truncate(LISTED_VIOLATIONS);
    }
}
