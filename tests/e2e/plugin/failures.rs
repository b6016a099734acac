//! A network, an account or an installation that is not as it should be.

use std::time::Duration;

use anyhow::ensure;
use futures::{StreamExt, TryStreamExt};
use http::Method;
use kimo_core::ChallengeInstance;
use kimo_core::keys::REQUEST_ANNOTATION;
use kimo_tests::{ControlPlane, Output, Rights, workspace};
use kube::api::{Patch, PatchParams, PostParams};
use kube::{Api, CustomResourceExt, ResourceExt};
use serde_json::json;
use tokio::task::JoinHandle;

use super::gateway::{Fate, interrupt};
use super::relay::Relay;
use super::{MINUTE, Outcome, deadline, expiry_fields, kimo, kubeconfig_of, moved, running};
use super::{sandbox, save, settled};
use crate::fixture::{Sandbox, StallingWebhook, assert_mentions, eventually, instance};

/// Starts to extend `alpha` by five minutes, and returns once that is stored and the reply is lost.
async fn extend_and_lose_the_reply(sandbox: &Sandbox, relay: &Relay) -> JoinHandle<Output> {
    let kubectl = relay.kubectl.clone();
    let mut command = tokio::spawn(async move { kimo(&kubectl, "extend alpha --by 5m").await });
    let is_extended = |alpha: &ChallengeInstance| alpha.spec.extended_until.is_some();
    tokio::select! {
        () = relay.lose_a_reply(sandbox.wait("alpha", is_extended)) => command,
        output = &mut command => panic!("the command ended with no reply: {output:?}"),
    }
}

#[tokio::test]
async fn a_retry_after_a_lost_reply_adds_once() {
    let sandbox = sandbox().await;
    let old = deadline(&running(&sandbox, "alpha", json!({})).await);
    let relay = Relay::before(&sandbox).await;

    let retried = relay.pass_all(extend_and_lose_the_reply(&sandbox, &relay).await).await;

    let (output, new) = (retried.value.unwrap(), old + MINUTE * 5);
    assert!(output.succeeded().starts_with(&moved("alpha", old, new)), "{output:?}");
    assert!(retried.connections > 0, "the first reply was not lost");
    assert_eq!(deadline(&settled(&sandbox, "alpha").await), new);
}

#[tokio::test]
async fn giving_up_after_a_lost_reply_leaves_the_outcome_unknown() {
    let sandbox = sandbox().await;
    let old = deadline(&running(&sandbox, "alpha", json!({})).await);
    let relay = Relay::before(&sandbox).await;

    let retried = relay.hang_up_on_all(extend_and_lose_the_reply(&sandbox, &relay).await).await;

    assert!(retried.value.unwrap().failed("outcome_unknown").contains("before you repeat it"));
    assert!(retried.connections > 0, "it did not try again");
    assert_eq!(deadline(&settled(&sandbox, "alpha").await), old + MINUTE * 5);
}

#[tokio::test]
async fn a_denial_by_another_webhook_gets_no_advice_to_try_again() {
    let sandbox = sandbox().await;
    running(&sandbox, "alpha", json!({})).await;
    let webhook = StallingWebhook::denying(&sandbox, &["alpha".to_owned()], 403).await;

    for status in [403, 409, 503] {
        webhook.answer(status);
        for line in ["extend alpha --by 5m", "stop alpha"] {
            let output = kimo(&sandbox.kubectl(), line).await;
            assert_mentions(output.failed("cluster_error"), &["not now", "not KIMO's"]);
            assert!(!output.stderr.to_lowercase().contains("again"), "{output:?}");
        }
    }
    webhook.remove().await;
}

#[tokio::test]
async fn an_extension_that_comes_too_late_says_what_happened() {
    let sandbox = sandbox().await;
    running(&sandbox, "alpha", json!({})).await;
    let expire = async {
        sandbox.expire_in("alpha", 1).await;
        sandbox.wait_gone::<ChallengeInstance>("alpha").await;
        Fate::Lost
    };

    let retried = interrupt(&sandbox, "extend alpha --by 5m", Method::PATCH, expire).await;
    assert_mentions(retried.failed("not_found"), &["ended or was deleted", "held up for", "504"]);

    eventually(async || {
        let repeated = kimo(&sandbox.kubectl(), "extend alpha --by 5m").await;
        ensure!(repeated.failed("not_found").contains("; it expired "), "{repeated:?}");
        Ok(())
    })
    .await;
}

#[tokio::test]
async fn with_no_cluster_there_is_no_second_attempt() {
    let sandbox = sandbox().await;
    let relay = Relay::before(&sandbox).await;

    for line in ["status", "extend alpha --by 5m"] {
        let served = relay.hang_up_on_all(kimo(&relay.kubectl, line)).await;
        assert!(served.value.failed("unreachable").contains(&relay.address().to_string()));
        assert_eq!(served.connections, 1, "{line}");
    }
}

#[tokio::test]
async fn missing_rights_and_bad_credentials_are_told_apart() {
    let sandbox = sandbox().await;
    sandbox.instance("alpha", json!({})).await;
    let rule = json!({
        "apiGroups": ["kimo.kimo.io"], "resources": ["challengeinstances"],
        "verbs": ["get", "list"],
    });
    let account = sandbox.account("reader", Rights::Namespace(json!([rule]))).await;
    let reader = sandbox.kubectl().kubeconfig(account);

    kimo(&reader, "status").await.succeeded();
    kimo(&reader, "status alpha").await.succeeded();
    assert!(kimo(&reader, "status -A").await.failed("forbidden").contains("cannot list"));
    assert!(kimo(&reader, "extend alpha 2h").await.failed("forbidden").contains("cannot patch"));

    let folder = tempfile::tempdir().unwrap();
    let login = json!({
        "apiVersion": "client.authentication.k8s.io/v1",
        "command": "false",
        "env": [{"name": "PASSWORD", "value": "hunter2"}],
    });
    for user in [json!({"token": "stale"}), json!({"exec": login})] {
        let mut kubeconfig = kubeconfig_of(&sandbox);
        kubeconfig["users"][0]["user"] = user;
        let stranger = sandbox.kubectl().kubeconfig(save(&folder, "kubeconfig", &kubeconfig));
        let output = kimo(&stranger, "status").await;
        assert!(!output.failed("unauthenticated").contains("hunter2"), "{output:?}");
    }
}

#[tokio::test]
async fn without_the_webhook_nothing_is_changed() {
    let sandbox = Sandbox::private().await;
    sandbox.template("web", json!({})).await;
    let before = running(&sandbox, "alpha", json!({})).await;
    let kubectl = sandbox.kubectl();

    sandbox.cluster.webhook().kill();
    kimo(&kubectl, "extend alpha --by 5m").await.failed("webhook_down");
    sandbox.cluster.remove_admission().await.unwrap();
    kimo(&kubectl, "extend alpha --by 5m").await.failed("webhook_missing");

    let after: ChallengeInstance = sandbox.get("alpha").await;
    assert!(!after.annotations().contains_key(REQUEST_ANNOTATION));
    assert_eq!((expiry_fields(&after), deadline(&after)), (json!({}), deadline(&before)));
}

/// No controller runs here, so that hundreds of instances cost nothing.
#[tokio::test]
async fn status_needs_the_crd_and_then_lists_every_page_past_an_unreadable_instance() {
    let other_crd = workspace::root().join("manifests/crds/challengetemplates.yaml");
    let plane = ControlPlane::start(&other_crd).await.unwrap();
    let kubectl = plane.kubectl();
    for line in ["status", "status alpha", "extend alpha 2h"] {
        kimo(&kubectl, line).await.failed("not_installed");
    }

    // As another version of KIMO might define it.
    let mut crd = json!(ChallengeInstance::crd());
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"] =
        json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    kubectl.apply(&[crd]).await.unwrap();
    // No watch shows when the API server begins to serve a new kind.
    let served = async { while kimo(&kubectl, "status").await.code != 0 {} };
    tokio::time::timeout(Duration::from_secs(90), served).await.unwrap();

    let api = &Api::<ChallengeInstance>::default_namespaced(plane.client().unwrap());
    let creations = futures::stream::iter(0..=520).map(|number| async move {
        let manifest = instance(&format!("team-{number:03}"), json!({}));
        api.create(&PostParams::default(), &serde_json::from_value(manifest).unwrap()).await
    });
    creations.buffer_unordered(20).try_for_each(async |_| Ok(())).await.unwrap();
    let odd = Patch::Merge(json!({"spec": {"team": 7}}));
    api.patch_metadata("team-007", &PatchParams::default(), &odd).await.unwrap();

    // So many come from the API server's cache, which has all that came before the patch once it
    // has the patch.
    let warned = async {
        loop {
            let output = kimo(&kubectl, "status").await;
            if !output.stderr.is_empty() {
                return output;
            }
        }
    };
    let output = tokio::time::timeout(Duration::from_secs(90), warned).await.unwrap();
    assert_eq!(output.code, 0, "{}", output.stderr);
    assert!(output.stderr.starts_with("Warning: cannot read the instance default/team-007: "));
    let names: Vec<_> = output.stdout.lines().skip(1).map_while(|row| row.get(..8)).collect();
    let others = (0..=520).filter(|number| *number != 7).map(|number| format!("team-{number:03}"));
    assert_eq!(names, others.collect::<Vec<_>>());
    kimo(&kubectl, "status team-007").await.failed("unreadable");

    assert_eq!(kimo(&kubectl, "status -o name").await.stdout.lines().count(), 520);
}
