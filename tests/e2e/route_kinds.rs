//! A kind of route that the controller cannot list costs only the templates that need it.

use std::future::pending;

use anyhow::ensure;
use axum::body::Body;
use axum::extract::Request;
use axum::response::IntoResponse;
use http::StatusCode;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::rbac::v1::ClusterRole;
use kimo_core::{ChallengeInstance, ChallengeTemplate, Phase};
use kimo_tests::{Daemon, Kubectl, Rights};
use kube::api::{Api, Patch, PatchParams};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::fixture::{Sandbox, assert_mentions, eventually, in_phase, signal};

#[derive(Clone, Copy)]
enum FieldError {
    Hangs,
    Unavailable,
}

#[tokio::test]
async fn no_kind_of_route_holds_up_a_deadline_or_costs_an_address() {
    let sandbox = Sandbox::private().await;
    let controller = sandbox.cluster.controller();
    sandbox.define("IngressRouteTCP", "traefik.io", "v1alpha1").await;
    let ports = [(80, "http"), (1337, "tls")]
        .map(|(port, via)| json!({"containerPort": port, "expose": true, "via": via}));
    sandbox.template("routed", json!({"container": {"ports": ports}})).await;
    sandbox.template("web", json!({})).await;
    let retained = json!({"templateRef": "routed", "lifecycle": {"shutdownPolicy": "Retain"}});
    let witness = sandbox.run_instance("witness", retained.clone()).await;
    let witness_routes = routes(&sandbox).await;
    let mut history = sandbox.record::<ChallengeInstance>("witness").await;
    for name in ["forbidden", "hangs", "unavailable"] {
        sandbox.run_instance(name, retained.clone()).await;
    }
    let stop = async |daemon: &Daemon| {
        signal(daemon, "TERM");
        eventually(async || {
            ensure!(daemon.pid().is_none(), "the controller still runs");
            Ok(())
        })
        .await;
    };
    // An instance with routes ends, one without is launched, and the witness gets a new status.
    let mut carries_on = async |name: &str, why: &str| {
        sandbox.wait(name, in_phase(Phase::Expired)).await;
        sandbox.wait_gone::<Deployment>(name).await;
        let says_why = |it: &ChallengeTemplate| {
            it.status.iter().any(|it| !it.ready && it.message.iter().any(|it| it.contains(why)))
        };
        sandbox.wait("routed", says_why).await;
        sandbox.run_instance(&format!("after-{name}"), json!({})).await;
        sandbox.backdate("witness", json!({"observedGeneration": 0})).await;
        history.until(|it| it.status().observed_generation == Some(0)).await;
        history.until(|it| it.status().observed_generation == it.metadata.generation).await;
    };

    stop(controller).await;
    let rules = withhold_routes(&sandbox).await;
    sandbox.cut_short("forbidden").await;
    controller.start().await.unwrap();
    carries_on("forbidden", "cannot list resource \"ingresses\"").await;
    doctor_names_the_rights(&sandbox).await;
    stop(controller).await;

    for (name, error, why) in [
        ("hangs", FieldError::Hangs, "did not answer"),
        ("unavailable", FieldError::Unavailable, "is down"),
    ] {
        sandbox.cut_short(name).await;
        let kubeconfig = relay(&sandbox, error).await;
        let flags = [("domain", "ctf.example.org")];
        let rival = sandbox.cluster.start_rival_as(kubeconfig.path(), &flags).await.unwrap();
        carries_on(name, why).await;
        stop(rival.daemon()).await;
    }

    // The rights come back while it runs, and it then removes the routes of what has ended.
    controller.start().await.unwrap();
    sandbox.instance("late", json!({"templateRef": "routed"})).await;
    sandbox.wait("late", in_phase(Phase::Pending)).await;
    grant(&sandbox, rules).await;
    assert_eq!(sandbox.wait("late", in_phase(Phase::Running)).await.status().endpoints.len(), 2);
    sandbox.cut_short("late").await;
    eventually(async || {
        let left = routes(&sandbox).await;
        ensure!(left == witness_routes, "{left} are left");
        Ok(())
    })
    .await;
    for version in history.versions() {
        assert_eq!(version.status().endpoints, witness.status().endpoints);
    }
}

async fn doctor_names_the_rights(sandbox: &Sandbox) {
    let check = async |kubectl: Kubectl| {
        let output = kubectl.run(["kimo", "doctor", "--output=json"]).await.unwrap();
        let report: Value = serde_json::from_str(&output.stdout).expect(&output.stderr);
        let check = report["checks"].as_array().unwrap().iter().find(|it| it["name"] == "rbac");
        assert_eq!((output.code, check.unwrap()["result"].as_str()), (1, Some("failed")));
        check.unwrap()["details"].clone()
    };
    // The Gateway API's kinds are withheld too, but the cluster does not serve them.
    let expected = [
        "get, list, watch, create, delete ingresses in networking.k8s.io",
        "get, list, watch, create, delete ingressroutetcps in traefik.io",
    ];
    assert_eq!(check(sandbox.kubectl()).await, json!(expected));

    let rule = json!({"apiGroups": ["kimo.kimo.io"], "resources": ["*"], "verbs": ["get", "list"]});
    let reader = sandbox.account("reader", Rights::Namespace(json!([rule]))).await;
    let details = check(sandbox.kubectl().kubeconfig(reader)).await;
    assert_mentions(details, &["/routed", "cannot list resource", "ingresses"]);
}

/// The name and the UID of each route.
async fn routes(sandbox: &Sandbox) -> String {
    let path = "--output=jsonpath={.items[*].metadata['name','uid']}";
    sandbox.kubectl().stdout(["get", "ingresses,ingressroutetcps", path]).await.unwrap()
}

/// Takes every kind of route out of the controller's role, and returns the rules that it had.
async fn withhold_routes(sandbox: &Sandbox) -> Value {
    let role: ClusterRole = Api::all(sandbox.client.clone()).get("kimo-controller").await.unwrap();
    let mut rules = role.rules.clone().unwrap();
    rules.retain_mut(|rule| {
        let resources = rule.resources.get_or_insert_default();
        resources.retain(|name| name != "ingresses" && !name.contains("route"));
        !resources.is_empty()
    });
    grant(sandbox, json!(rules)).await;
    let account = "--as=system:serviceaccount:kimo-system:kimo-controller";
    eventually(async || {
        let answer = sandbox.kubectl().run(["auth", "can-i", "list", "ingresses", account]).await?;
        ensure!(answer.code != 0, "the right is still in force");
        Ok(())
    })
    .await;
    json!(role.rules)
}

async fn grant(sandbox: &Sandbox, rules: Value) {
    let api = Api::<ClusterRole>::all(sandbox.client.clone());
    let patch = Patch::Merge(json!({"rules": rules}));
    api.patch("kimo-controller", &PatchParams::default(), &patch).await.unwrap();
}

/// Passes requests on to the API server, but for Traefik's API group, whose discovery and lists
/// meet `error`. Returns a kubeconfig that leads here.
async fn relay(sandbox: &Sandbox, error: FieldError) -> tempfile::NamedTempFile {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let server = format!("http://{}", listener.local_addr().unwrap());
    let client = sandbox.client.clone();
    let pass = move |request: Request| async move {
        if request.uri().path().starts_with("/apis/traefik.io") {
            return match error {
                FieldError::Hangs => pending().await,
                FieldError::Unavailable => {
                    (StatusCode::SERVICE_UNAVAILABLE, "it is down").into_response()
                }
            };
        }
        let (head, body) = request.into_parts();
        let body = axum::body::to_bytes(body, usize::MAX).await.unwrap();
        client.send(Request::from_parts(head, body.into())).await.unwrap().map(Body::new)
    };
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(pass)).into_future());
    let kubeconfig = json!({
        "clusters": [{"name": "relay", "cluster": {"server": server}}],
        "contexts": [{"name": "relay", "context": {"cluster": "relay", "namespace": "kimo-system"}}],
        "current-context": "relay",
    });
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, kubeconfig.to_string()).unwrap();
    file
}
