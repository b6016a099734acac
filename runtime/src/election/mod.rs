//! Doing work on only one of several replicas at a time.

mod elector;
mod guard;
mod identity;

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

pub use guard::LeaseGuard;
use tokio::runtime::Runtime;
use tokio::time::timeout;

use crate::admin::Admin;
use crate::{connection, process};
use elector::Elector;

/// For each step of a clean stop. The next leader waits for them all.
const STOP_STEP_TIMEOUT: Duration = Duration::from_millis(400);
/// For writes under way, which take this long only on an API server that is in trouble.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(5);

/// The work of one spell as the leader.
///
/// Each session has a runtime of its own. Ending it thus ends every task that it began, and no rush
/// of work can keep the Lease from being renewed.
pub trait LeaderSession: Send + Sync + 'static {
    /// Works until it is cancelled, and returns only if it cannot go on.
    ///
    /// It begins once the last leader may send no more writes, which can be some seconds before
    /// `guard` is [acquired](LeaseGuard::acquired). It is cancelled if that leader comes back.
    fn work(&self, guard: LeaseGuard) -> impl Future<Output = anyhow::Error> + Send;

    /// Makes the last writes of a clean stop. It gets under half a second.
    fn flush(&self) -> impl Future<Output = ()>;

    /// Called once all tasks of the session have ended.
    fn end(&self);
}

/// Stands by, and runs a new session whenever this process leads, until it is asked to stop.
pub async fn run_as_leader<S: LeaderSession>(
    admin: &Admin,
    begin: impl Fn() -> S,
) -> anyhow::Result<()> {
    let identity = identity::identity(admin.address());
    let mut elector = Elector::new(&connection::connect().await?, identity.clone());
    let mut stop = pin!(process::stop_requested());

    let outcome = loop {
        tokio::select! {
            () = elector.wait_for_lapse(|| admin.set_ready(true)) => {}
            stopped = &mut stop => break stopped,
        }
        let guard = LeaseGuard::pending();
        let (runtime, session) = (process::runtime()?, Arc::new(begin()));
        let mut work = runtime.spawn({
            let (session, guard) = (Arc::clone(&session), guard.clone());
            async move { session.work(guard).await }
        });
        let lead = async {
            if elector.acquire(&guard).await {
                tracing::info!(identity, "leading");
                elector.keep_renewing(&guard).await;
            }
        };
        let outcome = tokio::select! {
            () = lead => None,
            failure = &mut work => Some(Err(failure.unwrap_or_else(anyhow::Error::from))),
            stopped = &mut stop => Some(stopped),
        };
        work.abort();
        match (outcome, end(&*session, &guard, runtime).await) {
            (Some(outcome), true) => break outcome,
            // A write could land after the next leader has listed, so the Lease must run out.
            (Some(outcome), false) => return outcome,
            (None, _) => tracing::warn!(identity, "another controller leads; standing by"),
        }
    };
    let _ = timeout(STOP_STEP_TIMEOUT * 5, elector.resign()).await;
    outcome
}

/// Ends a session, and returns whether all its writes have been answered.
async fn end(session: &impl LeaderSession, guard: &LeaseGuard, runtime: Runtime) -> bool {
    if guard.holds() {
        let _ = timeout(STOP_STEP_TIMEOUT, session.flush()).await;
    }
    let has_drained = timeout(DRAIN_TIMEOUT, guard.end()).await.is_ok();
    let _ = tokio::task::spawn_blocking(|| runtime.shutdown_timeout(STOP_STEP_TIMEOUT)).await;
    session.end();
    has_drained
}
