//! A flag for each team, from the Secret in its pod to the verdict.

use k8s_openapi::api::core::v1::{Pod, Secret};
use kimo_core::{ChallengeInstance, ChallengeTemplate};
use kimo_tests::receiver::Receiver;
use kube::ResourceExt;
use serde_json::{Value, json};

use super::Backend;
use crate::fixture::{Sandbox, assert_mentions, eventually};

const KEY: &str = "a-key-that-is-long-enough";

async fn run(sandbox: &Sandbox, line: &str) -> String {
    sandbox.kubectl().stdout(line.split(' ')).await.unwrap()
}

/// Launches an instance, and reads the flag that its pod is given.
async fn launch(sandbox: &Sandbox, name: &str, team: &str) -> (ChallengeInstance, String) {
    let instance = sandbox.run_instance(name, json!({"team": team})).await;
    let flag = flag_of(sandbox, &instance, &sandbox.wait_pod(name, &[]).await).await;
    (instance, flag)
}

/// The flag that a container of `pod` would read if it started now.
async fn flag_of(sandbox: &Sandbox, instance: &ChallengeInstance, pod: &Pod) -> String {
    let pod = json!(pod);
    let source = &pod["spec"]["containers"][0]["env"][0]["valueFrom"]["secretKeyRef"];
    let secret: Secret = sandbox.get(source["name"].as_str().unwrap()).await;
    assert_eq!(Some(secret.owner_references()[0].uid.clone()), instance.uid());
    let flag = secret.data.unwrap()[source["key"].as_str().unwrap()].0.clone();
    String::from_utf8(flag).unwrap()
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

#[tokio::test]
async fn a_flag_stays_correct_while_the_instance_that_was_given_it_runs() {
    let env = json!([{"name": "F", "valueFrom": {"secretKeyRef": {"name": "a", "key": "flag"}}}]);
    tokio::join!(
        outlives_every_change(json!({"flag": {"perTeam": true}}), "other_team"),
        outlives_every_change(json!({"flag": {}}), "correct"),
        outlives_every_change(json!({"container": {"env": env}}), "correct"),
    );
}

/// `for_others` is the verdict when another team hands in the first flag of a template with `spec`.
async fn outlives_every_change(mut spec: Value, for_others: &str) {
    let sandbox = Sandbox::new().await;
    let backend = Backend::start(&sandbox).await;
    let answer = async |team: &str, flag: &str| {
        backend.post("flags/verify", json!({"template": "web", "team": team, "flag": flag})).await
    };
    let verdict =
        async |team: &str, flag: &str| answer(team, flag).await.success(200)["verdict"].clone();
    for line in [
        "create rolebinding api --clusterrole=kimo-api-flags --serviceaccount=kimo-system:kimo-api",
        &format!("create secret generic a --from-literal=key={KEY} --from-literal=flag=first"),
        &format!("create secret generic b --from-literal=key=b{KEY} --from-literal=flag=b{KEY}"),
    ] {
        run(&sandbox, line).await;
    }
    spec["flagSecretRef"] = json!({"name": "a"});
    sandbox.template("web", spec).await;
    let (instance, first) = launch(&sandbox, "alpha", "Équipe 7").await;
    let pod = sandbox.wait_pod("alpha", &[]).await;
    eventually(async || {
        anyhow::ensure!(answer("beta", "guess").await.status == 200);
        Ok(())
    })
    .await;
    let holds = async |when: &str| {
        assert_eq!(verdict("Équipe 7", &first).await, "correct", "{when}");
        assert_eq!(verdict("beta", &first).await, for_others, "{when}");
    };
    let edit = async |spec: &Value| {
        sandbox.patch::<ChallengeTemplate>("web", json!({"spec": spec})).await.accepted();
    };

    let values = json!({"key": format!("new-{KEY}"), "flag": format!("second-{KEY}")});
    sandbox.patch::<Secret>("a", json!({"stringData": values})).await.accepted();
    holds("after a new value").await;
    assert_eq!(flag_of(&sandbox, &instance, &pod).await, first);

    backend.post("instances/alpha/restart", json!({})).await.success(200);
    let second = flag_of(&sandbox, &instance, &sandbox.wait_pod("alpha", &[&pod]).await).await;
    assert_ne!(second, first);
    holds("after a restart").await;

    for change in [
        json!({"flag": {"perTeam": true, "format": "new{%s}"}}),
        json!({"flag": {"key": "flag"}}),
        json!({"flagSecretRef": {"name": "b"}}),
        json!({"flag": {"perTeam": false, "format": null}}),
        json!({"flagSecretRef": {"name": "missing"}}),
        json!({"flagSecretRef": null, "flag": null}),
    ] {
        edit(&change).await;
        holds(&change.to_string()).await;
        assert_eq!(verdict("Équipe 7", &second).await, "correct", "{change}");
    }
    run(&sandbox, "delete challengetemplate web").await;
    holds("with no template").await;
    answer("Équipe 7", "guess").await.refused(404, "not_found");

    sandbox.template("web", json!({"flagSecretRef": {"name": "b"}})).await;
    backend.delete("instances/alpha").await.success(204);
    for flag in [&first, &second] {
        assert_eq!(verdict("Équipe 7", flag).await, "wrong");
    }
}
