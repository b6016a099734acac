//! What the values do to the rendered chart.

use std::path::Path;

use serde_json::json;

use super::{EVERY_OPTION, helm, named, objects, render, stdout};
use crate::fixture::assert_mentions;

#[tokio::test]
async fn a_wrong_value_is_refused_by_name() {
    for (value, problem) in [
        ("imgae.tag=1", "imgae"),
        ("webhook.replica=3", "replica"),
        ("controller.replicas=0", "replicas"),
        ("controller.resources.request.cpu=1", "request"),
        ("image.repository=example.org/kimo:1", "repository"),
        ("image.pullPolicy=Sometimes", "pullPolicy"),
        ("webhook.certLifetime=30d", "certLifetime"),
        ("api.namespace=Not_One", "namespace"),
        ("api.enabled=true", "api.enabled needs api.existingSecret"),
    ] {
        let output = render(&format!("--set={value}")).await;
        assert_eq!(output.code, 1, "{value}");
        assert_mentions(output.stderr, &[problem]);
    }
}

#[tokio::test]
async fn nothing_is_random_or_tied_to_one_namespace() {
    stdout(helm(Path::new("/dev/null"), "lint --strict manifests/chart").await);
    for options in ["", EVERY_OPTION] {
        let options = format!("--namespace=ops {options}");
        let rendered = stdout(render(&options).await);
        assert_eq!(rendered, stdout(render(&options).await));
        assert!(!rendered.contains("kimo-system") && !rendered.contains("caBundle:"), "{rendered}");
    }
}

#[tokio::test]
async fn a_servers_values_reach_its_pods_alone() {
    let values = json!({
        "image": {"repository": "example.org:5000/ctf/kimo", "tag": "7"},
        "imagePullSecrets": [{"name": "pull"}],
        "webhook": {
            "certLifetime": "720h",
            "extraArgs": ["--listen=[::]:8443"],
            "extraEnv": [{"name": "RUST_LOG", "value": "debug"}],
            "nodeSelector": {"pool": "system"},
            "tolerations": [{"operator": "Exists"}],
            "affinity": {"nodeAffinity": {}},
            "priorityClassName": "high",
        },
    });
    let all = objects(&format!("--set-json={values}")).await;
    let pod = |name| &named(&all, "Deployment", name)["spec"]["template"]["spec"];
    let (webhook, controller) = (pod("kimo-webhook"), pod("kimo-controller"));
    for field in ["nodeSelector", "tolerations", "affinity", "priorityClassName"] {
        assert_eq!(webhook[field], values["webhook"][field]);
        assert!(controller[field].is_null(), "{field}");
    }
    assert_eq!(controller["imagePullSecrets"], values["imagePullSecrets"]);
    let container = &webhook["containers"][0];
    assert_eq!(container["image"], "example.org:5000/ctf/kimo:7");
    assert_eq!(container["args"], json!(["--cert-lifetime=720h", "--listen=[::]:8443"]));
    assert_eq!(container["env"][2], values["webhook"]["extraEnv"][0]);
}

#[tokio::test]
async fn with_cert_manager_the_webhook_reads_files_and_writes_nothing() {
    let all = objects("--namespace=ops --set=certManager.enabled=true").await;
    let certificate = &named(&all, "Certificate", "kimo-webhook")["spec"];
    assert_eq!(certificate["dnsNames"], json!(["kimo-webhook.ops.svc"]));
    named(&all, "Issuer", certificate["issuerRef"]["name"].as_str().unwrap());
    let pod = &named(&all, "Deployment", "kimo-webhook")["spec"]["template"]["spec"];
    assert_eq!(pod["volumes"][0]["secret"]["secretName"], certificate["secretName"]);
    assert_mentions(&pod["containers"][0]["args"], &["--tls-cert=/tls/", "--tls-key=/tls/"]);
    for kind in ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"] {
        let annotations = &named(&all, kind, "kimo")["metadata"]["annotations"];
        assert_eq!(annotations["cert-manager.io/inject-ca-from"], "ops/kimo-webhook");
    }
    let own = all.iter().filter(|one| one["metadata"]["name"] == "kimo-webhook");
    let rules: String = own.map(|one| one["rules"].to_string()).collect();
    assert!(rules.contains("watch") && !rules.contains("patch"), "{rules}");
}
