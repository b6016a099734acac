//! Marked objects end on time, and no extension is lost.

use chrono::TimeDelta;
use futures::StreamExt;
use k8s_openapi::api::core::v1::ConfigMap;
use kimo_core::extension::Change;
use kimo_core::time::{self, Time};
use kube::api::{Patch, PatchParams};
use kube::core::Request;
use serde_json::{Value, json};

use super::{asking, deadline_of, marked};
use crate::fixture::{Sandbox, assert_mentions, eventually, from_now, sleep_until};

#[tokio::test]
async fn a_namespace_is_warned_twice_around_an_extension_and_its_end_is_recorded_outside_it() {
    let sandbox = Sandbox::with_expiry().await;
    let name = format!("{}-preview", sandbox.namespace);
    let (manifest, object) =
        ([marked("Namespace", &name, Some("50s"))], format!("namespace/{name}"));
    sandbox.kubectl().apply(&manifest).await.unwrap();
    let first = deadline_of(&sandbox.read(&object).await.unwrap()).unwrap();
    sandbox.wait_events("default", &name, "Expiring", 1).await;

    let ask = async |change| {
        let patch = asking(change).to_string();
        sandbox.kubectl().stdout(["patch", &object, "--type=merge", "-p", &patch]).await.unwrap();
    };
    ask(Change::By("5s".into())).await;
    sandbox.kubectl().apply(&manifest).await.unwrap();
    assert_eq!(
        deadline_of(&sandbox.read(&object).await.unwrap()),
        Some(first + TimeDelta::seconds(5))
    );
    sandbox.wait_events("default", &name, "Expiring", 2).await;

    ask(Change::ExpireIn("1s".into())).await;
    sandbox.wait_deleted(&object).await;
    assert_mentions(
        sandbox.wait_events("default", &name, "Expired", 1).await,
        &["reached its deadline"],
    );
}

#[tokio::test]
async fn each_of_200_extensions_at_the_deadline_is_kept_or_refused() {
    let sandbox = Sandbox::private_with_expiry().await;
    sandbox.define("Preview", "example.org", "v1").await;
    let preview = |name: &str| json!({"apiVersion": "example.org/v1", "kind": "Preview", "metadata": {"name": name, "annotations": {"kimo.io/ttl": "1s"}}});
    eventually(async || sandbox.kubectl().apply(&[preview("first")]).await).await;
    sandbox.wait_deleted("preview/first").await;

    let inside = format!("namespaces/{}", sandbox.namespace);
    let kinds = [
        ("v1", "Namespace", "/api/v1/namespaces".to_owned()),
        ("v1", "ConfigMap", format!("/api/v1/{inside}/configmaps")),
        ("example.org/v1", "Preview", format!("/apis/example.org/v1/{inside}/previews")),
    ];
    let race = async |number: i64| {
        let (version, kind, path) = &kinds[usize::try_from(number).unwrap() % kinds.len()];
        let (requests, name) = (Request::new(path), format!("racer-{number}"));
        let mut object = marked(kind, &name, Some("2s"));
        object["apiVersion"] = json!(version);
        let create = requests.create(&kube::api::PostParams::default(), object.to_string().into());
        let deadline: Time = deadline_of(&sandbox.send(create.unwrap()).await.accepted()).unwrap();
        sleep_until(deadline + TimeDelta::milliseconds((number * 37) % 201 - 100)).await;
        let more = Patch::Merge(asking(Change::By("1h".into())));
        let reply =
            sandbox.send(requests.patch(&name, &PatchParams::default(), &more).unwrap()).await;
        match reply.status {
            200 => assert!(deadline_of(&reply.body) >= Some(deadline + TimeDelta::hours(1))),
            404 => {}
            _ => drop(reply.refused("instance_expired")),
        }
        (requests, name, reply.status == 200)
    };
    // A few at a time, so that the requests are not all late from waiting for one another.
    let races = futures::stream::iter(0..200).map(race);
    let outcomes: Vec<_> = races.buffer_unordered(16).collect().await;
    sandbox.outlive_a_witness().await;
    for (requests, name, is_kept) in &outcomes {
        let now = sandbox.send(requests.get(name, &kube::api::GetParams::default()).unwrap()).await;
        let is_alive = now.status == 200 && now.body["metadata"]["deletionTimestamp"].is_null();
        assert_eq!(is_alive, *is_kept, "{name}: {}", now.body);
    }
    println!("{} of 200 were kept", outcomes.iter().filter(|(.., is_kept)| *is_kept).count());
}

#[tokio::test]
async fn a_mark_is_refused_with_the_codes_that_instances_have_and_a_replace_keeps_an_extension() {
    let sandbox = Sandbox::with_expiry().await;
    let with = |annotations: Value| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"generateName": "a-", "annotations": annotations}});
    for (annotations, code) in [
        (json!({"kimo.io/ttl": "a week"}), "invalid_ttl"),
        (json!({"kimo.io/expires-at": "2020-01-01T00:00:00Z"}), "invalid_expires_at"),
        (
            json!({"kimo.io/ttl": "0s", "kimo.io/expires-at": time::format(from_now(600))}),
            "invalid_request",
        ),
    ] {
        sandbox.create(with(annotations)).await.refused(code);
    }
    let nameless = sandbox.create(with(json!({"kimo.io/ttl": "1s"}))).await.accepted();
    sandbox
        .wait_deleted(&format!("configmap/{}", nameless["metadata"]["name"].as_str().unwrap()))
        .await;

    let manifest = marked("ConfigMap", "week", Some("7d"));
    sandbox.create(manifest.clone()).await.accepted();
    let extended =
        sandbox.patch::<ConfigMap>("week", asking(Change::By("1d".into()))).await.accepted();
    assert!(deadline_of(&extended) > Some(from_now(8 * 86_400 - 120)));
    sandbox.kubectl().stdin(manifest.to_string()).stdout(["replace", "-f-"]).await.unwrap();
    assert_eq!(deadline_of(&sandbox.read("configmap/week").await.unwrap()), deadline_of(&extended));
}
