//! Git says how long an instance lives, and neither undoes an extension nor raises the dead.

use chrono::TimeDelta;
use k8s_openapi::api::apps::v1::Deployment;
use kimo_core::extension::Change;
use kimo_core::{ChallengeInstance, Phase, time};
use serde_json::{Value, json};

use super::tool::{Site, Tool};
use super::{FAR_AHEAD, LONG_AGO};
use crate::fixture::{assert_mentions, from_now, instance};

const HOUR: TimeDelta = TimeDelta::hours(1);
/// The names in [`one_of_each_base`].
const BASES: [&str; 3] = ["template", "ttl", "absolute"];

/// A site with the template `web`, whose TTL is half an hour.
async fn site(tool: Tool) -> Site {
    let site = tool.site().await;
    site.sandbox.template("web", json!({})).await;
    site
}

/// An instance for each way to give a life, with `spec` merged in.
fn one_of_each_base(expires_at: &str, spec: &Value) -> [Value; 3] {
    [
        instance("template", json!({})),
        instance("ttl", json!({"ttlOverride": "1h"})),
        instance("absolute", json!({"expiresAt": expires_at})),
    ]
    .map(|mut object| {
        json_patch::merge(&mut object["spec"], spec);
        object
    })
}

#[tokio::test]
async fn an_extension_is_no_drift_and_survives_the_next_apply() {
    for tool in Tool::all() {
        let (site, in_an_hour) = (site(tool).await, time::format(from_now(3600)));
        let objects = one_of_each_base(&in_an_hour, &json!({}));
        site.apply(&objects).await;

        let mut extended = Vec::new();
        for change in [
            Change::Ttl("2h".into()),
            Change::By("30m".into()),
            Change::In("3h".into()),
            Change::Until(time::format(from_now(4 * 3600))),
        ] {
            extended.clear();
            for name in BASES {
                extended.push(site.extend(name, change.clone()).await);
            }
            site.assert_no_drift(&objects).await;
        }

        // An apply that changes nothing would prove little.
        let edit = json!({"lifecycle": {"ttlSecondsAfterFinished": 5}});
        assert_eq!(site.apply(&one_of_each_base(&in_an_hour, &edit)).await, "");
        for (name, extended) in BASES.into_iter().zip(extended) {
            assert_eq!(site.deadline(name).await, extended, "{name}");
        }
    }
}

#[tokio::test]
async fn kubectl_replace_keeps_an_extension() {
    for tool in Tool::all() {
        let site = site(tool).await;
        let objects = one_of_each_base(&time::format(from_now(3600)), &json!({}));
        site.apply(&objects).await;
        let manifests: String = objects.map(|object| tool.marked(object).to_string()).concat();
        let kubectl = site.sandbox.kubectl().stdin(manifests);

        for change in [Change::Ttl("2h".into()), Change::By("30m".into())] {
            let mut extended = Vec::new();
            for name in BASES {
                extended.push(site.extend(name, change.clone()).await);
            }
            kubectl.stdout(["replace", "--filename=-"]).await.unwrap();
            for (name, extended) in BASES.into_iter().zip(extended) {
                assert_eq!(site.deadline(name).await, extended, "{name} after {change:?}");
            }
        }
    }
}

#[tokio::test]
async fn a_manifest_can_switch_between_a_ttl_and_a_time_but_takes_back_no_extension() {
    for tool in Tool::all() {
        let site = site(tool).await;
        site.apply(&[instance("alpha", json!({"ttlOverride": "4h"}))]).await;
        let start = site.settled("alpha", Phase::Running).await.status().started_at.unwrap();
        let ttl = |hours: i32| (json!({"ttlOverride": format!("{hours}h")}), start + HOUR * hours);
        let at = |hours: i32| {
            (json!({"expiresAt": time::format(start + HOUR * hours)}), start + HOUR * hours)
        };

        for (spec, deadline) in [at(5), ttl(6), ttl(5)] {
            site.apply(&[instance("alpha", spec.clone())]).await;
            assert_eq!(site.deadline("alpha").await, deadline, "{spec}");
        }
        let extended = site.extend("alpha", Change::Ttl("9h".into())).await;
        for (spec, _) in [at(4), ttl(3)] {
            let warnings = site.apply(&[instance("alpha", spec.clone())]).await;
            assert_mentions(warnings, &["extendedUntil keeps the instance until"]);
            assert_eq!(site.deadline("alpha").await, extended, "{spec}");
        }
    }
}

#[tokio::test]
async fn the_file_that_an_instance_was_created_from_takes_back_no_extension() {
    let site = site(Tool::all().next().unwrap()).await;
    let file = instance("alpha", json!({"ttlOverride": "20s"})).to_string();
    let kubectl = site.sandbox.kubectl().stdin(file);
    kubectl.stdout(["create", "--filename=-"]).await.unwrap();
    // It has not started yet, which leaves the least to go by.
    let asked = from_now(0);
    site.sandbox.kubectl().stdout(["kimo", "extend", "alpha", "2h"]).await.unwrap();
    site.deadline("alpha").await;

    for verb in ["apply", "replace"] {
        kubectl.stdout([verb, "--filename=-"]).await.unwrap();
        assert!(site.deadline("alpha").await >= asked + HOUR * 2, "after {verb}");
    }
}

#[tokio::test]
async fn a_tracked_instance_that_is_stopped_stays_stopped() {
    for tool in Tool::all().filter(Tool::tracks) {
        let (site, objects) = (site(tool).await, [instance("alpha", json!({"ttlOverride": "1h"}))]);
        site.apply(&objects).await;
        let running = site.settled("alpha", Phase::Running).await;

        for _ in 0..2 {
            site.sandbox.kubectl().stdout(["kimo", "stop", "alpha"]).await.unwrap();
            site.sandbox.wait_gone::<Deployment>("alpha").await;
        }
        site.assert_no_drift(&objects).await;
        site.apply(&[instance("alpha", json!({"ttlOverride": "2h"}))]).await;
        let stopped = site.settled("alpha", Phase::Expired).await;
        assert_eq!(stopped.metadata.uid, running.metadata.uid);
        assert_eq!(stopped.status().reason.as_deref(), Some("Stopped"));
    }
}

#[tokio::test]
async fn an_expired_instance_stays_expired_and_blocks_no_apply() {
    for tool in Tool::all().filter(Tool::tracks) {
        let site = site(tool).await;
        let objects = [
            instance("lived", json!({"ttlOverride": "1s"})),
            instance("old", json!({"expiresAt": LONG_AGO})),
        ];
        assert_mentions(site.apply(&objects).await, &["has passed; the instance is Expired"]);
        site.settled("lived", Phase::Expired).await;
        site.sandbox.wait_gone::<Deployment>("lived").await;
        let expired = async |name| {
            let ended = site.settled(name, Phase::Expired).await;
            let status = ended.status();
            (ended.metadata.uid.clone(), status.launched_at, status.expires_at)
        };
        let before = [expired("lived").await, expired("old").await];
        assert_eq!(before[1].1, None, "it was launched");

        let edited = [
            instance("lived", json!({"expiresAt": FAR_AHEAD})),
            instance("old", json!({"ttlOverride": "0s"})),
        ];
        for (objects, is_edited) in [(objects, false), (edited, true)] {
            let stderr = site.apply(&objects).await;
            assert_eq!(stderr.contains("has no effect"), is_edited, "{stderr}");
            assert_eq!([expired("lived").await, expired("old").await], before);
        }
        let workloads = site.sandbox.api::<Deployment>().list(&<_>::default()).await.unwrap();
        assert_eq!(workloads.items, []);
    }
}

#[tokio::test]
async fn an_untracked_instance_that_is_retained_stays_expired_too() {
    for tool in Tool::all().filter(|tool| !tool.tracks()) {
        let site = site(tool).await;
        let with_ttl = |ttl: &str| {
            let lifecycle = json!({"shutdownPolicy": "Retain"});
            [instance("alpha", json!({"ttlOverride": ttl, "lifecycle": lifecycle}))]
        };
        site.apply(&with_ttl("1s")).await;
        let expired = site.settled("alpha", Phase::Expired).await;

        site.apply(&with_ttl("1s")).await;
        let edit = site.run(&["apply"], &with_ttl("1h")).await;
        assert_mentions(edit.stderr, &["denied the request: instance_expired"]);
        let after: ChallengeInstance = site.sandbox.get("alpha").await;
        assert_eq!((after.phase(), after.metadata.uid), (Phase::Expired, expired.metadata.uid));
    }
}
