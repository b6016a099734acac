//! Has the present code store one of everything, and keeps that as a new version's folder.

use anyhow::ensure;
use kimo_core::extension::Change;
use kimo_core::{ChallengeInstance, Phase, time};
use kimo_tests::kubelet::PodState;
use kimo_tests::receiver::Receiver;
use kube::api::DeleteParams;
use serde_json::{Value, json};

use super::snapshot::Snapshot;
use super::{NAMESPACE, kubectl, root, sandbox, start_replica, undelivered};
use crate::fixture::{Sandbox, eventually, from_now, in_phase, instance, tracked};

const HOUR: i64 = 3600;

#[tokio::test]
#[ignore = "it writes the folder that KIMO_CAPTURE names"]
async fn capture() {
    let version = std::env::var("KIMO_CAPTURE").expect("set KIMO_CAPTURE to a name such as v2");
    let sandbox = sandbox().await;
    let receiver = Receiver::start().await.unwrap();
    receiver.take_down();
    receiver.register(&sandbox.client, "backend", "only-for-this-test").await.unwrap();
    sandbox.drive_pods_by_hand().await;

    define_challenges(&sandbox).await;
    launch_running_instances(&sandbox).await;
    launch_in_other_phases(&sandbox).await;
    // Last, as it has only a minute.
    launch(&sandbox, "expiring", retained(), PodState::Ready, Phase::Running).await;
    sandbox.expire_in("expiring", 59).await;
    sandbox.wait("expiring", in_phase(Phase::Expiring)).await;

    sandbox.cluster.remove_admission().await.unwrap();
    let _replica = start_replica(&sandbox).await;
    eventually(async || {
        let snapshot = Snapshot::take(&sandbox).await;
        let is_last = |event: &Value| event["type"] == "instance.expiring";
        ensure!(undelivered(&snapshot).iter().any(is_last), "the last event is not stored");
        for phase in Phase::all() {
            let mut instances = snapshot.of_kind("ChallengeInstance");
            assert!(instances.any(|it| it["status"]["phase"] == phase.as_str()), "none is {phase}");
        }
        snapshot.write(&root().join(&version));
        Ok(())
    })
    .await;
}

async fn define_challenges(sandbox: &Sandbox) {
    let object = |kind: &str, name: &str, spec: Value| {
        let metadata = json!({"name": name});
        json!({"apiVersion": "kimo.kimo.io/v1alpha1", "kind": kind, "metadata": metadata, "spec": spec})
    };
    let round = |name: &str, challenge: &str, hours: [i64; 2]| {
        let [start, end] = hours.map(|hours| time::format(from_now(hours * HOUR)));
        let schedule = json!({"startAt": start, "endAt": end});
        object("ChallengeSet", name, json!({"challenges": [challenge], "schedule": schedule}))
    };
    let policy = json!({
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": NAMESPACE}},
        "defaults": {"ttl": "45m"},
        "limits": {"maxLifetime": "12h", "maxExtensions": 3, "maxInstancesPerTeam": 3},
    });
    kubectl(sandbox, "create secret generic key --from-literal=key=only-for-this-test").await;
    kubectl(sandbox, "create secret generic fixed --from-literal=flag=ctf{for_all}").await;

    let ports = [(9000, "cluster"), (80, "http"), (22, "nodePort"), (1337, "tls")]
        .map(|(port, via)| json!({"containerPort": port, "expose": true, "via": via}));
    let per_team = json!({"perTeam": true, "format": "ctf{%s}"});
    let env = json!([{"name": "LEVEL", "value": "easy"}]);
    for (name, spec) in [
        ("web", json!({"ttl": "2h", "startupTimeout": "1h", "container": {"env": env}})),
        ("public", json!({"container": {"ports": ports}, "egress": {"internet": true}})),
        ("per-team", json!({"flagSecretRef": {"name": "key"}, "flag": per_team})),
        ("static", json!({"flagSecretRef": {"name": "fixed"}, "flag": {"env": "FLAG"}})),
        ("scarce", json!({"maxInstances": 1})),
        ("opener", json!({"ttl": "6h"})),
        ("final-boss", json!({})),
        ("job", json!({"container": {"restartPolicy": "Never", "ports": null}})),
    ] {
        sandbox.template(name, spec).await;
    }
    let objects = [
        object("LifecyclePolicy", "finals", policy),
        round("today", "opener", [-1, 3]),
        round("tomorrow", "final-boss", [24, 32]),
    ];
    sandbox.kubectl().apply(&objects).await.unwrap();
    // A TTL above `maxLifetime` is refused once the webhook has heard of the policy.
    eventually(async || {
        let probe = instance("probe", json!({"templateRef": "public", "ttlOverride": "13h"}));
        let dry_run = sandbox.kubectl().stdin(probe.to_string());
        let output = dry_run.run(["create", "--dry-run=server", "--filename=-"]).await?;
        ensure!(output.code != 0, "the policy is not in force");
        Ok(())
    })
    .await;
}

async fn launch_running_instances(sandbox: &Sandbox) {
    let env = json!([{"name": "LEVEL", "value": "hard"}]);
    for (name, spec) in [
        ("running", json!({"player": "ada", "env": env})),
        ("fixed-end", json!({"expiresAt": time::format(from_now(5 * HOUR))})),
        ("extended-by", json!({"ttlOverride": "1h"})),
        ("extended-ttl", json!({})),
        ("public", json!({"templateRef": "public"})),
        ("flag-alpha", json!({"templateRef": "per-team", "team": "alpha"})),
        ("flag-seven", json!({"templateRef": "per-team", "team": "Équipe 7"})),
        ("flag-static", json!({"templateRef": "static"})),
        ("slot-holder", json!({"templateRef": "scarce"})),
        ("in-round", json!({"templateRef": "opener"})),
    ] {
        launch(sandbox, name, spec, PodState::Ready, Phase::Running).await;
    }
    let manifest = tracked(instance("tracked", json!({"ttlOverride": "1h"})));
    let apply = sandbox.kubectl().stdin(manifest.to_string());
    let line = ["apply", "--server-side", "--field-manager=argocd-controller", "--filename=-"];
    apply.stdout(line).await.unwrap();
    drive(sandbox, "tracked", PodState::Ready, Phase::Running).await;

    for (name, change) in [
        ("extended-by", Change::By("30m".into())),
        ("extended-by", Change::By("15m".into())),
        ("extended-ttl", Change::Ttl("4h".into())),
        ("tracked", Change::Ttl("3h".into())),
    ] {
        sandbox.move_deadline(name, change).await.accepted();
        sandbox.edit(name, json!({})).await;
    }
}

async fn launch_in_other_phases(sandbox: &Sandbox) {
    for (name, template) in [("queued", "scarce"), ("before-round", "final-boss")] {
        sandbox.instance(name, json!({"templateRef": template})).await;
        sandbox.wait(name, in_phase(Phase::Pending)).await;
    }
    let job = json!({"templateRef": "job", "lifecycle": {"ttlSecondsAfterFinished": HOUR}});
    launch(sandbox, "creating", json!({}), PodState::NotReady, Phase::Creating).await;
    launch(sandbox, "finished", job.clone(), PodState::Succeeded, Phase::Finished).await;
    launch(sandbox, "failed", job, PodState::Failed { exit_code: 1 }, Phase::Failed).await;
    launch(sandbox, "unhealthy", json!({}), PodState::Ready, Phase::Running).await;
    drive(sandbox, "unhealthy", PodState::NotReady, Phase::Unhealthy).await;

    let expired = launch(sandbox, "expired", retained(), PodState::Ready, Phase::Running).await;
    sandbox.cut_short("expired").await;
    sandbox.wait_no_leftovers(&expired).await;
    // Only its ledger is left of this one.
    let deleted = launch(sandbox, "deleted", json!({}), PodState::Ready, Phase::Running).await;
    sandbox.api::<ChallengeInstance>().delete("deleted", &DeleteParams::default()).await.unwrap();
    sandbox.wait_no_leftovers(&deleted).await;
}

fn retained() -> Value {
    json!({"lifecycle": {"shutdownPolicy": "Retain"}})
}

async fn launch(
    sandbox: &Sandbox,
    name: &str,
    spec: Value,
    pod: PodState,
    phase: Phase,
) -> ChallengeInstance {
    sandbox.instance(name, spec).await;
    drive(sandbox, name, pod, phase).await
}

/// Puts the pod of an instance in a state, and waits for the phase that follows from it.
async fn drive(sandbox: &Sandbox, name: &str, pod: PodState, phase: Phase) -> ChallengeInstance {
    sandbox.set_pod(&sandbox.wait_pod(name, &[]).await, pod).await;
    sandbox.wait(name, in_phase(phase)).await
}
