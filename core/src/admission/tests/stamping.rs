//! Defaults and labels.

use super::*;
use crate::fixtures::{annotated, managed, manager};

fn stamped_policy(webhook: &Webhook, object: &Value) -> Value {
    webhook.create(object).unwrap().object["spec"]["lifecycle"]["shutdownPolicy"].take()
}

#[test]
fn a_template_gets_its_defaults_but_no_lifecycle_and_no_probe() {
    let stamped = Webhook::new().create(&template_json(&json!({"pow": {"enabled": true}})));
    let expected = template_json(&json!({
        "ttl": "30m",
        "instanceMode": "perTeam",
        "startupTimeout": "10m",
        "pow": {"enabled": true, "difficulty": 20, "algorithm": "sha256", "ttl": "5m"},
        "container": {"restartPolicy": "Always", "unhealthyThreshold": 3},
    }));
    assert_eq!(stamped.unwrap().object, expected);
}

#[test]
fn an_instance_gets_its_labels_and_a_policy_but_no_ttl() {
    let object = manifest(&json!({"team": "Équipe 7"}));
    let labels = json!({"kimo.io/challenge": "web", "kimo.io/team": "equipe-7-22f5123e00d70051"});
    let arrival = json!({"kimo.io/arrived-at": "2027-01-15T08:00:00.000000Z"});
    let added =
        json!({"metadata": {"labels": labels, "annotations": arrival}, "spec": policy("Delete")});
    assert_eq!(Webhook::new().create(&object).unwrap().object, merged(object, &added));
}

#[test]
fn what_a_user_wrote_is_neither_replaced_nor_reformatted() {
    for object in [
        template_json(&json!({
            "ttl": "1.5h",
            "instanceMode": "perPlayer",
            "startupTimeout": "0",
            "container": {
                "restartPolicy": "Never",
                "unhealthyThreshold": 1,
                "resources": {"limits": {"cpu": 0.5, "memory": "1024Mi"}},
            },
        })),
        manifest(&merged(policy("Retain"), &json!({"ttlOverride": "90m0s"}))),
        manifest(&merged(policy("Retain"), &json!({"expiresAt": "2027-03-01t18:00:00.5+02:00"}))),
    ] {
        assert_eq!(Webhook::new().create(&object).unwrap().object["spec"], object["spec"]);
    }
}

#[test]
fn the_policy_is_its_own_else_the_templates_else_delete() {
    let foreground = Webhook::with_template(&policy("DeleteForeground"));
    for (webhook, spec, expected) in [
        (&foreground, policy("Retain"), json!("Retain")),
        (&foreground, json!({}), json!("DeleteForeground")),
        (&Webhook::new(), json!({}), json!("Delete")),
        (&Webhook::without_template(), json!({}), Value::Null),
    ] {
        assert_eq!(stamped_policy(webhook, &manifest(&spec)), expected, "{spec}");
    }
}

#[test]
fn each_mark_of_a_gitops_tool_makes_retain_the_default() {
    for (place, key, expected) in [
        ("annotations", "argocd.argoproj.io/tracking-id", "Retain"),
        ("labels", "argocd.argoproj.io/instance", "Retain"),
        ("labels", "kustomize.toolkit.fluxcd.io/name", "Retain"),
        ("labels", "helm.toolkit.fluxcd.io/name", "Retain"),
        ("annotations", "meta.helm.sh/release-name", "Retain"),
        ("labels", "objectset.rio.cattle.io/hash", "Retain"),
        ("annotations", "configsync.gke.io/resource-id", "Retain"),
        ("annotations", "config.k8s.io/owning-inventory", "Retain"),
        ("labels", "kapp.k14s.io/app", "Retain"),
        ("labels", "applyset.kubernetes.io/part-of", "Retain"),
        ("labels", "app.kubernetes.io/instance", "Delete"),
        ("labels", "app.kubernetes.io/managed-by", "Delete"),
    ] {
        let object = merged(manifest(&json!({})), &json!({"metadata": {place: {key: "ctf"}}}));
        let webhook = Webhook::with_template(&policy("Delete"));
        assert_eq!(stamped_policy(&webhook, &object), expected, "{key}");
        let copy = crate::instance::operations::snapshot(&serde_json::from_value(object).unwrap());
        assert_eq!((copy.metadata.labels, copy.metadata.annotations), (None, None), "{key}");
    }
    let early = tracked(manifest(&json!({})));
    assert_eq!(stamped_policy(&Webhook::without_template(), &early), "Retain");
}

#[test]
fn the_instance_label_is_a_mark_only_where_argo_cd_wrote_it() {
    let labels = json!({"metadata": {"labels": {"app.kubernetes.io/instance": "ctf"}}});
    for (writer, expected) in [
        ("argocd-controller", "Retain"),
        ("argocd-application-controller", "Retain"),
        ("kubectl-client-side-apply", "Delete"),
        ("scoreboard", "Delete"),
    ] {
        let object = merged(manifest(&json!({})), &labels);
        let object = managed(object, &[manager(writer, "Update", &["team"])]);
        assert_eq!(stamped_policy(&Webhook::new(), &object), expected, "{writer}");
    }
}

#[test]
fn only_an_instance_from_a_manifest_waits_for_the_rest_of_its_apply() {
    let plain = manifest(&json!({}));
    let last_applied = "kubectl.kubernetes.io/last-applied-configuration";
    for (object, client, waits) in [
        (plain.clone(), "kimo", false),
        (annotated(plain.clone(), "kimo.io/launch-after", &at(9000)), "scoreboard", false),
        (plain.clone(), "kubectl-create", true),
        (annotated(plain.clone(), last_applied, "{}"), "kubectl-client-side-apply", true),
        (managed(plain.clone(), &[manager("terraform", "Apply", &["team"])]), "terraform", true),
        (tracked(plain), "argocd-controller", true),
    ] {
        let stored = Webhook { manager: Some(client), ..Webhook::new() }.create(&object).unwrap();
        let stamp = &stored.object["metadata"]["annotations"]["kimo.io/launch-after"];
        assert_eq!(*stamp, json!(waits.then(|| at(5))), "{client}");
    }
}

#[test]
fn a_stamped_policy_outlives_its_template() {
    let old = running(&policy("Retain"));
    let replaced = Webhook::without_template().edit(&old, &json!({"lifecycle": null}));
    assert_eq!(replaced.unwrap().object["spec"], old["spec"]);
}

#[test]
fn labels_cannot_be_forged() {
    let old = Webhook::new().create(&manifest(&json!({}))).unwrap().object;
    let labels = json!({"kimo.io/team": "beta", "kimo.io/challenge": null});
    let forged = merged(old.clone(), &json!({"metadata": {"labels": labels}}));
    assert_eq!(Webhook::new().admit(&forged, Some(&old)).unwrap().object, old);
}
