//! The objects that bear on a verdict: the cluster's if it is asked, and over them the files'.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use kimo_client::{Client, Error};
use kimo_core::admission::{Mutated, Write};
use kimo_core::context::Policies;
use kimo_core::context::schedule::Schedule;
use kimo_core::time::Time;
use kimo_core::{
    ChallengeSet, ChallengeTemplate, Code, Denial, LifecyclePolicy, RuleContext, names, quota,
};
use kube::ResourceExt;
use serde_json::{Value, json};

use super::envelope::ResourceKind;
use crate::commands::listing::warn_of_unreadable;
use crate::commands::policy::{read_labels, read_policies};
use crate::console;
use crate::failure::Failure;
use crate::manifests::quote;

pub(super) type Labels = BTreeMap<String, String>;

/// The API server puts this on every namespace.
const NAME_LABEL: &str = "kubernetes.io/metadata.name";

pub(super) struct Catalog {
    policies: BTreeMap<String, Arc<LifecyclePolicy>>,
    namespaces: BTreeMap<String, Namespace>,
    is_of_cluster: bool,
    pub(super) now: Time,
}

#[derive(Default)]
struct Namespace {
    /// `None` if the Namespace object itself is nowhere to be seen.
    labels: Option<Labels>,
    templates: BTreeMap<String, ChallengeTemplate>,
    template_names: BTreeSet<String>,
    sets: BTreeMap<String, ChallengeSet>,
    /// The names of the sets that list each challenge, or did before a file replaced them.
    sets_by_challenge: BTreeMap<String, BTreeSet<String>>,
}

impl Namespace {
    fn add_template(&mut self, template: ChallengeTemplate) {
        self.template_names.insert(template.name_any());
        self.templates.insert(template.name_any(), template);
    }

    fn add_set(&mut self, set: ChallengeSet) {
        for challenge in &set.spec.challenges {
            self.sets_by_challenge.entry(challenge.clone()).or_default().insert(set.name_any());
        }
        self.sets.insert(set.name_any(), set);
    }

    fn sets_of(&self, challenge: &str) -> impl Iterator<Item = &ChallengeSet> {
        let names = self.sets_by_challenge.get(challenge).into_iter().flatten();
        names.filter_map(|name| self.sets.get(name))
    }
}

impl Catalog {
    pub(super) fn empty(now: Time) -> Self {
        Self { policies: BTreeMap::new(), namespaces: BTreeMap::new(), is_of_cluster: false, now }
    }

    /// The cluster's policies, and what it has in these namespaces.
    pub(super) async fn of_cluster(
        client: &Client,
        names: BTreeSet<&str>,
    ) -> Result<Self, Failure> {
        let policies = read_policies(client).await?;
        warn_of_unreadable(&policies.unreadable);
        let mut catalog = Self { is_of_cluster: true, ..Self::empty(chrono::Utc::now()) };
        catalog.policies = policies.items.into_iter().map(|p| (p.name_any(), p.into())).collect();
        for name in names.into_iter().filter(|name| names::is_object_name(name)) {
            let labels = match read_labels(client, name).await {
                // The files may create it.
                Err(Failure::Advised {
                    error: Error::Refused { code: Code::NotFound, .. },
                    ..
                }) => continue,
                other => Some(other?),
            };
            let templates = console::wait_for(client.templates(Some(name))).await?;
            let sets = console::wait_for(client.sets(Some(name))).await?;
            warn_of_unreadable(&[templates.value.unreadable, sets.value.unreadable].concat());
            catalog.now = sets.now;
            let known = catalog.namespace(name);
            known.labels = labels;
            templates.value.items.into_iter().for_each(|it| known.add_template(it));
            sets.value.items.into_iter().for_each(|it| known.add_set(it));
        }
        Ok(catalog)
    }

    /// Adds labels to a namespace. As in an apply, those that it already has stay.
    pub(super) fn label(&mut self, namespace: &str, labels: Labels) {
        self.namespace(namespace).labels.get_or_insert_default().extend(labels);
    }

    /// What both webhooks make of creating `object`.
    pub(super) fn admit(&self, namespace: &str, object: &Value) -> Result<Mutated, Denial> {
        let write = Write::new(object, None);
        let unknown = Namespace::default();
        let known = self.namespaces.get(namespace).unwrap_or(&unknown);
        let challenge = write.template_ref().unwrap_or_default();
        let policies = self.policies_of(namespace);
        let schedule = Schedule::of(challenge, known.sets_of(challenge), self.now);
        let ctx = RuleContext::status_only()
            .with_template_names(&known.template_names)
            .with_template(known.templates.get(challenge))
            .with_policies(&policies)
            .with_schedule(&schedule);

        let mut stamped = write.mutate(ctx, self.now)?;
        let write = Write::new(&stamped.object, None);
        stamped.warnings.extend(write.validate(ctx, self.now)?);
        // No file says which instances are live, so none is counted.
        let waits = write.quota_key().map(|quota_key| quota::warnings(&quota_key, ctx, 0, &[]));
        stamped.warnings.extend(waits.into_iter().flatten());
        Ok(stamped)
    }

    /// Lets an object that was admitted bear on those that follow.
    pub(super) fn store(&mut self, kind: ResourceKind, namespace: &str, stamped: &Value) {
        let Some(name) = stamped["metadata"]["name"].as_str().map(str::to_owned) else { return };
        let spec = Some(&stamped["spec"]).filter(|spec| !spec.is_null());
        let object = json!({"metadata": {"name": name}, "spec": spec.unwrap_or(&json!({}))});
        // Admission has decoded it once already, so this does not fail.
        match kind {
            ResourceKind::Policy => self.policies.extend(Some(name).zip(decode(&object))),
            ResourceKind::Template if let Some(it) = decode(&object) => {
                self.namespace(namespace).add_template(it);
            }
            ResourceKind::Set if let Some(it) = decode(&object) => {
                self.namespace(namespace).add_set(it);
            }
            _ => {}
        }
    }

    /// Why the verdicts in a namespace that is nowhere to be seen may not be the cluster's.
    pub(super) fn doubt_about(&self, namespace: &str) -> Option<String> {
        if self.namespaces.get(namespace).is_some_and(|known| known.labels.is_some()) {
            return None;
        }
        let name = quote(namespace);
        if self.is_of_cluster {
            return Some(format!("the namespace {name} is in neither the files nor the cluster"));
        }
        let (policy, _) = self.policies.iter().find(|(_, policy)| {
            policy.spec.namespace_selector.as_ref().is_some_and(|selector| {
                let keys = selector.match_labels.iter().flat_map(BTreeMap::keys);
                let more = selector.match_expressions.iter().flatten().map(|rule| &rule.key);
                keys.chain(more).any(|key| key != NAME_LABEL)
            })
        })?;
        Some(format!(
            "the namespace {name} is taken to have no labels, by which policy {} selects; add its \
             Namespace to the files, or use --cluster",
            quote(policy),
        ))
    }

    /// Whether some policy is about this other kind, or with `None` about any.
    pub(super) fn names_kind(&self, kind: Option<&str>) -> bool {
        let mut named = self.policies.values().flat_map(|policy| &policy.spec.kinds);
        named.any(|it| kind.is_none_or(|kind| it == kind))
    }

    pub(super) fn policies_of_kind(&self, kind: &str, labels: &Labels) -> Policies {
        Policies::of_kind(kind, self.policies.values().cloned(), labels)
    }

    fn policies_of(&self, namespace: &str) -> Policies {
        Policies::of(self.policies.values().cloned(), &self.labels_of(namespace))
    }

    pub(super) fn labels_of(&self, namespace: &str) -> Labels {
        let known = self.namespaces.get(namespace);
        let mut labels = known.and_then(|known| known.labels.clone()).unwrap_or_default();
        labels.insert(NAME_LABEL.to_owned(), namespace.to_owned());
        labels
    }

    fn namespace(&mut self, name: &str) -> &mut Namespace {
        self.namespaces.entry(name.to_owned()).or_default()
    }
}

fn decode<K: serde::de::DeserializeOwned>(object: &Value) -> Option<K> {
    K::deserialize(object).ok()
}
