//! What a workload was made from, and how that differs from its template, files and flag today.
//!
//! The record is an annotation that reads `PATH=HASH,PATH=HASH`. Running workloads store it, so a new
//! formula would make them all look outdated. It never causes a restart.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::PodSpec;
use serde_json::{Value, json};

use super::child::Child;
use super::{flag, pod_spec, volumes};
use crate::resources::defaults::CONTAINER_NAME;
use crate::resources::{ChallengeInstance, Container, RestartPolicy, TemplateSpec};
use crate::values::names;

const HASH_DIGITS: usize = 8;
const FLAG: &str = "flag";
/// Each starts the path of an object's version, and is followed by that object's name.
const FLAG_VERSION: &str = "flag: ";
const FILES_VERSION: &str = "files: ";

/// The `resourceVersion` of each object that a template names and that exists. Versions stand in for
/// the data, which the controller does not watch. A hash of a flag would let anyone test guesses.
#[derive(Clone, Debug, Default)]
pub struct SourceVersions {
    /// That of the flag Secret.
    pub flag_secret: Option<String>,
    /// Those of the ConfigMaps, by name.
    pub config_maps: BTreeMap<String, String>,
}

/// What a child is known to have been made from.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Origin {
    /// The text of its annotation.
    Recorded(Box<str>),
    /// The hash of its image, as an earlier release stored no more.
    Image(Box<str>),
}

impl Origin {
    /// What can be told of a workload with no record, which runs `service` or else the first container.
    pub(super) fn of_image(pod: &PodSpec, service: Option<&str>) -> Option<Self> {
        let name = service.unwrap_or(CONTAINER_NAME);
        let image = pod.containers.iter().find(|it| it.name == name)?.image.as_ref()?;
        Some(Self::Image(hash(json!(image)).into()))
    }
}

/// What a child would be made from now.
#[derive(Clone, Copy)]
pub(crate) struct Sources<'a> {
    pub(crate) instance: &'a ChallengeInstance,
    pub(crate) template: &'a TemplateSpec,
    pub(crate) versions: Option<&'a SourceVersions>,
}

/// The hash of each part, by its path. A part that the template leaves out has no entry.
type Parts = BTreeMap<String, String>;

impl Sources<'_> {
    /// The record for the workload of `service`, or with `None` of the first container.
    pub(crate) fn workload_record(self, service: Option<&str>) -> String {
        encode(&self.workload_parts(service))
    }

    /// The record for the instance's flag Secret, which can be older than a repaired workload.
    pub(crate) fn flag_record(self) -> String {
        encode(&self.flag_parts())
    }

    /// The paths of all that has changed since these children were made, in alphabetical order.
    pub(crate) fn changes<'c>(
        self,
        workloads: impl Iterator<Item = &'c Child>,
        flag_secret: Option<&Child>,
    ) -> Vec<String> {
        let mut paths = BTreeSet::new();
        for workload in workloads {
            let service = workload.service.as_deref();
            match &workload.origin {
                Some(Origin::Recorded(record)) => {
                    paths.extend(differences(record, &self.workload_parts(service)));
                }
                Some(Origin::Image(image)) => {
                    let wanted = self.template.members_of(service).next();
                    if wanted.is_none_or(|it| hash(json!(it.container.image)) != **image) {
                        paths.insert(service.map_or("container.image".to_owned(), service_path));
                    }
                }
                None => {}
            }
            // A service that was added has no workload to compare.
            if let (None, Some(network)) = (service, &workload.network_spec) {
                let wanted = self.template.services.iter().map(|it| it.name.as_str());
                let added = wanted.filter(|name| network.services().all(|it| it != *name));
                paths.extend(added.map(service_path));
            }
        }
        if let Some(Origin::Recorded(record)) = flag_secret.and_then(|it| it.origin.as_ref()) {
            let parts = self.flag_parts();
            // The workloads tell of a flag that was added or removed.
            if !record.is_empty() && !parts.is_empty() {
                paths.extend(differences(record, &parts));
            }
        }
        paths.into_iter().collect()
    }

    fn workload_parts(self, service: Option<&str>) -> Parts {
        let template = self.template;
        let mut values = vec![
            ("pod".to_owned(), json!(template.pod)),
            (
                "volumes".to_owned(),
                volumes::shared(template, service).map(|it| json!(it)).collect(),
            ),
        ];
        for member in template.members_of(service) {
            let mut container = without_defaults(member.container);
            if let Some(service) = service {
                values.push((service_path(service), json!(container)));
            } else if member.name == CONTAINER_NAME {
                container.env = pod_spec::env(self.instance, member.container);
                if let Value::Object(fields) = json!(container) {
                    values.extend(
                        fields.into_iter().map(|(key, it)| (format!("container.{key}"), it)),
                    );
                }
                values.push(("egress".to_owned(), json!(template.egress)));
            } else {
                values.push((format!("sidecars.{}", member.name), json!(container)));
            }
            for name in member.container.files.iter().map(|files| &files.config_map) {
                let version = self.versions.and_then(|it| it.config_maps.get(name));
                values.push((format!("{FILES_VERSION}{name}"), json!(version)));
            }
        }
        let mut parts = hashed(values);
        parts.extend(self.flag_parts());
        parts
    }

    /// Empty if no container gets the flag.
    fn flag_parts(self) -> Parts {
        let template = self.template;
        let Some(secret) = template.flag_secret().filter(|_| flag::is_delivered(template)) else {
            return Parts::new();
        };
        let version = self.versions.and_then(|it| it.flag_secret.as_ref());
        hashed(vec![
            (FLAG.to_owned(), json!([secret, template.flag])),
            (format!("{FLAG_VERSION}{secret}"), json!(version)),
        ])
    }
}

fn service_path(name: &str) -> String {
    format!("services.{name}")
}

/// Leaves out what admission stamps, since spelling out a default changes no pod.
fn without_defaults(container: &Container) -> Container {
    let mut plain = container.clone();
    plain.restart_policy.take_if(|_| container.restart() == RestartPolicy::Always);
    plain.unhealthy_threshold.take_if(|count| *count == Container::DEFAULT_UNHEALTHY_THRESHOLD);
    plain
}

fn hashed(values: Vec<(String, Value)>) -> Parts {
    let is_set = |value: &Value| match value {
        Value::Null => false,
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => !fields.is_empty(),
        _ => true,
    };
    values.into_iter().filter(|(_, it)| is_set(it)).map(|(path, it)| (path, hash(it))).collect()
}

fn hash(mut value: Value) -> String {
    value.sort_all_objects();
    let mut digits = names::hash(&value.to_string());
    digits.truncate(HASH_DIGITS);
    digits
}

fn encode(parts: &Parts) -> String {
    parts.iter().map(|(path, hash)| format!("{path}={hash}")).collect::<Vec<_>>().join(",")
}

/// The paths at which `record` and `parts` differ. A version counts only if both have it: an object
/// that is missing has nothing newer to offer.
fn differences(record: &str, parts: &Parts) -> Vec<String> {
    let recorded: BTreeMap<_, _> = record.split(',').filter_map(|it| it.split_once('=')).collect();
    let paths = recorded.keys().copied().chain(parts.keys().map(String::as_str));
    let changed = paths.filter(|path| match (recorded.get(path), parts.get(*path)) {
        (Some(before), Some(now)) => before != now,
        _ => !path.starts_with(FLAG_VERSION) && !path.starts_with(FILES_VERSION),
    });
    changed
        .map(|path| if path.starts_with(FLAG_VERSION) { FLAG } else { path }.to_owned())
        .collect()
}
