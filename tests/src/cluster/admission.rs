//! Points the API server at a webhook on loopback.
//!
//! The API server learns of a configuration some time after storing it, and reports that nowhere.
//! So each change is followed by dry runs, until one shows its effect.

use anyhow::{Context, Result, bail, ensure};
use k8s_openapi::ByteString;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, PostParams};
use kube::{Api, Client, ResourceExt};
use serde_json::{Value, json};

use crate::port::Port;
use crate::{ControlPlane, Daemon, poll};

const GOOD_TTL: &str = "1h";
const BAD_TTL: &str = "soon";

/// KIMO's two webhook configurations.
pub(super) struct Admission {
    mutating: Value,
    validating: Value,
}

impl Admission {
    /// Takes the configurations out of a manifest, and redirects them to `port`.
    pub(super) fn take_from(objects: &mut Vec<Value>, port: &Port, ca_pem: &str) -> Result<Self> {
        let mut take = |kind: &str| {
            let index = objects.iter().position(|object| object["kind"] == kind);
            let mut object = objects.remove(index.context("it is missing")?);
            for hook in object["webhooks"].as_array_mut().context("it has no webhooks")? {
                let path = hook["clientConfig"]["service"]["path"].as_str().unwrap_or_default();
                let url = format!("https://{port}{path}");
                hook["clientConfig"] = json!({"url": url, "caBundle": ByteString(ca_pem.into())});
            }
            anyhow::Ok(object)
        };
        let mut take = |kind| take(kind).with_context(|| format!("the {kind} of install.yaml"));
        Ok(Self {
            mutating: take("MutatingWebhookConfiguration")?,
            validating: take("ValidatingWebhookConfiguration")?,
        })
    }

    pub(super) async fn register(&self, plane: &ControlPlane, webhook: &Daemon) -> Result<()> {
        let client = plane.client()?;
        // One at a time, since a refusal could come from either.
        plane.kubectl().apply(std::slice::from_ref(&self.validating)).await?;
        let refuses = || async {
            match dry_run(&client, BAD_TTL).await {
                Err(kube::Error::Api(status)) if status.message.contains("invalid_ttl") => Ok(()),
                Err(error) => Err(error.into()),
                Ok(_) => bail!("an instance with a bad TTL is still accepted"),
            }
        };
        webhook.wait_for("validation", refuses).await?;

        plane.kubectl().apply(std::slice::from_ref(&self.mutating)).await?;
        let stamps = || async {
            let instance = dry_run(&client, GOOD_TTL).await?;
            ensure!(!instance.labels().is_empty(), "an instance still gets no labels");
            Ok(())
        };
        webhook.wait_for("mutation", stamps).await
    }

    pub(super) async fn unregister(&self, plane: &ControlPlane) -> Result<()> {
        let both = format!("{}\n{}", self.mutating, self.validating);
        plane.kubectl().stdin(both).stdout(["delete", "--filename=-"]).await?;
        wait_until_unchecked(plane).await
    }

    pub(super) async fn redirect(&self, plane: &ControlPlane, client_config: &Value) -> Result<()> {
        let mut both = [self.mutating.clone(), self.validating.clone()];
        for hook in both.iter_mut().filter_map(|it| it["webhooks"].as_array_mut()).flatten() {
            hook["clientConfig"] = client_config.clone();
        }
        plane.kubectl().apply(&both).await?;
        wait_until_unchecked(plane).await
    }
}

async fn wait_until_unchecked(plane: &ControlPlane) -> Result<()> {
    let client = plane.client()?;
    let unchecked = || async {
        dry_run(&client, BAD_TTL).await?;
        let instance = dry_run(&client, GOOD_TTL).await?;
        ensure!(instance.labels().is_empty(), "an instance still gets labels");
        Ok(())
    };
    poll::until("admission to stop", unchecked).await
}

async fn dry_run(client: &Client, ttl: &str) -> kube::Result<DynamicObject> {
    let kind = GroupVersionKind::gvk("kimo.kimo.io", "v1alpha1", "ChallengeInstance");
    let resource = ApiResource::from_gvk(&kind);
    let spec = json!({"templateRef": "probe", "team": "probe", "ttlOverride": ttl});
    let instance = DynamicObject::new("admission-probe", &resource).data(json!({"spec": spec}));
    let options = PostParams { dry_run: true, ..PostParams::default() };
    Api::namespaced_with(client.clone(), "default", &resource).create(&options, &instance).await
}
