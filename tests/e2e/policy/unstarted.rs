//! Ways around `maxLifetime` that lie before an instance's start.

use chrono::TimeDelta;
use kimo_core::{ChallengeInstance, ChallengeTemplate, Phase};
use kimo_tests::kubelet::PodState;
use kube::api::DeleteParams;
use serde_json::json;

use super::{deadline, in_minutes, limited};
use crate::fixture::{Sandbox, in_phase, instance};

#[tokio::test]
async fn deleting_the_template_before_the_start_gives_no_more() {
    let sandbox = limited(json!({"maxLifetime": "10m"})).await;
    sandbox.drive_pods_by_hand().await;
    sandbox.instance("alpha", json!({"expiresAt": in_minutes(5)})).await;
    sandbox.wait("alpha", in_phase(Phase::Creating)).await;
    sandbox.api::<ChallengeTemplate>().delete("web", &DeleteParams::default()).await.unwrap();
    sandbox.try_edit("alpha", json!({"expiresAt": null})).await.broke("maxLifetime");
}

#[tokio::test]
async fn an_exempt_user_s_longer_template_takes_no_instance_past_the_limit() {
    let sandbox = Sandbox::new().await;
    sandbox.drive_pods_by_hand().await;
    sandbox.template("web", json!({"ttl": "30m"})).await;
    sandbox.instance("alpha", json!({})).await;
    sandbox.wait("alpha", in_phase(Phase::Creating)).await;
    let exempt = json!({"groups": ["system:masters"]});
    sandbox.bind(json!({"exempt": exempt, "limits": {"maxLifetime": "1h"}})).await;

    sandbox.set_template_ttl("web", "0s").await;
    sandbox.wait("alpha", |i: &ChallengeInstance| i.status().ttl.as_deref() == Some("1h")).await;
    sandbox.set_pod(&sandbox.wait_pod("alpha", &[]).await, PodState::Ready).await;
    let alpha = sandbox.wait("alpha", in_phase(Phase::Running)).await;
    assert_eq!(deadline(&alpha) - alpha.status().started_at.unwrap(), TimeDelta::hours(1));
}

#[tokio::test]
async fn an_old_template_s_endless_startup_is_not_inherited() {
    let sandbox = Sandbox::new().await;
    sandbox.template("web", json!({"ttl": "30m", "startupTimeout": "0s"})).await;
    sandbox.impose("main", json!({"limits": {"maxLifetime": "1h"}})).await;
    sandbox.create(instance("alpha", json!({}))).await.broke("maxLifetime");
    sandbox.instance("alpha", json!({"expiresAt": in_minutes(5)})).await;
}
