//! Updating an instance.

use super::*;
use crate::admission::Write;
use crate::fixtures::{ended, later, managed, manager};

/// An edit to each field that bears on the deadline.
fn expiry_edits() -> [(Value, &'static str); 5] {
    [
        (json!({"ttlOverride": "9h"}), "spec.ttlOverride"),
        (json!({"expiresAt": at(9000)}), "spec.expiresAt"),
        (json!({"extendedUntil": at(9000)}), "spec.extendedUntil"),
        (json!({"lifecycle": {"shutdownTime": at(9000)}}), "spec.lifecycle.shutdownTime"),
        (
            json!({"lifecycle": {"ttlSecondsAfterFinished": 9}}),
            "spec.lifecycle.ttlSecondsAfterFinished",
        ),
    ]
}

#[test]
fn three_fields_are_fixed() {
    for old in [running(&json!({})), tracked(ended("Expired", &json!({})))] {
        for field in ["templateRef", "team", "player"] {
            let verdict = Webhook::new().edit(&old, &json!({field: "other"}));
            assert_eq!(errors(&verdict), format!("fixed_field spec.{field}"));
        }
    }
}

#[test]
fn no_expiry_field_changes_from_the_very_second_of_the_deadline() {
    let webhook = |seconds| Webhook { now: later(seconds), ..Webhook::new() };
    let live = running(&json!({}));
    for (edit, field) in expiry_edits() {
        assert_eq!(errors(&webhook(1699).edit(&live, &edit)), "ok", "{edit}");
        for verdict in [
            webhook(1700).edit(&live, &edit),
            webhook(1700).edit(&tracked(live.clone()), &edit),
            webhook(-60).edit(&ended("Expired", &json!({})), &edit),
            webhook(-60).edit(&ended("Failed", &json!({})), &edit),
        ] {
            assert_eq!(errors(&verdict), format!("instance_expired {field}"));
        }
    }
}

#[test]
fn a_manifests_edit_to_a_tracked_instance_that_has_ended_is_only_a_warning() {
    let webhook = Webhook::new();
    for phase in ["Expired", "Failed"] {
        let old = tracked(ended(phase, &json!({})));
        let env = (json!({"env": [{"name": "A", "value": "2"}]}), "spec.env");
        for (edit, field) in expiry_edits().into_iter().chain([env]) {
            let verdict = webhook.edit(&old, &edit);
            if field == "spec.extendedUntil" {
                assert_eq!(errors(&verdict), "instance_expired spec.extendedUntil");
            } else {
                assert_warns(verdict, &[&format!("{field} has no effect")]);
            }
        }
        let malformed = webhook.edit(&old, &json!({"ttlOverride": "2days"}));
        assert_eq!(errors(&malformed), "invalid_ttl spec.ttlOverride");
    }
}

#[test]
fn a_ttl_that_is_already_used_up_is_a_warning() {
    let edit = |ttl| Webhook::new().edit(&running(&json!({})), &json!({"ttlOverride": ttl}));
    assert_warns(edit("100s"), &["ends at once"]);
    assert_warns(edit("101s"), &[]);
}

#[test]
fn only_what_changed_is_judged() {
    let stop = json!({"lifecycle": {"shutdownTime": at(9000)}});
    for (old, edit, expected) in [
        (json!({"ttlOverride": "2days"}), policy("Retain"), "ok"),
        (json!({"ttlOverride": "2days"}), json!({"ttlOverride": "48h"}), "ok"),
        (json!({"extendedUntil": at(-5)}), json!({"ttlOverride": "1h"}), "ok"),
        (json!({"env": [{"name": "GONE"}]}), json!({"ttlOverride": "1h"}), "ok"),
        (policy("Keep"), json!({"ttlOverride": "1h"}), "ok"),
        (json!({}), json!({"expiresAt": at(0)}), "invalid_expires_at spec.expiresAt"),
        (json!({}), json!({"env": [{"name": "NEW"}]}), "invalid_request spec.env[0].name"),
        // The bad TTL would void the new time.
        (json!({"ttlOverride": "2days"}), stop, "invalid_ttl spec.ttlOverride"),
    ] {
        assert_eq!(errors(&Webhook::new().edit(&running(&old), &edit)), expected, "{old} {edit}");
    }
}

#[test]
fn a_finalizer_can_always_be_removed() {
    let broken = json!({"team": "", "ttlOverride": "2days", "expiresAt": at(-5), "env": [{}, {}]});
    for object in [
        running(&broken),
        ended("Failed", &broken),
        template_json(&json!({"ttl": "2days", "container": null})),
    ] {
        let old = merged(object.clone(), &json!({"metadata": {"finalizers": ["a.b/c"]}}));
        assert!(!Write::new(&object, Some(&old)).needs_context());
        let stored = Webhook::without_template().admit(&object, Some(&old)).unwrap();
        assert_eq!((&stored.object["spec"], stored.warnings.len()), (&object["spec"], 0));
    }
}

#[test]
fn no_update_takes_an_extension_back() {
    let until = at(5000);
    for (edit, shortens_base) in [
        (json!({}), false),
        (json!({"ttlOverride": "60m"}), false),
        (json!({"ttlOverride": "61m"}), false),
        (json!({"ttlOverride": null, "expiresAt": at(3600)}), false),
        (json!({"ttlOverride": "59m"}), true),
        (json!({"ttlOverride": "1s"}), true),
        (json!({"ttlOverride": null}), true),
        (json!({"ttlOverride": null, "expiresAt": at(3499)}), true),
    ] {
        let spec = json!({"ttlOverride": "1h", "extendedUntil": until});
        // `kubectl replace` omits the field, a patch leaves it in, and a manifest may have an old one.
        for sent in [None, Some(until.clone()), Some(at(900)), Some(at(-5))] {
            let warns = shortens_base || sent.as_ref().is_some_and(|sent| *sent != until);
            for old in [running(&spec), manifest(&spec)] {
                let mut edit = edit.clone();
                edit["extendedUntil"] = json!(sent);
                let verdict = Webhook::new().edit(&old, &edit);
                assert_eq!(
                    verdict.as_ref().unwrap().object["spec"]["extendedUntil"],
                    until,
                    "{edit}"
                );
                assert_warns(
                    verdict,
                    if warns { &["extendedUntil keeps the instance"] } else { &[] },
                );
            }
        }
    }
}

#[test]
fn a_malformed_extension_is_refused_and_a_later_one_is_taken() {
    let old = running(&json!({"extendedUntil": at(5000)}));
    let edit = |until: &str| Webhook::new().edit(&old, &json!({"extendedUntil": until}));
    assert_eq!(errors(&edit("soon")), "invalid_expires_at spec.extendedUntil");
    assert_eq!(edit(&at(5001)).unwrap().object["spec"]["extendedUntil"], at(5001));
}

#[test]
fn replacing_an_instance_that_has_ended_with_its_own_manifest_is_no_change() {
    let old = ended("Expired", &merged(policy("Delete"), &json!({"extendedUntil": at(-10)})));
    let stored = Webhook::new().admit(&manifest(&json!({})), Some(&old)).unwrap();
    assert_eq!(stored.object["spec"], old["spec"]);
}

#[test]
fn a_ttl_that_an_extension_wrote_survives_every_kubectl_replace() {
    let creator = manager("kubectl-create", "Update", &["team"]);
    // The API server has taken the omitted field from its manager before admission sees the write.
    let replacement = managed(running(&json!({})), std::slice::from_ref(&creator));
    for (writer, client, expected) in [
        ("kimo", "kubectl-replace", json!("2h")),
        ("kimo", "kubectl-edit", Value::Null),
        ("kubectl-patch", "kubectl-replace", Value::Null),
    ] {
        let managers = [creator.clone(), manager(writer, "Update", &["ttlOverride"])];
        let mut stored = managed(running(&json!({"ttlOverride": "2h"})), &managers);
        let webhook = Webhook { manager: Some(client), ..Webhook::new() };
        for round in 1..=2 {
            stored = webhook.admit(&replacement, Some(&stored)).unwrap().object;
            assert_eq!(stored["spec"]["ttlOverride"], expected, "{writer}, {client}, {round}");
        }
    }
}

#[test]
fn a_time_that_set_expiry_wrote_survives_kubectl_replace() {
    let ours = [manager("kimo", "Update", &["expiresAt"])];
    let stored = managed(running(&json!({"expiresAt": at(7200)})), &ours);
    let webhook = Webhook { manager: Some("kubectl-replace"), ..Webhook::new() };
    let replaced = webhook.admit(&running(&json!({})), Some(&stored)).unwrap();
    assert_eq!(replaced.object["spec"]["expiresAt"], at(7200));
}

#[test]
fn a_past_time_from_git_does_not_end_an_instance_that_has_started() {
    let typo = json!({"expiresAt": at(-60)});
    let verdict = Webhook::new().edit(&tracked(running(&json!({}))), &typo);
    assert_eq!(errors(&verdict), "invalid_expires_at spec.expiresAt");
    assert_warns(Webhook::new().edit(&tracked(manifest(&json!({}))), &typo), &["has passed"]);
}
