//! Two replicas, one of which loses touch with the cluster.

use futures::future::join_all;
use kimo_core::{Phase, time};
use serde_json::json;

use super::Backend;
use crate::fixture::{Link, Relay, Sandbox, in_phase};

/// The second reaches the cluster through the relay.
async fn two_replicas(sandbox: &Sandbox) -> (Backend, Backend, Relay) {
    let relay = Relay::start(sandbox, "kimo-api").await;
    let through_relay = [("KUBECONFIG", relay.kubeconfig.to_str().unwrap())];
    let (direct, relayed) =
        tokio::join!(Backend::start(sandbox), Backend::start_with(sandbox, &through_relay));
    (direct, relayed, relay)
}

#[tokio::test]
async fn a_replica_with_a_stale_cache_shows_every_write_or_says_503() {
    let sandbox = Sandbox::new().await;
    sandbox.template("web", json!({"ttl": "30m"})).await;
    let started = sandbox.run_instance("extended", json!({})).await.status().started_at.unwrap();
    sandbox.run_instance("stopped", json!({})).await;
    let (fresh, stale, relay) = two_replicas(&sandbox).await;

    // From here on its watches hear nothing, and its other requests work.
    relay.switch(Link::Up);
    sandbox.template("pwn", json!({})).await;
    let order = json!({"template": "pwn", "team": "new"});
    fresh.post("instances", order).await.success(201);
    fresh.delete("instances/stopped").await.success(204);
    let extend =
        |n: usize| [&fresh, &stale][n % 2].patch("instances/extended/extend", json!({"by": "1m"}));
    for answer in join_all((0..4).map(extend)).await {
        answer.success(200);
    }
    fresh.patch("instances/extended/extend", json!({"by": "1m"})).await.success(200);

    let deadline = time::format(started + chrono::TimeDelta::minutes(35));
    assert_eq!(stale.get("instances?team=extended").await.success(200)[0]["expires_at"], deadline);
    assert_eq!(stale.names("instances").await, ["extended", "pwn-new"]);
    assert_eq!(stale.names("templates").await, ["pwn", "web"]);
    stale.get("instances/stopped").await.refused(404, "not_found");
    sandbox.wait("pwn-new", in_phase(Phase::Running)).await;
    assert_eq!(stale.names("instances?status=Running").await, ["extended", "pwn-new"]);
    let second = json!({"template": "pwn", "team": "new", "player": "bob"});
    stale.post("instances", second).await.refused(409, "already_exists");

    relay.switch(Link::Silent);
    let reads = ["instances", "instances", "instances?team=new", "instances/pwn-new", "templates"];
    let (reads, write) = tokio::join!(
        join_all(reads.map(|path| stale.get(path))),
        stale.patch("instances/extended/extend", json!({"by": "1m"})),
    );
    for answer in reads {
        answer.refused(503, "unreachable");
        assert_eq!(answer.headers["retry-after"], "1");
    }
    write.refused(503, "outcome_unknown");
    assert_eq!(write.headers.get("retry-after"), None);
    stale.get("health").await.success(200);
}

#[tokio::test]
async fn a_poll_lists_nothing_and_shows_each_write_of_another_replica() {
    let sandbox = Sandbox::new().await;
    sandbox.template("web", json!({"ttl": "30m", "instanceMode": "perPlayer"})).await;
    let (writer, stale, relay) = two_replicas(&sandbox).await;
    let poll = "instances?challenge=web&team=alpha";

    // With no write by the API to wait for, a deaf replica answers from its cache alone.
    relay.switch(Link::Up);
    sandbox.instance("by-hand", json!({"team": "beta"})).await;
    assert!(stale.names("instances?team=beta").await.is_empty());

    let other = Backend::start(&sandbox).await;
    for player in ["ann", "bob"] {
        let order = json!({"template": "web", "team": "alpha", "player": player});
        let launched = writer.post("instances", order).await.success(201).clone();
        let name = launched["metadata"]["name"].as_str().unwrap();
        for replica in [&other, &stale, &writer] {
            assert_eq!(replica.names(poll).await, [name]);
        }
        let stopper = if player == "ann" { &writer } else { &stale };
        stopper.delete(&format!("instances/{name}")).await.success(204);
        for replica in [&other, &stale, &writer] {
            assert!(replica.names(poll).await.is_empty());
        }
    }
}

#[tokio::test]
async fn a_write_that_the_watch_never_reports_costs_one_list_and_no_more() {
    let sandbox = Sandbox::new().await;
    sandbox.template("web", json!({})).await;
    let (writer, deaf, relay) = two_replicas(&sandbox).await;
    relay.switch(Link::Up);
    writer.post("instances", json!({"template": "web", "team": "alpha"})).await.success(201);
    assert_eq!(deaf.names("instances").await, ["web-alpha"]);

    // Only another list would find this one.
    sandbox.instance("by-hand", json!({"team": "beta"})).await;
    assert_eq!(deaf.names("instances").await, ["web-alpha"]);
}
