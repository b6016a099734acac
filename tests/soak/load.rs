//! Callers that launch, extend and stop instances, and note what they were told.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Result;
use fastrand::Rng;
use kimo_client::{Client, Effect, Error};
use kimo_core::ChallengeInstance;
use kimo_core::extension::Change;
use kimo_core::operations::Launch;
use kimo_core::time::Time;
use kube::ResourceExt;
use tokio::task::JoinSet;
use tokio::time::sleep;

use crate::{CAP, NAMESPACE, TEMPLATE};

/// More than there are slots, so that some always wait.
const CALLERS: usize = CAP * 2;

/// What callers did to one instance.
#[derive(Clone, Default)]
pub(crate) struct Deeds {
    /// The deadline that each accepted extension promised.
    pub(crate) promised: Vec<Time>,
    /// Extensions that may or may not have been made.
    pub(crate) in_doubt: usize,
    pub(crate) was_stopped: bool,
}

/// Callers at work, each of which returns what it did to each object.
pub(crate) struct Load<D> {
    pub(crate) is_over: Arc<AtomicBool>,
    pub(crate) callers: JoinSet<BTreeMap<String, D>>,
}

pub(crate) fn start(config: kube::Config, mut random: Rng) -> Result<Load<Deeds>> {
    let client = Client::new(config)?.within(Duration::from_secs(20));
    let mut load = Load::new();
    for number in 0..CALLERS {
        let caller = Caller {
            client: client.clone(),
            random: random.fork(),
            is_over: Arc::clone(&load.is_over),
        };
        load.callers.spawn(caller.run(number));
    }
    Ok(load)
}

impl<D: 'static> Load<D> {
    pub(crate) fn new() -> Self {
        Self { is_over: Arc::default(), callers: JoinSet::new() }
    }

    /// Lets the calls under way end, and returns all deeds by the name of the object.
    pub(crate) async fn finish(mut self) -> Result<BTreeMap<String, D>> {
        self.is_over.store(true, Ordering::Relaxed);
        let mut all = BTreeMap::new();
        while let Some(deeds) = self.callers.join_next().await {
            all.extend(deeds?);
        }
        Ok(all)
    }
}

struct Caller {
    client: Client,
    random: Rng,
    is_over: Arc<AtomicBool>,
}

impl Caller {
    async fn run(mut self, number: usize) -> BTreeMap<String, Deeds> {
        let mut all = BTreeMap::new();
        for team in (0..).map(|count| format!("team{number}x{count}")) {
            if !self.pause(500).await {
                break;
            }
            if let Ok(reply) =
                self.client.launch(NAMESPACE, TEMPLATE, &Launch::for_team(team)).await
            {
                all.insert(reply.value.name_any(), self.play(&reply.value).await);
            }
        }
        all
    }

    /// Extends the instance a few times, by so little that many requests come close to its deadline.
    async fn play(&mut self, instance: &ChallengeInstance) -> Deeds {
        let (mut deeds, extensions) = (Deeds::default(), self.random.usize(1..=4));
        while deeds.promised.len() < extensions && self.pause(6000).await {
            let change = Change::By(format!("{}s", self.random.u8(2..=4)));
            match self.client.move_deadline(NAMESPACE, &instance.name_any(), change).await {
                Ok(reply) => deeds.promised.extend(reply.value.to),
                Err(Error::OutcomeUnknown(_)) => deeds.in_doubt += 1,
                // A retry finds no receipt on an instance that has gone since its first try.
                Err(error) if error.code() == "not_found" => {
                    return Deeds { in_doubt: deeds.in_doubt + 1, ..deeds };
                }
                Err(error) if error.code() == "instance_expired" => return deeds,
                Err(_) => {}
            }
        }
        deeds.was_stopped = self.random.u8(..4) == 0;
        if deeds.was_stopped {
            let _ = self.client.stop(instance, Effect::Store).await;
        }
        deeds
    }

    /// Returns whether to go on.
    async fn pause(&mut self, most_millis: u64) -> bool {
        sleep(Duration::from_millis(self.random.u64(..most_millis))).await;
        !self.is_over.load(Ordering::Relaxed)
    }
}
