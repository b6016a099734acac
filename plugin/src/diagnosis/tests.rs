use chrono::TimeDelta;
use k8s_openapi::ByteString;
use kimo_client::{Backlog, ReceiverStatus, Webhook};
use kimo_core::time::{self, Time};
use kimo_core::{ChallengeInstance, schema};
use serde_json::json;

use super::*;
use crate::view;

fn now() -> Time {
    time::parse("2027-03-01T12:00:00Z").unwrap()
}

/// A webhook that trusts authorities which end on these days.
fn webhook(ends: &[(i32, u8, u8)]) -> Webhook {
    let authority = |&(year, month, day)| {
        let mut params = rcgen::CertificateParams::default();
        params.not_after = rcgen::date_time_ymd(year, month, day);
        params.self_signed(&rcgen::KeyPair::generate().unwrap()).unwrap().pem()
    };
    let mut hook = Webhook { name: "validate.kimo.kimo.io".into(), ..Webhook::default() };
    let bundle: String = ends.iter().map(authority).collect();
    hook.client_config.ca_bundle = Some(ByteString(bundle.into()));
    hook
}

/// An instance in its second generation, whose spec and status were written so many seconds ago.
fn instance(seen: i64, spec_age: i64, status_age: i64) -> ChallengeInstance {
    let ago = |seconds| time::format(now() - TimeDelta::seconds(seconds));
    let writes =
        json!([{"time": ago(spec_age)}, {"time": ago(status_age), "subresource": "status"}]);
    let metadata =
        json!({"namespace": "ctf", "name": "web", "generation": 2, "managedFields": writes});
    let object = json!({"metadata": metadata, "spec": {}, "status": {"observedGeneration": seen}});
    serde_json::from_value(object).unwrap()
}

#[test]
fn a_short_lived_authority_raises_no_alarm_before_its_renewal_is_overdue() {
    let hook = |periods: &[(u8, u8)]| {
        let authority = |&(first, last)| {
            let mut params = rcgen::CertificateParams::default();
            params.not_before = rcgen::date_time_ymd(2027, 2, first);
            params.not_after = rcgen::date_time_ymd(2027, 3, last);
            params.self_signed(&rcgen::KeyPair::generate().unwrap()).unwrap().pem()
        };
        let mut hook = webhook(&[]);
        let bundle: String = periods.iter().map(authority).collect();
        hook.client_config.ca_bundle = Some(ByteString(bundle.into()));
        hook
    };
    for (periods, verdict) in [
        (&[(23, 4)][..], Verdict::Ok),
        (&[(21, 2)], Verdict::Warning),
        (&[(21, 2), (28, 9)], Verdict::Ok),
    ] {
        assert_eq!(certificate::judge(&[hook(periods)], now()).verdict, verdict, "{periods:?}");
    }
}

#[test]
fn a_bundle_lasts_as_long_as_its_last_authority() {
    for (ends, verdict) in [
        (&[(2027, 3, 1)][..], Verdict::Failed),
        (&[(2027, 3, 15)], Verdict::Warning),
        (&[(2027, 3, 16)], Verdict::Ok),
        (&[(2020, 1, 1), (2060, 1, 1)], Verdict::Ok),
        (&[], Verdict::Failed),
    ] {
        let hooks = [webhook(&[(2040, 1, 1)]), webhook(ends)];
        assert_eq!(certificate::judge(&hooks, now()).verdict, verdict, "{ends:?}");
    }
}

#[test]
fn a_lease_shows_a_dead_controller_before_anything_is_overdue() {
    for (holder, silence, verdict) in [
        (Some("a"), 30, Verdict::Ok),
        (Some("a"), 31, Verdict::Failed),
        (None, 1, Verdict::Unknown),
        (None, 31, Verdict::Failed),
    ] {
        let written = kimo_core::time::format(now() - TimeDelta::seconds(silence));
        let lease = json!({
            "metadata": {"managedFields": [{"time": written}]},
            "spec": {"holderIdentity": holder},
        });
        let finding = controller::judge_lease(&serde_json::from_value(lease).unwrap(), now());
        assert_eq!(finding.verdict, verdict, "{holder:?} {silence}");
    }
}

#[test]
fn without_its_lease_the_controller_is_judged_by_evidence() {
    for (instances, verdict) in [
        (vec![], Verdict::Unknown),
        (vec![instance(2, 600, 600)], Verdict::Unknown),
        (vec![instance(2, 600, 60)], Verdict::Ok),
        (vec![instance(1, 30, 600)], Verdict::Unknown),
        (vec![instance(1, 31, 600), instance(2, 5, 5)], Verdict::Failed),
    ] {
        assert_eq!(controller::judge(&instances, &[], now()).verdict, verdict, "{instances:?}");
    }
}

#[test]
fn a_backlog_is_judged_by_its_oldest_event() {
    for (age, verdict) in [(60, Verdict::Ok), (61, Verdict::Warning), (301, Verdict::Failed)] {
        let backlog = Some(Backlog { events: 7, since: now() - TimeDelta::seconds(age) });
        let receiver = ReceiverStatus { name: "ctfd".into(), problem: None, backlog };
        let finding = receivers::judge(&[receiver], now());
        assert_eq!(finding.verdict, verdict, "{age}");
        assert!(finding.details[0].starts_with("ctfd: a backlog of 7,"), "{finding:?}");
    }
}

#[test]
fn a_slow_reply_is_no_skew() {
    let at = |seconds| now() + TimeDelta::seconds(seconds);
    for (cluster, verdict) in [(14, Verdict::Ok), (-6, Verdict::Warning), (75, Verdict::Failed)] {
        assert_eq!(clock::judge(at(0)..=at(15), at(cluster)).verdict, verdict, "{cluster}");
    }
}

#[test]
fn each_fault_is_shown_with_its_remedy() {
    let crds = schema::crds();
    let mut installed: Vec<_> = crds.iter().cloned().map(Some).collect();
    installed[3] = None;
    let hooks = [webhook(&[(2027, 3, 4)])];
    let forbidden = r#"x is forbidden: User "a" cannot create resource "x" in API group "y""#;
    let granted: Vec<_> = (0..permissions::NEEDS.len()).map(|index| index != 5).collect();
    let findings = [
        (Check::Cluster, Finding::ok("Kubernetes v1.34.1\u{1b}[2J at https://ctf.example.org")),
        (Check::Crds, definitions::judge(&crds, &installed)),
        (Check::Admission, admission::judge(&hooks, &crds)),
        (Check::Webhook, admission::judge_dry_run(Err(Error::Forbidden(forbidden.into())))),
        (Check::Certificate, certificate::judge(&hooks, now())),
        (Check::Controller, controller::judge(&[instance(1, 90, 600)], &[], now())),
        (Check::Permissions, permissions::judge(&granted, Some("ctf"))),
        (Check::Clock, clock::judge(now()..=now(), now() + TimeDelta::seconds(20))),
    ];
    insta::assert_snapshot!("text", view::doctor::render(&findings));
    insta::assert_snapshot!("json", view::doctor::json(&findings[5..7]));
}

#[test]
fn a_missing_right_is_named_and_only_warns_if_it_is_for_a_route_that_nothing_uses() {
    let rules = rbac::rules(&[kimo_core::ChildKind::IngressRouteTcp]);
    for (lacking, verdict, detail) in [
        ("", Verdict::Ok, None),
        ("ingressroutetcps", Verdict::Warning, Some("watch ingressroutetcps in traefik.io")),
        ("pods", Verdict::Failed, Some("watch pods")),
        ("everything", Verdict::Unknown, None),
    ] {
        let reviews = rules.iter().map(|rule| {
            let denied = rule.rights("ctf").filter(|right| {
                lacking == "everything" || (right.resource, right.verb) == (lacking, "watch")
            });
            (*rule, denied.map(|right| right.verb.to_owned()).collect())
        });
        let finding = rbac::judge(&Ok(reviews.collect()), &[]);
        assert_eq!(finding.verdict, verdict, "{lacking}");
        assert_eq!(finding.details, Vec::from_iter(detail), "{lacking}");
    }
}

#[test]
fn a_call_that_times_out_points_to_the_network_and_one_that_is_refused_to_the_pod() {
    for (cause, advice) in [
        ("failed to call webhook: context deadline exceeded", "webhook.hostNetwork"),
        ("Address is not allowed", "webhook.hostNetwork"),
        ("no endpoints available for service", "Start kimo-webhook"),
        ("connect: connection refused", "Start kimo-webhook"),
    ] {
        let finding = admission::judge_dry_run(Err(Error::WebhookDown(cause.into())));
        assert!(finding.remedy.unwrap().contains(advice), "{cause}");
    }
}
