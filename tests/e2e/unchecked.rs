//! What gets past a missing webhook is still safe.

use anyhow::ensure;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kimo_core::{ChallengeInstance, ChallengeTemplate, Phase};
use kube::Api;
use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};

use crate::fixture::{Sandbox, eventually, instance};

const FAR_FUTURE: &str = "2999-01-01T00:00:00Z";

/// One test, since each private cluster is costly.
#[tokio::test]
async fn bad_objects_harm_no_instance_that_runs() {
    let sandbox = Sandbox::private().await;
    sandbox.template("web", json!({})).await;
    let bystander = sandbox.run_instance("bystander", json!({})).await;

    let mut no_spec = instance("no-spec", json!({}));
    no_spec.as_object_mut().unwrap().remove("spec");
    let both = json!({"ttlOverride": "1h", "expiresAt": FAR_FUTURE});
    let mut refused = Vec::new();
    for (object, code) in [
        (instance("bad-ttl", json!({"ttlOverride": "2days"})), "invalid_ttl"),
        (instance("both", both), "invalid_request"),
        (no_spec, "invalid_request"),
    ] {
        refused.push((object.clone(), sandbox.create(object).await.refused(code)));
    }
    sandbox.cluster.remove_admission().await.unwrap();

    for (object, message) in refused {
        a_bad_instance_fails_with_admissions_message(&sandbox, object, &message).await;
    }
    a_started_instance_keeps_its_last_good_deadline(&sandbox).await;
    an_instance_ends_though_its_template_cannot_be_read(&sandbox).await;
    an_instance_that_cannot_be_read_stalls_no_other(&sandbox).await;

    assert_eq!(sandbox.get::<ChallengeInstance>("bystander").await, bystander);
}

async fn a_bad_instance_fails_with_admissions_message(
    sandbox: &Sandbox,
    object: Value,
    message: &str,
) {
    let stored = sandbox.create(object).await.accepted();
    let name = stored["metadata"]["name"].as_str().unwrap();

    let judged = sandbox.wait(name, |i: &ChallengeInstance| i.status().phase.is_some()).await;

    assert_eq!(judged.phase(), Phase::Failed, "{name}");
    assert_eq!(judged.status().message.as_deref(), Some(message));
    assert!(sandbox.writes().iter().all(|write| write.name != name || write.verb != "create"));
}

async fn a_started_instance_keeps_its_last_good_deadline(sandbox: &Sandbox) {
    let good = sandbox.run_instance("started", json!({"ttlOverride": "1h"})).await;
    for (spec, code) in [
        (json!({"ttlOverride": "soon"}), "invalid_ttl"),
        (json!({"ttlOverride": "1s", "expiresAt": "2001-01-01T00:00:00Z"}), "invalid_request"),
        (json!({"ttlOverride": "0s", "expiresAt": FAR_FUTURE}), "invalid_request"),
    ] {
        let judged = edit(sandbox, "started", spec).await;
        let status = judged.status();
        assert_eq!((judged.phase(), status.expires_at), (Phase::Running, good.status().expires_at));
        assert!(status.message.as_ref().unwrap().contains(code), "{status:#?}");
    }

    // That deadline is not only shown but kept.
    let near = sandbox.run_instance("near", json!({})).await;
    let ttl = (chrono::Utc::now() - near.status().started_at.unwrap()).num_seconds() + 10;
    let spec = json!({"ttlOverride": format!("{ttl}s"), "lifecycle": {"shutdownPolicy": "Retain"}});
    let deadline = edit(sandbox, "near", spec).await.status().expires_at;
    edit(sandbox, "near", json!({"ttlOverride": "for ever"})).await;
    let ended = sandbox.wait("near", |i: &ChallengeInstance| i.phase().is_terminal()).await;
    assert_eq!((ended.phase(), ended.status().expires_at), (Phase::Expired, deadline));
}

/// Changes a spec, and returns the instance once the controller has judged that.
async fn edit(sandbox: &Sandbox, name: &str, spec: Value) -> ChallengeInstance {
    let stored = sandbox.patch::<ChallengeInstance>(name, json!({"spec": spec})).await.accepted();
    let generation = stored["metadata"]["generation"].as_i64();
    sandbox.wait(name, |i: &ChallengeInstance| i.status().observed_generation == generation).await
}

async fn an_instance_ends_though_its_template_cannot_be_read(sandbox: &Sandbox) {
    sandbox.template("garbled", json!({})).await;
    let running = sandbox.run_instance("stranded", json!({"templateRef": "garbled"})).await;
    garble::<ChallengeTemplate>(sandbox, "garbled", "category").await;

    let patch = json!({"spec": {"ttlOverride": "1s"}});
    sandbox.patch::<ChallengeInstance>("stranded", patch).await.accepted();

    sandbox.wait_gone::<ChallengeInstance>("stranded").await;
    sandbox.wait_no_leftovers(&running).await;
}

async fn an_instance_that_cannot_be_read_stalls_no_other(sandbox: &Sandbox) {
    let running = sandbox.run_instance("garbled", json!({})).await;
    garble::<ChallengeInstance>(sandbox, "garbled", "player").await;

    live_and_end(sandbox, "beside-the-watch").await;
    sandbox.cluster.controller().kill();
    sandbox.cluster.controller().start().await.unwrap();
    live_and_end(sandbox, "beside-the-list").await;

    let pod = running.status().pod_name.as_ref().unwrap();
    assert_eq!(sandbox.wait_pod("garbled", &[]).await.metadata.name.as_ref(), Some(pod));
}

async fn live_and_end(sandbox: &Sandbox, name: &str) {
    let mut history = sandbox.record::<ChallengeInstance>(name).await;
    sandbox.instance(name, json!({"ttlOverride": "1s"})).await;
    history.until(|instance| instance.phase() == Phase::Expired).await;
    history.until_deleted().await;
}

/// Stores a list in a text field of a spec, as the CRD of another version of KIMO might allow.
async fn garble<K: crate::fixture::Kind>(sandbox: &Sandbox, name: &str, field: &str) {
    let pointer =
        format!("/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/{field}");
    let anything = json!({"x-kubernetes-preserve-unknown-fields": true});
    let patch = json!([{"op": "replace", "path": pointer, "value": anything}]);
    let patch = Patch::<()>::Json(serde_json::from_value(patch).unwrap());
    let definition = format!("{}.{}", K::plural(&()), K::group(&()));
    let definitions = Api::<CustomResourceDefinition>::all(sandbox.client.clone());
    definitions.patch(&definition, &PatchParams::default(), &patch).await.unwrap();

    eventually(async || {
        let reply = sandbox.patch::<K>(name, json!({"spec": {field: [1]}})).await;
        ensure!(reply.status == 200, "the schema still holds: {}", reply.body);
        Ok(())
    })
    .await;
    let read = sandbox.api::<K>().get(name).await;
    assert!(matches!(read, Err(kube::Error::SerdeError(_))), "{read:?}");
}
