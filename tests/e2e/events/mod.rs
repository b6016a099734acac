//! Backend events, as a real HTTP receiver gets them.
//!
//! A receiver hears of every namespace, so these tests have clusters of their own.

mod delivery;
mod extended;
mod outage;
mod transitions;

use anyhow::ensure;
use k8s_openapi::api::core::v1::ConfigMap;
use kimo_notify::Ledger;
use kimo_tests::receiver::{Receiver, Request};
use kube::Api;
use kube::api::ListParams;
use serde_json::json;

use crate::fixture::{Sandbox, eventually, wait_metric};

const SECRET: &str = "whsec_c2hhcmVkIHdpdGggdGhlIGJhY2tlbmQ=";

#[tokio::test]
async fn receivers_hear_of_every_transition_whatever_goes_wrong() {
    let sandbox = Sandbox::private().await;
    sandbox.template("web", json!({})).await;
    sandbox.run_instance("earlier", json!({})).await;
    assert_eq!(sandbox.ledgers().await, [], "with no receiver, nothing is stored");

    let steady = sandbox.receiver("steady").await;
    transitions::every_transition_arrives_signed_both_ways(&sandbox, &steady).await;
    extended::each_change_of_a_deadline_is_told_with_its_author(&sandbox, &steady).await;
    delivery::a_troubled_receiver_is_retried_and_holds_up_no_other(&sandbox, &steady).await;
    delivery::a_faulty_receiver_keeps_its_events_and_a_removed_one_does_not(&sandbox).await;
    transitions::a_store_that_refuses_delays_no_end(&sandbox, &steady).await;
    transitions::a_new_controller_reports_what_it_finds(&sandbox, &steady).await;
    extended::changes_made_while_no_controller_ran_are_told(&sandbox, &steady).await;
    extended::a_restart_reaches_the_backend_with_its_reason(&sandbox, &steady).await;

    steady.unregister(&sandbox.client, "steady").await.unwrap();
    sandbox.wait_no_ledgers().await;
    let log = sandbox.cluster.controller().log();
    assert!(!log.contains(SECRET) && !log.contains(delivery::TOKEN), "{log}");
}

impl Sandbox {
    /// Starts a receiver, and waits until the controller knows of it.
    async fn receiver(&self, name: &str) -> Receiver {
        let receiver = Receiver::start().await.unwrap();
        receiver.register(&self.client, name, SECRET).await.unwrap();
        self.wait_backlog(name, 0).await;
        receiver
    }

    async fn wait_backlog(&self, receiver: &str, events: u32) {
        let series = format!("kimo_events_backlog{{receiver=\"{receiver}\"}}");
        self.wait_metric(&series, |value| value == Some(events)).await;
    }

    async fn wait_metric(&self, series: &str, is_wanted: impl Fn(Option<u32>) -> bool) {
        wait_metric(&self.cluster.controller_admin_url(), series, is_wanted).await;
    }

    fn store(&self) -> Api<ConfigMap> {
        Api::namespaced(self.client.clone(), "kimo-system")
    }

    async fn ledgers(&self) -> Vec<Ledger> {
        let all = self.store().list(&ListParams::default().labels("kimo.io/ledger")).await.unwrap();
        let read =
            |map: ConfigMap| serde_json::from_str(&map.data.unwrap()["ledger.json"]).unwrap();
        all.into_iter().map(read).collect()
    }

    async fn wait_no_ledgers(&self) {
        eventually(async || {
            let left = self.ledgers().await;
            ensure!(left.is_empty(), "{} ledgers are left, such as {:?}", left.len(), left[0]);
            Ok(())
        })
        .await;
    }
}

fn about<'a>(requests: &'a [Request], instance: &'a str) -> impl Iterator<Item = &'a Request> {
    requests.iter().filter(move |request| request.event()["instance"] == instance)
}

/// The types of the events that were accepted for `instance`. An event that was sent twice in a row
/// counts once; one that came again after a later event counts again.
fn story(requests: &[Request], instance: &str) -> String {
    let accepted = about(requests, instance).filter(|request| request.is_accepted());
    let mut events: Vec<_> = accepted.map(Request::event).collect();
    events.dedup();
    let types = events.iter().map(|event| &event["type"].as_str().unwrap()["instance.".len()..]);
    types.collect::<Vec<_>>().join(" ")
}

async fn wait_story(receiver: &Receiver, instance: &str, expected: &str) -> Vec<Request> {
    let length = expected.split(' ').count();
    let is_told = |all: &[Request]| story(all, instance).split_whitespace().count() >= length;
    let all = receiver.wait_until(is_told).await.unwrap();
    assert_eq!(story(&all, instance), expected, "{instance}");
    all
}
