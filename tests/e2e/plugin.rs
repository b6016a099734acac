//! `kubectl kimo`, run through the real kubectl.

mod bulk;
mod completion;
mod connection;
mod copies;
mod credentials;
mod doctor;
mod exec;
mod extend;
mod failures;
mod flags;
mod gateway;
mod history;
mod launch;
mod live;
mod logs;
mod receivers;
mod relay;
mod rollout;
mod rounds;
mod set_expiry;
mod status;
mod verbs;
mod watch;

use std::path::Path;

use chrono::TimeDelta;
use kimo_core::time::{self, Time};
use kimo_core::{ChallengeInstance, Phase};
use kimo_tests::{Kubectl, Output};
use serde_json::{Value, json};

use crate::fixture::{Sandbox, instance};

const MINUTE: TimeDelta = TimeDelta::minutes(1);
const HOUR: TimeDelta = TimeDelta::hours(1);

/// Runs `kubectl kimo` with the words of `line`.
pub(crate) async fn kimo(kubectl: &Kubectl, line: &str) -> Output {
    kubectl.run(["kimo"].into_iter().chain(line.split_whitespace())).await.unwrap()
}

pub(crate) trait Outcome {
    /// Asserts a success with no warning, and returns standard output.
    fn succeeded(&self) -> &str;
    /// Asserts a failure with `code` and no result, and returns standard error.
    fn failed(&self, code: &str) -> &str;

    #[track_caller]
    fn json(&self) -> Value {
        serde_json::from_str(self.succeeded()).unwrap()
    }
}

impl Outcome for Output {
    #[track_caller]
    fn succeeded(&self) -> &str {
        assert_eq!((self.code, self.stderr.as_str()), (0, ""), "{self:#?}");
        &self.stdout
    }

    #[track_caller]
    fn failed(&self, code: &str) -> &str {
        assert_eq!((self.code, self.stdout.as_str()), (1, ""), "{self:#?}");
        assert!(self.stderr.starts_with(&format!("error: {code}: ")), "not {code}: {self:#?}");
        &self.stderr
    }
}

/// A sandbox with the template `web`, whose TTL is half an hour.
async fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new().await;
    sandbox.template("web", json!({"ttl": "30m"})).await;
    sandbox
}

async fn running(sandbox: &Sandbox, name: &str, spec: Value) -> ChallengeInstance {
    sandbox.instance(name, spec).await;
    reaches(sandbox, name, Phase::Running).await
}

/// A running instance that bears the mark of a GitOps tool.
async fn tracked(sandbox: &Sandbox, name: &str) -> ChallengeInstance {
    let mut manifest = instance(name, json!({}));
    manifest["metadata"]["labels"] = json!({"kustomize.toolkit.fluxcd.io/name": "ctf"});
    sandbox.create(manifest).await.accepted();
    reaches(sandbox, name, Phase::Running).await
}

/// A running instance that came from `kubectl apply`.
async fn applied(sandbox: &Sandbox, name: &str, spec: Value) -> ChallengeInstance {
    let kubectl = sandbox.kubectl().stdin(instance(name, spec).to_string());
    kubectl.stdout(["apply", "--filename=-"]).await.unwrap();
    reaches(sandbox, name, Phase::Running).await
}

async fn reaches(sandbox: &Sandbox, name: &str, phase: Phase) -> ChallengeInstance {
    sandbox.wait(name, |instance: &ChallengeInstance| instance.phase() == phase).await
}

/// The instance, once the controller has seen its present spec.
async fn settled(sandbox: &Sandbox, name: &str) -> ChallengeInstance {
    let generation = sandbox.get::<ChallengeInstance>(name).await.metadata.generation;
    let is_seen = |seen: &ChallengeInstance| seen.status().observed_generation >= generation;
    sandbox.wait(name, is_seen).await
}

#[track_caller]
fn deadline(instance: &ChallengeInstance) -> Time {
    instance.status().expires_at.expect("the instance has no deadline")
}

/// Those of the three fields that a command can write which are set.
fn expiry_fields(instance: &ChallengeInstance) -> Value {
    let mut spec = json!(instance.spec);
    let is_expiry = |field: &str| ["ttlOverride", "expiresAt", "extendedUntil"].contains(&field);
    spec.as_object_mut().unwrap().retain(|field, _| is_expiry(field));
    spec
}

/// How the plugin begins to report a move. The time left follows.
fn moved(name: &str, from: Time, to: Time) -> String {
    format!("{name}: deadline {} -> {} (", time::format(from), time::format(to))
}

/// The administrator's kubeconfig for this sandbox, to be edited.
fn kubeconfig_of(sandbox: &Sandbox) -> Value {
    let path = sandbox.cluster.control_plane().kubeconfig_in(&sandbox.namespace).unwrap();
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

/// Saves a kubeconfig, and returns its path.
fn save(folder: impl AsRef<Path>, name: &str, kubeconfig: &Value) -> String {
    let path = folder.as_ref().join(name);
    std::fs::write(&path, kubeconfig.to_string()).unwrap();
    path.into_os_string().into_string().unwrap()
}
