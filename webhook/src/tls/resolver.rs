//! The certificate that new connections get. Open ones are not touched when it changes.

use std::sync::Arc;

use axum_server::tls_rustls::RustlsConfig;
use kimo_core::time;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::DescriptorEncoder;
use prometheus_client::metrics::MetricType;
use prometheus_client::registry::{Registry, Unit};
use rustls::ServerConfig;
use rustls::crypto::aws_lc_rs;
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use tokio::sync::watch;

use super::pair::Pair;

#[derive(Clone, Debug)]
pub(crate) struct CertResolver {
    pair: watch::Sender<Option<Pair>>,
    is_trusted: watch::Sender<bool>,
}

impl CertResolver {
    pub(crate) fn register(registry: &mut Registry) -> Self {
        let resolver =
            Self { pair: watch::Sender::new(None), is_trusted: watch::Sender::new(false) };
        registry.register_collector(Box::new(resolver.clone()));
        resolver
    }

    pub(crate) fn config(&self) -> anyhow::Result<RustlsConfig> {
        let mut config = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_cert_resolver(Arc::new(self.clone()));
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        Ok(RustlsConfig::from_config(Arc::new(config)))
    }

    /// Tells `listener`, now and at each change, whether there is a certificate fit to be served.
    pub(crate) async fn report_trust(&self, listener: impl Fn(bool)) {
        let mut changes = self.is_trusted.subscribe();
        changes.mark_changed();
        while changes.changed().await.is_ok() {
            listener(*changes.borrow_and_update());
        }
    }

    pub(super) fn present(&self, pair: &Pair) {
        self.pair.send_replace(Some(pair.clone()));
        tracing::info!(expires = time::format(*pair.validity.end()), "serving a certificate");
    }

    pub(super) fn set_trusted(&self, is_trusted: bool) {
        self.is_trusted.send_if_modified(|was| std::mem::replace(was, is_trusted) != is_trusted);
    }
}

impl ResolvesServerCert for CertResolver {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.pair.borrow().as_ref().map(|pair| Arc::clone(&pair.certified))
    }
}

impl Collector for CertResolver {
    /// There is no sample before there is a certificate: a 0 would raise an alert.
    fn encode(&self, mut encoder: DescriptorEncoder) -> std::fmt::Result {
        let Some(pair) = self.pair.borrow().clone() else { return Ok(()) };
        let name = "webhook_certificate_expiry_timestamp";
        let help = "When the certificate that this replica serves expires.";
        encoder
            .encode_descriptor(name, help, Some(&Unit::Seconds), MetricType::Gauge)?
            .encode_gauge(&pair.validity.end().timestamp())
    }
}
