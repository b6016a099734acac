//! When a challenge may run: the union of the rounds that list it.

use std::ops::Range;

use chrono::TimeDelta;
use kube::ResourceExt;

use crate::resources::{ChallengeSet, InstanceStatus, WindowStatus};
use crate::values::cause::Cause;
use crate::values::error::quote;
use crate::values::time::{self, Time};

const ROUND_GRACE_PERIOD: TimeDelta = TimeDelta::seconds(5);
const NOT_STARTED: &str = "SetNotStarted";
const NOT_FOUND: &str = "SetNotFound";
/// The reasons of an instance that waits for a round.
pub(crate) const WAIT_REASONS: [&str; 2] = [NOT_STARTED, NOT_FOUND];

/// The windows of one challenge, seen at one moment. A challenge in no set has none, and is
/// always open.
#[derive(Clone, Debug)]
pub struct Schedule {
    /// In order, and with a gap between any two.
    windows: Vec<Window>,
    /// When the newest of its sets was created.
    newest_set: Option<Time>,
    now: Time,
}

/// Rounds that overlap or touch.
#[derive(Clone, Debug)]
struct Window {
    span: Range<Time>,
    /// The names of its sets. The last is the one that closes it.
    sets: Vec<String>,
}

impl Schedule {
    /// The schedule of the template `challenge`, given the sets of its namespace.
    pub fn of<'a>(
        challenge: &str,
        sets: impl IntoIterator<Item = &'a ChallengeSet>,
        now: Time,
    ) -> Self {
        let listing =
            sets.into_iter().filter(|set| set.spec.challenges.iter().any(|c| c == challenge));
        let listing: Vec<_> = listing.collect();
        let created = listing.iter().filter_map(|set| set.metadata.creation_timestamp.as_ref());
        let newest_set = created.map(time::from_kubernetes).max();
        let mut rounds: Vec<_> =
            listing.into_iter().map(|set| (span(set), set.name_any())).collect();
        rounds.sort_by(|(a, a_name), (b, b_name)| (a.start, a_name).cmp(&(b.start, b_name)));

        let mut windows: Vec<Window> = Vec::new();
        for (span, name) in rounds {
            match windows.last_mut().filter(|window| span.start <= window.span.end) {
                None => windows.push(Window { span, sets: vec![name] }),
                Some(window) if span.end > window.span.end => {
                    window.span.end = span.end;
                    window.sets.push(name);
                }
                Some(window) => window.sets.insert(window.sets.len() - 1, name),
            }
        }
        Self { windows, newest_set, now }
    }

    /// The moment at which it is seen.
    pub(crate) fn now(&self) -> Time {
        self.now
    }

    /// Whether any round lists the challenge.
    pub fn has_rounds(&self) -> bool {
        !self.windows.is_empty()
    }

    /// Whether an instance may be launched.
    pub fn is_open(&self) -> bool {
        !self.has_rounds() || self.windows.iter().any(|window| window.span.contains(&self.now))
    }

    /// When the next window opens, if the challenge is closed and one remains.
    pub fn next_opening(&self) -> Option<Time> {
        let next = self.windows.iter().find(|window| window.span.end > self.now)?;
        Some(next.span.start).filter(|start| *start > self.now)
    }

    /// When the last window closed, if none remains.
    pub fn closed_since(&self) -> Option<Time> {
        Some(self.windows.last()?.span.end).filter(|end| *end <= self.now)
    }

    /// Why an instance goes on waiting although no round is to come: its own has been deleted, or
    /// no longer lists the challenge. Launching it would give the challenge away early.
    pub(crate) fn missing_round(&self, status: &InstanceStatus) -> Option<Cause> {
        let awaited = status.window.as_ref().filter(|window| window.start_at.is_some())?;
        let could_serve =
            |window: &Window| window.span.end > self.now || window.sets.contains(&awaited.set);
        if status.launched_at.is_some() || self.windows.iter().any(could_serve) {
            return None;
        }
        let message = format!(
            "the ChallengeSet {} that it waited for is gone, or no longer lists the challenge; \
             waiting for a set that does",
            quote(&awaited.set)
        );
        Some(Cause::new(NOT_FOUND, message))
    }

    /// When the challenge next opens or closes.
    pub fn next_turn(&self) -> Option<Time> {
        let bounds = self.windows.iter().flat_map(|window| [window.span.start, window.span.end]);
        bounds.filter(|bound| *bound < Time::MAX_UTC).find(|bound| *bound > self.now)
    }

    /// The end of the grace period in which a round from the same apply may still arrive, for an
    /// instance that was `created` then and has no round left.
    ///
    /// One apply may bring the instance, a round that is over and a round to come, in that order.
    pub(crate) fn grace_period_end(&self, created: Option<Time>) -> Option<Time> {
        let arrival = created.max(self.newest_set)?;
        self.windows.last().filter(|last| last.span.end <= arrival)?;
        Some(arrival + ROUND_GRACE_PERIOD).filter(|until| *until > self.now)
    }

    /// The window that an instance ends with, if any.
    pub(crate) fn window_of(&self, status: &InstanceStatus) -> Option<WindowStatus> {
        if self.missing_round(status).is_some() {
            return status.window.clone().map(|awaited| WindowStatus { end_at: None, ..awaited });
        }
        // A restore may bring an instance long before the set that it was started in.
        let is_restored = status.launched_at.is_none() && status.started_at.is_some();
        if is_restored
            && let Some(known) = &status.window
            && self.windows.iter().all(|window| !window.sets.contains(&known.set))
        {
            return Some(known.clone());
        }
        let (window, start_at) = match status.launched_at.or(status.started_at) {
            // It waits from one window to the next, for as long as one remains.
            None => (self.windows.last()?, self.next_opening()),
            Some(launch) => (self.window_since(launch, status.window.as_ref())?, None),
        };
        let end_at = Some(window.span.end).filter(|end| *end < Time::MAX_UTC);
        Some(WindowStatus { set: window.sets.last()?.clone(), start_at, end_at })
    }

    /// The times alone cannot tell a round that was cut short from an old one beside a round that
    /// was deleted, and only the first must end an instance. So its status remembers the set.
    fn window_since(&self, launch: Time, known: Option<&WindowStatus>) -> Option<&Window> {
        let find = |wanted: &dyn Fn(&Window) -> bool| self.windows.iter().find(|w| wanted(w));
        find(&|window| window.span.contains(&launch) && window.span.contains(&self.now))
            .or_else(|| {
                let set = &known?.set;
                find(&|window| window.span.start <= self.now && window.sets.contains(set))
            })
            .or_else(|| find(&|window| window.span.end > self.now))
    }
}

/// Why an instance waits for a window that opens at `opening`.
pub(crate) fn closed_until(opening: Time) -> Cause {
    Cause::new(NOT_STARTED, format!("its ChallengeSet starts at {}", time::format(opening)))
}

/// When a round is on. A bound that got past admission unreadable is none, and so ends nothing.
pub fn span(set: &ChallengeSet) -> Range<Time> {
    let bound = |text| time::parse(text).ok().map(time::round_up);
    let schedule = &set.spec.schedule;
    let start = bound(&schedule.start_at).unwrap_or(Time::MIN_UTC);
    start..bound(&schedule.end_at).filter(|end| *end >= start).unwrap_or(Time::MAX_UTC)
}

#[cfg(test)]
mod tests;
