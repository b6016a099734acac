//! Applying what is right: twice, in any order, and waiting for the outcome.

use kimo_core::{ChallengeInstance, ChallengeSet, ChallengeTemplate, Phase};
use kimo_tests::kubelet::PodState;
use serde_json::{Value, json};

use super::tool::Tool;
use super::{FAR_AHEAD, LONG_AGO, policy, set};
use crate::fixture::{Sandbox, assert_mentions, instance, template};

#[tokio::test]
async fn a_second_apply_changes_nothing() {
    for tool in Tool::all() {
        let site = tool.site().await;
        let sandbox = &site.sandbox;
        // Each spelling is one that a careless server would normalise.
        let schedule = json!({"startAt": "2020-01-01t02:00:00.50+02:00", "endAt": FAR_AHEAD});
        let objects = [
            policy(sandbox, json!({"defaults": {"ttl": "0.75h"}, "limits": {"minTTL": "300s"}})),
            template("web", json!({"pow": {"enabled": true}, "startupTimeout": "600s"})),
            set("finals", "web", &schedule),
            instance("alpha", json!({"team": "Équipe 7", "ttlOverride": "90m"})),
        ];
        assert_eq!(site.apply(&objects).await, "");
        site.settled("alpha", Phase::Running).await;
        let counts_it = |web: &ChallengeTemplate| json!(web.status)["instanceCount"] == 1;
        sandbox.wait("web", counts_it).await;
        let is_seen = |set: &ChallengeSet| {
            json!(set.status)["message"] == format!("ends at {FAR_AHEAD}").as_str()
        };
        sandbox.wait("finals", is_seen).await;

        let all: String = objects.iter().map(Value::to_string).collect();
        let output = "--output=jsonpath={.items[*].metadata.resourceVersion}";
        let kubectl = sandbox.kubectl().stdin(all);
        let versions = async || kubectl.stdout(["get", "--filename=-", output]).await.unwrap();
        let before = versions().await;
        assert_eq!(before.split(' ').count(), objects.len());
        assert_eq!(site.apply(&objects).await, "");
        assert_eq!(versions().await, before);
        site.assert_no_drift(&objects).await;
    }
}

#[tokio::test]
async fn one_apply_of_a_folder_works_in_any_file_order() {
    const ORDERS: [&str; 6] = ["tsi", "tis", "sti", "sit", "its", "ist"];
    for tool in Tool::all() {
        let (site, folder) = (tool.site().await, tempfile::tempdir().unwrap());
        let mut instances = Vec::new();
        let save = |file: String, object: Value| {
            std::fs::write(folder.path().join(file), tool.marked(object).to_string()).unwrap();
        };
        for order in ORDERS {
            instances.push(instance(order, json!({"templateRef": order, "ttlOverride": "0s"})));
            for (kind, object) in [
                ('t', template(order, json!({"flagSecretRef": {"name": "flag"}}))),
                ('s', set(order, order, &json!({"startAt": LONG_AGO, "endAt": FAR_AHEAD}))),
                ('i', instances.last().unwrap().clone()),
            ] {
                save(format!("{order}-{}.json", order.find(kind).unwrap()), object);
            }
        }
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "flag"}});
        save("z.json".into(), secret);

        let apply = ["apply", "--filename", folder.path().to_str().unwrap()];
        let applied = site.kubectl(&apply, String::new()).await;
        assert_eq!(applied.code, 0, "{}", applied.stderr);
        assert_eq!(applied.stderr.matches("does not exist").count(), 3, "{}", applied.stderr);
        for order in ORDERS {
            let ends_with_its_round = |seen: &ChallengeInstance| {
                seen.phase() == Phase::Running && json!(seen.status)["expiresAt"] == FAR_AHEAD
            };
            site.sandbox.wait(order, ends_with_its_round).await;
        }
        // Those that came before their template have no default to catch up on.
        site.assert_no_drift(&instances).await;
    }
}

#[tokio::test]
async fn kubectl_wait_follows_the_conditions_of_the_present_generation() {
    let sandbox = Sandbox::new().await;
    sandbox.drive_pods_by_hand().await;
    sandbox.template("web", json!({"container": {"restartPolicy": "Never"}})).await;
    sandbox.create(set("finals", "web", &json!({"startAt": FAR_AHEAD}))).await.accepted();
    sandbox.instance("alpha", json!({})).await;

    let kubectl = sandbox.kubectl();
    let wait = async |object: &str, condition: &str| -> Value {
        let condition = format!("--for=condition={condition}");
        let args = ["wait", object, &condition, "--timeout=90s", "--output=json"];
        let object: Value = serde_json::from_str(&kubectl.stdout(args).await.unwrap()).unwrap();
        let (status, generation) = (&object["status"], &object["metadata"]["generation"]);
        for part in status["conditions"].as_array().unwrap().iter().chain([status]) {
            assert_eq!(&part["observedGeneration"], generation, "{object:#}");
        }
        status.clone()
    };
    let (web, finals, alpha) =
        ("challengetemplate/web", "challengeset/finals", "challengeinstance/alpha");

    wait(web, "Ready").await;
    assert_eq!(wait(finals, "Ready").await["active"], false);
    let begin = json!({"spec": {"schedule": {"startAt": LONG_AGO}}});
    sandbox.patch::<ChallengeSet>("finals", begin).await.accepted();
    assert_eq!(wait(finals, "Active").await["observedGeneration"], 2);

    let pod = sandbox.wait_pod("alpha", &[]).await;
    let early = kubectl.run(["wait", alpha, "--for=condition=Ready", "--timeout=0"]).await.unwrap();
    assert_mentions(early.stderr, &["condition not met"]);
    sandbox.set_pod(&pod, PodState::Ready).await;
    assert_eq!(wait(alpha, "Ready").await["phase"], "Running");
    kubectl.stdout(["kimo", "extend", "alpha", "2h"]).await.unwrap();
    assert_eq!(wait(alpha, "Ready").await["ttl"], "2h");
    sandbox.set_pod(&pod, PodState::Succeeded).await;
    assert_eq!(wait(alpha, "Finished").await["phase"], "Finished");
}
