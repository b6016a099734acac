//! Waiting until the new pods of a restarted instance are ready, or plainly will not be.

use std::ops::ControlFlow;
use std::time::Duration;

use kimo_client::{Client, Error};
use kimo_core::render::{RESTARTING, is_restarting};
use kimo_core::{ChallengeInstance, Code, Phase};
use tokio::sync::Notify;
use tokio::time::sleep;

use crate::commands::start::state;
use crate::console;
use crate::view::cause::is_image_trouble;

/// A container may crash a few times while its database starts.
const CRASH_GRACE_PERIOD: Duration = Duration::from_mins(1);
/// A container with no probe is ready as soon as it starts, even if it crashes a moment later.
const TRIAL_PERIOD: Duration = Duration::from_secs(10);

/// Follows an instance from the version that its restart stored. `None` if it ends meanwhile for a
/// reason of its own, which says nothing about its new pods.
pub(super) async fn wait(
    client: &Client,
    restarted: &ChallengeInstance,
    subject: &str,
    timeout: Duration,
) -> Result<Option<ChallengeInstance>, Error> {
    let (mut holdup, mut is_fresh, crashed) = (state(restarted), false, Notify::new());
    let followed = client.follow(restarted, |seen| {
        let reason = seen.status().reason.as_deref().unwrap_or_default();
        // Until the controller acts, the status is about the old pod, which may well be broken.
        is_fresh |= reason == RESTARTING || seen.status().pod_name != restarted.status().pod_name;
        if state(seen) != holdup {
            holdup = state(seen);
            if is_restarting(seen) && reason != RESTARTING {
                console::remark(&format!("{subject}: {holdup}"));
            }
        }
        match seen.phase() {
            Phase::Failed => return ControlFlow::Break(Err("failed")),
            _ if seen.is_over() => return ControlFlow::Break(Ok(None)),
            Phase::Running | Phase::Expiring | Phase::Finished if !is_restarting(seen) => {
                return ControlFlow::Break(Ok(Some(seen.clone())));
            }
            _ if is_fresh && is_image_trouble(reason) => {
                return ControlFlow::Break(Err("cannot pull its image"));
            }
            _ if is_fresh && reason == "CrashLoopBackOff" => crashed.notify_one(),
            _ => {}
        }
        ControlFlow::Continue(())
    });
    let keeps_crashing = async {
        crashed.notified().await;
        sleep(CRASH_GRACE_PERIOD).await;
    };
    let outcome = tokio::select! {
        outcome = followed => outcome?.unwrap_or(Ok(None)),
        () = keeps_crashing => Err("keeps crashing"),
        () = sleep(timeout) => Err("was not ready within --timeout"),
    };
    outcome.map_err(|fate| Error::Refused {
        code: Code::NotStarted,
        message: format!("it was restarted and {fate}: {holdup}"),
    })
}

/// Fails if an instance that has just become ready goes down again within [`TRIAL_PERIOD`].
pub(super) async fn stays_ready(client: &Client, ready: &ChallengeInstance) -> Result<(), Error> {
    let relapse = client.follow(ready, |seen| match seen.phase() {
        Phase::Unhealthy | Phase::Failed => ControlFlow::Break(state(seen)),
        _ => ControlFlow::Continue(()),
    });
    match tokio::time::timeout(TRIAL_PERIOD, relapse).await.unwrap_or(Ok(None))? {
        None => Ok(()),
        Some(state) => Err(Error::Refused {
            code: Code::NotStarted,
            message: format!("it was restarted and did not stay ready: {state}"),
        }),
    }
}
