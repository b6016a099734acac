//! A real ingress controller, and a player's requests through it.

use kimo_tests::stand_in_crd;
use std::env;
use std::net::SocketAddr;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use reqwest::{Certificate, StatusCode, Url};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout};

use crate::cluster::{ARENA, Cluster, eventually};

pub(crate) const TRAEFIK: (&str, &str) = ("traefik", "traefik=3");
/// Reserved for tests. No name under it is ever looked up.
pub(crate) const DOMAIN: &str = "ctf.test";
const CLASS: &str = "suite";
const SECRET: &str = "wildcard";
const MANIFEST: &str = include_str!("manifests/traefik.yaml");
/// Traefik reads no IngressRouteTCP until it can list all of these.
const TRAEFIK_KINDS: &str = "IngressRoute IngressRouteTCP IngressRouteUDP Middleware MiddlewareTCP \
    ServersTransport ServersTransportTCP TLSOption TLSStore TraefikService";
const GATEWAY_KINDS: &str = "BackendTLSPolicy GRPCRoute Gateway GatewayClass HTTPRoute TLSRoute";
/// Where Traefik serves Ingresses and IngressRouteTCPs. Its entry point has no TLS of its own.
pub(crate) const SECURE_PORT: u16 = 8443;

/// The chart's values that send routes to this controller.
pub(crate) fn values() -> String {
    format!("network.domain={DOMAIN},network.ingressClass={CLASS},network.tlsSecret={SECRET}")
}

pub(crate) struct Ingress<'a> {
    cluster: &'a Cluster,
    wildcard: Certificate,
}

impl<'a> Ingress<'a> {
    pub(crate) async fn start(cluster: &'a Cluster) -> Result<Self> {
        let wildcard = rcgen::generate_simple_self_signed([format!("*.{DOMAIN}")])?;
        let (certificate, key) = (wildcard.cert.pem(), wildcard.signing_key.serialize_pem());
        let secret = json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": SECRET, "namespace": ARENA},
            "type": "kubernetes.io/tls",
            "stringData": {"tls.crt": certificate, "tls.key": key},
        });
        cluster.kubectl.apply(&[secret]).await?;
        let crds = TRAEFIK_KINDS.split(' ').map(|it| stand_in_crd(it, "traefik.io/v1alpha1"));
        let of_gateways =
            GATEWAY_KINDS.split(' ').map(|it| stand_in_crd(it, "gateway.networking.k8s.io/v1"));
        let grants = stand_in_crd("ReferenceGrant", "gateway.networking.k8s.io/v1beta1");
        cluster.kubectl.apply(&crds.chain(of_gateways).chain([grants]).collect::<Vec<_>>()).await?;
        let manifest = MANIFEST.replace("TRAEFIK_IMAGE", &cluster.images.traefik());
        eventually("the new kinds to be served", || cluster.apply(&manifest)).await?;
        Ok(Self { cluster, wildcard: Certificate::from_pem(certificate.as_bytes())? })
    }

    pub(crate) async fn stop(self) -> Result<()> {
        let kubectl = self.cluster.kubectl.clone().stdin(MANIFEST);
        kubectl.stdout(["delete", "--namespace", ARENA, "--filename=-"]).await.map(drop)
    }

    /// The page at `url`, which must be served with `status` and under the wildcard certificate.
    pub(crate) async fn get(&self, url: &str, status: StatusCode) -> Result<String> {
        self.tunnel(SECURE_PORT).await?.get(url, status).await
    }

    /// Busybox checks no certificate, so requests are made here, and tunnelled to the pod.
    pub(crate) async fn tunnel(&self, port: u16) -> Result<Tunnel> {
        let mut kubectl = tokio::process::Command::new("kubectl")
            .env("PATH", env::join_paths(self.cluster.kubectl.folders()?)?)
            .args(["port-forward", "--address=127.0.0.1", "--namespace", ARENA, "traefik"])
            .arg(format!(":{port}"))
            .arg("--kubeconfig")
            .arg(&self.cluster.kubeconfig)
            .arg("--cache-dir")
            .arg(self.cluster.scratch.join("tunnel"))
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .kill_on_drop(true)
            .spawn()?;
        let mut lines = BufReader::new(kubectl.stdout.take().context("no pipe")?).lines();
        let line = lines.next_line().await?.context("cannot forward a port to Traefik")?;
        let address = line.split(' ').find_map(|word| word.parse().ok()).context(line)?;
        Ok(Tunnel { _kubectl: (kubectl, lines), address, wildcard: self.wildcard.clone() })
    }
}

/// A port of this machine that leads to Traefik.
pub(crate) struct Tunnel {
    /// It ends when it is dropped, or when nobody holds its output.
    _kubectl: (Child, Lines<BufReader<ChildStdout>>),
    address: SocketAddr,
    wildcard: Certificate,
}

impl Tunnel {
    /// See [`Ingress::get`].
    pub(crate) async fn get(&self, url: &str, status: StatusCode) -> Result<String> {
        let url = Url::parse(url)?;
        let client = reqwest::Client::builder()
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            .resolve(url.domain().context("no hostname")?, self.address)
            .tls_certs_only([self.wildcard.clone()])
            .timeout(Duration::from_secs(10))
            .build()?;
        let response = client.get(url.clone()).send().await?;
        ensure!(response.status() == status, "{url} gave {}", response.status());
        Ok(response.text().await?)
    }
}
