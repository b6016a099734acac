//! What the REST API and the plugin say when admission gives no verdict.

use anyhow::ensure;
use k8s_openapi::api::rbac::v1::ClusterRole;
use kimo_core::ChallengeInstance;
use kube::Api;
use kube::api::{DeleteParams, PostParams};
use serde_json::json;

use super::Backend;
use crate::fixture::{Sandbox, assert_mentions, eventually, from_now};
use crate::plugin::{Outcome, kimo};

/// One test, since each private cluster is costly.
#[tokio::test]
async fn a_failing_webhook_is_named_as_the_cause() {
    let sandbox = Sandbox::private().await;
    sandbox.template("web", json!({})).await;
    sandbox.template("removed", json!({})).await;
    sandbox.run_instance("orphan", json!({"templateRef": "removed"})).await;
    for name in ["alpha", "beta"] {
        sandbox.run_instance(name, json!({})).await;
    }
    let backend = Backend::start(&sandbox).await;

    a_denial_for_a_failed_read_leaves_no_doubt(&sandbox, &backend).await;
    sandbox.cluster.webhook().kill();
    an_outage_that_outlasts_the_instance_is_explained(&sandbox, &backend).await;
}

async fn a_denial_for_a_failed_read_leaves_no_doubt(sandbox: &Sandbox, backend: &Backend) {
    let templates = sandbox.api::<kimo_core::ChallengeTemplate>();
    templates.delete("removed", &DeleteParams::default()).await.unwrap();
    let roles = Api::<ClusterRole>::all(sandbox.client.clone());
    let mut role = roles.get("kimo-webhook").await.unwrap();
    role.rules.iter_mut().flatten().for_each(|rule| rule.verbs.retain(|verb| verb != "get"));
    roles.replace("kimo-webhook", &PostParams::default(), &role).await.unwrap();

    // This changes nothing, so it can be sent until the change of the role has taken effect.
    let extend = || backend.patch("instances/orphan/extend", json!({"by": "0s"}));
    eventually(async || {
        ensure!(extend().await.status != 200, "the webhook can still read");
        Ok(())
    })
    .await;

    let message = extend().await.refused(503, "webhook_down");
    assert_mentions(&message, &["cannot read what the verdict depends on", "cannot get resource"]);
    assert!(!message.contains('{'), "{message}");
}

async fn an_outage_that_outlasts_the_instance_is_explained(sandbox: &Sandbox, backend: &Backend) {
    let explanation = ["ended or was deleted meanwhile", "held up for", "webhook gave no verdict"];

    // Under the API's account, so that the audit log shows its attempts.
    let account = sandbox.cluster.control_plane().kubeconfig_of("kimo-system", "kimo-api").await;
    let kubectl = sandbox.kubectl().kubeconfig(account.unwrap());
    let line = format!("extend alpha --by 5m -n {}", sandbox.namespace);
    let expire = async {
        wait_failed_patch(sandbox, "alpha").await;
        sandbox.backdate("alpha", json!({"startedAt": from_now(-3600)})).await;
    };
    let (output, ()) = tokio::join!(kimo(&kubectl, &line), expire);
    assert_mentions(output.failed("not_found"), &explanation);
    assert!(!output.stderr.contains("another namespace"), "{output:?}");

    let delete = async {
        wait_failed_patch(sandbox, "beta").await;
        sandbox.api::<ChallengeInstance>().delete("beta", &DeleteParams::default()).await.unwrap();
    };
    let extend = backend.patch("instances/beta/extend", json!({"by": "5m"}));
    let (answer, ()) = tokio::join!(extend, delete);
    assert_mentions(answer.refused(404, "not_found"), &explanation);
}

async fn wait_failed_patch(sandbox: &Sandbox, name: &str) {
    eventually(async || {
        let has_failed = sandbox.writes().iter().any(|it| it.name == name && it.code == 500);
        ensure!(has_failed, "no patch of {name} has failed");
        Ok(())
    })
    .await;
}
