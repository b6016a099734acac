//! Callers that create marked ConfigMaps, extend them close to their deadlines, and note what they
//! were told.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Result;
use chrono::{TimeDelta, Utc};
use fastrand::Rng;
use k8s_openapi::api::core::v1::ConfigMap;
use kimo_core::extension::{Change, Request};
use kimo_core::keys::{LIFETIME_ANNOTATION, REQUEST_ANNOTATION, TTL_MARK};
use kimo_core::marks::Life;
use kimo_core::time::Time;
use kube::api::{Patch, PatchParams, PostParams};
use kube::{Api, Client, ResourceExt};
use serde_json::json;
use tokio::time::{sleep, timeout};

use crate::load::Load;
use crate::{MARKED_LABEL, MARKED_PREFIX, NAMESPACE};

const CALLERS: usize = 6;
/// Shorter than the silence of the watches, so that a controller acts on deadlines that have moved.
const TTL: &str = "4s";
const CALL_TIMEOUT: Duration = Duration::from_secs(3);
const RETRY_INTERVAL: Duration = Duration::from_millis(300);

/// What callers asked for one ConfigMap.
#[derive(Clone, Default)]
pub(crate) struct Deeds {
    /// The deadline that each acknowledged extension promised.
    pub(crate) promised: Vec<Time>,
    /// Whether one more may have been made, whose reply was lost.
    pub(crate) has_one_in_doubt: bool,
}

pub(crate) fn start(config: kube::Config, mut random: Rng) -> Result<Load<Deeds>> {
    let (api, mut load) = (Api::namespaced(Client::try_from(config)?, NAMESPACE), Load::new());
    for number in 0..CALLERS {
        let caller =
            Caller { api: api.clone(), random: random.fork(), is_over: Arc::clone(&load.is_over) };
        load.callers.spawn(caller.run(number));
    }
    Ok(load)
}

struct Caller {
    api: Api<ConfigMap>,
    random: Rng,
    is_over: Arc<AtomicBool>,
}

impl Caller {
    async fn run(mut self, number: usize) -> BTreeMap<String, Deeds> {
        let mut all = BTreeMap::new();
        for name in (0..).map(|count| format!("{MARKED_PREFIX}{number}x{count}")) {
            sleep(RETRY_INTERVAL).await;
            if self.is_over.load(Ordering::Relaxed) {
                break;
            }
            if let Some(deadline) = self.create(&name).await {
                let deeds = self.play(&name, deadline).await;
                all.insert(name, deeds);
            }
        }
        all
    }

    /// Returns the deadline. It does not retry, as that could use a name twice.
    async fn create(&self, name: &str) -> Option<Time> {
        let mut object = ConfigMap::default();
        object.metadata.name = Some(name.to_owned());
        object.labels_mut().insert(MARKED_LABEL.to_owned(), "true".to_owned());
        object.annotations_mut().insert(TTL_MARK.to_owned(), TTL.to_owned());
        let reply = timeout(CALL_TIMEOUT, self.api.create(&PostParams::default(), &object)).await;
        deadline_of(&reply.ok()?.ok()?)
    }

    async fn play(&mut self, name: &str, mut deadline: Time) -> Deeds {
        let mut deeds = Deeds::default();
        for number in 0..self.random.usize(1..=4) {
            // Half of the requests race the deletion, and the others come early enough to survive a retry.
            let offset = if self.random.bool() { -100..50 } else { -1500..-100 };
            let moment = deadline + TimeDelta::milliseconds(self.random.i64(offset));
            sleep((moment - Utc::now()).to_std().unwrap_or_default()).await;
            let change = Change::By(format!("{}s", self.random.u8(2..=4)));
            let request = Request::new(format!("{name}-{number}"), change);
            let Some(promised) = self.extend(name, &request, &mut deeds).await else { break };
            deadline = promised;
        }
        deeds
    }

    /// Sends one request until it is acknowledged, the ConfigMap is gone or the run is over.
    async fn extend(&self, name: &str, request: &Request, deeds: &mut Deeds) -> Option<Time> {
        let annotations = json!({REQUEST_ANNOTATION: request.to_annotation()});
        let patch = Patch::Merge(json!({"metadata": {"annotations": annotations}}));
        while !self.is_over.load(Ordering::Relaxed) {
            match timeout(CALL_TIMEOUT, self.api.patch(name, &PatchParams::default(), &patch)).await
            {
                Ok(Ok(object)) => {
                    let promised = deadline_of(&object)?;
                    deeds.promised.push(promised);
                    deeds.has_one_in_doubt = false;
                    return Some(promised);
                }
                Ok(Err(kube::Error::Api(status))) if status.code == 404 => break,
                _ => deeds.has_one_in_doubt = true,
            }
            sleep(RETRY_INTERVAL).await;
        }
        None
    }
}

fn deadline_of(object: &ConfigMap) -> Option<Time> {
    serde_json::from_str::<Life>(object.annotations().get(LIFETIME_ANNOTATION)?).ok()?.deadline
}
