//! The three forms of `set-expiry`.

use chrono::TimeDelta;

use super::*;
use crate::fixtures::{managed, manager};

#[test]
fn it_may_shorten_and_clears_the_other_two_fields() {
    let rows = [
        (ExpireIn("1m".into()), "expiresAt: 60"),
        (ExpireIn("9h".into()), "expiresAt: 32400"),
        (ExpireAt(at(1)), "expiresAt: 1"),
        (Change::never(), "ttlOverride: none"),
        (ExpireIn("0".into()), "ttlOverride: none"),
        (ExpireIn("1day".into()), "invalid_ttl"),
        (ExpireAt(at(0)), "invalid_expires_at"),
        (ExpireAt("soon".into()), "invalid_expires_at"),
    ];
    for spec in [
        json!({}),
        json!({"ttlOverride": "1h", "extendedUntil": at(5000)}),
        json!({"expiresAt": at(900), "extendedUntil": at(5000)}),
        // Stored while the webhook was away.
        json!({"ttlOverride": "2days", "expiresAt": at(900)}),
    ] {
        assert_outcomes(&running(&spec), &rows);
        assert_outcomes(&unstarted(&spec), &rows);
    }
}

#[test]
fn a_ttl_is_rounded_up_and_a_time_is_kept_as_written() {
    let webhook = Webhook { now: NOW + TimeDelta::milliseconds(1), ..Webhook::new() };
    let time = "2027-03-01t18:00:00+02:00";
    for (change, expected) in [(ExpireIn("1m".into()), &*at(61)), (ExpireAt(time.into()), time)] {
        let stored = send(&webhook, &running(&json!({})), "1", change).unwrap();
        assert_eq!(stored.object["spec"]["expiresAt"], expected);
    }
}

#[test]
fn asking_for_what_it_has_changes_nothing() {
    assert_outcomes(&running(&json!({"ttlOverride": "0s"})), &[(Change::never(), "unchanged")]);
    assert_outcomes(&running(&json!({"expiresAt": at(9)})), &[(ExpireAt(at(9)), "unchanged")]);
}

#[test]
fn a_tracked_instance_is_pointed_to_its_manifest() {
    for change in [ExpireIn("1h".into()), ExpireAt(at(60)), Change::never()] {
        let old = tracked(running(&json!({})));
        let message = send(&Webhook::new(), &old, "1", change).unwrap_err().to_string();
        assert!(message.starts_with("invalid_request") && message.contains("Argo CD"), "{message}");
    }
}

#[test]
fn it_warns_of_a_stale_manifest_and_of_a_hard_stop() {
    let plain = || running(&json!({}));
    let stop = |seconds| running(&json!({"lifecycle": {"shutdownTime": at(seconds)}}));
    for (old, warnings) in [
        (plain(), &[][..]),
        (applied(plain(), &json!({})), &["out of date"]),
        (managed(plain(), &[manager("kubectl", "Apply", &["team"])]), &["out of date"]),
        (stop(3599), &["still ends at"]),
        (stop(3600), &[]),
    ] {
        assert_warns(send(&Webhook::new(), &old, "1", ExpireIn("1h".into())), warnings);
    }
}

#[test]
fn no_manifest_takes_back_what_a_request_granted_but_another_request_does() {
    let (webhook, file) = (Webhook::new(), json!({"ttlOverride": "2m"}));
    let replace = |old: &Value| webhook.admit(&running(&file), Some(old)).unwrap().object;
    for change in [Ttl("2h".into()), By("118m".into()), ExpireIn("7100s".into())] {
        let extended = send(&webhook, &running(&file), "1", change.clone()).unwrap().object;
        assert_eq!(left(&webhook, &replace(&extended)), Some(7100), "{change:?}");
        let shortened = send(&webhook, &replace(&extended), "2", ExpireIn("1m".into())).unwrap();
        assert_eq!(left(&webhook, &shortened.object), Some(60), "{change:?}");
    }

    // Format 1 kept such an extension in `ttlOverride` alone.
    let extended = send(&webhook, &running(&file), "1", Ttl("2h".into())).unwrap().object;
    let stored = merged(extended, &json!({"spec": {"extendedUntil": null}}));
    assert_eq!(left(&webhook, &replace(&stored)), Some(7100));
}

#[test]
fn no_manifest_undoes_a_stop_and_a_second_stop_changes_nothing() {
    let (webhook, old) = (Webhook::new(), tracked(running(&json!({"extendedUntil": at(5000)}))));
    let stopped = send(&webhook, &old, "1", Change::Stop).unwrap().object;
    assert_eq!(left(&webhook, &stopped), Some(0));
    assert_eq!(left(&webhook, &webhook.admit(&old, Some(&stopped)).unwrap().object), Some(0));
    assert_eq!(outcome(&webhook, &stopped, By("1h".into())), "instance_expired");

    let later_on = Webhook { now: later(9), ..Webhook::new() };
    assert_eq!(send(&later_on, &stopped, "2", Change::Stop).unwrap().object, stopped);
}

#[test]
fn a_stop_holds_on_an_instance_that_is_overdue_and_not_yet_expired() {
    let late = Webhook { now: later(2000), ..Webhook::new() };
    let stopped = send(&late, &tracked(running(&json!({}))), "1", Change::Stop).unwrap().object;
    assert_eq!(left(&Webhook::with_template(&json!({"ttl": "9h"})), &stopped), Some(2000));
}

#[test]
fn no_manifest_takes_back_a_removed_deadline_or_a_ttl_from_before_the_start() {
    let (webhook, short) = (Webhook::new(), json!({"ttlOverride": "2m"}));
    let endless = send(&webhook, &running(&short), "1", Change::never()).unwrap().object;
    for file in [short.clone(), json!({"expiresAt": at(60)}), json!({})] {
        let once = webhook.admit(&running(&file), Some(&endless)).unwrap().object;
        let twice = webhook.admit(&running(&file), Some(&once)).unwrap().object;
        assert_eq!(left(&webhook, &twice), None, "{file}");
    }

    let early = Webhook { now: later(-90_000), ..Webhook::new() };
    let extended = send(&early, &unstarted(&short), "1", Ttl("2h".into())).unwrap().object;
    let started = merged(extended, &json!({"status": running(&short)["status"]}));
    let replaced = webhook.admit(&running(&short), Some(&started)).unwrap().object;
    assert_eq!(left(&webhook, &replaced), Some(7100));
}
