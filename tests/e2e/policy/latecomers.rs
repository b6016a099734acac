//! A policy or a round binds what came before it, and no edit of a template gets around it.

use k8s_openapi::api::apps::v1::Deployment;
use kimo_core::Phase;
use kimo_tests::Rights;

use super::*;
use crate::fixture::{in_phase, instance};

fn has_reason(reason: &str) -> impl Fn(&ChallengeInstance) -> bool {
    move |instance| instance.status().reason.as_deref() == Some(reason)
}

fn is_ready(ready: bool) -> impl Fn(&ChallengeTemplate) -> bool {
    move |template| {
        let status = template.status.as_ref().filter(|status| !status.conditions.is_empty());
        status.is_some_and(|status| status.ready == ready)
    }
}

#[tokio::test]
async fn a_template_that_is_older_than_a_policy_makes_no_new_pod_until_an_exempt_user_allows_it() {
    let sandbox = Sandbox::new().await;
    let security = json!({"runAsUser": 0, "capabilities": ["SYS_ADMIN"]});
    sandbox.template("web", json!({"container": {"security": security}})).await;
    let before = sandbox.run_instance("old", json!({})).await;
    let rule =
        json!({"apiGroups": ["kimo.kimo.io"], "resources": ["*"], "verbs": ["get", "patch"]});
    let organiser = sandbox.account("organiser", Rights::Namespace(json!([rule]))).await;
    let user = format!("system:serviceaccount:{}:organiser", sandbox.namespace);
    let limits = json!({"forbid": ["root"], "allowedRegistries": ["example.net"]});
    sandbox
        .apply_policy("main", json!({"exempt": {"users": [user]}, "limits": limits}))
        .await
        .accepted();

    let blocked = sandbox.wait("web", is_ready(false)).await;
    assert_mentions(blocked.status.unwrap().message.unwrap(), &["forbids root", "from elsewhere"]);
    sandbox.instance("new", json!({})).await;
    sandbox.wait("new", has_reason("TemplateNotReady")).await;
    assert_eq!(sandbox.api::<Deployment>().get_opt("new").await.unwrap(), None);
    sandbox.until_objects("1s", "minTTL").await;
    let restart = sandbox.kubectl().run(["kimo", "restart", "old"]).await.unwrap();
    assert_mentions(restart.stderr, &["policy_violation", "forbids root"]);
    assert_eq!(sandbox.get::<ChallengeInstance>("old").await.status, before.status);

    // Admission lets the finalizer of what is being deleted go unseen, but not its author.
    let held = json!({"metadata": {"finalizers": ["example.org/hold"]}});
    sandbox.patch::<ChallengeTemplate>("web", held).await.accepted();
    sandbox.kubectl().stdout(["delete", "challengetemplate", "web", "--wait=false"]).await.unwrap();
    let author = json!({"user": user, "groups": []}).to_string();
    let forged = json!({"metadata": {"annotations": {"kimo.io/author": author}}});
    let stored = sandbox.patch::<ChallengeTemplate>("web", forged).await.accepted();
    assert_ne!(stored["metadata"]["annotations"]["kimo.io/author"], author);

    let approve = ["annotate", "challengetemplate", "web", "kimo.io/author-"];
    sandbox.kubectl().kubeconfig(organiser).stdout(approve).await.unwrap();
    sandbox.wait("new", in_phase(Phase::Running)).await;
}

#[tokio::test]
async fn a_started_instance_follows_no_longer_template_where_extensions_are_limited() {
    let sandbox = Sandbox::new().await;
    sandbox.template("web", json!({"ttl": "30m"})).await;
    let before = sandbox.run_instance("alpha", json!({})).await;
    sandbox.bind(json!({"limits": {"maxExtensions": 0}})).await;
    sandbox.until_objects("1s", "minTTL").await;

    for (ttl, seconds) in [("8976h", 1), ("0s", 2), ("3s", 3)] {
        let spec = json!({"ttl": ttl, "lifecycle": {"ttlSecondsAfterFinished": seconds}});
        let reply = sandbox.patch::<ChallengeTemplate>("web", json!({"spec": spec})).await;
        assert_mentions(reply.warnings.join(" "), &["not for instances that have started"]);
        let has_seen =
            |it: &ChallengeInstance| it.status().ttl_seconds_after_finished == Some(seconds);
        assert_eq!(deadline(&sandbox.wait("alpha", has_seen).await), deadline(&before), "{ttl}");
    }
}

#[tokio::test]
async fn instances_that_come_first_in_an_apply_are_bound_by_what_comes_last() {
    let sandbox = Sandbox::new().await;
    let of = |name: &str, mut spec: Value| {
        spec["templateRef"] = json!(name);
        instance(name, spec)
    };
    let object = |kind: &str, spec: Value| {
        let metadata = json!({"name": sandbox.namespace});
        json!({"apiVersion": "kimo.kimo.io/v1alpha1", "kind": kind, "metadata": metadata, "spec": spec})
    };
    let selector = json!({"matchLabels": {"kubernetes.io/metadata.name": sandbox.namespace}});
    let limits = json!({"maxLifetime": "1h", "forbid": ["root"], "maxInstancesPerTeam": 1});
    let defaults = json!({"ttl": "45m", "lifecycle": {"shutdownPolicy": "Retain"}});
    let round = json!({"challenges": ["early"], "schedule": {"startAt": "2099-01-01T00:00:00Z"}});
    let mut objects =
        ["endless", "early", "first", "second"].map(|name| template(name, json!({}))).to_vec();
    objects.extend([
        template("root", json!({"container": {"security": {"runAsUser": 0}}})),
        of("endless", json!({"ttlOverride": "0s"})),
        of("early", json!({})),
        of("root", json!({})),
        of("first", json!({"team": "red"})),
        of("second", json!({"team": "red"})),
        object("ChallengeSet", round),
        object(
            "LifecyclePolicy",
            json!({"namespaceSelector": selector, "defaults": defaults, "limits": limits}),
        ),
    ]);
    let folder = tempfile::tempdir().unwrap();
    for (index, object) in objects.iter().enumerate() {
        std::fs::write(folder.path().join(format!("{index:02}.json")), object.to_string()).unwrap();
    }
    sandbox
        .kubectl()
        .stdout(["apply", "--filename", folder.path().to_str().unwrap()])
        .await
        .unwrap();

    let has_defaults = |it: &ChallengeInstance| {
        let found = (it.status().ttl.as_deref(), it.spec.lifecycle.shutdown_policy.as_deref());
        it.phase() == Phase::Running && found == (Some("45m"), Some("Retain"))
    };
    sandbox.wait("first", has_defaults).await;
    for (name, reason) in [
        ("endless", "PolicyViolation"),
        ("early", "SetNotStarted"),
        ("root", "TemplateNotReady"),
        ("second", "TeamAtLimit"),
    ] {
        assert_eq!(sandbox.wait(name, has_reason(reason)).await.status().launched_at, None);
        assert_eq!(sandbox.api::<Deployment>().get_opt(name).await.unwrap(), None, "{name}");
    }

    sandbox.try_edit("endless", json!({"ttlOverride": "1h"})).await.accepted();
    sandbox.wait("endless", in_phase(Phase::Running)).await;
}
