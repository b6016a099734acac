//! `doctor --live`: running the pods that `diagnosis::live` describes, and removing them again.

use std::hash::{BuildHasher, RandomState};
use std::ops::ControlFlow;
use std::time::Duration;

use chrono::TimeDelta;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::Pod;
use kimo_client::{Client, Error};
use kimo_core::defaults::CONTAINER_NAME;
use kimo_core::time::Time;
use kimo_core::{ChallengeInstance, ChallengeTemplate, Code};
use kube::{Resource, ResourceExt};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout};

use crate::console;
use crate::diagnosis::live::{self, Image};
use crate::diagnosis::{Finding, rbac};

/// For each pod to start, which may take a new node, and again for it to report.
const POD_TIMEOUT: Duration = Duration::from_mins(2);
/// After this long, the controller deletes whatever this program has left.
const LIFETIME: TimeDelta = TimeDelta::minutes(7);
const POLL_INTERVAL: Duration = Duration::from_secs(1);

pub(super) struct Trial<'a> {
    pub(super) client: &'a Client,
    /// Where the pods run.
    pub(super) namespace: &'a str,
    /// Where KIMO is installed.
    pub(super) home: &'a str,
    pub(super) now: Time,
}

impl Trial<'_> {
    pub(super) async fn run(&self) -> [Finding; 4] {
        let stem = format!("kimo-doctor-{:08x}", RandomState::new().hash_one(0) >> 32);
        let names = ["server", "intruder"].map(|role| format!("{stem}-{role}"));
        let outcome = tokio::select! {
            outcome = Box::pin(self.probe(&names)) => outcome.map_err(|error| error.to_string()),
            _ = tokio::signal::ctrl_c() => Err("interrupted".to_owned()),
        };
        for name in &names {
            match self.client.delete_object::<ChallengeInstance>(self.namespace, name).await {
                Ok(()) | Err(Error::NotInstalled) => {}
                Err(error) => {
                    console::warn(&[format!(
                        "cannot remove {name}, which ends by itself: {error}"
                    )]);
                }
            }
        }
        outcome.map_or_else(|why| live::not_run(&why), |output| live::judge(&output))
    }

    /// What the three pods have printed.
    async fn probe(&self, [server, intruder]: &[String; 2]) -> Result<String, Error> {
        let image = self.image().await?;
        let checks = live::server_checks();
        let server = self.launch(server, &image, &checks, true).await?;
        let pod: Pod = self.client.object(self.namespace, pod_name(&server)).await?;
        let address = pod.status.and_then(|status| status.pod_ip).unwrap_or_default();
        let endpoint = server.status().endpoint.as_deref().unwrap_or_default();

        let intruder = async {
            let checks = live::intruder_checks(&address);
            let intruder = self.launch(intruder, &image, &checks, false).await?;
            self.output(pod_name(&intruder), checks.len()).await
        };
        let control = async {
            let name = format!("{}-control", server.name_any());
            let checks = live::control_checks(&address, endpoint);
            let pod = live::control(&owned_by(&server, &name), &image, &checks);
            self.client.create_object::<Pod>(self.namespace, &pod).await?;
            self.output(&name, checks.len()).await
        };
        let outputs =
            tokio::try_join!(self.output(pod_name(&server), checks.len()), intruder, control)?;
        Ok(<[String; 3]>::from(outputs).join("\n"))
    }

    async fn image(&self) -> Result<Image, Error> {
        let controller: Deployment = self.client.object(self.home, rbac::ACCOUNT).await?;
        let pod = controller.spec.and_then(|spec| spec.template.spec).unwrap_or_default();
        let name = pod.containers.into_iter().next().and_then(|it| it.image).unwrap_or_default();
        Ok(Image { name, pull_secrets: pod.image_pull_secrets.unwrap_or_default() })
    }

    /// Returns the instance once it has started. It comes before its template, so that it can own that.
    async fn launch(
        &self,
        name: &str,
        image: &Image,
        checks: &[String],
        is_server: bool,
    ) -> Result<ChallengeInstance, Error> {
        let Self { client, namespace, now, .. } = *self;
        let mut last =
            client.create_object(namespace, &live::instance(name, now + LIFETIME)).await?;
        let template = live::template(&owned_by(&last, name), image, checks, is_server);
        client.create_object::<ChallengeTemplate>(namespace, &template).await?;
        let created = last.clone();
        let started = client.follow(&created, |seen| {
            last = seen.clone();
            let is_decided = seen.is_over() || seen.status().started_at.is_some();
            if is_decided { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        timeout(POD_TIMEOUT, started).await.ok().transpose()?;
        if last.status().started_at.is_some() {
            return Ok(last);
        }
        let cause = last.status().message.as_deref().unwrap_or("the controller has not seen it");
        Err(not_started(format!("the instance {name} is {}: {cause}", last.phase())))
    }

    /// The log of a pod, once that has so many lines.
    async fn output(&self, pod: &str, lines: usize) -> Result<String, Error> {
        let deadline = Instant::now() + POD_TIMEOUT;
        loop {
            match self.client.log_so_far(self.namespace, pod, CONTAINER_NAME).await {
                Ok(log) if log.lines().count() >= lines => return Ok(log),
                Err(error @ Error::Forbidden(_)) => return Err(error),
                outcome if Instant::now() >= deadline => {
                    return outcome.and(Err(not_started(format!("the pod {pod} did not report"))));
                }
                _ => sleep(POLL_INTERVAL).await,
            }
        }
    }
}

fn owned_by(instance: &ChallengeInstance, name: &str) -> Value {
    json!({"name": name, "ownerReferences": [instance.owner_ref(&())]})
}

fn pod_name(instance: &ChallengeInstance) -> &str {
    instance.status().pod_name.as_deref().unwrap_or_default()
}

fn not_started(message: String) -> Error {
    Error::Refused { code: Code::NotStarted, message }
}
