//! Two controllers and one Lease.

use std::time::Instant;

use anyhow::ensure;
use k8s_openapi::api::coordination::v1::Lease;
use kimo_core::{ChallengeInstance, Phase};
use kube::Api;
use kube::api::DeleteParams;
use serde_json::{Value, json};

use crate::fixture::{Sandbox, eventually, in_phase, signal, wait_metric};

async fn wait_leader(admin_url: &str, leads: bool) {
    wait_metric(admin_url, "kimo_leader", |value| value == Some(leads.into())).await;
}

async fn wait_counts(admin_url: &str, running: u32, queued: u32) {
    let series = "kimo_instances{phase=\"Running\"}";
    wait_metric(admin_url, series, |value| value == Some(running)).await;
    wait_metric(admin_url, "kimo_queue_length", |value| value == Some(queued)).await;
}

#[tokio::test]
async fn one_controller_writes_at_a_time_and_the_other_takes_over() {
    let sandbox = Sandbox::private().await;
    let rival = sandbox.cluster.start_rival(&[]).await.unwrap();
    let (first, first_url) = (sandbox.cluster.controller(), sandbox.cluster.controller_admin_url());
    let (second, second_url) = (rival.daemon(), rival.admin_url());
    let leases = Api::<Lease>::namespaced(sandbox.client.clone(), "kimo-system");
    let lease = async || leases.get("kimo-controller").await.unwrap().spec.unwrap();

    sandbox.template("web", json!({"maxInstances": 1})).await;
    sandbox.run_instance("alpha", json!({})).await;
    sandbox.instance("beta", json!({})).await;
    wait_counts(&first_url, 1, 1).await;
    wait_metric(&first_url, "kimo_time_to_ready_seconds_count", |count| count == Some(1)).await;
    wait_leader(&second_url, false).await;

    // A deleted Lease is no vacancy.
    let holder = lease().await.holder_identity;
    leases.delete("kimo-controller", &DeleteParams::default()).await.unwrap();
    eventually(async || Ok(leases.get("kimo-controller").await.map(drop)?)).await;
    assert_eq!(lease().await.holder_identity, holder);

    let stopped = Instant::now();
    signal(first, "TERM");
    let (handover, ()) = tokio::join!(
        async {
            wait_counts(&second_url, 1, 1).await;
            stopped.elapsed()
        },
        async {
            eventually(async || {
                ensure!(first.exit_status().is_some_and(|status| status.success()));
                Ok(())
            })
            .await;
            assert_ne!(lease().await.holder_identity, holder, "the Lease was left to run out");
        },
    );
    println!("a clean stop handed over in {handover:?}");
    first.start().await.unwrap();

    // To its rival, a frozen leader is a killed one. But it wakes, with work that is overdue.
    signal(second, "STOP");
    let (frozen, last) = (Instant::now(), lease().await);
    sandbox.expire_in("alpha", 1).await;
    wait_leader(&first_url, true).await;
    println!("a dead leader was replaced in {:?}", frozen.elapsed());
    let gap = lease().await.acquire_time.unwrap().0.duration_since(last.renew_time.unwrap().0);
    assert!(gap.as_secs() >= 15, "{gap:?}");
    sandbox.wait("beta", in_phase(Phase::Running)).await;
    signal(second, "CONT");
    wait_leader(&second_url, false).await;
    wait_metric(&second_url, "kimo_instances{phase=\"Running\"}", |value| value.is_none()).await;
    wait_counts(&first_url, 1, 0).await;
    let lines: Vec<Value> =
        second.log().lines().map(|l| serde_json::from_str(l).unwrap()).collect();
    assert!(lines.iter().any(|line| line["level"] == "INFO" && line["message"] == "leading"));
    second.kill();

    // A leader that can do all but renew writes nothing, and goes on once it can.
    let withheld = sandbox.withhold("leases").await;
    wait_leader(&first_url, false).await;
    sandbox.expire_in("beta", 1).await;
    eventually(async || {
        ensure!(first.log().lines().any(|l| l.contains("beta") && l.contains("not renewed")));
        Ok(())
    })
    .await;
    assert_eq!(sandbox.get::<ChallengeInstance>("beta").await.phase(), Phase::Running);
    withheld.give_back().await;
    sandbox.wait_gone::<ChallengeInstance>("beta").await;
}
