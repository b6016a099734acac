//! The servers' connection to the API server.

use anyhow::Context;
use hyper_timeout::TimeoutConnector;
use hyper_util::client::legacy::{self, connect::HttpConnector};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::ConfigExt;
use kube::{Client, Config};
use tower::{BoxError, ServiceBuilder};

/// A client for the cluster in `KUBECONFIG`, else for the one that this pod runs in.
pub async fn connect() -> anyhow::Result<Client> {
    let mut config =
        Config::infer().await.context("found no cluster; set KUBECONFIG, or run in a pod")?;
    // kube would retry for minutes, behind the back of a caller that has a deadline to keep.
    config.default_retry = false;
    let client =
        if config.proxy_url.is_some() { Client::try_from(config) } else { direct(&config) };
    client.context("cannot use the cluster's credentials")
}

/// kube's own client leaves `TCP_NODELAY` off. The first request on each connection then waits 40 ms
/// for the end of the handshake to be acknowledged, and a deadline may be what opened it.
fn direct(config: &Config) -> kube::Result<Client> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    let mut tls = TimeoutConnector::new(config.rustls_https_connector_with_connector(tcp)?);
    tls.set_connect_timeout(config.connect_timeout);
    tls.set_write_timeout(config.write_timeout);
    let pool = legacy::Builder::new(TokioExecutor::new()).pool_timer(TokioTimer::new()).build(tls);
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(pool);
    Ok(Client::new(service, &config.default_namespace))
}
