//! `POST webhooks/configure`, and how little it lets the API do with Secrets.

use anyhow::Context;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::Secret;
use kimo_tests::receiver::Receiver;
use kube::api::{DeleteParams, ListParams, Patch, PatchParams, PostParams};
use kube::{Api, ResourceExt};
use serde_json::json;
use standardwebhooks::Webhook;

use super::Backend;
use crate::fixture::{Sandbox, assert_mentions, eventually};

const NAME: &str = "kimo-api-receiver";

#[tokio::test]
async fn the_api_sets_one_receiver_and_repeats_no_secret() {
    // A receiver hears of every namespace.
    let sandbox = Sandbox::private().await;
    let (backend, receiver) = (Backend::start(&sandbox).await, Receiver::start().await.unwrap());
    let secrets = Api::<Secret>::namespaced(sandbox.client.clone(), "kimo-system");
    let url = format!("{}?token=4711", receiver.url());

    for (body, field) in [
        (json!({"url": "localhost/4711", "secret": "hush-4711"}), "url"),
        (json!({"url": url, "secret": ""}), "secret"),
        (json!({"url": url, "secret": "whsec_4711!"}), "secret"),
        (json!({"url": url, "secret": 4711}), "secret"),
        (json!({"url": url}), "secret"),
    ] {
        let answer = backend.post("webhooks/configure", body).await;
        let message = answer.refused(400, "invalid_request");
        assert_mentions(&message, &[field]);
        assert!(!message.contains("4711"), "{message}");
    }
    assert_eq!(secrets.get_opt(NAME).await.unwrap(), None);

    for secret in ["hush-first", "hush-second"] {
        let answer = backend.post("webhooks/configure", json!({"url": url, "secret": secret}));
        assert_eq!(answer.await.success(200), json!({"namespace": "kimo-system", "name": NAME}));
        let stored = secrets.get(NAME).await.unwrap();
        assert_eq!(stored.labels()["kimo.io/receiver"], "true");
        let data = stored.data.unwrap();
        assert_eq!([&data["url"].0, &data["secret"].0], [url.as_bytes(), secret.as_bytes()]);
    }

    // A receiver hears only of what happens once the controller has seen its Secret.
    sandbox.template("web", json!({})).await;
    let verifier = Webhook::from_bytes(b"hush-second".to_vec()).unwrap();
    let mut teams = 0..;
    eventually(async || {
        let launch = json!({"template": "web", "team": format!("t{}", teams.next().unwrap())});
        backend.post("instances", launch).await.success(201);
        let latest = receiver.requests().pop().context("no event has arrived")?;
        Ok(verifier.verify(&latest.body, &latest.headers)?)
    })
    .await;

    let log = backend.api.daemon().log();
    assert_mentions(&log, &["set the receiver"]);
    assert!(!log.contains("hush") && !log.contains("token=4711"), "{log}");
}

#[tokio::test]
async fn its_account_can_touch_no_other_secret_or_lease() {
    let sandbox = Sandbox::new().await;
    // This binds its roles in the sandbox.
    let _backend = Backend::start(&sandbox).await;
    let control_plane = sandbox.cluster.control_plane();
    let kubeconfig = control_plane.kubeconfig_of("kimo-system", "kimo-api").await.unwrap();
    let client = control_plane.client_from(&kubeconfig).await.unwrap();
    let within = |namespace: &str| Api::<Secret>::namespaced(client.clone(), namespace);
    let object = |name: &str| -> Secret {
        serde_json::from_value(json!({"metadata": {"name": name}})).unwrap()
    };
    let apply = async |namespace: &str, name: &str| {
        let params = PatchParams::apply("kimo").dry_run();
        within(namespace).patch(name, &params, &Patch::Apply(object(name))).await.map(drop)
    };

    apply("kimo-system", NAME).await.unwrap();
    let system = within("kimo-system");
    for (attempt, outcome) in [
        ("another name", apply("kimo-system", "other").await),
        ("another namespace", apply(&sandbox.namespace, NAME).await),
        ("create", system.create(&PostParams::default(), &object("other")).await.map(drop)),
        ("get", system.get("other").await.map(drop)),
        ("list", system.list(&ListParams::default()).await.map(drop)),
        ("delete", system.delete("other", &DeleteParams::default()).await.map(drop)),
    ] {
        let is_forbidden = matches!(&outcome, Err(kube::Error::Api(status)) if status.code == 403);
        assert!(is_forbidden, "{attempt}: {outcome:?}");
    }

    // An admission policy forbids what RBAC cannot. The API server takes a moment to load one.

    let lease = serde_json::from_value(json!({"metadata": {"name": "not-a-puzzle"}})).unwrap();
    let dry_run = PostParams { dry_run: true, field_manager: None };
    eventually(async || {
        for namespace in ["kimo-system", &sandbox.namespace] {
            let leases = Api::<Lease>::namespaced(client.clone(), namespace);
            let error =
                leases.create(&dry_run, &lease).await.err().context("a Lease was allowed")?;
            assert_mentions(error, &["only the Leases of proofs of work"]);
        }
        Ok(())
    })
    .await;
    let token = Patch::Apply(json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": NAME, "annotations": {"kubernetes.io/service-account.name": "kimo-controller"}},
        "type": "kubernetes.io/service-account-token",
    }));
    let outcome = system.patch(NAME, &PatchParams::apply("kimo").dry_run(), &token).await;
    assert_mentions(outcome.unwrap_err(), &["only Opaque Secrets"]);
}
