use std::sync::Arc;
use std::time::Duration;

use chrono::TimeDelta;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::{Value, json};

use super::*;
use crate::context::{Policies, Requester};
use crate::fixtures::merged;
use crate::lifetime::extension::Change;
use crate::lifetime::request::Request;
use crate::values::time::{self, Time};

const HOME: &str = "kimo-system";

fn moment(seconds: i64) -> Time {
    time::parse("2027-03-01T12:00:00Z").unwrap() + TimeDelta::seconds(seconds)
}

fn key(byte: u8) -> SigningKey {
    SigningKey::in_secret(&SigningKey::new_secret(&[byte; 32])).unwrap()
}

fn marks(ttl: Option<&str>, at: Option<i64>) -> Value {
    json!({"annotations": {"kimo.io/ttl": ttl, "kimo.io/expires-at": at.map(moment)}})
}

fn ttl(text: &str) -> Value {
    json!({"annotations": {"kimo.io/ttl": text}})
}

fn request(id: &str, change: Change) -> Value {
    json!({"annotations": {"kimo.io/request": Request::new(id, change).to_annotation()}})
}

/// One ConfigMap, and admission in front of it.
struct Stored {
    meta: Option<ObjectMeta>,
    policies: Policies,
    user: &'static str,
    may_delete: bool,
    warnings: Vec<String>,
}

impl Stored {
    fn under(spec: &Value) -> Self {
        let spec = merged(json!({"kinds": ["configmaps"]}), spec);
        let policy =
            json!({"metadata": {"name": "p", "creationTimestamp": moment(-5)}, "spec": spec});
        let all = [Arc::new(serde_json::from_value(policy).unwrap())];
        let policies = Policies::of_kind("configmaps", all, &[].into());
        Self { meta: None, policies, user: "alice", may_delete: true, warnings: Vec::new() }
    }

    /// Creates or patches it, and returns the code of a refusal, or else the deadline in seconds.
    fn write(&mut self, seconds: i64, patch: &Value) -> String {
        let base =
            self.meta.as_ref().map_or(json!({"name": "a", "namespace": "ctf"}), |it| json!(it));
        let meta = serde_json::from_value(merged(base, patch)).unwrap();
        let requester = Requester::new(Some(self.user), &[]);
        let write = Write {
            kind: "configmaps",
            home: HOME,
            meta: &meta,
            old: self.meta.as_ref(),
            requester,
            manager: None,
        };
        match write.admit(&self.policies, &key(1), moment(seconds)) {
            Ok(Verdict { unless_may_delete: Some(_), .. }) if !self.may_delete => {
                "forbidden".into()
            }
            Ok(Verdict { meta, warnings, .. }) => {
                let system = json!({"uid": "uid-1", "creationTimestamp": moment(seconds)});
                self.meta = serde_json::from_value(merged(system, &json!(meta))).unwrap();
                self.warnings = warnings;
                deadline(self.meta.as_ref().unwrap())
            }
            Err(denial) => denial.code().to_string(),
        }
    }
}

fn deadline(meta: &ObjectMeta) -> String {
    match Object::of(meta).standing("configmaps", HOME, Some(&key(1))) {
        Standing::Accepted(Life { deadline: Some(at), .. }) => {
            (*at - moment(0)).num_seconds().to_string()
        }
        Standing::Ignored(_) => "ignored".into(),
        _ => "none".into(),
    }
}

#[track_caller]
fn assert_story(policy: &Value, steps: &[(i64, Value, &str)]) {
    let mut stored = Stored::under(policy);
    for (seconds, patch, expected) in steps {
        assert_eq!(stored.write(*seconds, patch), *expected, "at {seconds}: {patch}");
    }
}

#[test]
fn a_new_mark_is_judged_with_the_codes_that_instances_have() {
    for (patch, expected) in [
        (ttl("7d"), "604800"),
        (ttl("0s"), "none"),
        (ttl("soon"), "invalid_ttl"),
        (marks(None, Some(90)), "90"),
        (marks(None, Some(0)), "invalid_expires_at"),
        (marks(Some("0s"), Some(90)), "invalid_request"),
        (merged(ttl("1h"), &json!({"namespace": "kube-system"})), "invalid_request"),
        (merged(ttl("1h"), &json!({"namespace": HOME})), "invalid_request"),
        (
            merged(ttl("1h"), &json!({"labels": {"app.kubernetes.io/managed-by": "kimo"}})),
            "invalid_request",
        ),
        (merged(ttl("1h"), &json!({"annotations": {"meta.helm.sh/release-name": "web"}})), "3600"),
        (
            merged(ttl("1h"), &json!({"labels": {"kustomize.toolkit.fluxcd.io/name": "apps"}})),
            "ignored",
        ),
    ] {
        assert_story(&json!({}), &[(0, patch, expected)]);
    }
}

#[test]
fn a_ttl_counts_from_its_write_and_no_manifest_renews_it_or_takes_an_extension_back() {
    assert_story(
        &json!({}),
        &[
            (0, json!({}), "none"),
            (5000, ttl("100s"), "5100"),
            (
                5010,
                json!({"annotations": {"kimo.io/ttl": "100s", "kimo.io/lifetime": null}}),
                "5100",
            ),
            (5020, request("a", Change::By("1h".into())), "8700"),
            (5021, request("a", Change::By("1h".into())), "8700"),
            (5030, ttl("90s"), "8700"),
            (5040, request("b", Change::In("1m".into())), "not_an_extension"),
            (5050, request("c", Change::ExpireIn("10s".into())), "5060"),
            // Something has held it up.
            (6000, request("d", Change::By("1m".into())), "6060"),
            (6010, marks(None, None), "none"),
            (
                6020,
                json!({"annotations": {"kimo.io/ttl": "1h"}, "deletionTimestamp": moment(6020)}),
                "9620",
            ),
            (6030, request("e", Change::By("1m".into())), "instance_expired"),
            (6030, ttl("2h"), "instance_expired"),
        ],
    );
}

#[test]
fn only_a_write_that_brings_the_end_nearer_or_sets_a_mark_takes_the_right_to_delete() {
    for (patch, expected) in [
        (ttl("2h"), "forbidden"),
        (request("a", Change::ExpireIn("1m".into())), "forbidden"),
        (request("a", Change::By("1m".into())), "3660"),
        (marks(None, None), "none"),
        (
            json!({"annotations": {"kimo.io/lifetime": r#"{"deadline": "2020-01-01T00:00:00Z"}"#}}),
            "3600",
        ),
    ] {
        let mut stored = Stored::under(&json!({}));
        stored.write(0, &ttl("1h"));
        stored.may_delete = false;
        assert_eq!(stored.write(1, &patch), expected, "{patch}");
    }
}

#[test]
fn a_life_counts_on_no_other_object_and_with_no_change() {
    for is_update in [false, true] {
        let mut stored = Stored::under(&json!({}));
        stored.write(0, &ttl("1h"));
        if is_update {
            stored.write(0, &request("a", Change::By("1h".into())));
        }
        let genuine = json!(stored.meta);
        let record = genuine["annotations"]["kimo.io/lifetime"].as_str().unwrap();
        for change in [
            ttl("1s"),
            json!({"annotations": {"kimo.io/lifetime": record.replace("2027", "2026")}}),
            json!({"annotations": {"kimo.io/lifetime": null}}),
            json!({"name": "b", "uid": "uid-2"}),
            json!({"namespace": "other"}),
            json!({"uid": "uid-2", "creationTimestamp": moment(100)}),
        ] {
            let meta = serde_json::from_value(merged(genuine.clone(), &change)).unwrap();
            assert_eq!(deadline(&meta), "ignored", "{change}");
        }
        let object = Object::of(stored.meta.as_ref().unwrap());
        assert!(matches!(object.standing("secrets", HOME, Some(&key(1))), Standing::Ignored(_)));
        assert!(matches!(object.standing("configmaps", HOME, Some(&key(2))), Standing::Ignored(_)));
    }
}

#[test]
fn what_a_controller_copies_to_a_child_has_no_effect() {
    let owner =
        json!({"apiVersion": "v1", "kind": "Shop", "name": "web", "uid": "u", "controller": true});
    let mut bound = Stored::under(&json!({"limits": {"maxLifetime": "1h"}}));
    let mut stored = Stored::under(&json!({"defaults": {"ttl": "1h"}}));
    (bound.user, stored.user) =
        ("system:serviceaccount:shop:ci", "system:serviceaccount:shop:operator");
    assert_eq!(bound.write(0, &json!({"ownerReferences": [owner]})), "policy_violation");
    assert_eq!(stored.write(0, &json!({"ownerReferences": [owner]})), "none");
    assert_eq!(stored.write(1, &ttl("1m")), "ignored");
    stored.user = "alice";
    assert_eq!(stored.write(2, &ttl("2m")), "122");
    stored.user = "system:serviceaccount:shop:operator";
    assert_eq!(stored.write(3, &ttl("1s")), "122");
}

#[test]
fn policies_stamp_new_objects_and_hold_against_every_way_to_more_time() {
    let by = |id| request(id, Change::By("10s".into()));
    assert_story(
        &json!({"defaults": {"ttl": "100s"}, "limits": {"minTTL": "1m", "maxLifetime": "200s"}}),
        &[
            (0, ttl("10s"), "policy_violation"),
            (0, ttl("0s"), "policy_violation"),
            (0, json!({"labels": {"app.kubernetes.io/part-of": "kimo"}}), "invalid_request"),
            (
                0,
                json!({"labels": {"kustomize.toolkit.fluxcd.io/name": "made-up"}}),
                "policy_violation",
            ),
            (0, json!({}), "100"),
            (5, json!({"labels": {"app.kubernetes.io/part-of": "kimo"}}), "100"),
            (10, marks(None, None), "policy_violation"),
            (10, request("a", Change::never()), "policy_violation"),
            (90, ttl("200s"), "policy_violation"),
            (90, json!({"annotations": {"kimo.io/expires-at": moment(200)}}), "200"),
        ],
    );
    assert_story(&json!({"limits": {"maxLifetime": "1h"}}), &[(0, json!({}), "policy_violation")]);
    assert_story(
        &json!({"limits": {"maxExtensions": 1, "extendWindow": "20s"}}),
        &[
            (0, ttl("100s"), "100"),
            (10, by("a"), "policy_violation"),
            (10, request("b", Change::ExpireIn("10s".into())), "20"),
            (11, by("c"), "policy_violation"),
            (85, marks(None, None), "policy_violation"),
            (85, by("d"), "95"),
            (90, ttl("1h"), "policy_violation"),
        ],
    );
}

#[test]
fn a_policy_neither_stamps_nor_blames_what_is_older_or_is_kubernetes_own() {
    let limits = json!({"defaults": {"ttl": "1h"}, "limits": {"maxLifetime": "1h"}});
    let mut stored = Stored::under(&limits);
    stored.user = "system:serviceaccount:kube-system:root-ca-cert-publisher";
    assert_eq!(stored.write(0, &json!({})), "none");
    for (name, created, violations) in [("a", -10, 0), ("a", 0, 1), ("kube-root-ca.crt", 0, 0)] {
        let meta = json!({"name": name, "namespace": "ctf", "uid": "u", "creationTimestamp": moment(created)});
        let mut stored =
            Stored { meta: serde_json::from_value(meta).unwrap(), ..Stored::under(&limits) };
        assert_eq!(stored.write(9, &json!({"labels": {"a": "b"}})), "none");
        let object = Object::of(stored.meta.as_ref().unwrap());
        let found = audit(
            ("configmaps", HOME),
            ("ctf", name),
            &object,
            &Standing::Unmarked,
            &stored.policies,
        );
        assert_eq!(found.len(), violations, "{name} {created}");
    }
}

#[test]
fn a_tracked_object_is_told_what_to_mark_instead() {
    let mut stored = Stored::under(&json!({}));
    let id = json!({"annotations": {"argocd.argoproj.io/tracking-id": "pr-7:/ConfigMap:ctf/a"}});
    assert_eq!(stored.write(0, &merged(marks(None, Some(-100)), &id)), "ignored");
    assert!(
        stored.warnings[0].contains(r#"mark the Application "pr-7" instead"#),
        "{:?}",
        stored.warnings
    );
    assert_eq!(stored.write(0, &request("a", Change::ExpireIn("1h".into()))), "invalid_request");
}

#[test]
fn a_warning_comes_before_the_end_and_nothing_goes_early() {
    let life = Life { deadline: Some(moment(3600)), marked_at: moment(0), ..Life::default() };
    let step = |seconds| next_step(&Standing::Accepted(&life), moment(seconds));
    assert_eq!(step(3239), Step::Wait(None, Some(moment(3240))));
    assert!(
        matches!(step(3599), Step::Wait(Some(Notice { reason: "Expiring", .. }), at) if at == life.deadline)
    );
    assert!(matches!(step(3600), Step::Delete(_)));
}

#[test]
fn the_brake_holds_a_mass_after_a_jump_until_the_clock_is_right_or_someone_says_so() {
    let (mass, uptime) = (vec![moment(600); 11], Duration::from_secs);
    for (deadlines, wall, monotonic, is_on) in
        [(&mass[..], 601, 601, false), (&mass[1..], 9000, 1, false), (&mass, 601, 1, true)]
    {
        let mut brake = Brake::default();
        brake.check(moment(0), uptime(0), Vec::new);
        assert_eq!(
            brake.check(moment(wall), uptime(monotonic), || deadlines.to_vec()).is_some(),
            is_on
        );
    }
    let released = time::format(moment(9000));
    for (listed_at, release, now, is_on) in [
        (3000, None, 3000, false),
        (9000, None, 9001, true),
        (9000, Some("true"), 9001, true),
        (9000, Some(&*released), 9001, false),
        (9000, None, 5, false),
    ] {
        let mut brake = Brake::default();
        brake.note_listing(&mass, moment(listed_at));
        brake.review(&mass, release, moment(now));
        assert_eq!(
            brake.check(moment(now), uptime(0), Vec::new).is_some(),
            is_on,
            "{listed_at} {release:?} {now}"
        );
    }
}
