//! Telling whether a namespace's instances are being launched in a rush, so that what can wait does.

use std::collections::VecDeque;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};

/// It is a rush while this many transitions to Creating or Running fall within [`WINDOW`].
const TRANSITIONS: usize = 50;
const WINDOW: Duration = Duration::from_secs(5);

/// The time and the namespace of each recent transition, oldest first.
#[derive(Default)]
pub(crate) struct Rush(Mutex<VecDeque<(Instant, String)>>);

impl Rush {
    /// Notes that an instance has become Creating or Running.
    pub(crate) fn note_transition(&self, namespace: &str) {
        let (mut recent, now) = (self.0.lock(), Instant::now());
        while recent.pop_front_if(|(at, _)| *at + WINDOW <= now).is_some() {}
        recent.push_back((now, namespace.to_owned()));
    }

    /// Resolves once there is no rush in `namespace`.
    pub(crate) async fn over(&self, namespace: &str) {
        while let Some(end) = self.earliest_end(namespace).filter(|end| *end > Instant::now()) {
            sleep_until(end).await;
        }
    }

    fn earliest_end(&self, namespace: &str) -> Option<Instant> {
        let recent = self.0.lock();
        let (at, _) = recent.iter().rev().filter(|(_, it)| it == namespace).nth(TRANSITIONS - 1)?;
        Some(*at + WINDOW)
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::sleep;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_rush_takes_many_transitions_in_one_namespace_and_lasts_while_they_keep_coming() {
        // So many at once, then twenty a second for so long. Who waits, and for how many seconds.
        for case @ (at_once, seconds, waiter, expected) in
            [(49, 0, "busy", 0), (50, 0, "busy", 5), (50, 30, "busy", 32), (50, 30, "calm", 0)]
        {
            let (rush, began) = (Rush::default(), Instant::now());
            (0..at_once).for_each(|_| rush.note_transition("busy"));
            let launch = async {
                for _ in 0..seconds * 20 {
                    sleep(Duration::from_millis(50)).await;
                    rush.note_transition("busy");
                }
            };
            let wait = async {
                rush.over(waiter).await;
                began.elapsed().as_secs()
            };
            assert_eq!(tokio::join!(launch, wait).1, expected, "{case:?}");
        }
    }
}
