//! Restoring a backup, which creates each object again with no status.

use k8s_openapi::api::apps::v1::Deployment;
use kimo_core::extension::Change;
use kimo_core::policy::extensions_used;
use kimo_core::{ChallengeInstance, Phase, time};
use serde_json::{Value, json};

use crate::fixture::{Sandbox, assert_mentions, from_now, has_checkpoint, in_phase, sleep_until};

/// What Velero keeps of an object.
fn backup(instance: &ChallengeInstance) -> Value {
    let (mut object, metadata) = (json!(instance), &instance.metadata);
    object["metadata"] = json!({"name": metadata.name, "labels": metadata.labels, "annotations": metadata.annotations});
    object["status"] = Value::Null;
    object
}

#[tokio::test]
async fn a_restore_reruns_nothing_restarts_no_ttl_and_keeps_extensions() {
    let (old, new) = tokio::join!(Sandbox::new(), Sandbox::new());
    old.template("web", json!({"ttl": "1h"})).await;
    old.run_instance("ttl", json!({})).await;
    let record = json!({"ttlOverride": "1s", "lifecycle": {"shutdownPolicy": "Retain"}});
    old.instance("record", record).await;
    old.wait("record", in_phase(Phase::Expired)).await;
    old.run_instance("extended", json!({})).await;
    old.move_deadline("extended", Change::By("1h".into())).await.accepted();
    let expires_at = from_now(8);
    old.edit("extended", json!({"expiresAt": time::format(expires_at)})).await;
    sleep_until(expires_at).await;

    let mut originals = Vec::new();
    for name in ["ttl", "extended", "record"] {
        let original = old.wait(name, has_checkpoint).await;
        let restored = new.create(backup(&original)).await;
        restored.accepted();
        if name == "record" {
            assert_mentions(restored.warnings.join(" "), &["restored as Expired"]);
        }
        originals.push((name, original));
    }
    new.template("web", json!({"ttl": "1h"})).await;

    for (name, original) in originals {
        let restored = new.wait(name, in_phase(original.phase())).await;
        let life = |it: &ChallengeInstance| {
            (it.status().started_at, it.status().expires_at, extensions_used(it))
        };
        assert_eq!(life(&restored), life(&original), "{name}");
    }
    assert_eq!(extensions_used(&new.get("extended").await), 1);
    assert_eq!(new.api::<Deployment>().get_opt("record").await.unwrap(), None);
}
