//! One replica's part: observe, decide, apply, and serve what has been agreed on.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use chrono::Utc;
use futures::StreamExt;
use kimo_core::time::Time;
use kube::Client;

use super::Lifetime;
use super::identity::Identity;
use super::plan::{Observation, Step, plan};
use super::store::Store;
use crate::tls::CertResolver;

/// The client has no read timeout of its own.
const PASS_LIMIT: Duration = Duration::from_secs(15);
const RETRY: Duration = Duration::from_secs(1);
/// Keeps a fight with another writer of the `caBundle` from flooding the API server.
const PAUSE: Duration = Duration::from_millis(50);
/// More than healing takes, even when every other write is lost to a replica.
const MAX_STEPS: usize = 16;

pub(crate) struct CertRotator {
    store: Store,
    lifetime: Lifetime,
    resolver: CertResolver,
    served: Option<Identity>,
    /// Until when `served` is sure to be accepted, going by the last reading.
    accepted_until: Option<Time>,
}

impl CertRotator {
    pub(crate) fn new(client: &Client, lifetime: Lifetime, resolver: &CertResolver) -> Self {
        let store = Store::new(client, kimo_runtime::system_namespace());
        Self { store, lifetime, resolver: resolver.clone(), served: None, accepted_until: None }
    }

    pub(crate) async fn run(mut self) {
        let mut changes = self.store.changes().ready_chunks(64);
        let mut last_error = None;
        loop {
            let pass = tokio::time::timeout(PASS_LIMIT, self.converge()).await;
            let pass = pass.context("the API server does not answer").flatten();
            // Only after the pass, so that a bundle that is put right at once costs no endpoint.
            self.resolver.set_trusted(self.accepted_until.is_some_and(|end| Utc::now() < end));

            let error = pass.as_ref().err().map(|error| format!("{error:#}"));
            if let Some(error) = error.as_ref().filter(|_| error != last_error) {
                tracing::warn!("cannot keep the certificate, and will try again: {error}");
            }
            last_error = error;

            // A watch can go silent, so the wait is short even when nothing is due.
            let rest = |until: Time| (until - Utc::now()).min(self.lifetime.settling()).to_std();
            let rest = pass.map_or(RETRY, |until| rest(until).unwrap_or_default());
            tokio::time::sleep(PAUSE).await;
            let _ = tokio::time::timeout(rest, changes.next()).await;
        }
    }

    /// Takes steps until none is left, and returns when the next is due.
    async fn converge(&mut self) -> Result<Time> {
        for _ in 0..MAX_STEPS {
            let (snapshot, seen) = self.store.read().await?;
            let now = Utc::now();
            self.take_up(&seen, now);
            let (reason, record) = match plan(&seen, self.lifetime, now) {
                Step::Wait(until) => return Ok(until),
                Step::Publish(bundle) => {
                    self.store.publish(&snapshot, bundle).await?;
                    continue;
                }
                Step::Store(reason, record) => (reason, record),
                Step::Issue(reason, mut record) => {
                    let validity = self.lifetime.starting(now);
                    record.next = Some(Identity::issue(&seen.callers.names, &validity)?);
                    (reason, record)
                }
            };
            if self.store.write(snapshot, &record).await? {
                tracing::info!(?reason, "updated the certificates' Secret");
            }
        }
        bail!("something else keeps changing the Secret or the caBundle")
    }

    fn take_up(&mut self, seen: &Observation, now: Time) {
        if let Some(identity) = seen.servable(now)
            && self.served.as_ref().is_none_or(|served| served.chain_pem != identity.chain_pem)
        {
            self.resolver.present(&identity.pair);
            self.served = Some(identity.clone());
        }
        // A replica that is cut off for longer may have missed a whole rotation.
        let horizon = now + self.lifetime.lingering();
        let accepted = self.served.as_ref().filter(|served| seen.callers.accept(served, now));
        self.accepted_until = accepted.map(|served| horizon.min(*served.pair.validity.end()));
    }
}
