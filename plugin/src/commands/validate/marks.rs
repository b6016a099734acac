//! Judging the marks on objects of kinds that are not KIMO's.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use kimo_client::{Client, Discovery, Error};
use kimo_core::context::Requester;
use kimo_core::keys::{EXPIRES_AT_MARK, TTL_MARK};
use kimo_core::marks::{NAMESPACES, Write};
use kimo_core::{Code, names};
use kube::core::{ApiResource, GroupVersionKind, ObjectMeta};
use serde_json::Value;

use super::catalog::{Catalog, Labels};
use super::envelope::{EnvelopeError, NOT_TEXT};
use super::review::Document;
use crate::background::Installation;
use crate::commands::policy::read_labels;
use crate::console;
use crate::failure::Failure;
use crate::view::validation::{Finding, Severity};

const MARKS: [&str; 2] = [TTL_MARK, EXPIRES_AT_MARK];
/// With no cluster to ask, these kinds and those that start with `Cluster` are in no namespace.
const CLUSTER_WIDE: [&str; 5] =
    ["Namespace", "PersistentVolume", "CustomResourceDefinition", "StorageClass", "PriorityClass"];

pub(super) struct MarkReview<'a> {
    catalog: &'a Catalog,
    client: Option<&'a Client>,
    discovery: Discovery,
    home: String,
    /// The labels of the cluster's namespaces, as far as they have been read.
    labels: BTreeMap<String, Labels>,
}

/// Whether a document needs a verdict even if no policy is about its kind.
pub(super) fn is_marked(document: &Document) -> bool {
    MARKS.iter().any(|key| !document.manifest.object["metadata"]["annotations"][key].is_null())
}

impl<'a> MarkReview<'a> {
    pub(super) async fn new(
        catalog: &'a Catalog,
        client: Option<&'a Client>,
    ) -> Result<Self, Failure> {
        let (discovery, home) = match client {
            Some(client) => (
                console::wait_for(client.discover()).await?,
                Installation::read(client).await.home().to_owned(),
            ),
            None => (Discovery::default(), names::SYSTEM_NAMESPACE.to_owned()),
        };
        Ok(Self { catalog, client, discovery, home, labels: BTreeMap::new() })
    }

    /// The findings for a document, or `None` if neither a mark nor a policy makes it KIMO's business.
    pub(super) async fn judge(
        &mut self,
        document: &mut Document,
    ) -> Result<Option<Vec<Finding>>, Failure> {
        let (kind, is_namespaced) = self.kind_of(&document.manifest.object);
        let is_named = self.catalog.names_kind(Some(&kind));
        if !is_named && !is_marked(document) {
            return Ok(None);
        }
        document.subject.namespace.take_if(|_| !is_namespaced);
        let meta = metadata(document);
        let labels = match (&meta.namespace, &meta.name) {
            (Some(namespace), _) if is_named => self.labels_of(namespace).await?,
            (None, Some(name)) if is_named && kind == NAMESPACES => self.labels_of(name).await?,
            _ => Labels::new(),
        };
        let policies = self.catalog.policies_of_kind(&kind, &labels);
        if policies.iter().next().is_none() && !is_marked(document) {
            return Ok(None);
        }

        let annotations = &document.manifest.object["metadata"]["annotations"];
        let is_text = |key: &&str| annotations[key].is_null() || annotations[key].is_string();
        if let Some(key) = MARKS.into_iter().find(|key| !is_text(key)) {
            return Ok(Some(vec![document.rejection(EnvelopeError::new(field(key), NOT_TEXT))]));
        }
        let requester = Requester::default();
        let write = Write {
            kind: &kind,
            home: &self.home,
            meta: &meta,
            old: None,
            requester,
            manager: None,
        };
        let mark =
            field(MARKS.into_iter().find(|key| !annotations[key].is_null()).unwrap_or(TTL_MARK));
        Ok(Some(match write.review(&policies, self.catalog.now) {
            Ok(warnings) => {
                let finding = |text| document.finding(Severity::Warning, Some(&mark), text);
                warnings.into_iter().map(finding).collect()
            }
            Err(denial) => denial
                .errors()
                .iter()
                .map(|it| document.error(it.code, &mark, it.to_string()))
                .collect(),
        }))
    }

    /// The kind as policies spell it, and whether it is namespaced. What the cluster does not tell is guessed.
    fn kind_of(&self, object: &Value) -> (String, bool) {
        let [version, kind] =
            ["apiVersion", "kind"].map(|key| object[key].as_str().unwrap_or_default());
        let (group, version) = version.split_once('/').unwrap_or(("", version));
        if let Some(resource) = self.discovery.by_kind(group, kind) {
            return (resource.id(), resource.is_namespaced);
        }
        let plural = ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind)).plural;
        let id = if group.is_empty() { plural } else { format!("{plural}.{group}") };
        (id, !CLUSTER_WIDE.contains(&kind) && !kind.starts_with("Cluster"))
    }

    /// The labels that a namespace has in the cluster, and over them those in the files.
    async fn labels_of(&mut self, namespace: &str) -> Result<Labels, Failure> {
        if let Some(client) = self.client.filter(|_| names::is_object_name(namespace))
            && let Entry::Vacant(entry) = self.labels.entry(namespace.to_owned())
        {
            entry.insert(match read_labels(client, namespace).await {
                // The files may create it.
                Err(Failure::Advised {
                    error: Error::Refused { code: Code::NotFound, .. },
                    ..
                }) => Labels::new(),
                other => other?,
            });
        }
        let mut labels = self.labels.get(namespace).cloned().unwrap_or_default();
        labels.extend(self.catalog.labels_of(namespace));
        Ok(labels)
    }
}

fn field(key: &str) -> String {
    format!("metadata.annotations.{key}")
}

/// What the rules read of the metadata. Other faults in it are not KIMO's to report.
fn metadata(document: &Document) -> ObjectMeta {
    let meta = &document.manifest.object["metadata"];
    let texts = |key: &str| {
        let entries = meta[key].as_object()?.iter();
        Some(
            entries
                .filter_map(|(key, value)| Some((key.clone(), value.as_str()?.to_owned())))
                .collect(),
        )
    };
    ObjectMeta {
        name: document.subject.name.clone(),
        namespace: document.subject.namespace.clone(),
        labels: texts("labels"),
        annotations: texts("annotations"),
        owner_references: serde_json::from_value(meta["ownerReferences"].clone()).ok(),
        ..ObjectMeta::default()
    }
}
