//! TCP, proxies and TLS on the way to the API server.
//!
//! kube's own client refuses an X.509 v1 client certificate, and offers no way to add one.

use std::sync::Arc;

use http::Uri;
use hyper::rt::{Read, Write};
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder};
use hyper_timeout::TimeoutConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::legacy::connect::{Connection, HttpConnector};
use hyper_util::client::{legacy, proxy::matcher::Matcher};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::ConfigExt;
use kube::{Client, Config};
use rustls::ClientConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use tower::{BoxError, Service, ServiceBuilder};

use super::credential::ClientCertificate;

/// A client that sends no `Authorization` header. `config` must hold no credentials.
pub(super) fn client(
    config: &Config,
    certificate: Option<&ClientCertificate>,
) -> Result<Client, BoxError> {
    let mut tls = config.rustls_client_config()?;
    if let Some(certificate) = certificate {
        let key = certified_key(certificate, &tls)?;
        tls.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(key));
    }
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    // Otherwise the first request waits 40 ms for the end of the handshake to be acknowledged.
    tcp.set_nodelay(true);

    let Some(url) = &config.proxy_url else { return client_over(tcp, config, tls) };
    // The URL is not quoted, as it may hold a password.
    let unsupported = "the proxy's URL must start with http://, https:// or socks5://";
    let matcher = Matcher::builder().all(url.to_string()).build();
    let proxy = matcher.intercept(&config.cluster_url).ok_or(unsupported)?;
    match proxy.uri().scheme_str() {
        Some("socks5" | "socks5h") => {
            let mut socks = SocksV5::new(proxy.uri().clone(), tcp);
            if let Some((name, password)) = proxy.raw_auth() {
                socks = socks.with_auth(name.to_owned(), password.to_owned());
            }
            client_over(socks, config, tls)
        }
        Some("http" | "https") => {
            let mut tunnel = Tunnel::new(proxy.uri().clone(), with_tls(tcp, config, tls.clone())?);
            if let Some(header) = proxy.basic_auth() {
                tunnel = tunnel.with_auth(header.clone());
            }
            client_over(tunnel, config, tls)
        }
        _ => Err(unsupported.into()),
    }
}

/// rustls parses a client certificate only to compare its key, and cannot parse version 1. So this
/// looks for the public key among the certificate's bytes instead.
fn certified_key(pem: &ClientCertificate, tls: &ClientConfig) -> Result<CertifiedKey, BoxError> {
    let chain: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&pem.chain).collect();
    let chain = chain.unwrap_or_default();
    let leaf = chain.first().ok_or("the client certificate is not valid PEM")?;
    let key = PrivateKeyDer::from_pem_slice(&pem.key)
        .map_err(|_| "the client key is not an unencrypted key in PEM")?;
    let key = tls.crypto_provider().key_provider.load_private_key(key)?;
    if let Some(public) = key.public_key()
        && !leaf.windows(public.len()).any(|bytes| bytes == public.as_ref())
    {
        return Err("the client key does not belong to the client certificate".into());
    }
    Ok(CertifiedKey::new(chain, key))
}

/// Adds TLS to those connections of `inner` that go to an `https` URL.
fn with_tls<C>(
    inner: C,
    config: &Config,
    tls: ClientConfig,
) -> Result<HttpsConnector<C>, BoxError> {
    let mut builder = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http();
    if let Some(name) = &config.tls_server_name {
        let name = ServerName::try_from(name.clone())
            .map_err(|_| format!("the TLS server name {name:?} is not a host name"))?;
        builder = builder.with_server_name_resolver(FixedServerNameResolver::new(name));
    }
    Ok(builder.enable_http1().wrap_connector(inner))
}

fn client_over<C>(route: C, config: &Config, tls: ClientConfig) -> Result<Client, BoxError>
where
    C: Service<Uri> + Clone + Send + Sync + 'static,
    C::Response: Connection + Read + Write + Send + Unpin + 'static,
    C::Future: Send + 'static,
    C::Error: Into<BoxError>,
{
    let mut connector = TimeoutConnector::new(with_tls(route, config, tls)?);
    connector.set_connect_timeout(Some(kimo_client::Client::CONNECT_TIMEOUT));
    connector.set_write_timeout(config.write_timeout);
    let pool =
        legacy::Builder::new(TokioExecutor::new()).pool_timer(TokioTimer::new()).build(connector);
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .layer(config.extra_headers_layer()?)
        .service(pool);
    Ok(Client::new(service, &config.default_namespace))
}
