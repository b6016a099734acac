//! LifecyclePolicy. Policies are cluster-wide, so each is named after the one namespace it selects.

mod commands;
mod counting;
mod latecomers;
mod lifetime;
mod limits;
mod privileges;
mod scope;
mod unstarted;

use anyhow::ensure;
use chrono::TimeDelta;
use kimo_core::time::{self, Time};
use kimo_core::{ChallengeInstance, ChallengeTemplate, LifecyclePolicy, duration};
use kube::Resource;
use kube::api::{Patch, PatchParams, PostParams};
use kube::core::Request;
use serde_json::{Value, json};

use crate::fixture::{Reply, Sandbox, assert_mentions, eventually, from_now, template};

/// A sandbox with the template `web`, whose TTL is half an hour, and then a policy with `limits`.
async fn limited(limits: Value) -> Sandbox {
    let sandbox = Sandbox::new().await;
    sandbox.template("web", json!({"ttl": "30m"})).await;
    sandbox.impose("main", json!({"limits": limits})).await;
    sandbox
}

fn in_minutes(minutes: i64) -> String {
    time::format(from_now(minutes * 60))
}

#[track_caller]
fn deadline(instance: &ChallengeInstance) -> Time {
    instance.status().expires_at.expect("the instance has no deadline")
}

impl Reply {
    /// Asserts that `limit` was the reason for a refusal, and returns the message.
    #[track_caller]
    fn broke(&self, limit: &str) -> String {
        let message = self.refused("policy_violation");
        assert_eq!(self.status, 403, "{message}");
        assert_mentions(&message, &[&format!("sets {limit} to")]);
        message
    }
}

impl Sandbox {
    fn policy_name(&self, suffix: &str) -> String {
        format!("{}-{suffix}", self.namespace)
    }

    /// Tries to create or change a policy for this namespace, with `changes` merged in.
    async fn apply_policy(&self, suffix: &str, changes: Value) -> Reply {
        let name = self.policy_name(suffix);
        let mut spec = json!({
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": self.namespace}},
            "limits": {"minTTL": "2s"},
        });
        json_patch::merge(&mut spec, &changes);
        let policy = Patch::Apply(json!({
            "apiVersion": "kimo.kimo.io/v1alpha1", "kind": "LifecyclePolicy",
            "metadata": {"name": name}, "spec": spec,
        }));
        let policies = Request::new(LifecyclePolicy::url_path(&(), None));
        self.send(policies.patch(&name, &PatchParams::apply("test"), &policy).unwrap()).await
    }

    /// Creates a policy, and waits until admission objects to a short TTL in its name. So it needs
    /// a higher `minTTL` than any earlier policy of the namespace.
    pub(crate) async fn impose(&self, suffix: &str, changes: Value) {
        let policy = self.apply_policy(suffix, changes).await.accepted();
        let least = duration::parse(policy["spec"]["limits"]["minTTL"].as_str().unwrap()).unwrap();
        let short = duration::format(least - TimeDelta::seconds(1));
        self.until_objects(&short, &format!("policy {:?}", self.policy_name(suffix))).await;
    }

    /// Creates a policy, and waits until the controller acts on it, whomever it exempts.
    async fn bind(&self, mut changes: Value) {
        self.template("witness", json!({})).await;
        self.instance("witness", json!({"templateRef": "witness"})).await;
        changes["defaults"] = json!({"lifecycle": {"ttlSecondsAfterFinished": 77}});
        self.apply_policy("main", changes).await.accepted();
        let knows = |it: &ChallengeInstance| it.status().ttl_seconds_after_finished == Some(77);
        self.wait("witness", knows).await;
    }

    /// Waits until a template with this `ttl` gets a refusal or a warning that has `text` in it.
    async fn until_objects(&self, ttl: &str, text: &str) {
        eventually(async || {
            let reply = self.try_ttl(ttl).await;
            let refusal = reply.body["message"].as_str();
            let mut said = reply.warnings.iter().map(String::as_str).chain(refusal);
            ensure!(said.any(|said| said.contains(text)), "no {text:?} in {reply:?}");
            Ok(())
        })
        .await;
    }

    /// Creates a template with this `ttl`, as a dry run.
    async fn try_ttl(&self, ttl: &str) -> Reply {
        self.send(self.dry_run::<ChallengeTemplate>(&template("probe", json!({"ttl": ttl})))).await
    }

    fn dry_run<K: Resource<DynamicType = ()>>(&self, object: &Value) -> http::Request<Vec<u8>> {
        let params = PostParams { dry_run: true, ..PostParams::default() };
        let collection = Request::new(K::url_path(&(), Some(&self.namespace)));
        collection.create(&params, object.to_string().into()).unwrap()
    }

    /// Tries to change the spec of an instance.
    async fn try_edit(&self, name: &str, spec: Value) -> Reply {
        self.patch::<ChallengeInstance>(name, json!({"spec": spec})).await
    }

    /// Runs `kubectl replace`, and returns its standard error if it fails.
    async fn replace(&self, manifest: &Value) -> Result<(), String> {
        loop {
            let kubectl = self.kubectl().stdin(manifest.to_string());
            let output = kubectl.run(["replace", "--filename=-"]).await.unwrap();
            // The controller may write the status between kubectl's read and its write.
            if !output.stderr.contains("(Conflict)") {
                return if output.code == 0 { Ok(()) } else { Err(output.stderr) };
            }
        }
    }

    /// Puts the challenge `web` in a round that is open, and waits until `instance` ends with it.
    async fn end_round_at(&self, end: Time, instance: &str) {
        let schedule = json!({"startAt": in_minutes(-60), "endAt": time::format(end)});
        let set = json!({
            "apiVersion": "kimo.kimo.io/v1alpha1", "kind": "ChallengeSet",
            "metadata": {"name": "round"}, "spec": {"challenges": ["web"], "schedule": schedule},
        });
        self.create(set).await.accepted();
        self.wait(instance, |i: &ChallengeInstance| i.status().expires_at == Some(end)).await;
    }
}
