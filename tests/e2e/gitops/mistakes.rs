//! A mistake in a manifest is refused early, and costs no live instance its life.

use kimo_core::{ChallengeInstance, Phase};
use kube::Resource;
use kube::api::{Patch, PatchParams};
use kube::core::Request;
use serde_json::{Value, json};

use super::tool::Tool;
use super::{FAR_AHEAD, LONG_AGO, policy, set};
use crate::fixture::{assert_mentions, eventually, instance, template};

#[tokio::test]
async fn a_server_dry_run_refuses_what_a_real_apply_refuses() {
    for tool in Tool::all() {
        let site = tool.site().await;
        let limit = policy(&site.sandbox, json!({"limits": {"maxLifetime": "4h"}}));
        let live = [limit, template("web", json!({})), instance("live", json!({}))];
        site.apply(&live).await;

        let (objects, codes): (Vec<_>, Vec<_>) = [
            (instance("days", json!({"ttlOverride": "2days"})), "invalid_ttl"),
            (instance("zone", json!({"expiresAt": "2999-01-01T00:00:00"})), "invalid_expires_at"),
            (instance("live", json!({"team": "other"})), "fixed_field"),
            (instance("long", json!({"ttlOverride": "5h"})), "policy_violation"),
            (template("blank", json!({"container": {"image": null}})), "invalid_template"),
            (
                set("back", "web", &json!({"startAt": FAR_AHEAD, "endAt": LONG_AGO})),
                "invalid_request",
            ),
            (policy(&site.sandbox, json!({"limits": {"maxLifetime": "4"}})), "invalid_ttl"),
        ]
        .into_iter()
        .unzip();
        // The webhook's cache may lag behind a new policy, and a dry run leaves no trace.
        eventually(async || {
            let output = site.run(&["apply", "--dry-run=server"], &objects[3..4]).await;
            anyhow::ensure!(output.code == 1, "the policy is not in force");
            Ok(())
        })
        .await;

        let dry = site.run(&["apply", "--dry-run=server"], &objects).await;
        let real = site.run(&["apply"], &objects).await;
        assert_eq!((dry.code, real.code, real.stdout.as_str()), (1, 1, ""));
        assert_eq!(refusals(&dry.stderr), codes, "{}", dry.stderr);
        assert_eq!(refusals(&real.stderr), codes, "{}", real.stderr);
    }
}

/// The code of each refusal that kubectl reports.
fn refusals(stderr: &str) -> Vec<&str> {
    let messages = stderr.split("denied the request: ").skip(1);
    messages.map(|message| message.split_once(':').unwrap().0).collect()
}

/// Typos in the manifest of `alpha`, each with the code that refuses it.
fn typos() -> impl Iterator<Item = (Value, &'static str)> {
    [
        (json!({"spec": {"ttlOverride": "2days"}}), "invalid_ttl"),
        (json!({"spec": {"lifecycle": {"shutdownPolicy": "Retian"}}}), "invalid_request"),
        (json!({"spec": {"lifecycle": {"ttlSecondsAfterFinished": "60"}}}), "invalid_request"),
        (json!({"spec": {"team": "alpah"}}), "fixed_field"),
        (json!({"spec": {"ttlOveride": "1h"}}), "invalid_request"),
        (json!({"spec": {"lifecycle": {"shutdownPolicey": "Retain"}}}), "invalid_request"),
        (json!({"ttlOverride": "1h"}), "invalid_request"),
        (json!({"metadata": {"labels": {"round": "semi finals"}}}), "invalid_request"),
    ]
    .into_iter()
    .map(|(typo, code)| {
        let mut manifest = instance("alpha", json!({}));
        json_patch::merge(&mut manifest, &typo);
        (manifest, code)
    })
}

#[tokio::test]
async fn a_forced_apply_with_a_typo_leaves_the_live_instance_alone() {
    for tool in Tool::all() {
        let site = tool.site().await;
        site.apply(&[template("web", json!({})), instance("alpha", json!({}))]).await;
        let before = site.settled("alpha", Phase::Running).await;

        for (typo, code) in typos() {
            if tool.server_side {
                // kubectl has no server-side `--force`. Flux has, and goes by this answer.
                let url = ChallengeInstance::url_path(&(), Some(&site.sandbox.namespace));
                let params = PatchParams::apply(tool.manager).force().dry_run();
                let patch = Patch::Apply(tool.marked(typo.clone()));
                let request = Request::new(url).patch("alpha", &params, &patch).unwrap();
                let reply = site.sandbox.send(request).await;
                assert!(reply.status >= 400 && ![409, 422].contains(&reply.status), "{reply:?}");
                assert!(!reply.body.to_string().contains("immutable"), "{reply:?}");
            } else {
                let output = site.run(&["apply", "--force"], std::slice::from_ref(&typo)).await;
                assert_mentions(output.stderr, &[&format!("denied the request: {code}")]);
            }
            assert_eq!(site.sandbox.get::<ChallengeInstance>("alpha").await, before, "{typo}");
        }
    }
}
