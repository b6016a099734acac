//! Receivers that answer badly, are set up badly, or go.

use std::sync::atomic::{AtomicUsize, Ordering};

use chrono::TimeDelta;
use http::StatusCode;
use http::header::{LOCATION, RETRY_AFTER};
use k8s_openapi::api::core::v1::Secret;
use kimo_tests::receiver::{Answer, Receiver};
use kube::Api;
use kube::api::{Patch, PatchParams};
use serde_json::json;

use super::{SECRET, about, wait_story};
use crate::fixture::Sandbox;

/// Part of a receiver's URL.
pub(super) const TOKEN: &str = "a-token-for-no-log";

pub(super) async fn a_troubled_receiver_is_retried_and_holds_up_no_other(
    sandbox: &Sandbox,
    steady: &Receiver,
) {
    let (troubled, elsewhere) =
        (sandbox.receiver("troubled").await, Receiver::start().await.unwrap());
    let (location, count) = (elsewhere.url(), AtomicUsize::new(0));
    troubled.respond_with(move |_| {
        let answer = match count.fetch_add(1, Ordering::Relaxed) {
            0 => Some(Answer::new(StatusCode::TOO_MANY_REQUESTS).header(RETRY_AFTER, 2.into())),
            1 => Some(
                Answer::new(StatusCode::TEMPORARY_REDIRECT)
                    .header(LOCATION, location.parse().unwrap()),
            ),
            2 => Some(Answer::new(StatusCode::INTERNAL_SERVER_ERROR)),
            3 => None,
            _ => Some(Answer::new(StatusCode::OK)),
        };
        async move {
            match answer {
                Some(answer) => answer,
                None => std::future::pending().await,
            }
        }
    });
    sandbox.run_instance("retried", json!({})).await;
    let all = wait_story(&troubled, "retried", "creating running").await;
    assert_eq!(all.len(), 6);
    assert!(all[..5].iter().all(|request| request.body == all[0].body));
    for (pair, least) in all.windows(2).zip([2000, 500, 1000]) {
        assert!(pair[1].arrived - pair[0].arrived >= TimeDelta::milliseconds(least), "{pair:?}");
    }
    assert!(elsewhere.requests().is_empty(), "a redirect was followed");

    // An event that is never taken holds up its own instance, for that receiver, and nothing else.
    troubled.respond_with(|request| async move {
        let is_poison = request.event()["instance"] == "poison";
        Answer::new(if is_poison { StatusCode::BAD_REQUEST } else { StatusCode::OK })
    });
    sandbox.run_instance("poison", json!({})).await;
    sandbox.run_instance("wholesome", json!({})).await;
    wait_story(steady, "poison", "creating running").await;
    let all = wait_story(&troubled, "wholesome", "creating running").await;
    assert!(about(&all, "poison").all(|request| request.event()["type"] == "instance.creating"));
    sandbox.wait_backlog("troubled", 2).await;
    let age = "kimo_events_backlog_age_seconds{receiver=\"troubled\"}";
    sandbox.wait_metric(age, |seconds| seconds > Some(0)).await;

    troubled.unregister(&sandbox.client, "troubled").await.unwrap();
    sandbox.wait_metric(age, |seconds| seconds.is_none()).await;
    let dropped = "kimo_events_dropped_total{reason=\"receiver_removed\"}";
    sandbox.wait_metric(dropped, |events| events == Some(2)).await;
}

pub(super) async fn a_faulty_receiver_keeps_its_events_and_a_removed_one_does_not(
    sandbox: &Sandbox,
) {
    let receiver = sandbox.receiver("edited").await;
    let set_url = async |url: String| {
        let secrets = Api::<Secret>::namespaced(sandbox.client.clone(), "kimo-system");
        let patch = Patch::Merge(json!({"stringData": {"url": url}}));
        secrets.patch("edited", &PatchParams::default(), &patch).await.unwrap();
    };
    receiver.take_down();
    set_url(format!("{}/{TOKEN}", receiver.url())).await;
    sandbox.run_instance("kept", json!({})).await;
    sandbox.wait_backlog("edited", 2).await;
    set_url(format!("no scheme/{TOKEN}")).await;
    receiver.bring_up().await.unwrap();
    receiver.register(&sandbox.client, "edited", SECRET).await.unwrap();
    wait_story(&receiver, "kept", "creating running").await;

    receiver.unregister(&sandbox.client, "edited").await.unwrap();
    sandbox.wait_metric("kimo_events_backlog{receiver=\"edited\"}", |n| n.is_none()).await;
    let steady = sandbox.receiver("later").await;
    sandbox.run_instance("unheard", json!({})).await;
    let all = wait_story(&steady, "unheard", "creating running").await;
    assert_eq!(all.len(), 2, "a new receiver is told nothing of the past");
    assert_eq!(about(&receiver.requests(), "unheard").count(), 0);
    steady.unregister(&sandbox.client, "later").await.unwrap();
    sandbox.wait_metric("kimo_events_backlog{receiver=\"later\"}", |n| n.is_none()).await;
}
