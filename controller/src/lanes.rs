//! How many calls run at once. Each kind of work has its own lane, so that a rush of launches
//! delays no deadline, and no pod that is ready waits to be reported.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Semaphore, oneshot, watch};
use tokio::time::{sleep, timeout};

/// How long one turn may keep others waiting. Work that is stuck goes on, but gives up its place.
const TURN: Duration = Duration::from_millis(500);
/// A launch keeps its place until none has ended for this long, as until then it is only slow. The
/// API server hands out the addresses of Services one at a time, so more calls would only wait
/// there, on the seats that a deadline needs.
const STANDSTILL: Duration = Duration::from_secs(3);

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
        let (ends_on_drop, mut ended) = oneshot::channel();
        tokio::spawn(async move {
            let mut others = progress.subscribe();
            let stuck = async {
                if lane == Lane::Launch {
                    while timeout(STANDSTILL, others.changed()).await.is_ok() {}
                } else {
                    sleep(TURN).await;
                }
            };
            let has_ended = tokio::select! {
                _ = &mut ended => true,
                () = stuck => false,
            };
            drop(place);
            // Its end is progress even now. Else those behind it would give up their places in turn.
            if !has_ended {
                let _ = ended.await;
            }
            progress.send_replace(());
        });
        Turn { lane, _ends_on_drop: ends_on_drop }
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::Instant;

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
        assert_eq!(began.elapsed(), TURN);
    }

    #[tokio::test(start_paused = true)]
    async fn launches_that_are_slow_do_not_pile_up_even_after_a_standstill() {
        let lanes = Lanes::new();
        let free = || lanes.0[Lane::Launch as usize].0.available_permits();
        let earlier = fill(&lanes, Lane::Launch).await;
        sleep(STANDSTILL * 2).await;
        assert_eq!(free(), earlier.len());

        let _later = fill(&lanes, Lane::Launch).await;
        for turn in earlier {
            drop(turn);
            sleep(STANDSTILL * 4 / 5).await;
            assert_eq!(free(), 0);
        }
    }
}
