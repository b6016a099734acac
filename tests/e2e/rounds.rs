//! ChallengeSets: nothing starts before a round, and everything ends with it.

use k8s_openapi::api::apps::v1::Deployment;
use kimo_core::time::{self, Time};
use kimo_core::{ChallengeInstance, ChallengeSet, Phase};
use serde_json::{Value, json};

use crate::fixture::{Sandbox, assert_mentions, from_now, in_phase};

fn retained() -> Value {
    json!({"lifecycle": {"shutdownPolicy": "Retain"}})
}

/// A set of the challenge `web`, once the controller has seen it.
async fn round(sandbox: &Sandbox, name: &str, start: Time, end: Time) -> ChallengeSet {
    let spec = json!({"challenges": ["web"], "schedule": {"startAt": start, "endAt": end}});
    let set = json!({"apiVersion": "kimo.kimo.io/v1alpha1", "kind": "ChallengeSet", "metadata": {"name": name}, "spec": spec});
    sandbox.create(set).await.accepted();
    sandbox
        .wait(name, |set: &ChallengeSet| {
            set.status.as_ref().is_some_and(|status| status.message.is_some())
        })
        .await
}

async fn reschedule(sandbox: &Sandbox, name: &str, schedule: Value) -> Vec<String> {
    let reply = sandbox.patch::<ChallengeSet>(name, json!({"spec": {"schedule": schedule}})).await;
    reply.accepted();
    reply.warnings
}

fn ends_at(deadline: Time) -> impl Fn(&ChallengeInstance) -> bool {
    move |instance| instance.status().expires_at == Some(deadline)
}

fn is_active(active: bool) -> impl Fn(&ChallengeSet) -> bool {
    move |set| set.status.as_ref().is_some_and(|status| status.active == active)
}

#[tokio::test]
async fn nothing_starts_before_start_at_and_everything_ends_at_end_at() {
    let sandbox = Sandbox::new().await;
    let set = round(&sandbox, "finals", from_now(600), from_now(1200)).await;
    assert_mentions(set.status.unwrap().message.unwrap(), &["starts at", "no template \"web\""]);
    sandbox.template("web", json!({"maxInstances": 1})).await;
    for name in ["first", "queued"] {
        sandbox.instance(name, retained()).await;
        let is_early =
            |i: &ChallengeInstance| i.status().reason.as_deref() == Some("SetNotStarted");
        assert_eq!(sandbox.wait(name, is_early).await.phase(), Phase::Pending);
    }

    let start = from_now(3);
    reschedule(&sandbox, "finals", json!({"startAt": start})).await;
    sandbox.wait("first", in_phase(Phase::Running)).await;
    let created = sandbox.get::<Deployment>("first").await.metadata.creation_timestamp.unwrap();
    assert!(time::from_kubernetes(&created) >= start);
    sandbox.wait("finals", is_active(true)).await;

    let end = from_now(3);
    reschedule(&sandbox, "finals", json!({"endAt": end})).await;
    for name in ["first", "queued"] {
        let expired = sandbox.wait(name, in_phase(Phase::Expired)).await;
        assert!(ends_at(end)(&expired) && chrono::Utc::now() >= end, "{expired:?}");
        assert_eq!(expired.status().launched_at.is_some(), name == "first");
    }
    sandbox.wait("finals", is_active(false)).await;

    sandbox.instance("late", retained()).await;
    assert_eq!(sandbox.wait("late", in_phase(Phase::Expired)).await.status().launched_at, None);
}

#[tokio::test]
async fn moving_end_at_moves_the_deadline_and_no_extension_passes_it() {
    let sandbox = Sandbox::new().await;
    sandbox.template("web", json!({"ttl": "1h"})).await;
    let (end, later, latest) = (from_now(600), from_now(900), from_now(1200));
    round(&sandbox, "one", from_now(-600), end).await;
    assert!(ends_at(end)(&sandbox.run_instance("alpha", retained()).await));

    let refused = sandbox.kubectl().run(["kimo", "extend", "alpha", "--by", "1m"]).await.unwrap();
    assert_mentions(refused.stderr, &["not_an_extension", "ChallengeSet", &time::format(end)]);

    reschedule(&sandbox, "one", json!({"endAt": later})).await;
    sandbox.wait("alpha", ends_at(later)).await;
    round(&sandbox, "two", later, latest).await;
    sandbox.wait("alpha", ends_at(latest)).await;
    reschedule(&sandbox, "two", json!({"startAt": from_now(1000)})).await;
    sandbox.wait("alpha", ends_at(later)).await;

    // To before the instance started, and with another round to come.
    let warnings = reschedule(&sandbox, "one", json!({"endAt": from_now(-300)})).await;
    assert_mentions(warnings.join(" "), &["ends at once"]);
    sandbox.wait("alpha", in_phase(Phase::Expired)).await;
}

#[tokio::test]
async fn a_running_instance_outlasts_a_later_round_that_appears_and_goes() {
    let sandbox = Sandbox::new().await;
    sandbox.template("web", json!({"ttl": "1h"})).await;
    let own = sandbox.run_instance("alpha", json!({})).await.status().expires_at.unwrap();

    let end = from_now(1200);
    round(&sandbox, "later", from_now(600), end).await;
    assert_eq!(sandbox.wait("alpha", ends_at(end)).await.phase(), Phase::Running);

    sandbox.kubectl().stdout(["delete", "challengeset", "later"]).await.unwrap();
    assert_eq!(sandbox.wait("alpha", ends_at(own)).await.phase(), Phase::Running);
}

#[tokio::test]
async fn deleting_a_round_starts_nothing_that_waited_for_it() {
    let sandbox = Sandbox::new().await;
    sandbox.template("web", json!({})).await;
    round(&sandbox, "finals", from_now(600), from_now(1200)).await;
    sandbox.instance("alpha", json!({})).await;
    let waits = |reason| move |i: &ChallengeInstance| i.status().reason.as_deref() == Some(reason);
    sandbox.wait("alpha", waits("SetNotStarted")).await;

    sandbox.kubectl().stdout(["delete", "challengeset", "finals"]).await.unwrap();
    sandbox.wait("alpha", waits("SetNotFound")).await;
    let status = sandbox.kubectl().stdout(["kimo", "status", "alpha"]).await.unwrap();
    assert_mentions(
        status,
        &["\"finals\" that it waited for is gone", "Next: apply a ChallengeSet"],
    );

    round(&sandbox, "renamed", from_now(-60), from_now(1200)).await;
    sandbox.wait("alpha", in_phase(Phase::Running)).await;
}

#[tokio::test]
async fn a_misspelt_challenge_gets_a_warning_from_admission_and_from_validate() {
    let sandbox = Sandbox::new().await;
    let template = sandbox.template("heap-note", json!({})).await;
    let spec = json!({"challenges": ["heap-note", "heap-nose"]});
    let set = json!({"apiVersion": "kimo.kimo.io/v1alpha1", "kind": "ChallengeSet", "metadata": {"name": "finals"}, "spec": spec});
    let warning = r#"spec.challenges[1] "heap-nose" has no template; did you mean "heap-note"?"#;
    assert_eq!(sandbox.create(set.clone()).await.warnings, [warning]);

    let name = template["metadata"]["name"].as_str().unwrap();
    let files = format!("{set}\n{}", crate::fixture::template(name, json!({})));
    let validated =
        sandbox.kubectl().stdin(files).run(["kimo", "validate", "-f", "-"]).await.unwrap();
    assert_eq!((validated.stdout + &validated.stderr).matches(" has no template").count(), 1);
}
