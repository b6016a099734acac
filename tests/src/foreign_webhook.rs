//! An admission webhook that is not KIMO's.

use std::net::TcpListener;

use anyhow::Result;
use axum::Router;
use axum::routing::MethodRouter;
use axum_server::accept::NoDelayAcceptor;
use axum_server::tls_rustls::{RustlsAcceptor, RustlsConfig};
use k8s_openapi::ByteString;
use serde_json::{Value, json};

/// Serves on loopback for as long as the calling runtime lives, and returns the `clientConfig` for that.
pub async fn serve_webhook(review: MethodRouter) -> Result<Value> {
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()])?;
    let (cert, key) = (identity.cert.pem().into_bytes(), identity.signing_key.serialize_pem());
    let tls = RustlsConfig::from_pem(cert.clone(), key.into_bytes()).await?;
    let listener = TcpListener::bind("127.0.0.1:0")?;
    listener.set_nonblocking(true)?;
    let url = format!("https://{}/", listener.local_addr()?);
    let acceptor = RustlsAcceptor::new(tls).acceptor(NoDelayAcceptor);
    let server = axum_server::from_tcp(listener)?.acceptor(acceptor);
    tokio::spawn(server.serve(Router::new().route("/", review).into_make_service()));
    Ok(json!({"url": url, "caBundle": ByteString(cert)}))
}
