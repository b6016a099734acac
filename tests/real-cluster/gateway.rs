//! Routes through a Gateway, which Traefik serves.

use anyhow::{Context, Result, ensure};
use kimo_core::{ChallengeInstance, Phase};
use reqwest::StatusCode;

use crate::cluster::{ARENA, Cluster, eventually};
use crate::examples::remove;
use crate::ingress::Ingress;

/// The chart's values that send routes to the Gateway in `manifests/traefik.yaml`.
pub(crate) const VALUES: &str =
    "--set=network.gateway=kimo-suite/public,network.ingressClass=,network.tlsSecret=";

pub(crate) async fn routes(cluster: &Cluster, ingress: &Ingress<'_>) -> Result<()> {
    cluster.apply(include_str!("manifests/routed.yaml")).await?;
    cluster.launch("routed", "routed").await?;
    let instance = cluster.wait_phase("routed", Phase::Running).await?;
    let [url, ncat] = &instance.status().endpoints[..] else { anyhow::bail!("{instance:?}") };
    let tls = format!("https://{}", ncat.split(' ').nth(2).context("no host")?);
    for (port, url) in [(9443, url), (9444, &tls)] {
        eventually(url, || async { ingress.tunnel(port).await?.get(url, StatusCode::OK).await })
            .await?;
    }
    ingress.tunnel(8000).await?.get(&url.replace("https:", "http:"), StatusCode::NOT_FOUND).await?;

    let elsewhere =
        r#"--patch=[{"op": "add", "path": "/spec/listeners/1/hostname", "value": "other.test"}]"#;
    cluster.kubectl(ARENA, &["patch", "gateway/public", "--type=json", elsewhere]).await?;
    let is_unhealthy =
        |it: Option<&ChallengeInstance>| it.is_some_and(|it| it.phase() == Phase::Unhealthy);
    let refused = cluster.wait("routed", is_unhealthy).await?.context("it is gone")?;
    let message = refused.status().message.as_deref().unwrap_or_default();
    ensure!(message.contains("NoMatchingListenerHostname"), "{message}");
    remove(cluster, "routed").await
}
