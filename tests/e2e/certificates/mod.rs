//! The webhook's certificates, and what happens when a webhook stops.

mod files;
mod shared;

use anyhow::ensure;
use kimo_tests::Replica;
use reqwest::tls::TlsInfo;

use crate::fixture::eventually;

/// The certificate that a new connection gets, if `bundle` vouches for it.
async fn handshake(replica: &Replica, bundle: &[u8]) -> anyhow::Result<Vec<u8>> {
    let roots = reqwest::Certificate::from_pem_bundle(bundle)?;
    let client = reqwest::Client::builder().no_proxy().tls_info(true).tls_certs_only(roots);
    let reply = client.build()?.get(replica.url()).send().await?;
    Ok(reply.extensions().get::<TlsInfo>().unwrap().peer_certificate().unwrap().to_vec())
}

async fn admin_page(replica: &Replica, path: &str) -> anyhow::Result<String> {
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?;
    Ok(client.get(replica.admin_url() + path).send().await?.text().await?)
}

/// Waits until the replica serves `certificate`, and checks the metric against it.
async fn wait_serving(replica: &Replica, bundle: &[u8], certificate: &[u8]) {
    let expiry = kimo_core::certificate::validity(certificate).unwrap().end().timestamp();
    eventually(async || {
        ensure!(handshake(replica, bundle).await? == certificate, "it serves another certificate");
        let metrics = admin_page(replica, "/metrics").await?;
        let name = "kimo_webhook_certificate_expiry_timestamp_seconds";
        let sample = metrics.lines().find(|line| line.starts_with(name));
        ensure!(sample == Some(&format!("{name} {expiry}")), "{sample:?} is not {expiry}");
        Ok(())
    })
    .await;
}
