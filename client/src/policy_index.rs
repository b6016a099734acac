//! Which policies apply where.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use kimo_core::context::Policies;
use kimo_core::{LifecyclePolicy, marks};
use kube::api::ObjectMeta;

use crate::{Client, Error};

type Labels = BTreeMap<String, String>;

/// The cluster's policies, and the labels of the namespaces that they are asked about.
#[derive(Clone, Debug, Default)]
pub struct PolicyIndex {
    all: Vec<Arc<LifecyclePolicy>>,
    labels: BTreeMap<String, Labels>,
}

impl PolicyIndex {
    /// Joins policies and the labels of namespaces. Any other namespace is taken to have none.
    pub fn new(all: Vec<LifecyclePolicy>, labels: BTreeMap<String, Labels>) -> Self {
        Self { all: all.into_iter().map(Arc::new).collect(), labels }
    }

    /// The namespaces whose labels it has.
    pub fn namespaces(&self) -> impl Iterator<Item = &str> {
        self.labels.keys().map(String::as_str)
    }

    /// Every kind that some policy names.
    pub fn kinds(&self) -> BTreeSet<&str> {
        self.all.iter().flat_map(|policy| &policy.spec.kinds).map(String::as_str).collect()
    }

    /// The policies for the templates and instances of a namespace.
    pub fn of(&self, namespace: &str) -> Policies {
        Policies::of(self.all.iter().cloned(), self.labels_of(namespace))
    }

    /// The policies for other kinds that select a namespace, by kind.
    pub fn of_kinds(&self, namespace: &str) -> Vec<(&str, Policies)> {
        let labels = self.labels_of(namespace);
        let of = |kind| (kind, Policies::of_kind(kind, self.all.iter().cloned(), labels));
        self.kinds()
            .into_iter()
            .map(of)
            .filter(|(_, found)| found.iter().next().is_some())
            .collect()
    }

    /// The policies for one object of `kind`.
    pub fn of_object(&self, kind: &str, meta: &ObjectMeta) -> Policies {
        let labels = match &meta.labels {
            Some(own) if kind == marks::NAMESPACES => own,
            _ => self.labels_of(meta.namespace.as_deref().unwrap_or_default()),
        };
        Policies::of_kind(kind, self.all.iter().cloned(), labels)
    }

    fn labels_of(&self, namespace: &str) -> &Labels {
        static NONE: Labels = Labels::new();
        self.labels.get(namespace).unwrap_or(&NONE)
    }
}

impl Client {
    /// Reads the policies, and if there are any, the labels of one namespace or of all.
    pub async fn policy_index(&self, namespace: Option<&str>) -> Result<PolicyIndex, Error> {
        let all = self.policies().await?.value.items;
        let labels = match namespace {
            _ if all.is_empty() => Ok(BTreeMap::new()),
            Some(name) => {
                let reply = self.namespace_labels(name).await;
                reply.map(|reply| [(name.to_owned(), reply.value)].into())
            }
            None => self.labels_by_namespace().await.map(|reply| reply.value),
        };
        let needs_labels = all.iter().any(|policy| policy.spec.namespace_selector.is_some());
        Ok(PolicyIndex::new(all, if needs_labels { labels? } else { labels.unwrap_or_default() }))
    }
}
