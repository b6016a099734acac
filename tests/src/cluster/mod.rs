//! KIMO, installed on a local control plane.

mod admission;
mod replicas;
mod rest_api;
mod rival;

use std::fs;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use admission::Admission;
pub use replicas::{Balancer, Replica};
pub use rest_api::RestApi;
pub use rival::Rival;

use crate::daemon::Probe;
use crate::kubelet::Kubelet;
use crate::port::Port;
use crate::{ControlPlane, Daemon, workspace};

pub(crate) const SYSTEM_NAMESPACE: &str = "kimo-system";

/// A control plane with KIMO installed from `manifests/` and ready. Dropping it stops everything.
///
/// With no node to run KIMO's Deployments, its servers are processes here. Each acts as its own
/// service account, so a right that `install.yaml` lacks is lacking here too.
pub struct Cluster {
    // Fields drop in order: the control plane goes last.
    _kubelet: Kubelet,
    controller: Daemon,
    webhook: Daemon,
    admission: Admission,
    ports: Ports,
    has_expiry: bool,
    control_plane: ControlPlane,
}

struct Ports {
    admission: Port,
    webhook_admin: Port,
    controller_admin: Port,
}

impl Cluster {
    /// The kinds in `expiry.yaml`. The last is for a CRD that a test installs.
    pub const EXPIRY_KINDS: &str =
        "namespaces,configmaps,deployments.apps,replicasets.apps,previews.example.org";

    /// Builds KIMO, starts a control plane and installs the one on the other.
    pub async fn start() -> Result<Self> {
        Self::install(false).await
    }

    /// Like [`Self::start`], with [`Self::EXPIRY_KINDS`] turned on.
    pub async fn start_with_expiry() -> Result<Self> {
        let cluster = Self::install(true).await?;
        let kubectl = cluster.control_plane.kubectl();
        let probe = json!({
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": "admission-probe", "annotations": {"kimo.io/ttl": "1h"}},
        });
        let accepts_marks = || async {
            let dry_run = ["create", "--dry-run=server", "--output=json", "--filename=-"];
            let reply = kubectl.clone().stdin(probe.to_string()).stdout(dry_run).await?;
            ensure!(reply.contains("kimo.io/lifetime"), "a mark still gets no lifetime");
            Ok(())
        };
        cluster.webhook.wait_for("marks to be accepted", accepts_marks).await?;
        Ok(cluster)
    }

    async fn install(has_expiry: bool) -> Result<Self> {
        workspace::program("kimo-controller").await?;
        let control_plane = ControlPlane::start(&workspace::root().join("manifests/crds")).await?;
        let credentials = control_plane.credentials();
        let ports = Ports {
            admission: Port::claim()?,
            webhook_admin: Port::claim()?,
            controller_admin: Port::claim()?,
        };

        let mut objects = install_manifest().context("cannot read manifests/install.yaml")?;
        if has_expiry {
            objects.retain(|one| {
                !one["kind"].as_str().is_some_and(|it| it.ends_with("WebhookConfiguration"))
            });
            objects.extend(serde_saphyr::from_str_multiple::<Value, Vec<_>>(include_str!(
                "expiry.yaml"
            ))?);
        }
        let admission = Admission::take_from(&mut objects, &ports.admission, &credentials.ca_pem)?;
        control_plane.kubectl().apply(&objects).await.context("cannot apply install.yaml")?;

        let webhook = server(&control_plane, "kimo-webhook", &ports.webhook_admin)
            .await?
            .expiring(has_expiry)
            .flag("listen", ports.admission.to_string())
            .flag("tls-cert", &credentials.tls_cert)
            .flag("tls-key", &credentials.tls_key)
            .probe(Probe::Listening(ports.admission.address()));
        // Nothing routes to these, but templates with public ports can be launched.
        let controller = server(&control_plane, "kimo-controller", &ports.controller_admin)
            .await?
            .expiring(has_expiry)
            .flag("domain", "ctf.example.org")
            .flag("node-address", "nodes.example.org");
        tokio::try_join!(webhook.start(), controller.start())?;
        admission.register(&control_plane, &webhook).await?;

        let kubelet = Kubelet::start(&control_plane)?;
        Ok(Self {
            _kubelet: kubelet,
            controller,
            webhook,
            admission,
            ports,
            has_expiry,
            control_plane,
        })
    }

    /// The Kubernetes underneath: clients, `kubectl`, accounts and the record of writes.
    pub fn control_plane(&self) -> &ControlPlane {
        &self.control_plane
    }

    /// The `kimo-controller` process.
    pub fn controller(&self) -> &Daemon {
        &self.controller
    }

    /// The `kimo-webhook` process.
    pub fn webhook(&self) -> &Daemon {
        &self.webhook
    }

    /// Where the controller serves `/healthz`, `/readyz` and `/metrics`.
    pub fn controller_admin_url(&self) -> String {
        format!("http://{}", self.ports.controller_admin)
    }

    /// Where the webhook serves `/healthz`, `/readyz` and `/metrics`.
    pub fn webhook_admin_url(&self) -> String {
        format!("http://{}", self.ports.webhook_admin)
    }

    /// Deletes both webhook configurations, and waits until objects get in unchecked.
    pub async fn remove_admission(&self) -> Result<()> {
        self.admission.unregister(&self.control_plane).await
    }

    /// Points both webhook configurations at a server that allows everything, and waits for the effect.
    pub async fn redirect_admission(&self, client_config: &Value) -> Result<()> {
        self.admission.redirect(&self.control_plane, client_config).await
    }

    /// Puts both webhook configurations back, and waits until they are in force.
    pub async fn restore_admission(&self) -> Result<()> {
        self.admission.register(&self.control_plane, &self.webhook).await
    }
}

impl Daemon {
    fn expiring(self, has_expiry: bool) -> Self {
        if has_expiry { self.flag("expiry-kinds", Cluster::EXPIRY_KINDS) } else { self }
    }
}

/// All of `install.yaml` and `api.yaml` but what is about pods: the stand-in kubelet would only pretend to run them.
fn install_manifest() -> Result<Vec<Value>> {
    let read = |name| fs::read_to_string(workspace::root().join("manifests").join(name));
    let text = read("install.yaml")? + &read("api.yaml")?;
    let mut objects: Vec<Value> = serde_saphyr::from_str_multiple(&text)?;
    objects.retain(|one| one["kind"] != "Deployment" && one["kind"] != "PodDisruptionBudget");
    Ok(objects)
}

/// One of KIMO's servers, under the service account of the same name.
async fn server(control_plane: &ControlPlane, name: &str, admin: &Port) -> Result<Daemon> {
    Ok(Daemon::new(&workspace::program(name).await?, control_plane.state())
        .env("KUBECONFIG", control_plane.kubeconfig_of(SYSTEM_NAMESPACE, name).await?)
        .flag("admin-listen", admin.to_string())
        .probe(Probe::Http(format!("http://{admin}/readyz"))))
}
