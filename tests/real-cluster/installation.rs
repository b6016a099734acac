//! The three ways to install KIMO, and to take it away again.

use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::symlink;

use anyhow::{Context, Result, ensure};
use kimo_tests::workspace;
use kube::ResourceExt;
use serde_json::{Value, json};

use crate::backend::API_KEY;
use crate::cluster::{ARENA, Cluster, SYSTEM, eventually};
use crate::images::Images;
use crate::ingress;

pub(crate) const PROGRAMS: [&str; 4] =
    ["kimo-controller", "kimo-webhook", "kimo-api", "kimo-probe"];
const TIMEOUT: &str = "--timeout=150s";

#[derive(Clone, Copy)]
pub(crate) enum Method {
    Helm,
    Manifest,
    Kustomize,
}

impl Method {
    /// Installs KIMO, and returns when admission answers.
    pub(crate) async fn install(self, cluster: &Cluster) -> Result<()> {
        match self {
            Self::Helm => {
                cluster.create_namespace(SYSTEM).await?;
                let key = format!("--from-literal=key={API_KEY}");
                cluster.kubectl(SYSTEM, &["create", "secret", "generic", "api-key", &key]).await?;
                helm_release(cluster, "install", &[]).await?;
            }
            Self::Manifest => {
                let manifest = manifest(cluster)?;
                cluster.kubectl.stdout(["apply", "-f", "manifests/crds", "-f", &manifest]).await?;
            }
            Self::Kustomize => {
                cluster.kubectl.stdout(["apply", "-k", &overlay(cluster)?]).await?;
            }
        }
        rolled_out(cluster).await?;
        // The Service's rules follow the readiness of its pods by a moment.
        let example = "--filename=manifests/examples/policy.yaml";
        let dry_run = || cluster.kubectl.stdout(["create", "--dry-run=server", example]);
        eventually("admission to answer", dry_run).await.map(drop)
    }

    /// Undoes `install`, and returns when KIMO's namespace is gone. The CRDs stay.
    pub(crate) async fn uninstall(self, cluster: &Cluster) -> Result<()> {
        let what = match self {
            Self::Helm => {
                cluster.helm(&["uninstall", "kimo", "--wait", TIMEOUT]).await?;
                ["namespace", SYSTEM]
            }
            Self::Manifest => ["-f", &manifest(cluster)?],
            Self::Kustomize => {
                // The refusal makes kubectl fail, and skip its wait.
                let output = cluster.kubectl.run(["delete", "-k", &overlay(cluster)?]).await?;
                ensure!(output.stderr.contains("this CRD is kept"), "{output:?}");
                ["--ignore-not-found", &format!("namespace/{SYSTEM}")]
            }
        };
        cluster.kubectl.stdout(["delete", what[0], what[1], TIMEOUT]).await.map(drop)
    }
}

/// Runs `helm install` or `helm upgrade`, with the REST API and the ways to instances turned on.
pub(crate) async fn helm_release(cluster: &Cluster, verb: &str, more: &[&str]) -> Result<()> {
    let values = format!(
        "--set=image.repository={},image.tag={},\
         api.enabled=true,api.existingSecret=api-key,api.namespace={ARENA},\
         network.nodeAddress={},{}",
        cluster.images.repository(),
        cluster.images.tag,
        cluster.node_address().await?,
        ingress::values(),
    );
    let args = [verb, "kimo", "manifests/chart", &values, "--wait", TIMEOUT];
    cluster.helm(&[&args, more].concat()).await
}

/// Makes a change that replaces all of KIMO's pods, and returns when the last old one is gone.
pub(crate) async fn replacing_pods<T>(
    cluster: &Cluster,
    change: impl Future<Output = Result<T>>,
) -> Result<()> {
    let old = pod_names(cluster).await?;
    change.await?;
    rolled_out(cluster).await?;
    eventually("the old pods to go", || async {
        let now = pod_names(cluster).await?;
        ensure!(now.is_disjoint(&old) && now.len() == old.len(), "{old:?} became {now:?}");
        Ok(())
    })
    .await
}

pub(crate) async fn doctor(cluster: &Cluster) -> Result<()> {
    let output = cluster.kubectl.run(["kimo", "doctor", "-n", ARENA, "-o", "json"]).await?;
    let report: Value = serde_json::from_str(&output.stdout).context(output.stderr)?;
    let checks = report["checks"].as_array().context("there are no checks")?;
    let passed = !checks.is_empty() && checks.iter().all(|check| check["result"] == "ok");
    ensure!(output.code == 0 && passed, "{report:#}");
    Ok(())
}

/// Waits for KIMO's Deployments. None of their containers may have crashed on the way.
async fn rolled_out(cluster: &Cluster) -> Result<()> {
    cluster.kubectl(SYSTEM, &["rollout", "status", "deployment", TIMEOUT]).await?;
    for pod in cluster.pods(SYSTEM, "").await? {
        let name = pod.name_any();
        let containers = pod.status.and_then(|it| it.container_statuses).unwrap_or_default();
        ensure!(containers.iter().all(|it| it.restart_count == 0), "{name} has restarted");
    }
    Ok(())
}

async fn pod_names(cluster: &Cluster) -> Result<HashSet<String>> {
    Ok(cluster.pods(SYSTEM, "").await?.iter().map(ResourceExt::name_any).collect())
}

/// The path of a copy of `install.yaml` that names the image under test.
fn manifest(cluster: &Cluster) -> Result<String> {
    let text = fs::read_to_string(workspace::root().join("manifests/install.yaml"))?;
    let path = cluster.scratch.join("install.yaml");
    fs::write(&path, text.replace(&Images::named(None).kimo(), &cluster.images.kimo()))?;
    Ok(path.display().to_string())
}

/// The path of a kustomization that builds on KIMO's and names the image under test.
fn overlay(cluster: &Cluster) -> Result<String> {
    let folder = cluster.scratch.join("overlay");
    if !folder.exists() {
        fs::create_dir(&folder)?;
        // Kustomize takes no absolute path for a base.
        symlink(workspace::root().join("manifests"), folder.join("base"))?;
        let image = json!({
            "name": Images::named(None).repository(),
            "newName": cluster.images.repository(),
            "newTag": cluster.images.tag,
        });
        let kustomization = json!({"resources": ["base"], "images": [image]});
        fs::write(folder.join("kustomization.yaml"), kustomization.to_string())?;
    }
    Ok(folder.display().to_string())
}
