//! The real `flux diff kustomization`, which needs Flux's CRDs and none of its controllers.

use kimo_core::extension::Change;
use kimo_core::{ChallengeInstance, Phase};
use kimo_tests::{Output, programs};
use serde_json::{Value, json};
use tokio::process::Command;

use crate::chart::run;
use crate::fixture::{Sandbox, assert_mentions, has_checkpoint, in_phase, instance, template};

async fn flux(sandbox: &Sandbox, line: &str) -> Output {
    let mut flux = Command::new(programs::find("flux", "flux=2.8").await.unwrap());
    let kubeconfig = sandbox.cluster.control_plane().kubeconfig();
    run(flux.env("KUBECONFIG", kubeconfig).args(line.split_whitespace())).await
}

/// Installs the Kustomization `ctf`, and its CRD.
async fn install(sandbox: &Sandbox) {
    let exported = flux(sandbox, "install --export --components=kustomize-controller").await;
    let mut crds: Vec<Value> = serde_saphyr::from_str_multiple(&exported.stdout).unwrap();
    crds.retain(|object| object["kind"] == "CustomResourceDefinition");
    let kubectl = sandbox.kubectl();
    kubectl.apply(&crds).await.unwrap();
    let crd = "crd/kustomizations.kustomize.toolkit.fluxcd.io";
    kubectl.stdout(["wait", crd, "--for=condition=Established", "--timeout=90s"]).await.unwrap();
    let source = json!({"kind": "GitRepository", "name": "ctf"});
    let kustomization = json!({
        "apiVersion": "kustomize.toolkit.fluxcd.io/v1",
        "kind": "Kustomization",
        "metadata": {"name": "ctf"},
        "spec": {"interval": "1m", "prune": true, "sourceRef": source, "targetNamespace": sandbox.namespace},
    });
    sandbox.create(kustomization).await.accepted();
}

#[tokio::test]
async fn flux_sees_no_drift_in_instances_that_are_extended_stopped_or_expired() {
    let sandbox = Sandbox::new().await;
    install(&sandbox).await;
    let folder = tempfile::tempdir().unwrap();
    let save = |object: &Value| {
        let file = format!("{}.yaml", object["metadata"]["name"].as_str().unwrap());
        std::fs::write(folder.path().join(file), serde_saphyr::to_string(object).unwrap()).unwrap();
    };
    save(&template("web", json!({})));
    save(&instance("extended", json!({"ttlOverride": "1h"})));
    save(&instance("stopped", json!({})));
    save(&instance("brief", json!({"ttlOverride": "1s"})));
    let target =
        format!("kustomization ctf -n {} --path {}", sandbox.namespace, folder.path().display());
    let built = flux(&sandbox, &format!("build {target}")).await;
    assert_eq!(built.code, 0, "{}", built.stderr);
    let apply = ["apply", "--server-side", "--field-manager=kustomize-controller", "--filename=-"];
    sandbox.kubectl().stdin(built.stdout).stdout(apply).await.unwrap();

    for (name, change) in [("extended", Change::Ttl("3h".into())), ("stopped", Change::Stop)] {
        sandbox.wait(name, in_phase(Phase::Running)).await;
        sandbox.move_deadline(name, change).await.accepted();
    }
    for (name, phase) in
        [("extended", Phase::Running), ("stopped", Phase::Expired), ("brief", Phase::Expired)]
    {
        sandbox
            .wait(name, |it: &ChallengeInstance| it.phase() == phase && has_checkpoint(it))
            .await;
    }
    let diff = format!("diff {target} --progress-bar=false");
    let Output { code, stdout, stderr } = flux(&sandbox, &diff).await;
    assert_eq!((code, stdout.as_str()), (0, ""), "{stderr}");

    save(&instance("extended", json!({"ttlOverride": "59m"})));
    let edited = flux(&sandbox, &diff).await;
    assert_mentions(&edited.stdout, &["spec.ttlOverride", "59m"]);
    assert!(!edited.stdout.contains("extendedUntil"), "{}", edited.stdout);
}
