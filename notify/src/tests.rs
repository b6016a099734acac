use std::collections::HashSet;
use std::time::Duration;

use kimo_core::time::{self, Time};
use kimo_core::{ChallengeInstance, Code};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use crate::outcome::Outcome;
use crate::{EventType, Ledger, Receiver};

/// 2027-01-15T08:00:00Z.
const NOW: Time = Time::from_timestamp(1_800_000_000, 0).unwrap();

fn later(seconds: u64) -> Time {
    NOW + Duration::from_secs(seconds)
}

fn instance(metadata: &Value, team: &str, status: &Value) -> ChallengeInstance {
    let spec = json!({"templateRef": "web", "team": team});
    serde_json::from_value(json!({"metadata": metadata, "spec": spec, "status": status})).unwrap()
}

/// One sight of the name `web-alpha`: `-` for nobody, else a phase. `'` marks the successor and
/// `!` a deletion that a finalizer holds up.
fn observation(word: &str, version: usize) -> Option<ChallengeInstance> {
    let phase = word.trim_end_matches(['\'', '!']);
    let metadata = json!({
        "uid": if word.contains('\'') { "uid-2" } else { "uid-1" },
        "resourceVersion": version.to_string(),
        "deletionTimestamp": word.contains('!').then(|| time::format(later(0))),
    });
    (word != "-").then(|| instance(&metadata, "alpha", &json!({"phase": phase})))
}

fn after(observations: &str, receivers: &[&str]) -> Ledger {
    let receivers: Vec<_> = receivers.iter().map(ToString::to_string).collect();
    let mut ledger = Ledger::new("ctf", "web-alpha");
    for (version, word) in observations.split(' ').enumerate() {
        ledger.observe(observation(word, version).as_ref(), &receivers, NOW);
    }
    ledger
}

fn told(ledger: &Ledger) -> String {
    let kinds = ledger.pending().map(|(_, event)| json!(event.kind).as_str().unwrap().to_owned());
    kinds.collect::<Vec<_>>().join(" ").replace("instance.", "")
}

#[test]
fn each_transition_is_one_event_and_each_life_has_one_end() {
    for (observations, events) in [
        ("Pending Pending Creating Running Running", "creating running"),
        ("Running Unhealthy Running Expiring Running", "unhealthy running expiring running"),
        ("Creating Finished Expired -", "finished expired"),
        ("Pending Failed Failed! -", "failed"),
        ("Pending -", "deleted"),
        ("Finished -", "deleted"),
        ("Running Running! Expired! -", "deleted"),
        ("Running Expiring!", "expiring deleted"),
        ("Expiring Expired!", "expired"),
        ("Running Pending' Creating'", "deleted creating"),
        ("Expiring Expired Pending' Creating'", "expired creating"),
        ("Running", ""),
        ("Expired -", ""),
    ] {
        assert_eq!(told(&after(observations, &["a"])), events, "{observations}");
    }
}

/// What the first release stored, and sends.
fn stored() -> Value {
    json!({
        "namespace": "ctf",
        "instance": "web-alpha",
        "live": {"uid": "uid-1", "challenge": "web", "team": "Équipe 7", "player": null, "phase": "Expiring"},
        "undelivered": [{"receivers": ["a", "b"], "event": {
            "id": "evt_dbaf4e65138a0ed3ce64db95a25adb9a",
            "type": "instance.expiring",
            "instance": "web-alpha",
            "namespace": "ctf",
            "challenge": "web",
            "team": "Équipe 7",
            "player": null,
            "endpoint": "web-alpha.ctf.svc:8080",
            "reason": "DeadlineNear",
            "timestamp": "2027-01-15T08:00:00Z",
            "expires_at": "2027-01-15T08:01:00Z",
        }}],
    })
}

/// The same ledger as this release stores it, for an instance that has a start.
fn stored_with_start() -> Value {
    let (mut ledger, start) = (stored(), json!("2027-01-15T08:00:00Z"));
    ledger["live"]["started_at"] = start.clone();
    ledger["live"]["expires_at"] = json!("2027-01-15T08:01:00Z");
    let event = &mut ledger["undelivered"][0]["event"];
    event["started_at"] = start;
    event["endpoints"] = json!([
        {"name": null, "endpoint": "web-alpha.ctf.svc:8080"},
        {"name": "admin", "endpoint": "web-alpha.ctf.svc:9090"},
    ]);
    ledger
}

/// The instance `uid-1` in `phase`, which started at [`NOW`] and ends so many seconds later.
fn started(phase: &str, lifetime: Option<u64>) -> ChallengeInstance {
    let status = json!({"phase": phase, "startedAt": NOW, "expiresAt": lifetime.map(later)});
    instance(&json!({"uid": "uid-1"}), "alpha", &status)
}

#[test]
fn a_change_of_deadline_is_an_event_unless_the_phase_changes_or_it_has_not_started() {
    let waiting = |seconds| {
        let status = json!({"phase": "Creating", "expiresAt": later(seconds)});
        instance(&json!({"uid": "uid-1"}), "alpha", &status)
    };
    for (before, after, events) in [
        (started("Running", Some(600)), started("Running", Some(600)), ""),
        (started("Running", Some(600)), started("Running", Some(900)), "extended"),
        (started("Running", Some(600)), started("Running", Some(300)), "extended"),
        (started("Unhealthy", Some(600)), started("Unhealthy", None), "extended"),
        (started("Running", None), started("Running", Some(600)), "extended"),
        (started("Expiring", Some(30)), started("Running", Some(900)), "running"),
        (started("Pending", None), started("Pending", Some(900)), ""),
        (waiting(600), waiting(900), ""),
    ] {
        let mut ledger = Ledger::new("ctf", "web-alpha");
        for version in [&before, &after] {
            ledger.observe(Some(version), &["a".into()], NOW);
        }
        assert_eq!(told(&ledger), events, "{:?} to {:?}", before.status, after.status);
    }
}

#[test]
fn a_ledger_of_the_first_release_opens_whole_and_gives_no_false_extension() {
    let mut ledger: Ledger = serde_json::from_value(stored()).unwrap();
    let mut expected = stored();
    let event = &mut expected["undelivered"][0]["event"];
    (event["started_at"], event["endpoints"]) = (Value::Null, json!([]));
    assert_eq!(json!(ledger), expected);

    for (lifetime, events) in [(50, "expiring expiring"), (55, "expiring expiring extended")] {
        ledger.observe(Some(&started("Expiring", Some(lifetime))), &["a".into()], NOW);
        assert_eq!(told(&ledger), events);
    }
}

#[test]
fn the_stored_form_never_changes() {
    let status = json!({
        "phase": "Expiring",
        "reason": "DeadlineNear",
        "endpoint": "web-alpha.ctf.svc:8080",
        "endpoints": ["web-alpha.ctf.svc:8080", "web-alpha.ctf.svc:9090"],
        "namedEndpoints": [{"name": "admin", "endpoint": "web-alpha.ctf.svc:9090"}],
        "startedAt": time::format(NOW),
        "expiresAt": time::format(later(60)),
    });
    let (mut ledger, receivers) = (Ledger::new("ctf", "web-alpha"), ["b".into(), "a".into()]);
    for status in [json!({"phase": "Running"}), status] {
        let instance =
            instance(&json!({"uid": "uid-1", "resourceVersion": "7"}), "Équipe 7", &status);
        ledger.observe(Some(&instance), &receivers, NOW + Duration::from_millis(900));
    }
    assert_eq!(json!(ledger), stored_with_start());
    assert_eq!(serde_json::from_value::<Ledger>(stored_with_start()).unwrap(), ledger);
    assert_eq!(ledger.object_name(), "events-web-alpha-d85a28984615f596");
}

#[test]
fn receivers_advance_on_their_own_and_a_newcomer_is_owed_no_past() {
    let mut ledger = after("Pending Creating Running", &["a", "b"]);
    ledger.remove(|receiver, event| receiver == "a" && event.kind == EventType::Creating);
    ledger.observe(None, &["a".into(), "b".into(), "c".into()], NOW);
    let next = ["a", "b", "c"].map(|receiver| ledger.next_for(receiver).unwrap().kind);
    assert_eq!(next, [EventType::Running, EventType::Creating, EventType::Deleted]);
    assert!(!ledger.is_closed());
    assert_eq!(ledger.remove(|_, _| true).len(), 6);
    assert!(ledger.is_closed());
    assert!(after("Pending Creating -", &[]).is_closed());
}

#[test]
fn a_delivery_is_no_news_but_a_transition_is() {
    let earlier = after("Pending Creating", &["a"]);
    let mut delivered = earlier.clone();
    delivered.remove(|_, _| true);
    assert!(!delivered.has_events_since(Some(&earlier)));
    assert!(delivered.has_events_since(None));
    assert!(after("Pending Creating Running", &["a"]).has_events_since(Some(&earlier)));
    let there_and_back = after("Running Unhealthy Running", &["a"]);
    assert!(there_and_back.has_events_since(Some(&after("Running", &["a"]))));
}

#[test]
fn an_event_is_kept_for_a_day_and_the_oldest_go_first_when_there_is_no_room() {
    let mut ledger = after("Pending Creating", &["a"]);
    assert_eq!(ledger.remove_stale(later(24 * 3600 - 1)), []);
    assert_eq!(ledger.remove_excess(), []);
    assert_eq!(ledger.remove_stale(later(24 * 3600)).len(), 1);

    let mut flapping =
        after(&format!("Pending Creating{} -", " Running Unhealthy".repeat(2000)), &["a"]);
    assert_eq!(flapping.remove_excess()[0].1.kind, EventType::Creating);
    assert!((800 << 10..1 << 20).contains(&json!(flapping).to_string().len()));
    assert!(told(&flapping).ends_with("unhealthy deleted"));
}

#[test]
fn an_answer_decides_who_waits_and_for_how_long() {
    let away = |seconds| Outcome::Unavailable(Some(Duration::from_secs(seconds)));
    for (status, retry_after, outcome, first_pause, last_pause) in [
        (200, None, Outcome::Delivered, 0, 0),
        (204, Some("5"), Outcome::Delivered, 0, 0),
        (302, None, Outcome::Refused, 500, 30_000),
        (404, Some("soon"), Outcome::Refused, 500, 30_000),
        (500, None, Outcome::Refused, 500, 30_000),
        (503, None, Outcome::Unavailable(None), 500, 10_000),
        (429, Some("-1"), Outcome::Unavailable(None), 500, 10_000),
        (429, Some("0"), away(0), 500, 10_000),
        (500, Some(" 20 "), away(20), 20_000, 20_000),
        (503, Some("Fri, 15 Jan 2027 08:00:03 GMT"), away(3), 3000, 10_000),
        (503, Some("Fri, 15 Jan 2027 07:00:00 GMT"), away(0), 500, 10_000),
        (503, Some("18446744073709551615"), away(u64::MAX), 3_600_000, 3_600_000),
    ] {
        assert_eq!(Outcome::of(status, retry_after, NOW), outcome, "{status} {retry_after:?}");
        let pauses = [0, u32::MAX].map(|earlier| outcome.pause(earlier).as_millis());
        assert_eq!(pauses, [first_pause, last_pause], "{outcome:?}");
    }
}

/// The expected values are from Python's `hmac`.
#[test]
fn signatures_fit_each_way_to_read_a_secret() {
    const DECODED: &str = "v1,ZDn0irgwLQ5403citV0ntIUUMhMlsXcmbLB7LR1yU28=";
    const RAW: &str = "v1,/+AIIaGoaeUGqUcajDty7yxGIeks4PxqzmTUmhUiuBk=";
    let headers = |secret: &str| {
        let receiver = Receiver::new(b"http://scores\n", secret.as_bytes()).unwrap();
        assert_eq!(receiver.url(), "http://scores/");
        receiver.headers("evt_1", br#"{"a":1}"#, NOW)
    };
    assert_eq!(
        headers("whsec_a2V5IG9uZQ=="),
        [
            ("webhook-id", "evt_1"),
            ("webhook-timestamp", "1800000000"),
            ("webhook-signature", DECODED),
            (
                "x-kimo-signature",
                "7c403e394fb81c77c17fe9921c861550278c07fbba67a79438365dd4b8b867e5"
            ),
        ]
        .map(|(name, value)| (name, value.to_owned()))
    );
    for (secret, signatures) in [
        ("whsec_a2V5IG9uZQ\n", DECODED),
        ("a2V5IG9uZQ==", &format!("{DECODED} {RAW}")),
        ("not base64!", "v1,HNz6hfkJaUd6Wp9kUyGI8i6OGn1HAP/EXiIpV9vMv8I="),
    ] {
        assert_eq!(headers(secret)[2].1, signatures, "{secret}");
    }
}

#[test]
fn a_bad_receiver_is_refused_without_repeating_what_it_holds() {
    for (url, secret, problem) in [
        ("", "hidden", "url is missing"),
        ("hidden.example.org/kimo", "hidden", "url is not a URL"),
        ("file:///hidden", "hidden", "url starts with neither"),
        (&format!("http://a/{}", "hidden".repeat(400)), "hidden", "url is over 2048 bytes"),
        ("http://a", " \n", "secret is missing"),
        ("http://a", "whsec_hidden!", "secret has no base64"),
        ("http://a", "whsec_", "secret has no base64"),
        ("http://a", &"hidden".repeat(200), "secret is over 1024 bytes"),
    ] {
        let refusal = Receiver::new(url.as_bytes(), secret.as_bytes()).unwrap_err();
        let message = refusal.to_string();
        assert_eq!(refusal.code(), Code::InvalidRequest);
        assert!(message.contains(problem) && !message.contains("hidden"), "{message}");
    }
    assert_eq!(Receiver::new(b"", b"").unwrap_err().errors().len(), 2);
    let receiver = Receiver::new(b"http://hidden", b"hidden").unwrap();
    assert_eq!(format!("{receiver:?}"), "Receiver { .. }");
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    #[test]
    fn restarts_and_second_looks_change_no_event(
        middle in prop::collection::vec(("Running|Unhealthy|Expiring", any::<bool>()), 0..12),
        end in "Expired|Failed|Running!|-",
    ) {
        let steps = [("Pending".to_owned(), true)].into_iter().chain(middle).chain([(end, true)]);
        let (mut ledger, mut words) = (Ledger::new("ctf", "web-alpha"), Vec::new());
        for (version, (word, restarts)) in steps.enumerate() {
            ledger.observe(observation(&word, version).as_ref(), &["a".into()], NOW);
            if restarts {
                ledger = serde_json::from_value(json!(ledger)).unwrap();
                ledger.observe(observation(&word, version + 100).as_ref(), &["a".into()], NOW);
            }
            words.push(word);
        }
        prop_assert_eq!(&ledger, &after(&words.join(" "), &["a"]));
        let ids: HashSet<_> = ledger.pending().map(|(_, event)| &event.id).collect();
        prop_assert_eq!(ids.len(), ledger.pending().count());
    }
}
