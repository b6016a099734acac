//! The cluster under test, reached only through the kubeconfig that was named.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use k8s_openapi::api::core::v1::Pod;
use kimo_tests::{Kubectl, programs, workspace};
use kube::api::ListParams;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Api, Client, Config};
use serde_json::json;
use tokio::process::Command;

use crate::command;
use crate::images::Images;

/// Where KIMO runs.
pub(crate) const SYSTEM: &str = "kimo-system";
/// Where the challenges run.
pub(crate) const ARENA: &str = "kimo-suite";
pub(crate) const HELM: (&str, &str) = ("helm", "kubernetes-helm=3");
/// How long any one wait may take.
pub(crate) const PATIENCE: Duration = Duration::from_secs(150);

pub(crate) struct Cluster {
    pub(crate) client: Client,
    pub(crate) images: Images,
    pub(crate) kubectl: Kubectl,
    pub(crate) scratch: PathBuf,
    pub(crate) kubeconfig: PathBuf,
    helm: PathBuf,
}

impl Cluster {
    /// Refuses a cluster that has KIMO, which the suite would remove with all its instances.
    pub(crate) async fn connect(kubeconfig: &Path, images: Images, scratch: &Path) -> Result<Self> {
        let kubeconfig = std::path::absolute(kubeconfig)?;
        let file = Kubeconfig::read_from(&kubeconfig)?;
        let mut config =
            Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await?;
        // A retry would hide the very failures that the suite looks for.
        config.default_retry = false;
        let cluster = Self {
            client: Client::try_from(config)?,
            images,
            kubectl: Kubectl::for_cluster(kubeconfig.clone(), scratch.join("kubectl")).await?,
            scratch: scratch.to_owned(),
            helm: programs::find(HELM.0, HELM.1).await?,
            kubeconfig,
        };
        let traces = cluster.traces_of_kimo().await?;
        ensure!(traces.is_empty(), "the suite needs a cluster without KIMO, but found {traces:?}");
        Ok(cluster)
    }

    /// The cluster-wide objects that KIMO or this suite has made.
    pub(crate) async fn traces_of_kimo(&self) -> Result<Vec<String>> {
        let kinds = "namespaces,customresourcedefinitions,clusterroles,clusterrolebindings,\
                     mutatingwebhookconfigurations,validatingwebhookconfigurations,\
                     validatingadmissionpolicies,validatingadmissionpolicybindings,flowschemas";
        let names = self.kubectl.stdout(["get", kinds, "--output=name"]).await?;
        let ours = |name: &&str| name.contains("/kimo") || name.ends_with(".kimo.io");
        Ok(names.lines().filter(ours).map(str::to_owned).collect())
    }

    /// Runs `kubectl` in a namespace. The command must succeed.
    pub(crate) async fn kubectl(&self, namespace: &str, args: &[&str]) -> Result<String> {
        // A plugin takes flags only after its name, and `exec` only before `--`.
        let (ours, theirs) = args.split_at(args.iter().take_while(|arg| **arg != "--").count());
        let all = [ours, &["--namespace", namespace], theirs].concat();
        self.kubectl.stdout(&all).await.with_context(|| format!("kubectl {}", all.join(" ")))
    }

    pub(crate) async fn helm(&self, args: &[&str]) -> Result<()> {
        let mut helm = Command::new(&self.helm);
        helm.current_dir(workspace::root()).args(args).args(["--namespace", SYSTEM]);
        helm.arg("--kubeconfig").arg(&self.kubeconfig);
        // These would outrank the kubeconfig.
        for (name, _) in std::env::vars_os() {
            if name.to_string_lossy().starts_with("HELM_KUBE") {
                helm.env_remove(name);
            }
        }
        command::run(&mut helm).await
    }

    /// Makes a namespace that admits only pods which pass the `restricted` level.
    pub(crate) async fn create_namespace(&self, name: &str) -> Result<()> {
        let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
        let metadata = json!({"name": name, "labels": labels});
        let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata});
        self.kubectl.apply(&[namespace]).await?;
        let account = || self.kubectl(name, &["get", "serviceaccount/default"]);
        eventually("the namespace's service account", account).await.map(drop)
    }

    /// Applies a manifest among the challenges, with the image filled in.
    pub(crate) async fn apply(&self, manifest: &str) -> Result<()> {
        let manifest = (manifest.replace("BUSYBOX_IMAGE", &self.images.busybox()))
            .replace("ROOT_IMAGE", &self.images.stock("root"))
            .replace("NAMED_IMAGE", &self.images.stock("ctf"));
        let kubectl = self.kubectl.clone().stdin(manifest);
        kubectl.stdout(["apply", "--namespace", ARENA, "--filename=-"]).await.map(drop)
    }

    /// Runs a command in a pod among the challenges.
    pub(crate) async fn exec(&self, pod: &str, command: &[&str]) -> Result<String> {
        self.kubectl(ARENA, &[&["exec", pod, "--"], command].concat()).await
    }

    pub(crate) async fn pods(&self, namespace: &str, selector: &str) -> Result<Vec<Pod>> {
        let pods = Api::<Pod>::namespaced(self.client.clone(), namespace);
        Ok(pods.list(&ListParams::default().labels(selector)).await?.items)
    }

    /// An address at which pods reach the node ports.
    pub(crate) async fn node_address(&self) -> Result<String> {
        let path = r#"-o=jsonpath={.items[0].status.addresses[?(@.type=="InternalIP")].address}"#;
        let addresses = self.kubectl.stdout(["get", "nodes", path]).await?;
        Ok(addresses.split_whitespace().next().context("the node has no address")?.to_owned())
    }

    /// Prints what helps to explain a failure.
    pub(crate) async fn print_state(&self) {
        for namespace in [SYSTEM, ARENA] {
            self.print(namespace, &["get", "pods,deployments,leases,ingresses", "--output=wide"])
                .await;
            self.print(namespace, &["get", "events", "--sort-by=.lastTimestamp"]).await;
            for pod in self.pods(namespace, "").await.unwrap_or_default() {
                let name = pod.metadata.name.unwrap_or_default();
                self.print(namespace, &["logs", &name, "--all-containers", "--tail=40"]).await;
            }
        }
        self.print(ARENA, &["get", "kimo", "--output=wide"]).await;
    }

    async fn print(&self, namespace: &str, args: &[&str]) {
        let text = self.kubectl(namespace, args).await.unwrap_or_else(|error| format!("{error:#}"));
        eprintln!("\n--- {namespace}: {}\n{}", args.join(" "), text.trim_end());
    }
}

/// Repeats an attempt at what no watch reports. If it never succeeds, its last error is the cause.
pub(crate) async fn eventually<T, F>(what: &str, mut attempt: impl FnMut() -> F) -> Result<T>
where
    F: Future<Output = Result<T>>,
{
    let mut last = anyhow!("no answer");
    let attempts = async {
        loop {
            match attempt().await {
                Ok(value) => return value,
                Err(error) => last = error,
            }
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
    };
    let outcome = tokio::time::timeout(PATIENCE, attempts).await;
    outcome.map_err(|_| last.context(format!("waited {PATIENCE:?} for {what}")))
}
