//! `kimo-api` on a cluster. It serves one namespace, so whoever needs one starts their own.

use anyhow::Result;
use serde_json::json;

use super::{Cluster, SYSTEM_NAMESPACE, server};
use crate::Daemon;
use crate::port::Port;

/// What the chart binds in the namespace that the API serves, besides the right to read flags.
const ROLE: &str = "kimo-api-instances";

/// One replica of `kimo-api`. Dropping it stops it.
pub struct RestApi {
    daemon: Daemon,
    port: Port,
    admin: Port,
}

impl Cluster {
    /// Starts a replica for `namespace` that takes [`RestApi::KEY`], and waits until it is ready.
    pub async fn start_api(&self, namespace: &str) -> Result<RestApi> {
        self.start_api_with(namespace, &[]).await
    }

    /// The same, with more or other environment variables.
    pub async fn start_api_with(
        &self,
        namespace: &str,
        environment: &[(&'static str, &str)],
    ) -> Result<RestApi> {
        self.serve_api(Port::claim()?, namespace, environment).await
    }

    /// Starts a replica for the namespace `default` on this port, unless the port is taken.
    pub async fn start_api_on(&self, port: u16) -> Result<Option<RestApi>> {
        let Some(port) = Port::claim_exactly(port) else { return Ok(None) };
        self.serve_api(port, "default", &[]).await.map(Some)
    }

    async fn serve_api(
        &self,
        port: Port,
        namespace: &str,
        environment: &[(&'static str, &str)],
    ) -> Result<RestApi> {
        let binding = json!({
            "apiVersion": "rbac.authorization.k8s.io/v1",
            "kind": "RoleBinding",
            "metadata": {"name": ROLE, "namespace": namespace},
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": ROLE},
            "subjects": [{"kind": "ServiceAccount", "name": "kimo-api", "namespace": SYSTEM_NAMESPACE}],
        });
        self.control_plane.kubectl().apply(&[binding]).await?;
        let admin = Port::claim()?;
        let daemon = server(&self.control_plane, "kimo-api", &admin)
            .await?
            .flag("listen", port.to_string())
            .flag("namespace", namespace)
            .env("KIMO_API_KEY", RestApi::KEY);
        let daemon =
            environment.iter().fold(daemon, |daemon, (name, value)| daemon.env(name, value));
        daemon.start().await?;
        Ok(RestApi { daemon, port, admin })
    }
}

impl RestApi {
    /// The key that a replica takes unless it is given another.
    pub const KEY: &str = "a-key-for-loopback-only";

    /// Where it serves, such as `http://127.0.0.1:20000`. Its routes are under `/api/v1`.
    pub fn url(&self) -> String {
        format!("http://{}", self.port)
    }

    /// Where it serves `/healthz`, `/readyz` and `/metrics`.
    pub fn admin_url(&self) -> String {
        format!("http://{}", self.admin)
    }

    /// The process.
    pub fn daemon(&self) -> &Daemon {
        &self.daemon
    }
}
