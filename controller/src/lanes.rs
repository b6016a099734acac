//! How many calls run at once. Each kind of work has its own lane, so that a rush of launches
//! delays no deadline, and no pod that is ready waits to be reported.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Semaphore, oneshot, watch};
use tokio::time::timeout;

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

pub(crate) struct PriorityLimiter {
    places: [Arc<Semaphore>; 5],
    /// Has a receiver for each deadline that has a place or waits for one.
    deadlines: watch::Sender<()>,
    launch_ended: watch::Sender<()>,
}

/// A place in a lane, which is given up on drop.
pub(crate) struct Permit {
    pub(crate) lane: Lane,
    _ends_on_drop: oneshot::Sender<()>,
}

impl PriorityLimiter {
    pub(crate) fn new() -> Self {
        Self {
            places: [32, 16, 8, 16, 2].map(|width| Arc::new(Semaphore::new(width))),
            deadlines: watch::Sender::new(()),
            launch_ended: watch::Sender::new(()),
        }
    }

    /// Waits for a place, first come first served. Other work then keeps its place idle while any
    /// deadline is being recorded, for one [`TURN`] at most, which slows its lane but never stops it.
    pub(crate) async fn enter(&self, lane: Lane) -> Permit {
        let precedence = (lane == Lane::Deadline).then(|| self.deadlines.subscribe());
        let place = Arc::clone(&self.places[lane as usize]).acquire_owned().await;
        if precedence.is_none() {
            let _ = timeout(TURN, self.deadlines.closed()).await;
        }
        let ((ends_on_drop, ended), held) = (oneshot::channel(), (place, precedence));
        if lane == Lane::Launch {
            tokio::spawn(hold_while_launches_end(held, ended, self.launch_ended.clone()));
        } else {
            tokio::spawn(async move {
                let _ = timeout(TURN, ended).await;
                drop(held);
            });
        }
        Permit { lane, _ends_on_drop: ends_on_drop }
    }
}

async fn hold_while_launches_end<T>(
    held: T,
    mut ended: oneshot::Receiver<()>,
    launch_ended: watch::Sender<()>,
) {
    let mut others = launch_ended.subscribe();
    let standstill = async { while timeout(STANDSTILL, others.changed()).await.is_ok() {} };
    let has_ended = tokio::select! {
        _ = &mut ended => true,
        () = standstill => false,
    };
    drop(held);
    // Its end is progress even now. Else those behind it would give up their places in turn.
    if !has_ended {
        let _ = ended.await;
    }
    launch_ended.send_replace(());
}

#[cfg(test)]
mod tests {
    use tokio::time::{Instant, sleep};

    use super::*;

    async fn fill(lanes: &PriorityLimiter, lane: Lane) -> Vec<Permit> {
        let mut turns = Vec::new();
        while lanes.places[lane as usize].available_permits() > 0 {
            turns.push(lanes.enter(lane).await);
        }
        turns
    }

    #[tokio::test(start_paused = true)]
    async fn a_lane_full_of_stuck_work_holds_up_its_own_briefly_and_others_not_at_all() {
        let (lanes, began) = (PriorityLimiter::new(), Instant::now());
        let _stuck = fill(&lanes, Lane::Teardown).await;
        lanes.enter(Lane::Deadline).await;
        assert_eq!(began.elapsed(), Duration::ZERO);
        lanes.enter(Lane::Teardown).await;
        assert_eq!(began.elapsed(), TURN);
    }

    #[tokio::test(start_paused = true)]
    async fn other_work_waits_for_a_deadline_but_not_for_an_endless_row_of_them() {
        for (deadlines, expected) in [(0, Duration::ZERO), (2, TURN / 5), (1000, TURN)] {
            let (lanes, began) = (Arc::new(PriorityLimiter::new()), Instant::now());
            for number in 0..deadlines {
                let lanes = Arc::clone(&lanes);
                tokio::spawn(async move {
                    let _turn = lanes.enter(Lane::Deadline).await;
                    sleep(TURN / 10 * (1 + number % 2)).await;
                });
            }
            tokio::task::yield_now().await;
            lanes.enter(Lane::Teardown).await;
            assert_eq!(began.elapsed(), expected, "behind {deadlines}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn launches_that_are_slow_do_not_pile_up_even_after_a_standstill() {
        let lanes = PriorityLimiter::new();
        let free = || lanes.places[Lane::Launch as usize].available_permits();
        let earlier = fill(&lanes, Lane::Launch).await;
        sleep(STANDSTILL * 2).await;
        assert_eq!(free(), earlier.len());

        let _later = fill(&lanes, Lane::Launch).await;
        for permit in earlier {
            drop(permit);
            sleep(STANDSTILL * 4 / 5).await;
            assert_eq!(free(), 0);
        }
    }
}
