//! How many calls run at once. Each kind of work has a level with permits of its own, so that a rush
//! of one kind delays no other.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Semaphore, oneshot, watch};
use tokio::time::timeout;

/// How long one permit may keep others waiting. Work that is stuck goes on, but its permit is reused.
const PERMIT_TIMEOUT: Duration = Duration::from_millis(500);
/// A [`Scheduling::Patient`] level counts as stuck once none of its work has ended for this long.
const STALL_TIMEOUT: Duration = Duration::from_secs(3);

/// How the work in a level is treated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scheduling {
    /// While any of it runs or waits, the other levels pause, for half a second at most.
    Urgent,
    /// It keeps its permit for half a second at most.
    Normal,
    /// It keeps its permit for as long as other work in the level ends. That suits calls that
    /// saturate the API server, where more of them would only wait.
    Patient,
}

/// Makes levels that give way to one another.
pub struct PriorityLimiter {
    /// Has a receiver for each piece of urgent work that has a permit or waits for one.
    urgent: watch::Sender<()>,
}

/// The permits for one kind of work.
pub struct PriorityLevel {
    scheduling: Scheduling,
    semaphore: Arc<Semaphore>,
    urgent: watch::Sender<()>,
    progress: watch::Sender<()>,
}

/// The right to work in a level, which is given up on drop.
pub struct Permit {
    _ends_on_drop: oneshot::Sender<()>,
}

impl Default for PriorityLimiter {
    fn default() -> Self {
        Self { urgent: watch::Sender::new(()) }
    }
}

impl PriorityLimiter {
    /// A level with so many permits.
    pub fn level(&self, permits: usize, scheduling: Scheduling) -> PriorityLevel {
        let (semaphore, progress) = (Arc::new(Semaphore::new(permits)), watch::Sender::new(()));
        PriorityLevel { scheduling, semaphore, urgent: self.urgent.clone(), progress }
    }
}

impl PriorityLevel {
    /// Waits for a permit, first come first served.
    pub async fn acquire(&self) -> Permit {
        let urgency = (self.scheduling == Scheduling::Urgent).then(|| self.urgent.subscribe());
        let permit = Arc::clone(&self.semaphore).acquire_owned().await;
        if urgency.is_none() {
            let _ = timeout(PERMIT_TIMEOUT, self.urgent.closed()).await;
        }
        let ((ends_on_drop, ended), held) = (oneshot::channel(), (permit, urgency));
        if self.scheduling == Scheduling::Patient {
            tokio::spawn(hold_unless_stalled(held, ended, self.progress.clone()));
        } else {
            tokio::spawn(async move {
                let _ = timeout(PERMIT_TIMEOUT, ended).await;
                drop(held);
            });
        }
        Permit { _ends_on_drop: ends_on_drop }
    }
}

async fn hold_unless_stalled<T>(
    held: T,
    mut ended: oneshot::Receiver<()>,
    progress: watch::Sender<()>,
) {
    let mut others = progress.subscribe();
    let stall = async { while timeout(STALL_TIMEOUT, others.changed()).await.is_ok() {} };
    tokio::select! {
        _ = &mut ended => drop(held),
        () = stall => {
            drop(held);
            // Signal progress even after the permit was released, or the work behind it would all
            // time out too.
            let _ = ended.await;
        }
    }
    progress.send_replace(());
}

#[cfg(test)]
mod tests {
    use tokio::time::{Instant, sleep};

    use super::*;

    async fn fill(level: &PriorityLevel) -> Vec<Permit> {
        let mut permits = Vec::new();
        while level.semaphore.available_permits() > 0 {
            permits.push(level.acquire().await);
        }
        permits
    }

    fn levels() -> (Arc<PriorityLevel>, PriorityLevel) {
        let limiter = PriorityLimiter::default();
        (Arc::new(limiter.level(32, Scheduling::Urgent)), limiter.level(16, Scheduling::Normal))
    }

    #[tokio::test(start_paused = true)]
    async fn a_level_full_of_stuck_work_holds_up_its_own_briefly_and_others_not_at_all() {
        let ((urgent, normal), began) = (levels(), Instant::now());
        let _stuck = fill(&normal).await;
        urgent.acquire().await;
        assert_eq!(began.elapsed(), Duration::ZERO);
        normal.acquire().await;
        assert_eq!(began.elapsed(), PERMIT_TIMEOUT);
    }

    #[tokio::test(start_paused = true)]
    async fn other_work_waits_for_urgent_work_but_not_for_an_endless_row_of_it() {
        for (count, expected) in
            [(0, Duration::ZERO), (2, PERMIT_TIMEOUT / 5), (1000, PERMIT_TIMEOUT)]
        {
            let ((urgent, normal), began) = (levels(), Instant::now());
            for number in 0..count {
                let urgent = Arc::clone(&urgent);
                tokio::spawn(async move {
                    let _permit = urgent.acquire().await;
                    sleep(PERMIT_TIMEOUT / 10 * (1 + number % 2)).await;
                });
            }
            tokio::task::yield_now().await;
            normal.acquire().await;
            assert_eq!(began.elapsed(), expected, "behind {count}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn patient_work_that_is_slow_does_not_pile_up_even_after_a_stall() {
        let level = PriorityLimiter::default().level(8, Scheduling::Patient);
        let earlier = fill(&level).await;
        sleep(STALL_TIMEOUT * 2).await;
        assert_eq!(level.semaphore.available_permits(), earlier.len());

        let _later = fill(&level).await;
        for permit in earlier {
            drop(permit);
            sleep(STALL_TIMEOUT * 4 / 5).await;
            assert_eq!(level.semaphore.available_permits(), 0);
        }
    }
}
