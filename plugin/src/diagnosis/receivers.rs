//! Do backend events reach their receivers?

use chrono::TimeDelta;
use kimo_client::ReceiverStatus;
use kimo_core::time::Time;

use super::{Finding, Verdict, first_few};
use crate::view::text::span;

/// A receiver that is only restarting has caught up within this.
const LATE: TimeDelta = TimeDelta::minutes(1);
/// As in the alert KimoEventsAreStuck.
const STUCK: TimeDelta = TimeDelta::minutes(5);
const REMEDY: &str = "Check the receiver and its Secret. The controller's log says why a delivery \
    fails, and an event is dropped after 24 hours.";

pub(crate) fn judge(receivers: &[ReceiverStatus], now: Time) -> Finding {
    if receivers.is_empty() {
        return Finding::ok("none is registered, so no backend event is sent");
    }
    let delay = |receiver: &ReceiverStatus| receiver.backlog.map(|backlog| now - backlog.since);
    let line = |receiver: &ReceiverStatus| {
        let owed = receiver.backlog.map(|backlog| {
            format!(
                "a backlog of {}, the oldest from {} ago",
                backlog.events,
                span(now - backlog.since)
            )
        });
        let parts: Vec<_> = receiver.problem.map(str::to_owned).into_iter().chain(owed).collect();
        (!parts.is_empty()).then(|| format!("{}: {}", receiver.name, parts.join("; ")))
    };
    let mut worst_first: Vec<_> = receivers.iter().collect();
    worst_first.sort_by_key(|it| std::cmp::Reverse((it.problem.is_some(), delay(it))));
    let details = first_few(worst_first.into_iter().filter_map(line).collect());

    let longest = receivers.iter().filter_map(delay).max().unwrap_or_default();
    let (verdict, summary) = if receivers.iter().any(|receiver| receiver.problem.is_some()) {
        (Verdict::Failed, "a receiver cannot be used")
    } else if longest > STUCK {
        (Verdict::Failed, "backend events are stuck")
    } else if longest > LATE {
        (Verdict::Warning, "backend events are late")
    } else {
        let summary = format!("{} registered, and no backend event is late", receivers.len());
        return Finding::ok(summary).with_details(details);
    };
    Finding::new(verdict, summary).with_details(details).with_remedy(REMEDY)
}
