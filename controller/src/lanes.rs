//! How many calls run at once. Each kind of work has its own lane, so that a rush of launches
//! delays no deadline, and no pod that is ready waits to be reported.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Semaphore, oneshot, watch};
use tokio::time::timeout;

/// In a lane where nothing ends for this long, work goes on but gives up its place.
///
/// Work that is only slow keeps it. The API server hands out the addresses of Services one at a time,
/// and would otherwise be sent hundreds of calls at once just when it is behind.
const STANDSTILL: Duration = Duration::from_millis(500);
/// So that a few calls that hang do not narrow a lane for long.
const LONGEST_TURN: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Lane {
    /// Recording that an instance has ended.
    Deadline,
    /// Deleting what has ended.
    Teardown,
    /// Making and replacing what a live instance owns.
    Launch,
    /// All other status.
    Status,
    /// Kubernetes Events.
    Events,
}

/// The places of each lane, and a signal for each turn that ends.
pub(crate) struct Lanes([(Arc<Semaphore>, watch::Sender<()>); 5]);

/// A place in a lane, which is given up on drop.
pub(crate) struct Turn {
    pub(crate) lane: Lane,
    _ends_on_drop: oneshot::Sender<()>,
}

impl Lanes {
    pub(crate) fn new() -> Self {
        let lane = |width| (Arc::new(Semaphore::new(width)), watch::Sender::new(()));
        Self([32, 16, 8, 16, 2].map(lane))
    }

    /// Waits for a place, first come first served.
    pub(crate) async fn enter(&self, lane: Lane) -> Turn {
        let (places, progress) = self.0[lane as usize].clone();
        let place = places.acquire_owned().await;
        let (ends_on_drop, ended) = oneshot::channel();
        tokio::spawn(async move {
            let mut others = progress.subscribe();
            let standstill = async { while timeout(STANDSTILL, others.changed()).await.is_ok() {} };
            tokio::select! {
                _ = ended => progress.send_replace(()),
                _ = timeout(LONGEST_TURN, standstill) => {}
            }
            drop(place);
        });
        Turn { lane, _ends_on_drop: ends_on_drop }
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::{Instant, sleep};

    use super::*;

    async fn fill(lanes: &Lanes, lane: Lane) -> Vec<Turn> {
        let mut turns = Vec::new();
        while lanes.0[lane as usize].0.available_permits() > 0 {
            turns.push(lanes.enter(lane).await);
        }
        turns
    }

    #[tokio::test(start_paused = true)]
    async fn a_lane_full_of_stuck_work_holds_up_its_own_briefly_and_others_not_at_all() {
        let (lanes, began) = (Lanes::new(), Instant::now());
        let _stuck = fill(&lanes, Lane::Teardown).await;
        lanes.enter(Lane::Deadline).await;
        assert_eq!(began.elapsed(), Duration::ZERO);
        lanes.enter(Lane::Teardown).await;
        assert_eq!(began.elapsed(), STANDSTILL);
    }

    #[tokio::test(start_paused = true)]
    async fn a_lane_that_moves_slowly_lets_in_one_for_each_that_leaves() {
        let lanes = Lanes::new();
        let free = || lanes.0[Lane::Launch as usize].0.available_permits();
        let mut slow = fill(&lanes, Lane::Launch).await;
        for left in 1..=4 {
            slow.pop();
            sleep(STANDSTILL * 4 / 5).await;
            assert_eq!(free(), left);
        }
    }
}
