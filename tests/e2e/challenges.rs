//! Profiles, services, files and generated keys. `cargo real-cluster` runs their containers.

use k8s_openapi::api::core::v1::{Pod, Secret};
use k8s_openapi::api::discovery::v1::EndpointSlice;
use kimo_core::{ChallengeInstance, ChallengeTemplate, Phase};
use kimo_tests::kubelet::PodState;
use kube::api::ListParams;
use serde_json::{Value, json};

use crate::fixture::{Sandbox, assert_mentions, eventually, in_phase, template};

fn profile(name: &str) -> Value {
    json!({"container": {"security": {"profile": name}}})
}

async fn enforce(sandbox: &Sandbox, level: &str) {
    let label = format!("pod-security.kubernetes.io/enforce={level}");
    sandbox
        .kubectl()
        .stdout(["label", "--overwrite", "namespace", &sandbox.namespace, &label])
        .await
        .unwrap();
}

async fn wait_reason(sandbox: &Sandbox, name: &str, reason: &str) -> ChallengeTemplate {
    sandbox
        .wait(name, |it: &ChallengeTemplate| json!(it.status)["conditions"][0]["reason"] == reason)
        .await
}

#[tokio::test]
async fn docker_passes_baseline_and_a_jail_waits_for_consent() {
    let sandbox = Sandbox::new().await;
    enforce(&sandbox, "baseline").await;
    sandbox.template("web", profile("docker")).await;
    sandbox.run_instance("alpha", json!({})).await;

    for name in ["jail", "privileged"] {
        let reply = sandbox.create(template(name, profile(name))).await;
        assert_mentions(reply.warnings.concat(), &["kubectl label namespace"]);
        wait_reason(&sandbox, name, "NamespaceNotPrivileged").await;
        sandbox.instance(name, json!({"templateRef": name})).await;
        sandbox.wait(name, in_phase(Phase::Pending)).await;
    }
    enforce(&sandbox, "privileged").await;
    for name in ["jail", "privileged"] {
        sandbox.wait(name, in_phase(Phase::Running)).await;
    }
}

#[tokio::test]
async fn a_policy_judges_what_a_profile_stands_for() {
    for (word, allowed, forbidden) in [
        ("root", "restricted", "docker"),
        ("unconfined", "docker", "jail"),
        ("privileged", "jail", "privileged"),
    ] {
        let sandbox = Sandbox::new().await;
        let selector = json!({"matchLabels": {"kubernetes.io/metadata.name": sandbox.namespace}});
        let policy = json!({
            "apiVersion": "kimo.kimo.io/v1alpha1",
            "kind": "LifecyclePolicy",
            "metadata": {"name": sandbox.namespace},
            "spec": {"namespaceSelector": selector, "limits": {"forbid": [word]}},
        });
        sandbox.kubectl().apply(&[policy]).await.unwrap();
        let service = json!({"name": "db", "image": "db", "security": {"profile": forbidden}});
        let manifest = template("web", json!({"services": [service]})).to_string();
        eventually(async || {
            let kubectl = sandbox.kubectl().stdin(manifest.clone());
            let said = kubectl.run(["create", "--dry-run=server", "-f", "-"]).await?.stderr;
            anyhow::ensure!(said.contains(&format!("forbids {word}")), "{said}");
            assert_mentions(said, &["spec.services[0].security.profile"]);
            Ok(())
        })
        .await;
        sandbox.template("web", profile(allowed)).await;
    }
}

#[tokio::test]
async fn a_refused_user_is_answered_with_the_line_to_add() {
    let sandbox = Sandbox::new().await;
    sandbox.drive_pods_by_hand().await;
    let slip = sandbox.create(template("web", json!({"container": {"securityContext": {}}}))).await;
    assert_mentions(slip.refused("invalid_request"), &[r#"did you mean "security"?"#]);
    sandbox.template("web", json!({})).await;
    sandbox.instance("alpha", json!({})).await;
    let (reason, message) = (
        "CreateContainerConfigError",
        "container has runAsNonRoot and image will run as root (pod: …)",
    );
    sandbox
        .set_pod(&sandbox.wait_pod("alpha", &[]).await, PodState::Waiting { reason, message })
        .await;

    sandbox
        .wait("alpha", |it: &ChallengeInstance| it.status().reason.as_deref() == Some(reason))
        .await;
    let status = sandbox.kubectl().stdout(["kimo", "status", "alpha"]).await.unwrap();
    assert_mentions(status, &["runs as root", "security: {profile: docker}"]);
}

#[tokio::test]
async fn an_instance_with_services_runs_restarts_and_ends_as_one() {
    let sandbox = Sandbox::new().await;
    let ports = json!([{"name": "report", "containerPort": 8080, "expose": true, "via": "http"}]);
    let files = json!([{"configMap": "init", "mountPath": "/init", "mode": "0444"}]);
    let services = json!([
        {"name": "db", "image": "db", "aliases": ["mysql", "sql"], "files": files},
        {"name": "bot", "image": "bot", "ports": ports, "liveness": {"command": ["true"]}},
    ]);
    sandbox
        .template(
            "web",
            json!({"services": services, "flag": {"perTeam": true, "containers": ["bot"]}}),
        )
        .await;
    wait_reason(&sandbox, "web", "ConfigMapNotFound").await;
    sandbox.instance("alpha", json!({"lifecycle": {"shutdownPolicy": "Retain"}})).await;
    sandbox.wait("alpha", in_phase(Phase::Pending)).await;
    sandbox.kubectl().stdout(["create", "configmap", "init"]).await.unwrap();
    let first = sandbox.wait("alpha", in_phase(Phase::Running)).await;

    let status = sandbox.kubectl().stdout(["kimo", "status", "alpha"]).await.unwrap();
    assert_mentions(status, &["(report)", "(http)", "alpha-db-", "alpha-bot-"]);
    let pods = async || sandbox.api::<Pod>().list(&ListParams::default()).await.unwrap().items;
    let old = pods().await;
    assert_eq!(old.len(), 3);

    sandbox.kubectl().stdout(["kimo", "restart", "alpha"]).await.unwrap();
    let is_new = |it: &ChallengeInstance| {
        it.phase() == Phase::Running && it.status().pod_name != first.status().pod_name
    };
    assert_eq!(sandbox.wait("alpha", is_new).await.status().endpoints, first.status().endpoints);
    let own = ListParams::default().labels("endpointslice.kubernetes.io/managed-by=kimo.io");
    eventually(async || {
        let new = pods().await;
        anyhow::ensure!(
            new.len() == 3
                && new.iter().all(|pod| old.iter().all(|it| it.metadata.uid != pod.metadata.uid))
        );
        let db = new.iter().find(|pod| json!(pod.spec)["hostname"] == "db").unwrap();
        let slices = json!(sandbox.api::<EndpointSlice>().list(&own).await?.items);
        let mysql = &slices[0]["endpoints"][0];
        anyhow::ensure!(
            mysql["hostname"] == "mysql" && mysql["addresses"][0] == json!(db.status)["podIP"],
            "{slices}"
        );
        Ok(())
    })
    .await;

    sandbox.cut_short("alpha").await;
    sandbox.wait_no_leftovers(&first).await;
}

#[tokio::test]
async fn a_generated_key_outlasts_its_template_and_a_published_one_is_refused() {
    let sandbox = Sandbox::new().await;
    let mut flags = Vec::new();
    for name in ["first", "second"] {
        sandbox.template("web", json!({"flag": {"perTeam": true}})).await;
        let instance = sandbox.run_instance(name, json!({"team": "alpha"})).await;
        flags.push(sandbox.get::<Secret>(&format!("{name}.flag")).await.data.unwrap());
        sandbox
            .kubectl()
            .stdout(["delete", "challengeinstances,challengetemplates", "--all"])
            .await
            .unwrap();
        sandbox.wait_no_leftovers(&instance).await;
    }
    assert!(flags[0]["flag"].0.starts_with(b"flag{") && flags[0] == flags[1]);

    let key = "--from-literal=key=replace-this-with-a-long-random-value";
    sandbox.kubectl().stdout(["create", "secret", "generic", "copied", key]).await.unwrap();
    sandbox
        .template("web", json!({"flag": {"perTeam": true}, "flagSecretRef": {"name": "copied"}}))
        .await;
    let refused = wait_reason(&sandbox, "web", "SecretUnusable").await;
    assert_mentions(refused.status.unwrap().message.unwrap(), &["published example key"]);
}
