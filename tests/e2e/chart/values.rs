//! What the values do to the rendered chart.

use std::path::Path;

use kimo_tests::workspace;
use serde_json::json;
use tokio::process::Command;

use super::{EVERY_OPTION, helm, named, objects, render, run, stdout};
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
        ("webhook.certLifetime=4w", "certLifetime"),
        ("network.domain=*.example.org", "domain"),
        ("network.clusterRanges={10.0.0.1}", "clusterRanges"),
        ("network.gateway=edge/public,network.tlsSecret=wildcard", "tlsSecret"),
        ("api.namespace=Not_One", "namespace"),
        ("expiry.kinds={Namespace}", "kinds"),
        ("expiry.kinds={challengeinstances.kimo.kimo.io}", "kinds"),
        ("expiry.kinds={configmaps},namespaces={ctf}", "cannot go with namespaces"),
        ("certManager.enabled=true,webhook.certLifetime=59m59s", "at least 1h"),
        ("certManager.enabled=true,webhook.certLifetime=30d", "write hours"),
        ("namespaces={ctf},api.enabled=true,api.existingSecret=keys", "one of namespaces"),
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
            "certLifetime": "30d",
            "extraArgs": ["--listen=[::]:10250"],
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
    assert_eq!(
        container["args"],
        json!(["--listen=0.0.0.0:10250", "--cert-lifetime=30d", "--listen=[::]:10250"])
    );
    assert_eq!(container["env"][2], values["webhook"]["extraEnv"][0]);
}

#[tokio::test]
async fn with_cert_manager_the_webhook_reads_files_and_writes_nothing() {
    let all =
        objects("--namespace=ops --set=certManager.enabled=true,webhook.certLifetime=60m").await;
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

#[tokio::test]
async fn each_network_value_is_a_flag_of_the_controller() {
    let all = objects(
        "--set=network.domain=ctf.example.org,network.ingressClass=edge,network.tlsSecret=wildcard \
         --set=gkeAutopilot=true,namespaces={a,b},network.traefikClass=edge,network.clusterIPs=true \
         --set=network.httpsPort=8443,network.tlsPort=1337,network.nodeAddress=192.0.2.7 \
         --set=network.clusterRanges={192.0.2.0/24,2001:db8::/32},network.ingressRanges={10.0.0.0/8} \
         --set-string=network.routeAnnotations.team=a=b",
    )
    .await;
    let args = named(&all, "Deployment", "kimo-controller")
        .pointer("/spec/template/spec/containers/0/args");
    let args: Vec<String> = serde_json::from_value(args.unwrap().clone()).unwrap();
    assert_eq!(args.len(), 13);
    assert!(args.contains(&"--cluster-ranges=192.0.2.0/24,2001:db8::/32".to_owned()), "{args:?}");

    // With every flag accepted, it gets as far as looking for a cluster.
    let mut controller = Command::new(workspace::program("kimo-controller").await.unwrap());
    controller.env_clear().env("KUBECONFIG", "/dev/null").arg("--admin-listen=127.0.0.1:0");
    assert_mentions(run(controller.args(args)).await.stderr, &["found no cluster"]);
}

#[tokio::test]
async fn by_default_no_user_is_fixed_and_nothing_is_granted_for_the_api_or_other_kinds() {
    let rendered = stdout(render("--set=enabled=true,crds.enabled=false").await);
    for absent in ["runAsUser", "name: kimo-api", "-expiry", "/mark"] {
        assert!(!rendered.contains(absent), "{absent}");
    }
}

#[tokio::test]
async fn on_the_hosts_network_the_webhook_leaves_the_kubelets_port_and_needs_no_spare_node() {
    let all = objects("--set=webhook.hostNetwork=true").await;
    let spec = &named(&all, "Deployment", "kimo-webhook")["spec"];
    assert_eq!(spec["strategy"]["rollingUpdate"], json!({"maxUnavailable": 1, "maxSurge": 0}));
    let pod = &spec["template"]["spec"];
    assert_eq!(pod["hostNetwork"], true);
    let container = &pod["containers"][0];
    assert_eq!(
        container["args"],
        json!(["--listen=0.0.0.0:10270", "--admin-listen=0.0.0.0:10271"])
    );
    let target = &named(&all, "Service", "kimo-webhook")["spec"]["ports"][0]["targetPort"];
    assert_eq!(container["ports"][1], json!({"name": target, "containerPort": 10270}));
}

#[tokio::test]
async fn no_two_objects_share_a_name_when_kimo_serves_only_its_own_namespace() {
    let all = objects(&format!(
        "--namespace=ctf --set=namespaces={{ctf}},api.namespace=ctf {EVERY_OPTION}"
    ))
    .await;
    let identity = |it: &serde_json::Value| json!([it["kind"], it["metadata"]["name"]]).to_string();
    assert_eq!(all.iter().map(identity).collect::<std::collections::HashSet<_>>().len(), all.len());
}
