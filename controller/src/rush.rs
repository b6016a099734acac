//! Telling whether instances are being launched in a rush, so that what can wait does.

use std::collections::VecDeque;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::MutexGuard;
use tokio::time::{Instant, sleep_until};

/// It is a rush while this many transitions to Creating or Running fall within [`WINDOW`].
const TRANSITIONS: usize = 30;
const WINDOW: Duration = Duration::from_secs(3);

#[derive(Default)]
pub(crate) struct Rush {
    /// The times of the latest transitions, oldest first.
    times: Mutex<VecDeque<Instant>>,
    /// What waits goes on one at a time, so that a lull in the rush does not release it all.
    turn: tokio::sync::Mutex<()>,
}

impl Rush {
    /// Notes that an instance has become Creating or Running.
    pub(crate) fn note_transition(&self) {
        let mut times = self.times.lock();
        if times.len() == TRANSITIONS {
            times.pop_front();
        }
        times.push_back(Instant::now());
    }

    /// Waits until there is no rush, or `limit` has passed. The next in line waits for the guard.
    pub(crate) async fn wait_turn(&self, limit: Duration) -> MutexGuard<'_, ()> {
        let latest = Instant::now() + limit;
        let turn = self.turn.lock().await;
        while let Some(end) = self.earliest_end().map(|end| end.min(latest))
            && end > Instant::now()
        {
            sleep_until(end).await;
        }
        turn
    }

    fn earliest_end(&self) -> Option<Instant> {
        let times = self.times.lock();
        times.front().filter(|_| times.len() == TRANSITIONS).map(|oldest| *oldest + WINDOW)
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::sleep;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_rush_takes_many_transitions_and_lasts_while_they_keep_coming() {
        // So many at once, then twenty a second for so long, and how long the wait is.
        for (at_once, seconds, expected) in [(29, 0, 0), (30, 0, 3), (30, 30, 31), (30, 90, 60)] {
            let (rush, began) = (Rush::default(), Instant::now());
            (0..at_once).for_each(|_| rush.note_transition());
            let launch = async {
                for _ in 0..seconds * 20 {
                    sleep(Duration::from_millis(50)).await;
                    rush.note_transition();
                }
            };
            let wait = async {
                drop(rush.wait_turn(Duration::from_mins(1)).await);
                began.elapsed().as_secs()
            };
            assert_eq!(tokio::join!(launch, wait).1, expected, "{at_once}, {seconds}");
        }
    }
}
