//! The views of `status` and `templates`.

use std::sync::Arc;

use insta::assert_snapshot;
use k8s_openapi::api::core::v1::Event;
use kimo_client::{Description, Error, Gap, PolicyIndex};
use kimo_core::ChallengeTemplate;
use kimo_core::context::Policies;
use serde_json::{Value, from_value, json};
use unicode_width::UnicodeWidthStr;

use super::{HOSTILE, at, every_state, instance, moment, now, running, started};
use crate::view::line::paint;
use crate::view::list::{self, Layout};
use crate::view::live::{self, Link, Size};
use crate::view::{detail, life, templates, yaml};

const PLAIN: Layout = Layout { has_namespace: false, is_wide: false, has_headers: true };
const WIDE: Layout = Layout { has_namespace: true, is_wide: true, has_headers: true };

fn event(uid: &str, clock: &str, reason: &str, message: &str) -> Event {
    let event = json!({
        "metadata": {}, "involvedObject": {"uid": uid}, "eventTime": at(clock),
        "reason": reason, "message": message,
    });
    from_value(event).unwrap()
}

#[test]
fn the_list_puts_the_next_to_end_first() {
    let all = every_state();
    let lines = list::render(&life::by_urgency(&all, now()), &PolicyIndex::default(), PLAIN, now());
    assert_snapshot!("list", paint(&lines, false));
    assert!(paint(&lines, true).contains("\x1b[31mUnhealthy\x1b[0m   15m"));
}

#[test]
fn the_list_stays_aligned_whatever_a_team_is_called() {
    let teams = ["Équipe 7", "E\u{301}quipe 8", "红队", "🦀🦀", HOSTILE, &"long ".repeat(50)];
    let all: Vec<_> = (teams.iter().zip(1..))
        .map(|(team, number)| running(&format!("web-{number}"), &json!({"team": team})))
        .collect();
    let lines = list::render(&life::by_urgency(&all, now()), &PolicyIndex::default(), WIDE, now());
    assert_snapshot!("list_of_odd_teams", paint(&lines, false));
}

#[test]
fn the_detail_puts_the_cause_first() {
    let mut all = every_state();
    let status = started("07:45:00", "Unhealthy", HOSTILE, HOSTILE);
    all.push(instance("hostile", &json!({"team": HOSTILE, "player": HOSTILE}), &status));
    for (phase, reason, message) in [
        ("Creating", "Unschedulable", "0/1 nodes are available: 1 Insufficient cpu."),
        ("Creating", "FailedCreate", "pods \"web\" is forbidden: exceeded quota: small"),
        ("Pending", "TemplateAtCapacity", "the template's maxInstances is 2"),
    ] {
        let status = json!({"phase": phase, "reason": reason, "message": message});
        all.push(instance("held", &json!({}), &status));
    }
    let views = all.iter().map(|one| {
        let place = kimo_core::quota::is_queued(one).then_some((2, 3));
        paint(&detail::render(one, &Description { place, ..Description::default() }, now()), false)
    });
    assert_snapshot!("detail", views.collect::<Vec<_>>().join("--------\n"));
}

#[test]
fn the_detail_shows_what_surrounds_the_instance() {
    let limits = json!({"maxLifetime": "4h", "maxExtensions": 3, "extendWindow": "15m"});
    let policy = from_value(json!({"metadata": {"name": "base"}, "spec": {"limits": limits}}));
    let pod = json!({
        "metadata": {"name": "web-x7k2p"},
        "spec": {"containers": [], "nodeName": "node-1"},
        "status": {"phase": "Running"},
    });
    let description = Description {
        policies: Some(Policies::of([Arc::new(policy.unwrap())], &[].into())),
        pods: vec![from_value(pod).unwrap()],
        events: vec![
            event("1", "07:50:00.1", "Creating", "the pod is starting"),
            event("1", "07:50:00.2", "Running", HOSTILE),
        ],
        gaps: ["deployments", "services"].map(|part| Gap { part, code: "forbidden" }).into(),
        ..Description::default()
    };
    let spec =
        json!({"extendedUntil": at("09:30:00"), "lifecycle": {"shutdownTime": at("09:00:00")}});
    let lines = detail::render(&running("web", &spec), &description, now());
    assert_snapshot!("description", paint(&lines, false));
}

#[test]
fn only_the_last_instance_of_a_name_tells_how_it_ended() {
    let mut events = vec![event("1", "07:55:00", "Failed", "it exited with 1")];
    assert_eq!(detail::ending(&events, now()).unwrap(), "it failed 5m ago: it exited with 1");
    events.push(event("2", "07:56:00", "Creating", "the pod is starting"));
    assert_eq!(detail::ending(&events, now()), None);
}

#[test]
fn a_live_frame_fits_any_terminal() {
    let mut all = every_state();
    all.push(running("wide", &json!({"team": "红队红队红队"})));
    let all = life::by_urgency(&all, now());
    let error = Error::Unreachable { server: "https://ctf".into(), cause: "refused".into() };
    let link = Link { lost: Some((moment("07:59:50"), error)), unreadable: 1 };
    let frames = |size| {
        let detail = live::detail(all[2], &Description::default(), size, now());
        [live::list(&all, WIDE, size, now()), detail]
            .map(|body| paint(&live::frame(body, &link, size, now()), false))
    };
    for size in (1..130).map(|columns| Size { columns, rows: columns % 20 + 1 }) {
        for frame in frames(size) {
            assert!(frame.lines().count() <= size.rows, "{size:?}\n{frame}");
            assert!(frame.lines().all(|line| line.width() <= size.columns), "{size:?}\n{frame}");
        }
    }
    assert_snapshot!("live", frames(Size { columns: 80, rows: 10 }).join("--------\n"));
}

#[test]
fn templates_are_counted_against_their_caps() {
    let templates: Vec<ChallengeTemplate> = from_value(json!([
        {
            "metadata": {"name": "pwn", "namespace": "ctf"},
            "spec": {"instanceMode": "shared", "ttl": "0s"},
            "status": {"ready": false, "message": "the flag Secret \"pwn\" does not exist"},
        },
        {
            "metadata": {"name": "web", "namespace": "ctf"},
            "spec": {"instanceMode": "perTeam", "ttl": "30m", "maxInstances": 7, "points": 100},
            "status": {"ready": true, "instanceCount": 6},
        },
    ]))
    .unwrap();
    let counted = templates::render(&templates::count(&templates, Some(&every_state())), PLAIN);
    let recorded = templates::render(&templates::count(&templates, None), WIDE);
    assert_snapshot!("templates", paint(&[counted, recorded].concat(), false));
}

#[test]
fn yaml_keeps_any_text_and_holds_nothing_that_a_terminal_acts_on() {
    for team in ["no", "7", "a: b\nc", "\u{202e}", HOSTILE] {
        let yaml = yaml::render(&json!({"team": team}));
        assert_eq!(serde_saphyr::from_str::<Value>(&yaml).unwrap()["team"], team);
        assert!(yaml.is_ascii() && !yaml.contains('\x1b'), "{yaml:?}");
    }
}
