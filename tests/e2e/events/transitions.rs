//! Which events there are, and that none is lost on the way to the store.

use chrono::Utc;
use hmac::{Hmac, Mac};
use kimo_core::extension::Change;
use kimo_core::{ChallengeInstance, Phase, time};
use kimo_tests::kubelet::PodState;
use kimo_tests::receiver::Receiver;
use kube::api::{DeleteParams, PostParams};
use serde_json::json;
use sha2::Sha256;
use standardwebhooks::Webhook;

use super::{SECRET, about, story, wait_story};
use crate::fixture::{Sandbox, in_phase};

async fn delete(sandbox: &Sandbox, name: &str) {
    sandbox.api::<ChallengeInstance>().delete(name, &DeleteParams::default()).await.unwrap();
}

pub(super) async fn every_transition_arrives_signed_both_ways(sandbox: &Sandbox, to: &Receiver) {
    let spec = json!({"team": "Équipe \"7\"\r\n", "player": "alice"});
    let began = Utc::now();
    let running = sandbox.run_instance("long", spec).await;
    let pod = sandbox.wait_pod("long", &[]).await;
    let pod = sandbox.set_pod(&pod, PodState::NotReady).await;
    sandbox.wait("long", in_phase(Phase::Unhealthy)).await;
    sandbox.set_pod(&pod, PodState::Ready).await;
    sandbox.wait("long", in_phase(Phase::Running)).await;
    sandbox.expire_in("long", 59).await;
    sandbox.wait("long", in_phase(Phase::Expiring)).await;
    sandbox.move_deadline("long", Change::By("1h".into())).await.accepted();
    sandbox.wait("long", in_phase(Phase::Running)).await;
    delete(sandbox, "long").await;
    let all =
        wait_story(to, "long", "creating running unhealthy running expiring running deleted").await;

    let event = about(&all, "long").nth(1).unwrap().event();
    let expected = json!({
        "id": event["id"],
        "type": "instance.running",
        "instance": "long",
        "namespace": sandbox.namespace,
        "challenge": "web",
        "team": "Équipe \"7\"\r\n",
        "player": "alice",
        "endpoint": format!("long.{}.svc:8080", sandbox.namespace),
        "endpoints": [{"name": "http", "endpoint": format!("long.{}.svc:8080", sandbox.namespace)}],
        "reason": "Ready",
        "started_at": time::format(running.status().started_at.unwrap()),
        "timestamp": event["timestamp"],
        "expires_at": time::format(running.status().expires_at.unwrap()),
    });
    assert_eq!(event, expected);
    let happened = time::parse(event["timestamp"].as_str().unwrap()).unwrap();
    assert!((began.timestamp()..=Utc::now().timestamp()).contains(&happened.timestamp()));

    sandbox.template("job", json!({"container": {"restartPolicy": "Never"}})).await;
    for (name, end) in
        [("done", PodState::Succeeded), ("broken", PodState::Failed { exit_code: 3 })]
    {
        let spec = json!({"templateRef": "job", "lifecycle": {"ttlSecondsAfterFinished": 5}});
        sandbox.run_instance(name, spec).await;
        sandbox.set_pod(&sandbox.wait_pod(name, &[]).await, end).await;
    }
    wait_story(to, "done", "creating running finished expired").await;
    sandbox.wait_gone::<ChallengeInstance>("broken").await;
    // It was running before the receiver came.
    delete(sandbox, "earlier").await;
    wait_story(to, "earlier", "deleted").await;

    for request in wait_story(to, "broken", "creating running failed").await {
        Webhook::new(SECRET).unwrap().verify(&request.body, &request.headers).unwrap();
        assert!(
            Webhook::new("whsec_b3RoZXI=")
                .unwrap()
                .verify(&request.body, &request.headers)
                .is_err()
        );
        let mac = Hmac::<Sha256>::new_from_slice(SECRET.as_bytes()).unwrap();
        let mac = format!("{:x}", mac.chain_update(&request.body).finalize().into_bytes());
        assert_eq!(request.header("x-kimo-signature"), Some(mac.as_str()));
        assert_eq!(request.header("webhook-id"), request.event()["id"].as_str());
        assert_eq!(request.header("content-type"), Some("application/json"));
    }
}

pub(super) async fn a_store_that_refuses_delays_no_end(sandbox: &Sandbox, to: &Receiver) {
    let withheld = sandbox.withhold("configmaps").await;
    let instance = sandbox.run_instance("unstored", json!({})).await;
    sandbox.wait_metric("kimo_events_store_errors_total", |errors| errors > Some(0)).await;
    sandbox.backdate("unstored", json!({"startedAt": "2020-01-01T00:00:00Z"})).await;
    sandbox.wait_gone::<ChallengeInstance>("unstored").await;
    sandbox.wait_no_leftovers(&instance).await;
    withheld.give_back().await;
    wait_story(to, "unstored", "creating running expired").await;

    // The same for a controller that cannot read the store when it starts.
    sandbox.run_instance("unread", json!({})).await;
    wait_story(to, "unread", "creating running").await;
    let withheld = sandbox.withhold("configmaps").await;
    sandbox.cluster.controller().kill();
    sandbox.backdate("unread", json!({"startedAt": "2020-01-01T00:00:00Z"})).await;
    sandbox.cluster.controller().start().await.unwrap();
    sandbox.wait_gone::<ChallengeInstance>("unread").await;
    withheld.give_back().await;
    wait_story(to, "unread", "creating running expired").await;
}

pub(super) async fn a_new_controller_reports_what_it_finds(sandbox: &Sandbox, to: &Receiver) {
    for name in ["vanished", "replaced", "untold"] {
        sandbox.run_instance(name, json!({})).await;
        wait_story(to, name, "creating running").await;
    }
    sandbox.cluster.controller().kill();
    delete(sandbox, "vanished").await;
    delete(sandbox, "replaced").await;
    sandbox.instance("replaced", json!({})).await;
    // As if the kill had come between the status write and the ledger's.
    sandbox.backdate("untold", json!({"phase": "Expired"})).await;

    // A ledger as the first release stored it, with an event from long ago and a recent one.
    let event = |id: &str, kind: &str, timestamp: &str| {
        json!({"receivers": ["steady"], "event": {
            "id": id, "type": kind, "instance": "web-alpha", "namespace": "ctf", "challenge": "web",
            "team": "alpha", "player": null, "endpoint": null, "reason": "Ready",
            "timestamp": timestamp, "expires_at": null,
        }})
    };
    let ledger = json!({"namespace": "ctf", "instance": "web-alpha", "live": null, "undelivered": [
        event("evt_old", "instance.running", "2020-01-01T00:00:00Z"),
        event("evt_new", "instance.expired", &time::format(Utc::now())),
    ]});
    let stored = json!({
        "metadata": {"name": "events-web-alpha-d85a28984615f596", "labels": {"kimo.io/ledger": "v1"}},
        "data": {"ledger.json": ledger.to_string()},
    });
    let stored = serde_json::from_value(stored).unwrap();
    sandbox.store().create(&PostParams::default(), &stored).await.unwrap();
    sandbox.cluster.controller().start().await.unwrap();

    wait_story(to, "vanished", "creating running deleted").await;
    wait_story(to, "replaced", "creating running deleted creating running").await;
    wait_story(to, "untold", "creating running expired").await;
    let all = wait_story(to, "web-alpha", "expired").await;
    let mut expected = ledger["undelivered"][1]["event"].clone();
    (expected["started_at"], expected["endpoints"]) = (json!(null), json!([]));
    assert_eq!(about(&all, "web-alpha").next().unwrap().event(), expected);
    sandbox.wait_metric("kimo_events_dropped_total{reason=\"too_old\"}", |n| n == Some(1)).await;
    let log = sandbox.cluster.controller().log();
    assert!(log.lines().any(|line| line.contains("dropping") && line.contains("evt_old")), "{log}");
    assert_eq!(story(&all, "broken"), "creating running failed", "its clean-up is no event");
}
