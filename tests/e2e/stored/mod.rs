//! The present code opens what earlier versions stored, and disturbs none of it.
//!
//! Each folder here holds one version of the stored format, and is never edited.
//! `docs/internals/testing.md` says how to capture another.

mod capture;
mod snapshot;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::ensure;
use chrono::Utc;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kimo_core::keys::INSTANCE_LABEL;
use kimo_core::names::SYSTEM_NAMESPACE as SYSTEM;
use kimo_core::{ChallengeInstance, time};
use kimo_tests::receiver::{Receiver, Request};
use kimo_tests::{Replica, RestApi, workspace};
use kube::ResourceExt;
use kube::api::{Api, Patch, PatchParams};
use kube::runtime::watcher::Config;
use reqwest::tls::TlsInfo;
use serde_json::{Value, json};

use crate::fixture::{Sandbox, eventually, signal};
use snapshot::Snapshot;

/// It is part of addresses and of the names of ledgers, so it is the same in every run.
const NAMESPACE: &str = "ctf";
/// The times in a certificate cannot be shifted, so it lasts for a century.
const CERT_LIFETIME: &str = "876000h";

#[tokio::test]
async fn what_each_version_stored_opens_unchanged() {
    let entries = fs::read_dir(root()).unwrap().map(|entry| entry.unwrap().path());
    let versions: Vec<_> = entries.filter(|path| path.is_dir()).collect();
    assert!(!versions.is_empty());
    for folder in versions {
        println!("opening {}", folder.display());
        Box::pin(open(&folder)).await;
    }
}

async fn open(folder: &Path) {
    let (sandbox, receiver) = (sandbox().await, Receiver::start().await.unwrap());
    let cluster = &sandbox.cluster;
    // Kubernetes' own controllers would act on a Deployment whose pod is not loaded yet.
    let [.., manager] = cluster.control_plane().servers();
    manager.kill();
    cluster.webhook().kill();
    // Unlike a kill, this frees the Lease.
    signal(cluster.controller(), "TERM");
    eventually(async || {
        ensure!(cluster.controller().pid().is_none(), "the controller still runs");
        Ok(())
    })
    .await;

    let stored = Snapshot::read(folder);
    stored.load(&sandbox).await;
    let address = Patch::Merge(json!({"stringData": {"url": receiver.url()}}));
    let secrets = Api::<Secret>::namespaced(sandbox.client.clone(), SYSTEM);
    secrets.patch("backend", &PatchParams::default(), &address).await.unwrap();
    let mut history = sandbox.record_all::<ChallengeInstance>(Config::default()).await;
    tokio::try_join!(manager.start(), cluster.webhook().start(), cluster.controller().start())
        .unwrap();

    // Each instance passes through admission. Then its status is made stale: the controller
    // writes a status only when it has nothing else left to do for the instance.
    kubectl(&sandbox, "annotate challengeinstances --all example.org/touched=true").await;
    for name in stored.of_kind("ChallengeInstance").map(name_of) {
        sandbox.backdate(name, json!({"observedGeneration": 0})).await;
        let seen = |it: &ChallengeInstance| it.status().observed_generation;
        history.until(|it| it.name_any() == name && seen(it) == Some(0)).await;
        history.until(|it| it.name_any() == name && seen(it) == it.metadata.generation).await;
    }

    let present = Snapshot::take(&sandbox).await;
    assert_same_deadlines_and_addresses(&stored, history.versions());
    assert_same_objects(&stored, &present);
    assert_events_arrive(&stored, &receiver).await;
    assert_flags_are_correct(&stored, &sandbox).await;
    assert_certificate_is_served(&stored, &sandbox).await;
}

fn assert_same_deadlines_and_addresses(stored: &Snapshot, versions: &[ChallengeInstance]) {
    for version in versions {
        let (name, status) = (version.name_any(), json!(version.status));
        let before = &stored.named("ChallengeInstance", &name)["status"];
        assert_eq!(status["expiresAt"], before["expiresAt"], "the deadline of {name}");
        if !has_fallen_due(stored, &name) {
            for field in ["endpoint", "endpoints"] {
                assert_eq!(status[field], before[field], "the {field} of {name}");
            }
        }
    }
}

/// Every object is still the one that was stored, with the same content, and there is no new pod.
fn assert_same_objects(stored: &Snapshot, present: &Snapshot) {
    for before in stored.objects().filter(|object| ledger_in(object).is_none()) {
        let (kind, name) = (before["kind"].as_str().unwrap(), name_of(before));
        let owner = before["metadata"]["labels"][INSTANCE_LABEL].as_str();
        if owner.is_some_and(|owner| has_fallen_due(stored, owner)) {
            continue;
        }
        let (before, after) = (comparable(before), comparable(present.named(kind, name)));
        let content = match kind {
            "Secret" if before["metadata"]["namespace"] == NAMESPACE => Some("/data"),
            "Secret" | "ChallengeInstance" => None,
            _ => Some("/spec"),
        };
        for field in ["/metadata/uid", "/metadata/deletionTimestamp"].into_iter().chain(content) {
            assert_eq!(after.pointer(field), before.pointer(field), "{field} of {kind} {name}");
        }
    }
    for pod in present.of_kind("Pod") {
        let uid = &pod["metadata"]["uid"];
        let is_stored = stored.of_kind("Pod").any(|it| it["metadata"]["uid"] == *uid);
        assert!(is_stored, "the pod {} is new", name_of(pod));
    }
}

/// The object without its rules for DNS, which the controller brings up to date and which disturb no
/// pod, and without the empty timestamp that Kubernetes before 1.34 prints in a pod template.
fn comparable(object: &Value) -> Value {
    let mut object = object.clone();
    if let Some(Value::Object(metadata)) = object.pointer_mut("/spec/template/metadata") {
        metadata.remove("creationTimestamp");
    }
    if let Some(Value::Array(rules)) = object.pointer_mut("/spec/egress") {
        let is_dns = |rule: &Value| matches!(rule["ports"][0]["port"].as_u64(), Some(53 | 5353));
        let had_dns = rules.iter().any(is_dns);
        rules.retain(|rule| !is_dns(rule));
        rules.push(json!({"dns": had_dns}));
    }
    object
}

async fn assert_events_arrive(stored: &Snapshot, receiver: &Receiver) {
    let owed = undelivered(stored);
    assert!(!owed.is_empty());
    let has_all = |all: &[Request]| {
        owed.iter().all(|event| all.iter().any(|request| request.event()["id"] == event["id"]))
    };
    let requests = receiver.wait_until(has_all).await.unwrap();
    let is_extension = |request: &Request| request.event()["type"] == "instance.extended";
    assert!(!requests.iter().any(is_extension), "no deadline has moved");
    for instance in owed.iter().map(|event| &event["instance"]) {
        let expected: Vec<_> = owed.iter().filter(|it| it["instance"] == *instance).collect();
        let events = requests.iter().map(Request::event);
        let mut arrived: Vec<_> = events.filter(|it| it["instance"] == *instance).collect();
        arrived.dedup();
        for (arrived, expected) in arrived.iter().zip(expected) {
            // A later version may add keys.
            for (key, value) in expected.as_object().unwrap() {
                assert_eq!(arrived[key], *value, "{key} of {expected}");
            }
        }
    }
}

/// The flag that each pod holds is still correct for its team.
async fn assert_flags_are_correct(stored: &Snapshot, sandbox: &Sandbox) {
    let binding = "--clusterrole=kimo-api-flags --serviceaccount=kimo-system:kimo-api";
    kubectl(sandbox, &format!("create rolebinding api {binding}")).await;
    let api = sandbox.cluster.start_api(NAMESPACE).await.unwrap();
    let http = reqwest::Client::builder().no_proxy().build().unwrap();
    let mut verified = 0;
    for pod in stored.of_kind("Pod") {
        let mut env = pod["spec"]["containers"][0]["env"].as_array().into_iter().flatten();
        let Some(variable) = env.find(|variable| variable["name"] == "FLAG") else { continue };
        let source = &variable["valueFrom"]["secretKeyRef"];
        let secret = stored.named("Secret", source["name"].as_str().unwrap());
        let flag = String::from_utf8(data(secret, source["key"].as_str().unwrap())).unwrap();
        let owner = pod["metadata"]["labels"][INSTANCE_LABEL].as_str().unwrap();
        let spec = &stored.named("ChallengeInstance", owner)["spec"];
        let body = json!({"template": spec["templateRef"], "team": spec["team"], "flag": flag});
        // The binding takes a moment to come into force.
        eventually(async || {
            let request = http.post(api.url() + "/api/v1/flags/verify").bearer_auth(RestApi::KEY);
            let reply = request.body(body.to_string()).send().await?.error_for_status()?;
            let answer: Value = serde_json::from_str(&reply.text().await?)?;
            assert_eq!(answer["verdict"], "correct", "the flag of {owner}");
            Ok(())
        })
        .await;
        verified += 1;
    }
    assert!(verified > 0);
}

async fn assert_certificate_is_served(stored: &Snapshot, sandbox: &Sandbox) {
    sandbox.cluster.remove_admission().await.unwrap();
    let replica = start_replica(sandbox).await;
    let client = reqwest::Client::builder().no_proxy().tls_info(true);
    let chain = data(stored.named("Secret", "kimo-webhook-tls"), "tls.crt");
    let client = client.tls_certs_only(reqwest::Certificate::from_pem_bundle(&chain).unwrap());
    let (host, url) = ("kimo-webhook.kimo-system.svc", replica.url());
    let address: std::net::SocketAddr = url.trim_start_matches("https://").parse().unwrap();
    let client = client.resolve(host, address).build().unwrap();
    let reply = client.get(format!("https://{host}:{}", address.port())).send().await.unwrap();
    let served = reply.extensions().get::<TlsInfo>().unwrap().peer_certificate().unwrap();
    assert_eq!(served, pem::parse(&chain).unwrap().contents());
}

/// Whether the deadline of an instance has come since it was loaded. On a slow machine that of the
/// Expiring one does, and it rightly loses its pod and its address.
fn has_fallen_due(stored: &Snapshot, instance: &str) -> bool {
    let deadline = stored.named("ChallengeInstance", instance)["status"]["expiresAt"].as_str();
    deadline.is_some_and(|at| (stored.taken_at..=Utc::now()).contains(&time::parse(at).unwrap()))
}

/// The events in all ledgers, oldest first for each instance.
fn undelivered(snapshot: &Snapshot) -> Vec<Value> {
    let ledgers = snapshot.objects().filter_map(ledger_in);
    let debts = ledgers.flat_map(|ledger| ledger["undelivered"].as_array().unwrap().clone());
    debts.map(|mut debt| debt["event"].take()).collect()
}

fn ledger_in(object: &Value) -> Option<Value> {
    Some(serde_json::from_str(object["data"]["ledger.json"].as_str()?).unwrap())
}

fn data(secret: &Value, key: &str) -> Vec<u8> {
    serde_json::from_value::<ByteString>(secret["data"][key].clone()).unwrap().0
}

fn name_of(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap()
}

fn root() -> PathBuf {
    workspace::root().join("tests/e2e/stored")
}

/// A cluster of its own, which serves Traefik's kind of route.
async fn sandbox() -> Sandbox {
    let sandbox = Sandbox::private_in(NAMESPACE.to_owned()).await;
    sandbox.define("IngressRouteTCP", "traefik.io", "v1alpha1").await;
    sandbox
}

/// A webhook that keeps its certificate in a Secret. The cluster's own reads it from files.
async fn start_replica(sandbox: &Sandbox) -> Replica {
    let flags = [("cert-lifetime", CERT_LIFETIME.as_ref())];
    let replica = Replica::new(&sandbox.cluster, &flags).await.unwrap();
    replica.daemon.start().await.unwrap();
    replica
}

async fn kubectl(sandbox: &Sandbox, line: &str) {
    sandbox.kubectl().stdout(line.split(' ')).await.unwrap();
}
