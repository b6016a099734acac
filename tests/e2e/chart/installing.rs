//! Installing, upgrading and uninstalling, on a control plane where no pod runs.

use anyhow::ensure;
use kimo_tests::{ControlPlane, Kubectl, workspace};
use serde_json::{Value, json};

use super::{EVERY_OPTION, helm, stdout};
use crate::fixture::{assert_mentions, eventually, instance};

const CONFIGURATIONS: &str =
    "mutatingwebhookconfiguration/kimo validatingwebhookconfiguration/kimo";
const BUNDLE: &str = "aW5qZWN0ZWQ=";

#[tokio::test]
async fn each_way_to_install_can_be_repeated_and_undone_with_no_loss() {
    let plane = control_plane().await;
    let kubectl = plane.kubectl();
    let helm = async |line: &str| {
        let output = helm(plane.kubeconfig(), &format!("--namespace=ops {line}")).await;
        assert!(!output.stderr.to_lowercase().contains("warning"), "{}", output.stderr);
        stdout(output)
    };
    run(&kubectl, "create namespace ops").await;
    run(&kubectl, "label namespace ops pod-security.kubernetes.io/enforce=restricted").await;

    helm("install kimo manifests/chart").await;
    wait_for_pods(&kubectl, "ops", "kimo-controller kimo-webhook").await;
    the_webhook_can_get_no_token(&kubectl).await;
    inject_bundles(&kubectl).await;
    helm("upgrade kimo manifests/chart --set=image.tag=next").await;
    assert_bundles_remain(&kubectl).await;
    helm(&format!("upgrade kimo manifests/chart {EVERY_OPTION} --set=image.tag=last")).await;
    wait_for_pods(&kubectl, "ops", "kimo-api kimo-webhook").await;

    // No webhook runs here, so an instance gets in only while none is configured.
    helm("uninstall kimo").await;
    eventually(async || kubectl.apply(&[instance("kept", json!({}))]).await).await;
    helm("install kimo manifests/chart").await;
    helm("uninstall kimo").await;

    run(&kubectl, "apply -k manifests").await;
    wait_for_pods(&kubectl, "kimo-system", "kimo-controller kimo-webhook").await;
    inject_bundles(&kubectl).await;
    run(&kubectl, "apply -f manifests/crds -f manifests/install.yaml").await;
    run(&kubectl, "apply --server-side -k manifests").await;
    assert_bundles_remain(&kubectl).await;
    run(&kubectl, "delete -f manifests/install.yaml").await;
    assert_instance_remains(&kubectl).await;

    delete_k_keeps_the_crds_however_often_it_runs(&kubectl).await;
    the_documented_steps_remove_the_crds(&kubectl).await;
}

async fn delete_k_keeps_the_crds_however_often_it_runs(kubectl: &Kubectl) {
    for is_installed in [true, false, true] {
        if is_installed {
            wait_namespace_gone(kubectl).await;
            run(kubectl, "apply -k manifests").await;
        }
        let output =
            kubectl.run(["delete", "-k", "manifests", "--ignore-not-found"]).await.unwrap();
        assert_eq!(output.stderr.matches("this CRD is kept").count(), 4, "{output:?}");
        assert_instance_remains(kubectl).await;
        assert_eq!(run(kubectl, &format!("get {CONFIGURATIONS} --ignore-not-found")).await, "");
    }
    // Other projects' definitions are not protected.
    run(kubectl, "delete crd issuers.cert-manager.io").await;
}

async fn the_documented_steps_remove_the_crds(kubectl: &Kubectl) {
    let page = std::fs::read_to_string(workspace::root().join("docs/tasks/install.md")).unwrap();
    let (_, section) = page.split_once("### Removing the CRDs").unwrap();
    let commands = section.split("```").nth(1).unwrap().lines();
    for command in commands.filter_map(|line| line.strip_prefix("kubectl ")) {
        run(kubectl, &command.replace('\'', "")).await;
    }
    wait_namespace_gone(kubectl).await;
    assert_eq!(run(kubectl, "get -k manifests --ignore-not-found").await, "");
}

async fn wait_namespace_gone(kubectl: &Kubectl) {
    run(kubectl, "delete namespace kimo-system --ignore-not-found --timeout=90s").await;
}

async fn assert_instance_remains(kubectl: &Kubectl) {
    let kept = run(kubectl, "get challengeinstance/kept --output=jsonpath={.metadata}").await;
    assert!(!kept.contains("deletionTimestamp"), "{kept}");
}

/// Has none of KIMO's kinds, and takes any object of the kinds that the chart's options need.
async fn control_plane() -> ControlPlane {
    let kinds = [
        ("cert-manager.io", "Issuer"),
        ("cert-manager.io", "Certificate"),
        ("monitoring.coreos.com", "ServiceMonitor"),
        ("monitoring.coreos.com", "PrometheusRule"),
    ];
    let definitions = kinds.map(|(group, kind)| {
        let plural = format!("{}s", kind.to_lowercase());
        let anything = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        let schema = json!({"openAPIV3Schema": anything});
        json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{plural}.{group}")},
            "spec": {
                "group": group,
                "scope": "Namespaced",
                "names": {"kind": kind, "plural": plural},
                "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
            },
        })
    });
    let file = tempfile::NamedTempFile::new().unwrap();
    let list = json!({"apiVersion": "v1", "kind": "List", "items": definitions});
    std::fs::write(&file, list.to_string()).unwrap();
    ControlPlane::start(file.path()).await.unwrap()
}

async fn run(kubectl: &Kubectl, line: &str) -> String {
    kubectl.stdout(line.split_whitespace()).await.unwrap()
}

/// Both namespaces enforce `restricted`, so a pod that exists has passed it.
async fn wait_for_pods(kubectl: &Kubectl, namespace: &str, servers: &str) {
    eventually(async || {
        let sets = run(kubectl, &format!("get replicasets -n {namespace} -o json")).await;
        let sets: Value = serde_json::from_str(&sets)?;
        for server in servers.split(' ') {
            let is_its = |set: &&Value| set["metadata"]["ownerReferences"][0]["name"] == server;
            let revision = |set: &&Value| {
                set["metadata"]["annotations"]["deployment.kubernetes.io/revision"].to_string()
            };
            let all = sets["items"].as_array().unwrap().iter();
            let status = all.filter(is_its).max_by_key(revision).map(|set| &set["status"]);
            let pods = status.and_then(|status| status["replicas"].as_u64());
            ensure!(pods > Some(0), "the newest ReplicaSet of {server} has no pod: {status:?}");
        }
        Ok(())
    })
    .await;
}

async fn the_webhook_can_get_no_token(kubectl: &Kubectl) {
    let apply = async |name: &str, kind: &str| {
        let annotations = json!({"kubernetes.io/service-account.name": "kimo-controller"});
        let secret = json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": name, "namespace": "ops", "annotations": annotations},
            "type": kind,
            "stringData": {"tls.crt": "", "tls.key": ""},
        });
        let line = "apply --server-side --dry-run=server --filename=- \
            --as=system:serviceaccount:ops:kimo-webhook";
        kubectl.clone().stdin(secret.to_string()).run(line.split_whitespace()).await.unwrap()
    };
    // The API server takes a moment to load a policy.
    eventually(async || {
        let output = apply("kimo-webhook-tls", "kubernetes.io/service-account-token").await;
        ensure!(output.stderr.contains("only Opaque and TLS Secrets"), "{output:?}");
        Ok(())
    })
    .await;
    stdout(apply("kimo-webhook-tls", "Opaque").await);
    stdout(apply("kimo-webhook-tls", "kubernetes.io/tls").await);
    assert_mentions(apply("another", "Opaque").await.stderr, &["forbidden"]);
}

async fn inject_bundles(kubectl: &Kubectl) {
    let patch =
        json!([{"op": "add", "path": "/webhooks/0/clientConfig/caBundle", "value": BUNDLE}]);
    run(kubectl, &format!("patch {CONFIGURATIONS} --type=json --patch={patch}")).await;
}

async fn assert_bundles_remain(kubectl: &Kubectl) {
    let path = "{.items[*].webhooks[0].clientConfig.caBundle}";
    let bundles = run(kubectl, &format!("get {CONFIGURATIONS} --output=jsonpath={path}")).await;
    assert_eq!(bundles, [BUNDLE; 2].join(" "));
}
