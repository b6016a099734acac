//! `rounds`, and what `templates` says of them.

use kimo_core::{ChallengeSet, time};
use serde_json::json;

use super::{Outcome, kimo, sandbox};
use crate::fixture::{assert_mentions, from_now};

#[tokio::test]
async fn rounds_are_listed_in_order_and_templates_say_when_they_open() {
    let sandbox = sandbox().await;
    let kubectl = sandbox.kubectl();
    assert_mentions(kimo(&kubectl, "rounds").await.stderr, &["No rounds"]);
    assert!(!kimo(&kubectl, "templates").await.succeeded().contains("ROUND"));

    let [a, b, c, d] = [-2, -1, 1, 2].map(|hours| time::format(from_now(hours * 3600)));
    for name in ["old", "pwn"] {
        sandbox.template(name, json!({})).await;
    }
    for (name, challenges, start, end) in [
        ("warm-up", json!(["old"]), &a, &b),
        ("heats", json!(["pwn", "pnw"]), &b, &c),
        ("finals", json!(["web"]), &c, &d),
    ] {
        let set = json!({
            "apiVersion": "kimo.kimo.io/v1alpha1", "kind": "ChallengeSet", "metadata": {"name": name},
            "spec": {"challenges": challenges, "schedule": {"startAt": start, "endAt": end}},
        });
        sandbox.create(set).await.accepted();
    }
    sandbox.wait("heats", |set: &ChallengeSet| set.status.is_some()).await;

    let table = kimo(&kubectl, "rounds --no-headers").await;
    let rows: Vec<_> = table.succeeded().lines().collect();
    assert_mentions(rows[0], &["warm-up", "over", "closed 1h", &a, &b]);
    assert_mentions(rows[1], &["heats", "closes in", "pwn,pnw", "there is no template"]);
    assert_mentions(rows[2], &["finals", "upcoming", "opens in"]);
    assert_eq!(kimo(&kubectl, "rounds -o json").await.json()["items"][1]["state"], "open");

    let table = kimo(&kubectl, "templates --no-headers").await;
    let rows: Vec<_> = table.succeeded().lines().collect();
    assert_mentions(rows[0], &[&format!("closed since {b}")]);
    assert_mentions(rows[1], &[&format!("open until {c}")]);
    assert_mentions(rows[2], &[&format!("closed, opens {c}")]);
    let web = &kimo(&kubectl, "templates -o json").await.json()["items"][2];
    assert_eq!((&web["open"], &web["opens_at"]), (&json!(false), &json!(c)));
}
