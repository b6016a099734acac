//! No name that a player chooses breaks `kubectl get -o yaml`.

use kimo_core::{ChallengeInstance, Phase};
use serde_json::json;

use crate::fixture::{Sandbox, assert_mentions, in_phase, instance};
use crate::plugin::{Outcome, kimo};

#[tokio::test]
async fn every_character_is_either_refused_or_printed() {
    let sandbox = Sandbox::new().await;
    sandbox.template("web", json!({})).await;
    let kubectl = sandbox.kubectl();

    let edges = "\u{2028}\u{2029}\u{d7ff}\u{e000}\u{fdd0}\u{feff}\u{fffd}\u{1fffe}\u{10ffff}";
    let refused: Vec<_> = ('\u{7f}'..='\u{9f}').chain(['\u{fffe}', '\u{ffff}']).collect();
    for c in &refused {
        let reply = sandbox.create(instance("odd", json!({"team": format!("a{c}")}))).await;
        assert_mentions(reply.refused("invalid_request"), &["spec.team", "unprintable"]);
    }
    let others = ('\0'..='\u{a0}').chain(edges.chars()).filter(|c| !refused.contains(c));
    sandbox.run_instance("odd", json!({"team": others.collect::<String>()})).await;

    kubectl.stdout(["get", "challengeinstances,deployments,pods,events", "-oyaml"]).await.unwrap();
    let launch = kimo(&kubectl, "launch web --team a\u{7f}").await;
    assert_mentions(launch.failed("invalid_request"), &["spec.team", "U+007F"]);
}

#[tokio::test]
async fn a_stored_instance_with_such_a_name_has_printable_children_and_a_normal_life() {
    let sandbox = Sandbox::private().await;
    sandbox.template("web", json!({})).await;
    sandbox.cluster.remove_admission().await.unwrap();
    sandbox.instance("odd", json!({"team": "a\u{7f}", "player": "b\u{85}--- \u{ffff}"})).await;
    sandbox.cluster.restore_admission().await.unwrap();
    sandbox.wait("odd", in_phase(Phase::Running)).await;
    let kubectl = sandbox.kubectl();

    kubectl.stdout(["get", "all,networkpolicies,events", "-oyaml"]).await.unwrap();
    for line in ["extend odd --by 5m", "restart odd"] {
        kimo(&kubectl, line).await.succeeded();
    }
    sandbox.expire_in("odd", 1).await;
    sandbox.wait_gone::<ChallengeInstance>("odd").await;
}
