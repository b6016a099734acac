//! A crowd of instances lives and ends while the receiver is down and the controller is killed.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::ensure;
use futures::{StreamExt, stream};
use kimo_core::{ChallengeInstance, Phase};
use kimo_notify::Ledger;
use kimo_tests::receiver::Request;
use kube::ResourceExt;
use kube::runtime::watcher::Config;
use serde_json::json;

use super::story;
use crate::fixture::{Sandbox, eventually, in_phase, phases_of};

const CROWD: usize = 200;

#[tokio::test]
async fn a_dead_receiver_and_a_killed_controller_lose_no_event_and_delay_no_end() {
    let sandbox = Sandbox::private().await;
    let receiver = sandbox.receiver("backend").await;
    receiver.take_down();
    let container = json!({"restartPolicy": "Never", "ports": null});
    sandbox.template("web", json!({"ttl": "10s", "container": container})).await;
    let restart = async || {
        sandbox.cluster.controller().kill();
        sandbox.cluster.controller().start().await.unwrap();
    };

    let mut history = sandbox.record_all::<ChallengeInstance>(Config::default()).await;
    let launch = async |index| drop(sandbox.instance(&format!("team-{index}"), json!({})).await);
    let kills = async {
        for phase in [Phase::Running, Phase::Expired] {
            for _ in 0..CROWD / 4 {
                history.until(in_phase(phase)).await;
            }
            restart().await;
        }
    };
    tokio::join!(stream::iter(0..CROWD).for_each_concurrent(8, launch), kills);
    history.until_deleted().await;

    let mut lives = BTreeMap::<_, Vec<_>>::new();
    for version in history.versions() {
        lives.entry(version.name_any()).or_default().push(version.clone());
    }
    assert_eq!(lives.len(), CROWD);
    let mut lateness = Vec::new();
    for deletion in sandbox.writes().iter().filter(|write| write.verb == "delete") {
        let last = lives[&deletion.name].last().unwrap();
        sandbox.wait_no_leftovers(last).await;
        lateness.push((deletion.at - last.status().expires_at.unwrap()).num_milliseconds());
    }
    lateness.sort_unstable();
    assert!(lateness.len() >= CROWD && lateness[0] >= 0, "{lateness:?}");
    println!(
        "deadline to deletion: p50 {} ms, at most {:?} ms",
        lateness[CROWD / 2],
        lateness.last()
    );

    // All of that is over, and the receiver has not answered once.
    let transitions = lives.values().flat_map(|life| phases_of(life));
    let transitions = transitions.filter(|phase| *phase != Phase::Pending).count();
    let mut stored = BTreeSet::new();
    eventually(async || {
        let ledgers = sandbox.ledgers().await;
        stored =
            ledgers.iter().flat_map(Ledger::pending).map(|(_, event)| event.id.clone()).collect();
        ensure!(stored.len() == transitions, "{} of {transitions} are stored", stored.len());
        Ok(())
    })
    .await;
    sandbox.wait_backlog("backend", transitions.try_into().unwrap()).await;
    receiver.bring_up().await.unwrap();
    receiver.wait_until(|all| all.len() >= CROWD).await.unwrap();
    restart().await;
    sandbox.wait_no_ledgers().await;

    let all = receiver.requests();
    let mut by_instance = BTreeMap::<_, Vec<Request>>::new();
    for request in &all {
        let name = request.event()["instance"].as_str().unwrap().to_owned();
        by_instance.entry(name).or_default().push(request.clone());
    }
    for (name, life) in &lives {
        let phases = phases_of(life).into_iter().filter(|phase| *phase != Phase::Pending);
        let expected: Vec<_> = phases.map(|phase| phase.as_str().to_lowercase()).collect();
        assert_eq!(story(&by_instance[name], name), expected.join(" "), "{name}");
        assert!(expected.contains(&"running".into()) && expected.ends_with(&["expired".into()]));
    }
    let sent: BTreeSet<_> =
        all.iter().map(|r| r.header("webhook-id").unwrap().to_owned()).collect();
    assert_eq!(sent, stored);
    println!("{} events in {} requests", sent.len(), all.len());
}
