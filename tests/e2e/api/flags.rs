//! A flag for each team, from the Secret in its pod to the verdict.

use k8s_openapi::api::core::v1::Secret;
use kimo_core::{ChallengeInstance, ChallengeTemplate};
use kimo_tests::receiver::Receiver;
use kube::ResourceExt;
use serde_json::json;

use super::Backend;
use crate::fixture::{Sandbox, assert_mentions, eventually};

const KEY: &str = "a-key-that-is-long-enough";

async fn run(sandbox: &Sandbox, line: &str) -> String {
    sandbox.kubectl().stdout(line.split(' ')).await.unwrap()
}

/// Launches an instance, and reads the flag that its pod is given.
async fn launch(sandbox: &Sandbox, name: &str, team: &str) -> (ChallengeInstance, String) {
    let instance = sandbox.run_instance(name, json!({"team": team})).await;
    let pod = json!(sandbox.wait_pod(name, &[]).await);
    let source = &pod["spec"]["containers"][0]["env"][0]["valueFrom"]["secretKeyRef"];
    let secret: Secret = sandbox.get(source["name"].as_str().unwrap()).await;
    assert_eq!(Some(secret.owner_references()[0].uid.clone()), instance.uid());
    let flag = secret.data.unwrap()[source["key"].as_str().unwrap()].0.clone();
    (instance, String::from_utf8(flag).unwrap())
}

#[tokio::test]
async fn each_team_has_a_flag_that_outlives_its_instance_and_shows_nowhere() {
    // A receiver hears of every namespace.
    let sandbox = Sandbox::private().await;
    let (backend, receiver) = (Backend::start(&sandbox).await, Receiver::start().await.unwrap());
    receiver.register(&sandbox.client, "backend", "shared").await.unwrap();
    let verify = async |template: &str, team: &str, flag: &str| {
        backend
            .post("flags/verify", json!({"template": template, "team": team, "flag": flag}))
            .await
    };
    run(&sandbox, &format!("create secret generic key --from-literal=key={KEY}")).await;
    run(
        &sandbox,
        "create secret generic fixed --from-literal=flag=ctf{same} --from-literal=key=short",
    )
    .await;
    let sidecar = json!({"name": "db", "image": "db", "env": [{"name": "PASSWORD", "value": KEY}]});
    let flag = json!({"perTeam": true, "format": "ctf{%s}"});
    sandbox.template("web", json!({"flagSecretRef": {"name": "key"}, "flag": flag})).await;
    sandbox
        .template("static", json!({"flagSecretRef": {"name": "fixed"}, "sidecars": [sidecar]}))
        .await;
    sandbox.template("weak", json!({"flagSecretRef": {"name": "fixed"}, "flag": flag})).await;
    sandbox.template("none", json!({})).await;
    assert!(!backend.get("templates").await.success(200).to_string().contains(KEY));

    let ((first, alphas), (_, sevens)) =
        tokio::join!(launch(&sandbox, "alpha", "alpha"), launch(&sandbox, "seven", "Équipe 7"));
    assert!(alphas.starts_with("ctf{") && alphas != sevens, "{alphas} {sevens}");
    let unbound = verify("web", "alpha", &alphas).await.refused(503, "flag_unavailable");
    assert_mentions(unbound, &["kimo-api-flags"]);
    run(
        &sandbox,
        "create rolebinding api --clusterrole=kimo-api-flags --serviceaccount=kimo-system:kimo-api",
    )
    .await;
    eventually(async || {
        anyhow::ensure!(verify("web", "alpha", &alphas).await.status == 200);
        Ok(())
    })
    .await;

    let shown = [
        run(&sandbox, "get challengeinstances,deployments,pods,services,events -o yaml").await,
        run(&sandbox, "get configmaps -n kimo-system -o yaml").await,
        run(&sandbox, "kimo snapshot alpha").await,
    ];
    for name in ["alpha", "seven"] {
        backend.delete(&format!("instances/{name}")).await.success(204);
    }
    sandbox.wait_no_leftovers(&first).await;
    for (template, flag, verdict) in [
        ("web", &*alphas, json!({"verdict": "correct"})),
        ("web", &sevens, json!({"verdict": "other_team", "team": "Équipe 7"})),
        ("web", KEY, json!({"verdict": "wrong"})),
        ("static", "ctf{same}\n", json!({"verdict": "correct"})),
        ("static", &alphas, json!({"verdict": "wrong"})),
    ] {
        assert_eq!(
            verify(template, "alpha", flag).await.success(200),
            verdict,
            "{template} {flag}"
        );
    }
    assert_eq!(launch(&sandbox, "again", "alpha").await.1, alphas);
    verify("none", "alpha", "x").await.refused(404, "not_found");
    verify("web", "", "x").await.refused(400, "invalid_request");

    // An organiser's slip is no verdict, and no pod runs without its flag.
    assert_mentions(
        verify("weak", "alpha", "x").await.refused(503, "flag_unavailable"),
        &["16 bytes"],
    );
    sandbox.instance("weak", json!({"templateRef": "weak"})).await;
    let says_why =
        |it: &ChallengeInstance| it.status().message.iter().any(|m| m.contains("16 bytes"));
    sandbox.wait("weak", says_why).await;
    let is_ready = |ready| {
        move |it: &ChallengeTemplate| {
            it.status.iter().any(|status| status.ready == ready && !status.conditions.is_empty())
        }
    };
    let unready = sandbox.wait("weak", is_ready(false)).await;
    assert_mentions(unready.status.unwrap().message.unwrap(), &["16 bytes"]);
    sandbox.patch::<Secret>("fixed", json!({"stringData": {"key": KEY}})).await.accepted();
    sandbox.wait("weak", is_ready(true)).await;

    let events =
        receiver.wait_until(|all| all.iter().any(|it| it.event()["type"] == "instance.deleted"));
    let logs = [sandbox.cluster.controller(), sandbox.cluster.webhook(), backend.api.daemon()];
    let all = [
        shown.concat(),
        logs.map(kimo_tests::Daemon::log).concat(),
        format!("{:?}", events.await.unwrap()),
    ]
    .concat();
    for secret in [&alphas[4..28], &sevens[4..28], KEY, "ctf{same}"] {
        assert!(!all.contains(secret), "{secret} shows");
    }
}
