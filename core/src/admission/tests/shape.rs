//! Values of the wrong JSON type, which reach the mutating webhook before the schema sees them.

use super::*;
use crate::admission::Write;
use crate::context::RuleContext;
use crate::fixtures::NOW;

#[track_caller]
fn assert_refused(object: &Value, code_and_field: &str, advice: &str) {
    let verdict = Write::new(object, None).mutate(RuleContext::status_only(), NOW);
    assert_eq!(errors(&verdict), code_and_field, "{object}");
    let message = verdict.unwrap_err().to_string();
    assert!(message.contains(advice), "{message}");
}

#[test]
fn in_an_instance() {
    for (spec, field, advice) in [
        (json!({"team": 42}), "spec.team", "quote it"),
        (json!({"player": false}), "spec.player", "quote it"),
        (json!({"ttlOverride": 0}), "spec.ttlOverride", "quote it"),
        (json!({"team": ["a"]}), "spec.team", "must be text"),
        (json!({"lifecycle": "Retain"}), "spec.lifecycle", "must be a map"),
        (json!({"env": {"A": "1"}}), "spec.env", "must be a list"),
        (json!({"env": [null]}), "spec.env[0]", "must be a map"),
        (json!({"env": [{"name": "A", "value": 2}]}), "spec.env[0].value", "quote it"),
        (json!("web"), "spec", "must be a map"),
    ] {
        assert_refused(&manifest(&spec), &format!("invalid_request {field}"), advice);
    }
}

#[test]
fn in_a_template() {
    for (spec, field, advice) in [
        (json!({"points": "100"}), "points", "no quotes"),
        (json!({"points": 1.5}), "points", "whole number"),
        (json!({"points": u64::MAX}), "points", "whole number"),
        (json!({"pow": {"enabled": "yes"}}), "pow.enabled", "true or false"),
        (json!({"container": {"ports": [8080]}}), "container.ports[0]", "must be a map"),
        (json!({"container": {"args": ["-p", 80]}}), "container.args[1]", "quote it"),
    ] {
        assert_refused(&template_json(&spec), &format!("invalid_request spec.{field}"), advice);
    }
}

#[test]
fn a_number_that_quotes_would_not_mend_gets_its_own_code() {
    assert_refused(&template_json(&json!({"ttl": 30})), "invalid_ttl spec.ttl", r#"write "30m""#);
    let epoch = manifest(&json!({"expiresAt": 1_900_000_000}));
    assert_refused(&epoch, "invalid_expires_at spec.expiresAt", "RFC 3339");
}

#[test]
fn a_misfit_hides_no_other_error_and_moves_no_index() {
    let spec = json!({"container": {"ports": ["http", {"containerPort": 0}]}});
    let expected = "invalid_request spec.container.ports[0], \
                    invalid_template spec.container.ports[1].containerPort";
    assert_refused(&template_json(&spec), expected, "0 is not a port");
}

#[test]
fn a_misfit_in_a_peer_adds_no_false_error_and_hides_none() {
    for (peer, field) in [
        (json!({"namespace": "db", "ports": ["443"]}), "ports[0]"),
        (json!({"namespace": "db", "ports": [80, "https"]}), "ports[1]"),
        (json!({"namespace": "db", "ports": [{"port": 443}]}), "ports[0]"),
        (json!({"namespace": 2027}), "namespace"),
    ] {
        let template = template_json(&json!({"ttl": "2days", "egress": {"peers": [peer]}}));
        let expected =
            format!("invalid_request spec.egress.peers[0].{field}, invalid_ttl spec.ttl");
        assert_refused(&template, &expected, "but must be");
    }
}

#[test]
fn an_unknown_field_hides_no_error_in_one_whose_name_starts_alike() {
    let instance = manifest(&json!({"ttl": "1h", "ttlOverride": "2days"}));
    assert_refused(&instance, "invalid_request spec.ttl, invalid_ttl spec.ttlOverride", "48h");
}

#[test]
fn text_that_kubectl_cannot_print_is_refused_wherever_it_is() {
    for c in ['\u{7f}', '\u{80}', '\u{85}', '\u{9f}', '\u{fffe}', '\u{ffff}'] {
        let text = format!("a{c}");
        let noted = json!({"metadata": {"annotations": {"note": text}}});
        for (object, field) in [
            (manifest(&json!({"team": text})), "spec.team"),
            (manifest(&json!({"player": text})), "spec.player"),
            (merged(manifest(&json!({})), &noted), "metadata.annotations.note"),
            (template_json(&json!({"category": text})), "spec.category"),
            (template_json(&json!({"container": {"args": [text]}})), "spec.container.args[0]"),
        ] {
            let code_point = format!("U+{:04X}", u32::from(c));
            assert_refused(&object, &format!("invalid_request {field}"), &code_point);
        }
    }
    let printable =
        manifest(&json!({"team": "~\u{a0}\0\n\u{1b}\u{2028}\u{feff}\u{fffd}\u{10ffff}"}));
    assert_eq!(errors(&Webhook::new().create(&printable)), "ok");
}

#[test]
fn stored_unprintable_text_blocks_no_update_and_excuses_no_other() {
    let old = running(&json!({"team": "a\u{7f}"}));
    let applied = json!({
        "metadata": {"annotations": {
            "kubectl.kubernetes.io/last-applied-configuration": old.to_string(),
        }},
        "spec": {"ttlOverride": "2h"},
    });
    let noted = json!({"metadata": {"annotations": {"note": "a\u{7f}"}}});
    for (patch, expected) in [(applied, "ok"), (noted, "invalid_request metadata.annotations.note")]
    {
        let new = merged(old.clone(), &patch);
        assert_eq!(errors(&Webhook::new().admit(&new, Some(&old))), expected);
    }
}

#[test]
fn null_is_absent() {
    let mut object = manifest(&json!({"expiresAt": at(60)}));
    object["spec"]["ttlOverride"] = Value::Null;
    object["spec"]["lifecycle"] = Value::Null;
    assert_warns(Webhook::new().create(&object), &[]);
}

#[test]
fn another_kind_is_refused() {
    assert_refused(&json!({"kind": "Pod"}), "invalid_request kind", "not one of KIMO's");
}

#[test]
fn an_unknown_field_is_refused_with_the_one_that_was_meant() {
    let instance = |patch| merged(manifest(&json!({})), &patch);
    let port = json!({"container": {"ports": [{"containerPort": 80, "exposed": true}]}});
    for (object, field, advice) in [
        (manifest(&json!({"ttlOveride": "2h"})), "spec.ttlOveride", "\"ttlOverride\"?"),
        (
            manifest(&json!({"shutdownPolicy": "Retain"})),
            "spec.shutdownPolicy",
            "\"lifecycle.shutdownPolicy\"?",
        ),
        (manifest(&json!({"colour": "red"})), "spec.colour", "remove it"),
        (instance(json!({"player": "alice"})), "player", "\"spec.player\"?"),
        (instance(json!({"spce": {}})), "spce", "\"spec\"?"),
        (template_json(&port), "spec.container.ports[0].exposed", "\"expose\"?"),
    ] {
        let verdict = Webhook::new().create(&object);
        assert_eq!(errors(&verdict), format!("invalid_request {field}"));
        assert!(verdict.unwrap_err().to_string().ends_with(advice), "{object}");
        // One that is stored already wedges nothing.
        assert_eq!(errors(&Webhook::new().admit(&object, Some(&object))), "ok");
    }
}

#[test]
fn metadata_that_the_api_server_would_answer_with_422_is_refused_first() {
    for (metadata, expected) in [
        (json!({"name": null, "generateName": "web-"}), "ok"),
        (json!({"labels": {"ctf.example/a_B": "", "kimo.io/team": "Équipe 7"}}), "ok"),
        (json!({"annotations": {"CTF.example/note": "any text"}}), "ok"),
        (json!({"name": "Web_1"}), "invalid_request metadata.name"),
        (json!({"labels": {"round": "day one"}}), "invalid_request metadata.labels.round"),
        (json!({"labels": {"a/b/c": "d"}}), "invalid_request metadata.labels"),
        (json!({"annotations": {"a b": ""}}), "invalid_request metadata.annotations"),
        (
            json!({"annotations": {"a": "x".repeat(256 * 1024)}}),
            "invalid_request metadata.annotations",
        ),
    ] {
        let object = merged(manifest(&json!({})), &json!({"metadata": metadata}));
        assert_eq!(errors(&Webhook::new().create(&object)), expected);
    }
}
