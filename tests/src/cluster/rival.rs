//! A second `kimo-controller`, which competes with the cluster's own for the Lease.

use std::path::Path;

use anyhow::Result;

use super::{Cluster, SYSTEM_NAMESPACE, server};
use crate::Daemon;
use crate::port::Port;

/// One more controller. Dropping it stops it.
pub struct Rival {
    daemon: Daemon,
    admin: Port,
}

impl Cluster {
    /// Starts a controller with these flags that logs in JSON, and waits until it is ready.
    pub async fn start_rival(&self, flags: &[(&str, &str)]) -> Result<Rival> {
        let own = self.control_plane.kubeconfig_of(SYSTEM_NAMESPACE, "kimo-controller").await?;
        self.start_rival_as(&own, flags).await
    }

    /// The same, with another kubeconfig.
    pub async fn start_rival_as(&self, kubeconfig: &Path, flags: &[(&str, &str)]) -> Result<Rival> {
        let admin = Port::claim()?;
        let daemon = server(&self.control_plane, "kimo-controller", &admin).await?;
        let daemon = daemon
            .expiring(self.has_expiry)
            .env("KIMO_LOG_FORMAT", "json")
            .env("KUBECONFIG", kubeconfig);
        let daemon = daemon.logging_to(&format!("rival-{}.log", admin.address().port()));
        let daemon = flags.iter().fold(daemon, |daemon, (name, value)| daemon.flag(name, value));
        daemon.start().await?;
        Ok(Rival { daemon, admin })
    }
}

impl Rival {
    /// Where it serves `/healthz`, `/readyz` and `/metrics`.
    pub fn admin_url(&self) -> String {
        format!("http://{}", self.admin)
    }

    /// The process.
    pub fn daemon(&self) -> &Daemon {
        &self.daemon
    }
}
