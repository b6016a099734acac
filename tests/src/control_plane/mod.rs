//! A real Kubernetes control plane on loopback, with no node.

mod accounts;
mod audit;
mod credentials;
mod servers;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::ServiceAccount;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Api, Client, Config};
use serde_json::json;

pub use accounts::Rights;
pub use audit::Write;
use credentials::Credentials;
use servers::Servers;

use crate::programs::Kubernetes;
use crate::state::StateFolder;
use crate::{Daemon, Kubectl};

/// etcd, kube-apiserver and kube-controller-manager. Dropping it stops them and removes their data.
pub struct ControlPlane {
    // Fields drop in order: the servers must be gone before their folder.
    servers: Servers,
    credentials: Credentials,
    kubeconfig: PathBuf,
    config: Config,
    kubectl: PathBuf,
    state: StateFolder,
}

impl ControlPlane {
    /// Starts a control plane that serves the CustomResourceDefinitions in a file or folder.
    pub async fn start(crds: &Path) -> Result<Self> {
        let programs = Kubernetes::find().await?;
        let state = StateFolder::create()?;
        let credentials = Credentials::create(&state)?;
        let kubeconfig = state.path().join("kubeconfig");
        let for_manager = state.path().join("manager-kubeconfig");
        let servers = Servers::configure(&programs, &state, &credentials, &for_manager)?;
        for (path, token) in
            [(&kubeconfig, &credentials.admin_token), (&for_manager, &credentials.manager_token)]
        {
            std::fs::write(path, kubeconfig_text(&servers, &credentials, token, "default"))?;
        }
        let config = client_config(&kubeconfig).await?;
        let plane =
            Self { servers, credentials, kubeconfig, config, kubectl: programs.kubectl, state };

        plane.servers.etcd.start().await?;
        plane.servers.api_server.start().await?;
        // The garbage collector looks for new kinds only every 30 s, so they come before it.
        plane.install_crds(crds).await.context("cannot install the CRDs")?;
        let manager = &plane.servers.controller_manager;
        manager.start().await?;
        let accounts = Api::<ServiceAccount>::namespaced(plane.client()?, "default");
        let has_account = || async { Ok(accounts.get("default").await.map(drop)?) };
        manager.wait_for("the default service account", has_account).await?;
        Ok(plane)
    }

    /// A new administrator's client. It works for as long as the calling runtime does.
    pub fn client(&self) -> Result<Client> {
        Ok(Client::try_from(self.config.clone())?)
    }

    /// A new client that acts as one of this control plane's kubeconfigs says.
    pub async fn client_from(&self, kubeconfig: &Path) -> Result<Client> {
        Ok(Client::try_from(client_config(kubeconfig).await?)?)
    }

    /// `kubectl`, as the administrator.
    pub fn kubectl(&self) -> Kubectl {
        let cache = self.state.path().join("kubectl-cache");
        Kubectl::new(self.kubectl.clone(), self.kubeconfig.clone(), cache)
    }

    /// The administrator's kubeconfig.
    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    /// Writes an administrator's kubeconfig whose context is in `namespace`.
    pub fn kubeconfig_in(&self, namespace: &str) -> Result<PathBuf> {
        self.write_kubeconfig(&self.credentials.admin_token, namespace)
    }

    /// kube-apiserver, which keeps its address and data across a restart.
    pub fn api_server(&self) -> &Daemon {
        &self.servers.api_server
    }

    /// etcd, kube-apiserver and kube-controller-manager.
    pub fn servers(&self) -> [&Daemon; 3] {
        [&self.servers.etcd, &self.servers.api_server, &self.servers.controller_manager]
    }

    /// Where etcd listens, in plain HTTP.
    pub fn etcd_url(&self) -> &str {
        &self.servers.store_url
    }

    /// The writes that KIMO's servers have sent so far, oldest first, refused ones included.
    ///
    /// A write is logged when its request ends, which can be just after a watch has shown it.
    pub fn writes(&self) -> Result<Vec<Write>> {
        audit::read(&self.state.path().join(audit::LOG))
    }

    pub(crate) fn config(&self) -> Config {
        self.config.clone()
    }

    pub(crate) fn state(&self) -> &StateFolder {
        &self.state
    }

    pub(crate) fn credentials(&self) -> &Credentials {
        &self.credentials
    }

    fn write_kubeconfig(&self, token: &str, namespace: &str) -> Result<PathBuf> {
        let text = kubeconfig_text(&self.servers, &self.credentials, token, namespace);
        self.state.write(&format!("kubeconfig-{:016x}", fastrand::u64(..)), text)
    }

    async fn install_crds(&self, crds: &Path) -> Result<()> {
        let kubectl = self.kubectl();
        kubectl.stdout(["apply".as_ref(), "--server-side".as_ref(), "-f".as_ref(), crds]).await?;
        // `kubectl wait` fails on a definition that has no conditions yet.
        let established = || async {
            kubectl.stdout(["wait", "--for=condition=Established", "crd", "--all"]).await.map(drop)
        };
        self.servers.api_server.wait_for("the CRDs to be established", established).await
    }
}

fn kubeconfig_text(servers: &Servers, keys: &Credentials, token: &str, namespace: &str) -> String {
    let cluster = json!({"server": servers.url, "certificate-authority": keys.ca_file});
    let context = json!({"cluster": "local", "user": "local", "namespace": namespace});
    let kubeconfig = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "local", "cluster": cluster}],
        "users": [{"name": "local", "user": {"token": token}}],
        "contexts": [{"name": "local", "context": context}],
        "current-context": "local",
    });
    format!("{kubeconfig:#}\n")
}

/// The configuration in a kubeconfig file, with no proxy.
pub async fn client_config(kubeconfig: &Path) -> Result<Config> {
    let kubeconfig = Kubeconfig::read_from(kubeconfig)?;
    let mut config =
        Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await?;
    config.proxy_url = None;
    Ok(config)
}
