//! Real Helm, whose `--wait` goes by plain kstatus, as Flux does.

use k8s_openapi::api::apps::v1::Deployment;
use kimo_core::{ChallengeInstance, Phase};
use kimo_tests::Output;
use serde_json::{Value, json};

use super::{FAR_AHEAD, set};
use crate::chart::helm;
use crate::fixture::{Sandbox, assert_mentions, in_phase, instance, template};

/// Runs `helm upgrade --install --wait` on a chart of these objects.
async fn upgrade(sandbox: &Sandbox, objects: &[Value], timeout: &str) -> Output {
    let chart = tempfile::tempdir().unwrap();
    let files =
        [("Chart.yaml".to_owned(), json!({"apiVersion": "v2", "name": "ctf", "version": "1.0.0"}))];
    let templates =
        objects.iter().enumerate().map(|(n, it)| (format!("templates/{n}.yaml"), it.clone()));
    std::fs::create_dir(chart.path().join("templates")).unwrap();
    for (path, content) in files.into_iter().chain(templates) {
        std::fs::write(chart.path().join(path), serde_saphyr::to_string(&content).unwrap())
            .unwrap();
    }
    let (namespace, chart) = (&sandbox.namespace, chart.path().display());
    let line = format!("upgrade --install ctf {chart} -n {namespace} --wait --timeout={timeout}");
    helm(sandbox.cluster.control_plane().kubeconfig(), &line).await
}

#[tokio::test]
async fn an_upgrade_neither_revives_nor_waits_for_what_has_ended_or_waits_its_turn() {
    let sandbox = Sandbox::new().await;
    let mut objects = vec![
        template("web", json!({})),
        template("later", json!({})),
        template("single", json!({"maxInstances": 1})),
        set("finals", "later", &json!({"startAt": FAR_AHEAD})),
        instance("brief", json!({"ttlOverride": "1s"})),
        instance("stopped", json!({})),
        instance("early", json!({"templateRef": "later"})),
        instance("first", json!({"templateRef": "single"})),
        instance("second", json!({"templateRef": "single"})),
    ];
    let installed = upgrade(&sandbox, &objects, "90s").await;
    assert_eq!(installed.code, 0, "{}", installed.stderr);
    sandbox.kubectl().stdout(["kimo", "stop", "stopped"]).await.unwrap();
    let mut ended = Vec::new();
    for name in ["brief", "stopped"] {
        ended.push((name, sandbox.wait(name, in_phase(Phase::Expired)).await.metadata.uid));
        sandbox.wait_gone::<Deployment>(name).await;
    }

    objects[0] = template("web", json!({"points": 5}));
    let upgraded = upgrade(&sandbox, &objects, "90s").await;
    assert_eq!(upgraded.code, 0, "{}", upgraded.stderr);
    for (name, uid) in ended {
        let record: ChallengeInstance = sandbox.get(name).await;
        assert_eq!((record.phase(), record.metadata.uid), (Phase::Expired, uid), "{name}");
    }
    // Whoever waits for an endpoint must not be told that there is one.
    let wait = ["wait", "challengeinstance/early", "--for=condition=Ready", "--timeout=0"];
    assert_eq!(sandbox.kubectl().run(wait).await.unwrap().code, 1);
}

#[tokio::test]
async fn an_instance_that_has_failed_fails_the_upgrade() {
    let sandbox = Sandbox::new().await;
    sandbox.drive_pods_by_hand().await;
    let objects = [template("web", json!({"startupTimeout": "1s"})), instance("alpha", json!({}))];
    upgrade(&sandbox, &objects, "1s").await;
    sandbox.wait("alpha", in_phase(Phase::Failed)).await;

    let upgraded = upgrade(&sandbox, &objects, "15s").await;
    assert_eq!(upgraded.code, 1);
    assert_mentions(upgraded.stderr, &["alpha", "Failed"]);
}
