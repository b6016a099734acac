//! The roles for people, as the plugin and kubectl meet them.

use k8s_openapi::api::core::v1::Secret;
use kimo_tests::Kubectl;
use serde_json::json;

use super::stdout;
use crate::fixture::{Sandbox, assert_mentions, eventually, template};
use crate::plugin::{Outcome, kimo};

/// An account that is bound as `docs/tasks/install.md` says: in its namespace, or else everywhere.
async fn account(sandbox: &Sandbox, role: &str, is_local: bool) -> Kubectl {
    let namespace = &sandbox.namespace;
    let bind = |kind: &str, to: &str| {
        let subject = format!("--serviceaccount={namespace}:{role}");
        format!("create {kind} {namespace}-{role} --clusterrole=kimo-{to} {subject}")
    };
    let bindings = if is_local {
        vec![bind("clusterrolebinding", "cluster-reader"), bind("rolebinding", role)]
    } else {
        vec![bind("clusterrolebinding", role)]
    };
    for line in [format!("create serviceaccount {role}")].iter().chain(&bindings) {
        sandbox.kubectl().stdout(line.split(' ')).await.unwrap();
    }
    let kubeconfig = sandbox.cluster.control_plane().kubeconfig_of(namespace, role).await.unwrap();
    let kubectl = sandbox.kubectl().kubeconfig(kubeconfig);
    let read = ["get", "challengeinstances,lifecyclepolicies"];
    eventually(async || kubectl.stdout(read).await.map(drop)).await;
    kubectl
}

#[tokio::test]
async fn a_viewer_looks_an_organiser_acts_and_an_administrator_writes_policies() {
    let sandbox = Sandbox::new().await;
    let (viewer, organiser, administrator) = tokio::join!(
        account(&sandbox, "viewer", true),
        account(&sandbox, "organiser", true),
        account(&sandbox, "administrator", false),
    );

    let web = [template("web", json!({"ttl": "30m"}))];
    assert_mentions(viewer.apply(&web).await.unwrap_err(), &["forbidden"]);
    organiser.apply(&web).await.unwrap();
    stdout(kimo(&organiser, "launch web --team a --wait").await);

    for line in ["status", "templates", "rounds", "history", "policy", "audit"] {
        stdout(kimo(&viewer, line).await);
    }
    let explained = kimo(&viewer, "status web-a").await;
    assert!(!explained.succeeded().contains("Not read"), "{}", explained.stdout);
    kimo(&viewer, "status --all-namespaces").await.failed("forbidden");
    let snapshot = kimo(&viewer, "snapshot web-a").await.succeeded().to_owned();

    for line in [
        "launch web --team b",
        "fork web-a --team c",
        "extend web-a --by 5m",
        "set-expiry web-a --ttl 1h",
        "restart web-a",
        "restore web-b -f -",
        "stop web-c",
    ] {
        let output = kimo(&viewer.clone().stdin(snapshot.clone()), line).await;
        assert!(output.code == 1 && output.stderr.contains("forbidden: "), "{line}: {output:?}");
        let output = kimo(&organiser.clone().stdin(snapshot.clone()), line).await;
        assert_eq!(output.code, 0, "{line}: {output:?}");
    }
    // No pod here has a log, so `logs` is left to what `doctor` finds.
    assert_mentions(kimo(&viewer, "doctor").await.stdout, &["get pods/log, for logs"]);
    let diagnosis = kimo(&organiser, "doctor").await.stdout;
    assert!(diagnosis.contains("you may use every command"), "{diagnosis}");
    // No role of KIMO's may ask about the rights of others, which would show those of every user.
    // Nor may one read the Secrets of receivers.
    let skipped = diagnosis.lines().filter(|line| line.contains(" skipped  "));
    assert!(
        skipped.map(|line| line.split(' ').next()).eq([Some("rbac"), Some("receivers")]),
        "{diagnosis}"
    );

    writes_secrets_that_it_cannot_read(&sandbox, &organiser).await;
    let may_exec = ["auth", "can-i", "create", "pods", "--subresource=exec"];
    organiser.stdout(may_exec).await.unwrap();
    for other in [&viewer, &administrator] {
        other.stdout(may_exec).await.unwrap_err();
    }

    let selector = json!({"matchLabels": {"kubernetes.io/metadata.name": sandbox.namespace}});
    let policy = [json!({
        "apiVersion": "kimo.kimo.io/v1alpha1",
        "kind": "LifecyclePolicy",
        "metadata": {"name": sandbox.namespace},
        "spec": {"namespaceSelector": selector, "limits": {"maxExtensions": 3}},
    })];
    for other in [&viewer, &organiser] {
        assert_mentions(other.apply(&policy).await.unwrap_err(), &["forbidden"]);
    }
    administrator.apply(&policy).await.unwrap();
    administrator.stdout(["delete", "lifecyclepolicy", &sandbox.namespace]).await.unwrap();
    assert_mentions(administrator.stdout(["get", "secrets"]).await.unwrap_err(), &["forbidden"]);
}

async fn writes_secrets_that_it_cannot_read(sandbox: &Sandbox, organiser: &Kubectl) {
    let run = async |line: &str| organiser.stdout(line.split(' ')).await;
    run("create configmap site --from-literal=page=hello").await.unwrap();
    run("create secret generic flag --from-literal=flag=old").await.unwrap();
    let new = "create secret generic flag --from-literal=flag=new --dry-run=client -o yaml";
    organiser.clone().stdin(run(new).await.unwrap()).stdout(["replace", "-f", "-"]).await.unwrap();
    assert_eq!(sandbox.get::<Secret>("flag").await.data.unwrap()["flag"].0, b"new");
    for verb in ["get", "list", "watch", "patch", "delete"] {
        run(&format!("auth can-i {verb} secrets")).await.unwrap_err();
    }
}
