//! Which changes make an instance's pods outdated.

use super::*;
use crate::resources::keys::ORIGIN_ANNOTATION;

fn outdated(sim: &mut Simulator) -> String {
    assert_eq!(sim.settle().replace("Running", ""), "", "no child may change");
    sim.status().outdated.join(", ")
}

#[test]
fn only_what_needs_a_new_pod_counts_and_a_restart_clears_it() {
    let container = |fields| json!({"container": fields});
    for (edit, expected) in [
        (json!({"ttl": "2h", "points": 5, "maxInstances": 3, "startupTimeout": "1m"}), ""),
        (container(json!({"restartPolicy": "Always", "unhealthyThreshold": 3})), ""),
        (json!({"egress": {}, "pod": {}}), ""),
        (container(json!({"image": "example.org/web:2"})), "container.image"),
        (container(json!({"args": ["-v"], "ports": []})), "container.args, container.ports"),
        (json!({"egress": {"internet": true}}), "egress"),
        (json!({"pod": {"nodeSelector": {"pool": "ctf"}}}), "pod"),
        (json!({"sidecars": [{"name": "bot", "image": "bot"}]}), "sidecars.bot"),
    ] {
        for base in [json!({}), job()] {
            if base == job() && edit["container"]["restartPolicy"].is_string() {
                continue;
            }
            let mut sim = Simulator::running(&json!({}), &base);
            sim.template = Some(template(&merged(base, &edit)));
            assert_eq!(outdated(&mut sim), expected, "{edit}");
            sim.patch(&restart("1"));
            assert_eq!(sim.status().outdated, [""; 0], "{edit}");
        }
    }
}

#[test]
fn nothing_is_outdated_after_an_undo_without_a_template_or_after_the_end() {
    let edited = || Some(template(&json!({"container": {"image": "example.org/web:2"}})));
    let mut sim = Simulator::running(&policy("Retain"), &json!({}));
    for other in [Some(template(&json!({}))), None] {
        sim.template = edited();
        assert_eq!(outdated(&mut sim), "container.image");
        sim.template = other;
        assert_eq!(outdated(&mut sim), "");
    }
    sim.template = edited();
    sim.settle();
    sim.at(1800);
    assert_eq!(outdated(&mut sim), "");
}

#[test]
fn a_value_that_the_instance_overrides_does_not_count() {
    let env = |value| json!([{"name": "A", "value": value}]);
    let with = |value| json!({"container": {"env": env(value)}});
    for (spec, expected) in [(json!({}), "container.env"), (json!({"env": env("own")}), "")] {
        let mut sim = Simulator::running(&spec, &with("1"));
        sim.template = Some(template(&with("2")));
        assert_eq!(outdated(&mut sim), expected);
    }
}

#[test]
fn a_service_counts_when_it_is_changed_added_or_removed() {
    let db = |image| json!({"name": "db", "image": image});
    let mut sim = Simulator::creating(&json!({}), &json!({"services": [db("db:1")]}));
    for name in ["db", "challenge"] {
        sim.pod_named(name, &ready());
    }
    for (services, expected) in [
        (json!([db("db:1")]), ""),
        (json!([db("db:2")]), "services.db"),
        (json!([db("db:1"), {"name": "bot", "image": "bot"}]), "services.bot"),
        (json!([]), "services.db"),
    ] {
        sim.template = Some(template(&json!({"services": services})));
        assert_eq!(outdated(&mut sim), expected, "{services}");
    }
}

#[test]
fn a_new_version_of_a_config_map_counts_and_a_missing_one_does_not() {
    let files = json!({"container": {"files": [{"configMap": "site", "mountPath": "/srv"}]}});
    let mut sim = Simulator::new(&json!({}), &files);
    sim.versions.config_maps.insert("site".into(), "1".into());
    sim.settle();
    sim.pod(&ready());
    assert_eq!(outdated(&mut sim), "");
    sim.versions.config_maps.insert("site".into(), "2".into());
    assert_eq!(outdated(&mut sim), "files: site");
    sim.versions.config_maps.clear();
    assert_eq!(outdated(&mut sim), "");
}

#[test]
fn a_new_flag_counts_until_a_restart_delivers_it_and_only_if_a_container_reads_it() {
    let secret = json!({"flagSecretRef": {"name": "flag"}});
    for (spec, expected) in [(merged(secret.clone(), &json!({"flag": {}})), "flag"), (secret, "")] {
        let mut sim = Simulator::new(&json!({}), &spec);
        (sim.has_flag_secret, sim.versions.flag_secret) = (true, Some("1".into()));
        sim.settle();
        sim.pod(&ready());
        assert_eq!(outdated(&mut sim), "");
        sim.versions.flag_secret = Some("2".into());
        assert_eq!(outdated(&mut sim), expected);

        // A repair keeps the flag that the instance has.
        assert_eq!(sim.delete("Deployment"), "+Deployment Unhealthy");
        assert_eq!(outdated(&mut sim), expected);
        sim.patch(&restart("1"));
        assert_eq!(outdated(&mut sim), "");
    }
}

#[test]
fn a_workload_of_an_earlier_release_is_judged_by_its_image_alone() {
    for (base, kind) in [(json!({}), "Deployment"), (job(), "Pod")] {
        let mut sim = Simulator::running(&json!({}), &base);
        let unrecorded = json!({"metadata": {"annotations": {ORIGIN_ANNOTATION: null}}});
        assert_eq!(sim.tamper(kind, &unrecorded), "");
        for (container, expected) in
            [(json!({"args": ["-v"]}), ""), (json!({"image": "web:2"}), "container.image")]
        {
            sim.template = Some(template(&merged(base.clone(), &json!({"container": container}))));
            assert_eq!(outdated(&mut sim), expected, "{kind}");
        }
    }
}

#[test]
fn the_record_never_changes() {
    let mut sim = Simulator::running(&json!({}), &json!({}));
    let record = &sim.object("Deployment").unwrap()["metadata"]["annotations"][ORIGIN_ANNOTATION];
    assert_eq!(record, "container.image=2bf07e50,container.ports=ee8edd52");
}
