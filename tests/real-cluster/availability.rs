//! Admission goes on while KIMO's pods and certificates are replaced.

use std::cell::Cell;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use kimo_core::ChallengeTemplate;
use kube::api::{Patch, PatchParams};
use kube::{Api, ResourceExt};
use serde_json::json;

use crate::cluster::{ARENA, Cluster, SYSTEM, eventually};
use crate::installation;

const PAUSE: Duration = Duration::from_millis(50);
/// Applies before and after a disturbance, so that the stream surely covers all of it.
const MARGIN: u32 = 20;
const EXPIRY_METRIC: &str = "kimo_webhook_certificate_expiry_timestamp_seconds";

pub(crate) async fn certificate_rotation(cluster: &Cluster) -> Result<()> {
    let before = served_expiries(cluster).await?.into_iter().fold(0.0, f64::max);
    Box::pin(under_applies(cluster, async {
        let request = ["annotate", "secret", "kimo-webhook-tls", "kimo.io/rotate=now"];
        cluster.kubectl(SYSTEM, &request).await?;
        eventually("every webhook to serve a new certificate", || async {
            let now = served_expiries(cluster).await?;
            ensure!(now.iter().all(|expiry| *expiry > before), "they expire at {now:?}");
            Ok(())
        })
        .await
    }))
    .await
}

pub(crate) async fn rolling_restart(cluster: &Cluster) -> Result<()> {
    let restart = async { cluster.kubectl(SYSTEM, &["rollout", "restart", "deployment"]).await };
    Box::pin(under_applies(cluster, installation::replacing_pods(cluster, restart))).await
}

/// Runs `disturbance` under a stream of applies. Each passes both webhooks, and none is retried.
pub(crate) async fn under_applies(
    cluster: &Cluster,
    disturbance: impl Future<Output = Result<()>>,
) -> Result<()> {
    let templates = Api::<ChallengeTemplate>::namespaced(cluster.client.clone(), ARENA);
    let count = Cell::new(0);
    let apply = async |times: u32| -> Result<()> {
        for _ in 0..times {
            count.set(count.get() + 1);
            let template = json!({
                "apiVersion": "kimo.kimo.io/v1alpha1",
                "kind": "ChallengeTemplate",
                "metadata": {"name": "stream"},
                "spec": {"points": count.get(), "container": {"image": cluster.images.busybox()}},
            });
            let (params, patch) = (PatchParams::apply("suite"), Patch::Apply(template));
            let applied = templates.patch("stream", &params, &patch).await;
            let applied = applied.with_context(|| format!("apply {} failed", count.get()))?;
            ensure!(applied.spec.ttl.is_some(), "no webhook stamped a TTL");
            tokio::time::sleep(PAUSE).await;
        }
        Ok(())
    };

    apply(MARGIN).await?;
    // An apply that is under way when the disturbance ends must still be heard out.
    let over = Cell::new(false);
    let stream = async {
        while !over.get() {
            apply(1).await?;
        }
        apply(MARGIN).await
    };
    tokio::try_join!(stream, async { disturbance.await.map(|()| over.set(true)) })?;
    println!("{:14}{} applies, none failed", "", count.get());
    Ok(())
}

/// When the certificate that each webhook presents expires, in Unix seconds.
async fn served_expiries(cluster: &Cluster) -> Result<Vec<f64>> {
    let mut expiries = Vec::new();
    for pod in cluster.pods(SYSTEM, "app.kubernetes.io/name=kimo-webhook").await? {
        let path =
            format!("/api/v1/namespaces/{SYSTEM}/pods/{}:8082/proxy/metrics", pod.name_any());
        let metrics = cluster.client.request_text(http::Request::get(path).body(vec![])?).await?;
        let sample = metrics.lines().find(|line| line.starts_with(EXPIRY_METRIC));
        let value = sample.and_then(|line| line.rsplit(' ').next());
        expiries.push(value.with_context(|| format!("there is no {EXPIRY_METRIC}"))?.parse()?);
    }
    ensure!(expiries.len() == 2, "{} webhooks run", expiries.len());
    Ok(expiries)
}
