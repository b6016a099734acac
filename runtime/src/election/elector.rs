//! Which of several controllers leads, decided by one Lease.
//!
//! No clocks are compared. A leader writes for [`RENEW_DEADLINE`] from when it last began a renewal that
//! succeeded. A rival waits for the longer [`LEASE_DURATION`] from when it first saw the Lease as it is now.

use std::time::Duration;

use chrono::Utc;
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use kimo_core::names::{CONTROLLER_LEASE, FIELD_MANAGER};
use kimo_core::time;
use kube::api::{ObjectMeta, PostParams};
use kube::{Api, Client, ResourceExt};
use tokio::time::{Instant, sleep};

use super::guard::LeaseGuard;
use crate::process;
use crate::retry::{CallError, call};

const LEASE_DURATION: Duration = Duration::from_secs(15);
/// What is left of [`LEASE_DURATION`] is for the writes under way to land.
const RENEW_DEADLINE: Duration = Duration::from_secs(10);
const RENEW_INTERVAL: Duration = Duration::from_secs(2);
/// How often a standby looks, and a failed renewal is tried again. It bounds a clean handover.
const RETRY_INTERVAL: Duration = Duration::from_millis(250);
/// Short enough for a second try, on a new connection, within the renew deadline.
const CALL_TIMEOUT: Duration = Duration::from_secs(4);

pub(super) struct Elector {
    leases: Api<Lease>,
    identity: String,
    /// The Lease as it was last seen, and since when it has been so. `None` before the first look.
    seen: Option<(Option<Lease>, Instant)>,
    has_seen_lease: bool,
    is_failing: bool,
}

impl Elector {
    pub(super) fn new(client: &Client, identity: String) -> Self {
        let leases = Api::namespaced(client.clone(), &process::system_namespace());
        Self { leases, identity, seen: None, has_seen_lease: false, is_failing: false }
    }

    /// Returns once nobody may send a write: the Lease is free, or its holder has missed the renew
    /// deadline. `on_standby` is called whenever another is seen to lead.
    pub(super) async fn wait_for_lapse(&mut self, on_standby: impl Fn()) {
        loop {
            let outcome = self.look().await;
            if self.logged(outcome).is_some() {
                if self.time_until_free() <= LEASE_DURATION.saturating_sub(RENEW_DEADLINE) {
                    return;
                }
                on_standby();
            }
            sleep(RETRY_INTERVAL).await;
        }
    }

    /// Takes the Lease as soon as it is free, and has `guard` begin. Returns false if the Lease has
    /// changed since [`Self::wait_for_lapse`], as someone may then have written again.
    pub(super) async fn acquire(&mut self, guard: &LeaseGuard) -> bool {
        let lapsed = self.lease().cloned();
        loop {
            let mut pause = self.time_until_free().min(RETRY_INTERVAL);
            if pause.is_zero() {
                let (began, outcome) = (Instant::now(), self.take().await);
                // A lost race is no fault, and the next look shows the winner.
                let is_lost = matches!(&outcome, Err(CallError::Refused(it)) if it.code == 409);
                if !is_lost && self.logged(outcome).is_some() {
                    guard.begin(began + RENEW_DEADLINE);
                    return true;
                }
                pause = RETRY_INTERVAL;
            }
            sleep(pause).await;
            if let Err(error) = self.look().await {
                self.logged::<()>(Err(error));
            }
            if self.lease() != lapsed.as_ref() {
                return false;
            }
        }
    }

    /// Prolongs `guard` while it can, and returns once another controller has taken the Lease.
    ///
    /// A guard that has lapsed holds again if nobody did, so an outage of the API server costs no restart.
    pub(super) async fn keep_renewing(&mut self, guard: &LeaseGuard) {
        let mut gap = RENEW_INTERVAL;
        loop {
            sleep(gap).await;
            let began = Instant::now();
            let outcome = self.renew(guard).await;
            gap = match self.logged(outcome) {
                Some(true) => {
                    guard.prolong(began + RENEW_DEADLINE);
                    RENEW_INTERVAL
                }
                Some(false) => return guard.prolong(began),
                None => RETRY_INTERVAL,
            };
        }
    }

    /// Gives the Lease up, if it is this controller's. Nothing may be written from here on.
    pub(super) async fn resign(&mut self) {
        let resigning = async {
            // A renewal may have been cut off before its reply.
            self.look().await?;
            let Some(mut lease) = self.own().cloned() else { return Ok(()) };
            lease.spec.get_or_insert_default().holder_identity = None;
            self.write(lease).await
        };
        let outcome = resigning.await;
        self.logged(outcome);
    }

    /// How long the Lease must still stay as it was last seen, before this controller may take it.
    fn time_until_free(&self) -> Duration {
        let Some((lease, since)) = &self.seen else { return LEASE_DURATION };
        let is_free = match lease.as_ref().map(holder) {
            // Whoever held a Lease that was deleted may not know yet.
            None => !self.has_seen_lease,
            Some(holder) => holder.is_none_or(|holder| holder == self.identity),
        };
        let length =
            if is_free { Duration::ZERO } else { lease.as_ref().map_or(LEASE_DURATION, duration) };
        length.saturating_sub(since.elapsed())
    }

    async fn take(&mut self) -> Result<(), CallError> {
        let mut lease = self.lease().cloned().unwrap_or_default();
        let transitions = lease.spec.and_then(|spec| spec.lease_transitions);
        lease.spec = Some(LeaseSpec {
            holder_identity: Some(self.identity.clone()),
            acquire_time: Some(time::to_kubernetes(Utc::now())),
            lease_duration_seconds: LEASE_DURATION.as_secs().try_into().ok(),
            lease_transitions: Some(transitions.map_or(0, |count| count.wrapping_add(1))),
            ..LeaseSpec::default()
        });
        self.write(lease).await
    }

    /// Returns whether the Lease is still this controller's.
    async fn renew(&mut self, guard: &LeaseGuard) -> Result<bool, CallError> {
        let Some(mut own) = self.own().cloned() else { return Ok(false) };
        match self.write(own.clone()).await {
            Err(error) if error.is_outdated() => {}
            outcome => return outcome.map(|()| true),
        }
        // The version also moves with a renewal whose reply was lost, and with an edit by hand.
        match call(CALL_TIMEOUT, self.leases.get_opt(CONTROLLER_LEASE)).await? {
            Some(found) if holder(&found) == Some(&self.identity) => own = found,
            None if guard.holds() => own.metadata = ObjectMeta::default(),
            _ => return Ok(false),
        }
        self.write(own).await.map(|()| true)
    }

    async fn look(&mut self) -> Result<(), CallError> {
        let found = call(CALL_TIMEOUT, self.leases.get_opt(CONTROLLER_LEASE)).await?;
        self.has_seen_lease |= found.is_some();
        if self.seen.as_ref().is_none_or(|(seen, _)| *seen != found) {
            self.seen = Some((found, Instant::now()));
        }
        Ok(())
    }

    /// Replaces the version that `lease` names, or creates it if it names none.
    async fn write(&mut self, mut lease: Lease) -> Result<(), CallError> {
        lease.metadata.name = Some(CONTROLLER_LEASE.to_owned());
        lease.spec.get_or_insert_default().renew_time = Some(time::to_kubernetes(Utc::now()));
        let params = PostParams { field_manager: Some(FIELD_MANAGER.to_owned()), dry_run: false };
        let written = match lease.resource_version() {
            Some(_) => {
                call(CALL_TIMEOUT, self.leases.replace(CONTROLLER_LEASE, &params, &lease)).await
            }
            None => call(CALL_TIMEOUT, self.leases.create(&params, &lease)).await,
        };
        self.seen = Some((Some(written?), Instant::now()));
        self.has_seen_lease = true;
        Ok(())
    }

    fn lease(&self) -> Option<&Lease> {
        self.seen.as_ref()?.0.as_ref()
    }

    fn own(&self) -> Option<&Lease> {
        self.lease().filter(|lease| holder(lease) == Some(&self.identity))
    }

    /// Logs the first of a run of failures.
    fn logged<T>(&mut self, outcome: Result<T, CallError>) -> Option<T> {
        if let Err(error) = &outcome
            && !self.is_failing
        {
            tracing::warn!(%error, "cannot read or write the Lease; trying again");
        }
        self.is_failing = outcome.is_err();
        outcome.ok()
    }
}

fn holder(lease: &Lease) -> Option<&str> {
    lease.spec.as_ref()?.holder_identity.as_deref().filter(|holder| !holder.is_empty())
}

/// The holder's own figure, which another version may have chosen.
fn duration(lease: &Lease) -> Duration {
    let seconds = lease.spec.as_ref().and_then(|spec| spec.lease_duration_seconds);
    seconds.and_then(|seconds| seconds.try_into().ok()).map_or(LEASE_DURATION, Duration::from_secs)
}
