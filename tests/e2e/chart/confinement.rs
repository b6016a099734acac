//! An installation that serves only some namespaces.

use kimo_core::{ChallengeInstance, Phase};
use serde_json::json;

use super::objects;
use crate::fixture::{Sandbox, eventually, in_phase, signal};

#[tokio::test]
async fn a_confined_controller_reads_no_other_secrets_and_outlives_one_of_its_namespaces() {
    let sandbox = Sandbox::private().await;
    let (kubectl, served) = (sandbox.kubectl(), format!("{},gone", sandbox.namespace));
    let mut rights =
        objects(&format!("--namespace=kimo-system --set=namespaces={{{served}}}")).await;
    rights.retain(|it| {
        it["apiVersion"] == "rbac.authorization.k8s.io/v1" && it["metadata"]["namespace"] != "gone"
    });
    kubectl.apply(&rights).await.unwrap();
    kubectl.stdout(["delete", "clusterrolebinding", "kimo-controller"]).await.unwrap();
    eventually(async || {
        let question = "auth can-i get secrets -n default --as=system:serviceaccount:kimo-system:kimo-controller";
        anyhow::ensure!(kubectl.run(question.split(' ')).await?.stdout.trim() == "no");
        Ok(())
    })
    .await;

    let flags = [("namespaces", served.as_str()), ("domain", "ctf.example.org")];
    let _confined = sandbox.cluster.start_rival(&flags).await.unwrap();
    signal(sandbox.cluster.controller(), "TERM");
    let ports = json!([{"containerPort": 80, "expose": true, "via": "http"}]);
    sandbox
        .template("web", json!({"flag": {"perTeam": true}, "container": {"ports": ports}}))
        .await;
    sandbox.instance("alpha", json!({"lifecycle": {"shutdownPolicy": "Retain"}})).await;
    let running: ChallengeInstance = sandbox.wait("alpha", in_phase(Phase::Running)).await;
    sandbox.cut_short("alpha").await;
    sandbox.wait("alpha", in_phase(Phase::Expired)).await;
    sandbox.wait_no_leftovers(&running).await;
}
