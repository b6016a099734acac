//! Launching, reading, extending, restarting, forking and stopping.

use anyhow::ensure;
use chrono::TimeDelta;
use kimo_core::{ChallengeInstance, Phase, quota, time};
use serde_json::{Value, json};

use super::{Backend, name_of};
use crate::fixture::{
    Sandbox, assert_mentions, eventually, from_now, in_phase, instance, template, tracked,
};

#[tokio::test]
async fn an_instance_lives_its_whole_life_over_http() {
    let sandbox = Sandbox::new().await;
    let backend = Backend::start(&sandbox).await;
    sandbox.template("web", json!({"ttl": "30m", "lifecycle": {"shutdownPolicy": "Retain"}})).await;
    let (order, own) = (json!({"template": "web", "team": "alpha"}), "instances/web-alpha");
    let extend = async |body| backend.patch("instances/web-alpha/extend", body).await;
    let ending = |instance: Value| (instance["expires_at"].clone(), instance["ttl"].clone());

    let launched = backend.post("instances", order.clone()).await;
    assert_eq!(ending(launched.success(201)), (Value::Null, json!("30m")));
    assert_eq!(launched.headers["location"], "/api/v1/instances/web-alpha");
    assert_eq!(launched.body["metadata"].get("managedFields"), None);
    backend.post("instances", order.clone()).await.refused(409, "already_exists");

    let running = sandbox.wait("web-alpha", in_phase(Phase::Running)).await;
    let started = running.status().started_at.unwrap();
    let after = |minutes| json!(time::format(started + TimeDelta::minutes(minutes)));
    assert_eq!(ending(backend.get(own).await.success(200)), (after(30), json!("30m")));
    assert_eq!(ending(extend(json!({"ttl": "2h"})).await.success(200)), (after(120), json!("2h")));
    assert_eq!(extend(json!({"by": "5m"})).await.success(200)["expires_at"], after(125));
    assert_eq!(extend(json!({"until": after(130)})).await.success(200)["expires_at"], after(130));
    extend(json!({"in": "1m"})).await.refused(409, "not_an_extension");
    extend(json!({"ttl": "2days"})).await.refused(400, "invalid_ttl");
    extend(json!({"ttl": "3h", "by": "1m"})).await.refused(400, "invalid_request");
    extend(json!({})).await.refused(400, "invalid_request");

    let set = async |body| backend.patch(own, body).await;
    assert_eq!(ending(set(json!({"ttl": "0s"})).await.success(200)), (Value::Null, json!("0s")));
    let sooner = set(json!({"expires_at": after(20)})).await.success(200);
    assert_eq!(ending(sooner), (after(20), Value::Null));
    set(json!({"expires_at": after(-1)})).await.refused(400, "invalid_expires_at");

    let copy = backend.post("instances/web-alpha/fork", json!({"team": "beta"})).await.success(201);
    assert_eq!((name_of(&copy), &copy["ttl"]), ("web-beta".into(), &json!("30m")));
    assert_eq!(backend.names("instances?challenge=web").await, ["web-alpha", "web-beta"]);

    sandbox.expire_in("web-alpha", 1).await;
    sandbox.wait("web-alpha", in_phase(Phase::Expired)).await;
    extend(json!({"by": "1h"})).await.refused(409, "instance_expired");
    backend.post("instances/web-alpha/restart", json!({})).await.refused(409, "instance_expired");
    eventually(async || {
        let expired = backend.names("instances?team=&challenge=&status=expired").await;
        ensure!(expired == ["web-alpha"], "the expired ones are {expired:?}");
        Ok(())
    })
    .await;
    let again = backend.post("instances", order).await.success(201);
    assert_ne!(again["metadata"]["uid"], launched.body["metadata"]["uid"]);

    assert_eq!(backend.delete(own).await.success(204), Value::Null);
    backend.delete(own).await.refused(404, "not_found");
    extend(json!({"by": "1h"})).await.refused(404, "not_found");

    sandbox.create(tracked(instance("from-git", json!({})))).await.accepted();
    let stopped = backend.delete("instances/from-git").await;
    assert_mentions(stopped.headers["warning"].to_str().unwrap(), &["stays as a record"]);
}

#[tokio::test]
async fn any_text_names_a_team_and_no_flag_leaves_a_template() {
    let sandbox = Sandbox::new().await;
    let backend = Backend::start(&sandbox).await;
    let env = json!([{"name": "FLAG", "value": "flag{hidden}"}]);
    let mut web = template("web", json!({"instanceMode": "perPlayer", "container": {"env": env}}));
    web["metadata"]["annotations"] = json!({"example.org/original": web.to_string()});
    sandbox.create(web).await.accepted();

    let shown = backend.get("templates/web").await.success(200);
    assert_eq!(shown["spec"]["container"]["env"], json!([{"name": "FLAG"}]));
    let listed = backend.get("templates").await.success(200);
    assert_eq!(name_of(&listed[0]), "web");
    assert!(!format!("{shown}{listed}").contains("hidden"), "{shown}{listed}");
    let slip = backend.post("instances", json!({"template": "wbe", "team": "a"})).await;
    assert_mentions(slip.refused(404, "not_found"), &[r#"did you mean "web""#]);

    for (team, player) in [("a-b", "c"), ("a", "b-c"), ("a,x!=y", ""), ("../Équipe 7?#", "%2F")] {
        let order = json!({"template": "web", "team": team, "player": player});
        let name = name_of(&backend.post("instances", order).await.success(201));
        let query = reqwest::Url::parse_with_params("x:", [("team", team)]).unwrap();
        let listed = backend.names(&format!("instances?{}", query.query().unwrap())).await;
        assert_eq!(listed, [name], "{team}");
    }
    assert_eq!(backend.names("instances").await.len(), 4);
    for name in ["web-a-b-c%2Fstatus", "..%2Fchallengetemplates%2Fweb", "web-a-b-c%3Fx", "%FF"] {
        backend.get(&format!("instances/{name}")).await.refused(404, "not_found");
        backend.get(&format!("templates/{name}")).await.refused(404, "not_found");
    }
}

#[tokio::test]
async fn a_team_is_refused_what_it_can_mend_and_queues_for_the_rest() {
    let sandbox = Sandbox::new().await;
    sandbox.template("web", json!({"maxInstances": 1})).await;
    sandbox.template("pwn", json!({})).await;
    let limits = json!({"maxInstancesPerTeam": 1, "maxLifetime": "1h"});
    sandbox.impose("main", json!({"limits": limits})).await;
    let backend = Backend::start(&sandbox).await;
    let launch = async |order| backend.post("instances", order).await;

    launch(json!({"template": "web", "team": "a", "ttl": "2h"}))
        .await
        .refused(403, "policy_violation");
    let at = time::format(from_now(1800));
    let both = json!({"template": "web", "team": "a", "ttl": "0s", "expires_at": at});
    launch(both).await.refused(400, "invalid_request");
    let first = launch(json!({"template": "web", "team": "a", "expires_at": at})).await;
    assert_eq!(first.success(201)["expires_at"], at);
    let second = launch(json!({"template": "web", "team": "a", "player": "bob"})).await;
    assert_mentions(second.refused(409, "already_exists"), &["web-a"]);
    launch(json!({"template": "pwn", "team": "a"})).await.refused(429, "team_limit");

    sandbox.wait("web-a", in_phase(Phase::Running)).await;
    for team in ["c", "b"] {
        let waiting = launch(json!({"template": "web", "team": team})).await.success(201);
        assert_mentions(&waiting["warnings"][0], &["will be Pending"]);
        sandbox.wait::<ChallengeInstance>(&name_of(&waiting), quota::is_queued).await;
    }
    // A list shows the controller's writes a moment later.
    eventually(async || {
        let all = backend.get("instances").await.success(200);
        let places = [0, 1, 2].map(|index| all[index]["queue_position"].as_u64());
        ensure!(places == [None, Some(2), Some(1)], "the places are {places:?}");
        Ok(())
    })
    .await;

    backend.delete("instances/web-a").await.success(204);
    launch(json!({"template": "pwn", "team": "a"})).await.success(201);
}

#[tokio::test]
async fn a_restart_replaces_the_pod_and_uses_up_none_of_the_allowance() {
    let sandbox = Sandbox::new().await;
    sandbox.template("web", json!({"ttl": "30m"})).await;
    let limits = json!({"maxExtensions": 2, "extendWindow": "10m", "maxLifetime": "1h"});
    sandbox.impose("main", json!({"limits": limits})).await;
    let before = sandbox.run_instance("alpha", json!({})).await.status().clone();
    let after = |minutes| time::format(before.started_at.unwrap() + TimeDelta::minutes(minutes));
    let backend = Backend::start(&sandbox).await;

    let restarted = backend.post("instances/alpha/restart", json!({})).await.success(200);

    let allowance = json!({"extensions_left": 2, "extend_from": after(20), "latest": after(60)});
    assert_eq!(
        (&restarted["allowance"], &restarted["expires_at"]),
        (&allowance, &json!(after(30)))
    );
    let is_renewed = |it: &ChallengeInstance| {
        it.phase() == Phase::Running && it.status().pod_name != before.pod_name
    };
    sandbox.wait("alpha", is_renewed).await;
    backend.post("instances/nobody/restart", json!({})).await.refused(404, "not_found");
}

#[tokio::test]
async fn a_ttl_with_a_plus_sign_adds() {
    let sandbox = Sandbox::new().await;
    sandbox.template("web", json!({"ttl": "30m"})).await;
    let old = sandbox.run_instance("alpha", json!({})).await.status().expires_at.unwrap();
    let backend = Backend::start(&sandbox).await;

    let extended = backend.patch("instances/alpha/extend", json!({"ttl": "+30m"})).await;

    let new = kimo_core::time::format(old + chrono::TimeDelta::minutes(30));
    assert_eq!(extended.success(200)["expires_at"], new);
}

#[tokio::test]
async fn a_name_that_kubectl_cannot_print_is_refused() {
    let sandbox = Sandbox::new().await;
    sandbox.template("web", json!({})).await;
    let backend = Backend::start(&sandbox).await;

    let order = json!({"template": "web", "team": "a", "player": "b\u{fffe}"});
    let message = backend.post("instances", order).await.refused(400, "invalid_request");

    assert!(message.starts_with("spec.player has the unprintable character U+FFFE"), "{message}");
}
