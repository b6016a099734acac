//! An instance that is created again from a backup, with no status, goes on where it was.

use super::*;
use crate::fixtures::{annotated, policies, round};
use crate::instance::extension::Change;
use crate::policy::extensions_used;
use crate::resources::{Phase, keys};
use crate::values::error::Code;

/// Backs the instance up, and restores it `seconds` after the start.
fn restore(sim: &mut Simulator, seconds: i64) -> String {
    let backup = sim.backup();
    sim.now = later(seconds);
    sim.create_as("velero", &backup).unwrap();
    sim.settle()
}

#[test]
fn a_live_instance_keeps_its_start_its_deadline_and_its_count() {
    for (spec, deadline) in [
        (json!({}), 5400),
        (json!({"ttlOverride": "10m"}), 4200),
        (json!({"expiresAt": at(600)}), 4200),
    ] {
        let mut sim = Simulator::running(&spec, &json!({}));
        sim.request_as("team", Change::By("1h".into())).unwrap();
        sim.settle();
        sim.template = Some(template(&json!({"ttl": "1m"})));

        assert_eq!(restore(&mut sim, 2000), "Pending Pending", "{spec}");
        assert_eq!(sim.at(2005), LAUNCH);
        assert_eq!(sim.pod(&ready()), "Running");
        let status = sim.status();
        assert_eq!((status.started_at, status.expires_at), (Some(later(0)), Some(later(deadline))));
        assert_eq!(extensions_used(&sim.instance), 1);
    }
}

#[test]
fn the_ttl_from_its_template_is_neither_restarted_nor_shortened() {
    let mut sim = Simulator::running(&json!({}), &json!({"ttl": "1h"}));
    sim.template = None;
    restore(&mut sim, 2000);
    assert_eq!((sim.at(2100).as_str(), sim.reason()), ("", "TemplateNotFound"));
    sim.template = Some(template(&json!({"ttl": "1m"})));
    assert_eq!((sim.settle().as_str(), sim.status().expires_at), (LAUNCH, Some(later(3600))));
}

#[test]
fn what_ran_out_meanwhile_ends_without_a_pod() {
    for spec in [json!({}), json!({"expiresAt": at(600)})] {
        let mut sim = Simulator::running(&spec, &json!({}));
        assert_eq!(restore(&mut sim, 1800), "Pending Expired Delete", "{spec}");
    }
}

#[test]
fn what_has_ended_or_finished_is_not_run_again() {
    let retained = merged(policy("Retain"), &json!({"expiresAt": at(9000)}));
    let endings: [(fn(&mut Simulator), _); 4] = [
        (|sim| drop(sim.at(9000)), (Phase::Expired, "Expired")),
        (|sim| sim.request_as("team", Change::Stop).unwrap(), (Phase::Expired, "Stopped")),
        (|sim| drop(sim.pod(&completed(1))), (Phase::Failed, "PodFailed")),
        (|sim| drop(sim.pod(&completed(0))), (Phase::Finished, "PodSucceeded")),
    ];
    for (end, expected) in endings {
        let mut sim = Simulator::running(&retained, &job());
        end(&mut sim);
        sim.settle();
        let (deadline, seconds) = (sim.status().expires_at, (sim.now - later(0)).num_seconds());
        let log = restore(&mut sim, seconds + 100) + &sim.at(seconds + 200);
        assert!(!log.contains('+'), "{log}");
        assert_eq!(
            ((sim.instance.phase(), sim.reason()), sim.status().expires_at),
            (expected, deadline)
        );
    }
}

#[test]
fn an_instance_that_waited_for_a_round_waits_until_that_is_restored_too() {
    let mut sim = Simulator::new(&json!({}), &json!({}));
    sim.sets = vec![round("finals", 500, 900)];
    sim.settle();
    let sets = std::mem::take(&mut sim.sets);
    restore(&mut sim, 100);
    assert_eq!((sim.at(200).as_str(), sim.reason()), ("", "SetNotFound"));
    sim.sets = sets;
    assert_eq!(sim.at(500), LAUNCH);
}

#[test]
fn a_copy_under_another_name_starts_afresh() {
    let mut sim = Simulator::running(&policy("Retain"), &json!({}));
    sim.request_as("team", Change::Stop).unwrap();
    sim.settle();
    let copy = merged(sim.backup(), &json!({"metadata": {"name": "web-beta"}}));
    sim.create_as("organiser", &copy).unwrap();
    assert_eq!(sim.at(5), LAUNCH);
}

#[test]
fn a_forged_history_gets_past_no_limit_and_no_count() {
    let mut sim = Simulator::running(&json!({}), &json!({}));
    sim.policies = policies(&[json!({"limits": {"maxLifetime": "1h", "maxExtensions": 1}})]);
    let backup = sim.backup();
    let forged = |fields: Value| {
        let value = merged(json!({"name": "web-alpha"}), &fields).to_string();
        annotated(backup.clone(), keys::CHECKPOINT_ANNOTATION, &value)
    };
    let endless = forged(json!({"startedAt": at(0), "templateTTL": "0s"}));
    for (object, code) in [
        (endless.clone(), Code::PolicyViolation),
        (forged(json!({"startedAt": at(9000)})), Code::InvalidRequest),
        (
            annotated(backup.clone(), "kimo.io/exempt-extensions", r#"{"p0": 9}"#),
            Code::InvalidRequest,
        ),
    ] {
        assert_eq!(sim.create_as("team", &object).unwrap_err().code(), code, "{object}");
    }

    sim.update_as("team", &endless).unwrap();
    assert_eq!(sim.backup()["metadata"]["annotations"], backup["metadata"]["annotations"]);

    sim.slot = Slot::Denied(Full::Template(1));
    restore(&mut sim, 10);
    assert_eq!((sim.at(100).as_str(), sim.reason()), ("Pending", "TemplateAtCapacity"));
}

#[test]
fn an_instance_whose_round_has_ended_meanwhile_does_not_run_again_in_the_next() {
    let rounds = [round("one", -100, 500), round("two", 2000, 9000)];
    for restored_first in [&rounds[..], &rounds[1..], &[]] {
        let mut sim = Simulator::running(&json!({"ttlOverride": "0s"}), &json!({}));
        sim.sets = rounds.to_vec();
        sim.settle();
        sim.sets = restored_first.to_vec();
        assert_eq!(restore(&mut sim, 1000), "Pending Expired Delete");
    }
}
