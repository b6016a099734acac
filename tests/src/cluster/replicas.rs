//! Two webhooks behind one address, as a Deployment and its Service would have them.

use std::ffi::OsStr;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;

use super::{Cluster, SYSTEM_NAMESPACE, install_manifest, server};
use crate::Daemon;
use crate::port::Port;

const SERVICE: &str = "replicas";

/// One more `kimo-webhook`, under the webhook's account. It is not yet started.
pub struct Replica {
    /// The process.
    pub daemon: Daemon,
    admission: Port,
    admin: Port,
}

impl Replica {
    /// With these flags besides those for its ports.
    pub async fn new(cluster: &Cluster, flags: &[(&str, &OsStr)]) -> Result<Self> {
        let (admission, admin) = (Port::claim()?, Port::claim()?);
        let daemon = server(cluster.control_plane(), "kimo-webhook", &admin).await?;
        let daemon = daemon.flag("listen", admission.to_string());
        let daemon = flags.iter().fold(daemon, |daemon, (name, value)| daemon.flag(name, value));
        Ok(Self { daemon, admission, admin })
    }

    /// With the certificate of the cluster's own webhook, and another way to the API server.
    pub async fn through(cluster: &Cluster, kubeconfig: &Path) -> Result<Self> {
        let credentials = cluster.control_plane().credentials();
        let (cert, key) = (credentials.tls_cert.as_os_str(), credentials.tls_key.as_os_str());
        let replica = Self::new(cluster, &[("tls-cert", cert), ("tls-key", key)]).await?;
        Ok(Self { daemon: replica.daemon.env("KUBECONFIG", kubeconfig), ..replica })
    }

    /// Where it serves admission.
    pub fn url(&self) -> String {
        format!("https://{}", self.admission)
    }

    /// Where it serves `/healthz`, `/readyz` and `/metrics`.
    pub fn admin_url(&self) -> String {
        format!("http://{}", self.admin)
    }
}

/// Hands each new connection to a replica that is ready, and then leaves it alone, like kube-proxy.
/// It works for as long as the calling runtime does.
pub struct Balancer {
    port: Port,
    task: JoinHandle<()>,
}

impl Balancer {
    /// Also creates the Service that leads to it.
    pub async fn start(cluster: &Cluster, replicas: &[Replica]) -> Result<Self> {
        let service = json!({
            "apiVersion": "v1",
            "kind": "Service",
            "metadata": {"name": SERVICE, "namespace": SYSTEM_NAMESPACE},
            "spec": {"type": "ExternalName", "externalName": "localhost"},
        });
        cluster.control_plane().kubectl().apply(&[service]).await?;

        let port = Port::claim()?;
        let listener = TcpListener::bind(port.address()).await?;
        let backend = |it: &Replica| (format!("{}/readyz", it.admin_url()), it.admission.address());
        let backends: Arc<[_]> = replicas.iter().map(backend).collect();
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?;
        let task = tokio::spawn(async move {
            while let Ok((caller, _)) = listener.accept().await {
                tokio::spawn(relay(caller, backends.to_vec(), http.clone()));
            }
        });
        Ok(Self { port, task })
    }

    /// The configurations of `install.yaml`, aimed here and with no `caBundle`. The API server
    /// speaks HTTP/1.1 to the mutating one's Service, and HTTP/2 to the validating one's URL.
    pub fn configurations(&self) -> Result<[Value; 2]> {
        let objects = install_manifest()?;
        let aim = |kind: &str, target: Value| {
            let found = objects.iter().find(|object| object["kind"] == kind);
            let mut object = found.with_context(|| format!("install.yaml has no {kind}"))?.clone();
            object["webhooks"][0]["clientConfig"] = target;
            anyhow::Ok(object)
        };
        let port = self.port.address().port();
        let service = json!({"name": SERVICE, "namespace": SYSTEM_NAMESPACE, "port": port, "path": "/mutate"});
        let url = format!("https://{}/validate", self.port);
        Ok([
            aim("MutatingWebhookConfiguration", json!({"service": service}))?,
            aim("ValidatingWebhookConfiguration", json!({"url": url}))?,
        ])
    }
}

impl Drop for Balancer {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn relay(
    mut caller: TcpStream,
    mut backends: Vec<(String, SocketAddr)>,
    http: reqwest::Client,
) -> Result<()> {
    fastrand::shuffle(&mut backends);
    for (readiness, address) in backends {
        if http.get(readiness).send().await.is_ok_and(|reply| reply.status().is_success()) {
            let mut replica = TcpStream::connect(address).await?;
            caller.set_nodelay(true)?;
            replica.set_nodelay(true)?;
            tokio::io::copy_bidirectional(&mut caller, &mut replica).await?;
            break;
        }
    }
    Ok(())
}
