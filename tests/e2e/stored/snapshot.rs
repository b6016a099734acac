//! A cluster's objects as files: one for each resource, with one object on each line.

use std::fs;
use std::path::Path;

use chrono::{NaiveDateTime, TimeDelta};
use k8s_openapi::ByteString;
use kimo_core::time::{self, Time};
use serde_json::{Value, json};

use super::{NAMESPACE, SYSTEM};
use crate::fixture::{Sandbox, from_now};

/// Each resource that is captured, and its folder under `/registry` in etcd.
const RESOURCES: [(&str, &str); 13] = [
    ("lifecyclepolicies", "kimo.kimo.io/lifecyclepolicies"),
    ("challengetemplates", "kimo.kimo.io/challengetemplates"),
    ("challengesets", "kimo.kimo.io/challengesets"),
    ("challengeinstances", "kimo.kimo.io/challengeinstances"),
    ("configmaps", "configmaps"),
    ("secrets", "secrets"),
    ("networkpolicies", "networkpolicies"),
    ("services", "services/specs"),
    ("ingresses", "ingress"),
    ("ingressroutetcps", "traefik.io/ingressroutetcps"),
    ("deployments", "deployments"),
    ("replicasets", "replicasets"),
    ("pods", "pods"),
];
const TAKEN_AT: &str = "taken-at";
/// An RFC 3339 time, up to its whole seconds.
const TIME_FORMAT: &str = "%Y-%m-%dT%H:%M:%S";
const TIME_LENGTH: usize = "2027-03-01T18:00:00".len();

pub(super) struct Snapshot {
    pub(super) taken_at: Time,
    /// In the order of [`RESOURCES`].
    resources: Vec<Vec<Value>>,
}

impl Snapshot {
    /// Reads the policies, and what is in the instances' namespace and in KIMO's own.
    pub(super) async fn take(sandbox: &Sandbox) -> Self {
        let (taken_at, mut resources) = (from_now(0), Vec::new());
        for (resource, _) in RESOURCES {
            let line = ["get", resource, "-A", "--output=json", "--show-managed-fields"];
            let list = sandbox.kubectl().stdout(line).await.unwrap();
            let mut list: Value = serde_json::from_str(&list).unwrap();
            let mut objects: Vec<Value> = serde_json::from_value(list["items"].take()).unwrap();
            objects.retain(|object| {
                let namespace = object["metadata"]["namespace"].as_str();
                matches!(namespace, None | Some(NAMESPACE | SYSTEM))
                    && object["metadata"]["name"] != "kube-root-ca.crt"
            });
            for object in &mut objects {
                object["metadata"].as_object_mut().unwrap().remove("resourceVersion");
            }
            resources.push(objects);
        }
        Self { taken_at, resources }
    }

    pub(super) fn write(&self, folder: &Path) {
        fs::create_dir(folder).expect("a capture needs a folder that does not exist yet");
        fs::write(folder.join(TAKEN_AT), time::format(self.taken_at) + "\n").unwrap();
        for ((resource, _), objects) in RESOURCES.iter().zip(&self.resources) {
            let lines: String = objects.iter().map(|object| object.to_string() + "\n").collect();
            fs::write(folder.join(format!("{resource}.jsonl")), lines).unwrap();
        }
    }

    /// Reads a folder, and moves every time in it forward as if it had been written just now.
    pub(super) fn read(folder: &Path) -> Self {
        let written_at = fs::read_to_string(folder.join(TAKEN_AT)).unwrap();
        let taken_at = from_now(0);
        let age = taken_at - time::parse(written_at.trim()).unwrap();
        let resources = RESOURCES.map(|(resource, _)| {
            let file = folder.join(format!("{resource}.jsonl"));
            // A version that is older than a resource has no file for it.
            let text =
                if file.exists() { fs::read_to_string(file).unwrap() } else { String::new() };
            shift_times(text, age).lines().map(|it| serde_json::from_str(it).unwrap()).collect()
        });
        Self { taken_at, resources: resources.into() }
    }

    /// Writes the objects into etcd. Created through the API server they would get another UID,
    /// creation time, generation and field manager, as after a restore and unlike after an upgrade.
    pub(super) async fn load(&self, sandbox: &Sandbox) {
        let url = format!("{}/v3/kv/put", sandbox.cluster.control_plane().etcd_url());
        let http = reqwest::Client::builder().no_proxy().build().unwrap();
        for ((_, folder), objects) in RESOURCES.iter().zip(&self.resources) {
            for object in objects {
                let path = ["namespace", "name"].map(|field| object["metadata"][field].as_str());
                let path: Vec<_> = path.into_iter().flatten().collect();
                let key = format!("/registry/{folder}/{}", path.join("/"));
                let [key, value] = [key, object.to_string()].map(|it| ByteString(it.into()));
                let put = http.post(&url).body(json!({"key": key, "value": value}).to_string());
                put.send().await.unwrap().error_for_status().unwrap();
            }
        }
    }

    pub(super) fn objects(&self) -> impl Iterator<Item = &Value> {
        self.resources.iter().flatten()
    }

    pub(super) fn of_kind(&self, kind: &str) -> impl Iterator<Item = &Value> {
        self.objects().filter(move |object| object["kind"] == kind)
    }

    #[track_caller]
    pub(super) fn named(&self, kind: &str, name: &str) -> &Value {
        let found = self.objects().find(|it| it["kind"] == kind && it["metadata"]["name"] == name);
        found.unwrap_or_else(|| panic!("there is no {kind} {name}"))
    }
}

/// Goes by the text, so that it reaches the times inside annotations and ledgers too.
fn shift_times(mut text: String, by: TimeDelta) -> String {
    let starts = text.match_indices('T').filter_map(|(at, _)| at.checked_sub("2027-03-01".len()));
    for start in starts.collect::<Vec<_>>() {
        let range = start..start + TIME_LENGTH;
        if let Some(candidate) = text.get(range.clone())
            && let Ok(time) = NaiveDateTime::parse_from_str(candidate, TIME_FORMAT)
        {
            text.replace_range(range, &(time + by).format(TIME_FORMAT).to_string());
        }
    }
    text
}
