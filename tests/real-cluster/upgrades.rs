//! Upgrades and uninstalls lose no instance, and leave nothing in Terminating.

use anyhow::{Result, ensure};
use kimo_core::{ChallengeInstance, Phase};

use crate::availability::under_applies;
use crate::cluster::{ARENA, Cluster};
use crate::gateway;
use crate::installation::{self, Method};
use crate::instances::pod_of;

const SPARE_NAMESPACE: &str = "kimo-suite-spare";

/// An instance that must notice nothing of what is done to KIMO.
pub(crate) struct Witness(ChallengeInstance);

impl Witness {
    const NAME: &str = "witness";

    pub(crate) async fn launch(cluster: &Cluster) -> Result<Self> {
        cluster.launch(Self::NAME, "web").await?;
        Ok(Self(cluster.wait_serving(Self::NAME).await?))
    }

    /// The status holds the pod's name, the start and the deadline.
    async fn is_untouched(&self, cluster: &Cluster) -> Result<()> {
        let (then, now) = (&self.0, cluster.wait_serving(Self::NAME).await?);
        let same = now.metadata.uid == then.metadata.uid && now.status() == then.status();
        ensure!(same && !now.is_deleted(), "{then:?} became {now:?}");
        Ok(())
    }
}

/// It also confines KIMO to two namespaces, moves the webhook to another port and turns to a Gateway.
pub(crate) async fn helm_upgrade(cluster: &Cluster, witness: &Witness) -> Result<()> {
    cluster.create_namespace(SPARE_NAMESPACE).await?;
    let confined = format!("--set=namespaces={{{ARENA},{SPARE_NAMESPACE}}},webhook.port=9443");
    let values = [confined.as_str(), gateway::VALUES, "--set=logFormat=text"];
    let upgrade = installation::helm_release(cluster, "upgrade", &values);
    Box::pin(under_applies(cluster, installation::replacing_pods(cluster, upgrade))).await?;
    let outside = cluster.launch_in("default", "stray", "web").await;
    ensure!(format!("{outside:?}").contains("is not served by KIMO"), "{outside:?}");
    works(cluster, witness).await
}

pub(crate) async fn reapply(cluster: &Cluster, witness: &Witness) -> Result<()> {
    under_applies(cluster, Method::Manifest.install(cluster)).await?;
    works(cluster, witness).await
}

pub(crate) async fn reinstall(
    cluster: &Cluster,
    from: Method,
    to: Method,
    witness: &Witness,
) -> Result<()> {
    cluster.create_namespace(SPARE_NAMESPACE).await?;
    cluster.launch_in(SPARE_NAMESPACE, "abandoned", "web").await?;
    cluster.launch("overdue", "web").await?;
    let overdue = cluster.wait_phase("overdue", Phase::Running).await?;

    from.uninstall(cluster).await?;
    let left = cluster.traces_of_kimo().await?;
    let kept = |name: &String| name.starts_with("customresource") || name.contains(ARENA);
    ensure!(left.iter().all(kept), "the uninstall left {left:?}");
    witness.is_untouched(cluster).await?;

    // With no KIMO about, a namespace of instances can still go, and a deadline can pass.
    let shorten = r#"--patch={"spec": {"ttlOverride": "1s"}}"#;
    cluster
        .kubectl(ARENA, &["patch", "challengeinstance/overdue", "--type=merge", shorten])
        .await?;
    delete_namespace(cluster, SPARE_NAMESPACE).await?;

    to.install(cluster).await?;
    cluster.wait_phase("overdue", Phase::Expired).await?;
    cluster.wait_pod_gone(pod_of(&overdue)?).await?;
    cluster.delete_instance("overdue").await?;
    works(cluster, witness).await
}

/// Uninstalls KIMO and then removes the CRDs, while an instance runs.
pub(crate) async fn remove_everything(cluster: &Cluster) -> Result<()> {
    let witness = cluster.instance(Witness::NAME).await?;
    Method::Kustomize.uninstall(cluster).await?;
    ensure!(!cluster.instance(Witness::NAME).await?.is_deleted(), "the uninstall took an instance");
    for line in [
        "annotate -f manifests/crds kimo.io/allow-deletion=true",
        r#"patch -f manifests/crd-protection.yaml --type=merge -p {"metadata":{"finalizers":null}}"#,
        "delete -f manifests/crds -f manifests/crd-protection.yaml --ignore-not-found",
    ] {
        cluster.kubectl.stdout(line.split(' ')).await?;
    }
    cluster.wait_pod_gone(pod_of(&witness)?).await?;
    delete_namespace(cluster, ARENA).await?;
    let left = cluster.traces_of_kimo().await?;
    ensure!(left.is_empty(), "{left:?} stayed");
    Ok(())
}

/// A new instance is admitted and served, and the old one is as it was.
async fn works(cluster: &Cluster, witness: &Witness) -> Result<()> {
    cluster.launch("newcomer", "web").await?;
    let newcomer = cluster.wait_serving("newcomer").await?;
    installation::doctor(cluster).await?;
    cluster.delete_instance("newcomer").await?;
    cluster.wait_pod_gone(pod_of(&newcomer)?).await?;
    witness.is_untouched(cluster).await
}

async fn delete_namespace(cluster: &Cluster, name: &str) -> Result<()> {
    cluster.kubectl.stdout(["delete", "namespace", name, "--timeout=150s"]).await.map(drop)
}
