//! Argo CD's health checks, on objects as the API server returns them.

mod argocd;

use kimo_core::{ChallengeInstance, ChallengeSet, ChallengeTemplate, Phase};
use kimo_tests::kubelet::PodState;
use kube::api::GetParams;
use kube::core::Request;
use serde_json::{Value, json};

use super::{FAR_AHEAD, LONG_AGO, policy, set};
use crate::fixture::{Kind, Sandbox, assert_mentions, in_phase, instance, template, tracked};
use argocd::ArgoCd;

/// What Argo CD should say.
type Verdict = &'static str;

const PASSES: Verdict = "Healthy";
const WAITS: Verdict = "Progressing";
const FAILS: Verdict = "Degraded";

struct Checks<'a> {
    sandbox: &'a Sandbox,
    argocd: ArgoCd,
}

impl Checks<'_> {
    /// Asserts the health of an object, and returns Argo CD's message.
    fn assert(&self, object: &Value, expected: Verdict) -> Value {
        let health = self.argocd.health(object);
        assert_eq!(health["status"], expected, "{object:#}");
        health["message"].clone()
    }

    /// The same for a stored object, once its status has each field of `wanted`.
    async fn assert_once<K: Kind>(&self, name: &str, wanted: Value, expected: Verdict) {
        let is_wanted = |object: &K| {
            let status = &json!(object)["status"];
            wanted.as_object().unwrap().iter().all(|(field, value)| status[field] == *value)
        };
        self.sandbox.wait(name, is_wanted).await;
        let url = K::url_path(&(), Some(&self.sandbox.namespace));
        let request = Request::new(url).get(name, &GetParams::default()).unwrap();
        let object = self.sandbox.send(request).await.accepted();
        let message = self.assert(&object, expected);
        if let Some(cause) = object["status"]["message"].as_str() {
            assert_mentions(message.as_str().unwrap(), &[cause]);
        }
    }

    async fn in_phase(&self, name: &str, phase: Phase, expected: Verdict) {
        self.assert_once::<ChallengeInstance>(name, json!({"phase": phase}), expected).await;
    }
}

/// One test, since each private cluster is costly.
#[tokio::test]
async fn only_what_is_starting_or_broken_holds_up_a_sync() {
    let sandbox = &Sandbox::private().await;
    let checks = Checks { sandbox, argocd: ArgoCd::install(sandbox).await };
    sandbox.drive_pods_by_hand().await;
    let limit = policy(sandbox, json!({"limits": {"maxInstancesPerTeam": 1}}));
    sandbox.kubectl().apply(&[limit]).await.unwrap();

    templates_and_sets(&checks).await;
    a_life(&checks).await;
    endings(&checks).await;
    pending_instances(&checks).await;
    what_got_past_admission(&checks).await;
}

async fn templates_and_sets(checks: &Checks<'_>) {
    let (sandbox, seen) = (checks.sandbox, || json!({"observedGeneration": 1}));
    for (name, spec, expected) in [
        ("web", json!({}), PASSES),
        ("job", json!({"container": {"restartPolicy": "Never"}}), PASSES),
        ("single", json!({"maxInstances": 1}), PASSES),
        ("later", json!({}), PASSES),
        ("flagless", json!({"flagSecretRef": {"name": "flag"}}), WAITS),
    ] {
        checks.assert(&sandbox.template(name, spec).await, WAITS);
        checks.assert_once::<ChallengeTemplate>(name, seen(), expected).await;
    }
    for (name, challenge, schedule) in [
        ("over", "later", json!({"endAt": LONG_AGO})),
        ("on", "web", json!({})),
        ("coming", "later", json!({"startAt": FAR_AHEAD})),
    ] {
        let created = sandbox.create(set(name, challenge, &schedule)).await.accepted();
        checks.assert(&created, WAITS);
        checks.assert_once::<ChallengeSet>(name, seen(), PASSES).await;
    }

    // The reply to a change still has the status of the generation before.
    let edited = sandbox.patch::<ChallengeTemplate>("web", json!({"spec": {"points": 1}})).await;
    checks.assert(&edited.accepted(), WAITS);
    let edit = json!({"spec": {"schedule": {"startAt": LONG_AGO}}});
    checks.assert(&sandbox.patch::<ChallengeSet>("on", edit).await.accepted(), WAITS);
}

async fn a_life(checks: &Checks<'_>) {
    let sandbox = checks.sandbox;
    checks.assert(&sandbox.instance("alpha", json!({})).await, WAITS);
    checks.in_phase("alpha", Phase::Creating, WAITS).await;
    let pod = sandbox.wait_pod("alpha", &[]).await;
    for (state, phase, expected) in [
        (PodState::Ready, Phase::Running, PASSES),
        (PodState::NotReady, Phase::Unhealthy, WAITS),
        (PodState::Ready, Phase::Running, PASSES),
    ] {
        sandbox.set_pod(&pod, state).await;
        checks.in_phase("alpha", phase, expected).await;
    }
    let edit = json!({"spec": {"ttlOverride": "1h"}});
    checks.assert(&sandbox.patch::<ChallengeInstance>("alpha", edit).await.accepted(), WAITS);
    sandbox.expire_in("alpha", 59).await;
    checks.in_phase("alpha", Phase::Expiring, PASSES).await;
}

async fn endings(checks: &Checks<'_>) {
    let sandbox = checks.sandbox;
    for (name, state, phase, expected) in [
        ("done", PodState::Succeeded, Phase::Finished, PASSES),
        ("broken", PodState::Failed { exit_code: 1 }, Phase::Failed, FAILS),
    ] {
        sandbox.instance(name, json!({"templateRef": "job"})).await;
        sandbox.set_pod(&sandbox.wait_pod(name, &[]).await, state).await;
        checks.in_phase(name, phase, expected).await;
    }

    sandbox.create(tracked(instance("old", json!({"expiresAt": LONG_AGO})))).await.accepted();
    checks.in_phase("old", Phase::Expired, PASSES).await;
}

async fn pending_instances(checks: &Checks<'_>) {
    let sandbox = checks.sandbox;
    for (name, template) in [("red", "single"), ("blue", "web")] {
        sandbox.instance(name, json!({"templateRef": template})).await;
        sandbox.wait(name, in_phase(Phase::Creating)).await;
    }
    for (reason, template, team, expected) in [
        ("SetNotStarted", "later", "green", PASSES),
        ("AlreadyRunning", "web", "blue", PASSES),
        ("TeamAtLimit", "web", "red", PASSES),
        ("TemplateAtCapacity", "single", "green", PASSES),
        ("TemplateNotReady", "flagless", "green", WAITS),
        ("TemplateNotFound", "missing", "green", WAITS),
    ] {
        let name = reason.to_lowercase();
        sandbox.instance(&name, json!({"templateRef": template, "team": team})).await;
        let status = json!({"phase": "Pending", "reason": reason});
        checks.assert_once::<ChallengeInstance>(&name, status, expected).await;
    }

    sandbox.kubectl().stdout(["delete", "challengeset", "coming"]).await.unwrap();
    let status = json!({"reason": "SetNotFound"});
    checks.assert_once::<ChallengeInstance>("setnotstarted", status, PASSES).await;
    let limits = json!({"limits": {"allowedRegistries": ["example.net"]}});
    sandbox.kubectl().apply(&[policy(sandbox, limits)]).await.unwrap();
    checks.assert_once::<ChallengeTemplate>("web", json!({"ready": false}), FAILS).await;
}

async fn what_got_past_admission(checks: &Checks<'_>) {
    let (sandbox, seen) = (checks.sandbox, || json!({"observedGeneration": 1}));
    sandbox.cluster.remove_admission().await.unwrap();
    sandbox.create(template("bad", json!({"ttl": "2days"}))).await.accepted();
    checks.assert_once::<ChallengeTemplate>("bad", seen(), FAILS).await;
    sandbox.create(set("bad", "bad", &json!({"endAt": "tomorrow"}))).await.accepted();
    checks.assert_once::<ChallengeSet>("bad", seen(), FAILS).await;
}
