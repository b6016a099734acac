//! The rounds of an event, as a timetable.

use kimo_core::ChallengeSet;
use kimo_core::context::schedule::span;
use kimo_core::time::{self, Time};
use kube::ResourceExt;
use serde_json::Value;

use super::line::{Line, Span, Style, plain};
use super::list::{Layout, or_dash};
use super::{json, table, text};

/// The first to start first.
pub(crate) fn in_order(mut sets: Vec<ChallengeSet>) -> Vec<ChallengeSet> {
    sets.sort_by_cached_key(|set| (span(set).start, span(set).end));
    sets
}

pub(crate) fn render(sets: &[ChallengeSet], layout: Layout, now: Time) -> Vec<Line> {
    let mut headings = Vec::from_iter(layout.has_namespace.then_some("NAMESPACE"));
    headings.extend(["NAME", "STATE", "WHEN", "START", "END", "CHALLENGES", "PROBLEM"]);
    let headings = layout.has_headers.then(|| table::headings(headings));
    table::align(headings.into_iter().chain(sets.iter().map(|set| row(set, layout, now))))
}

pub(crate) fn object(set: &ChallengeSet, now: Time) -> Value {
    let mut object = json::stored(set);
    object["state"] = state(set, now).0.into();
    object
}

/// The state of a round, its style, and how far off its next or last change is.
fn state(set: &ChallengeSet, now: Time) -> (&'static str, Style, Option<String>) {
    let span = span(set);
    if now < span.start {
        ("upcoming", Style::Busy, Some(format!("opens in {}", text::span(span.start - now))))
    } else if now >= span.end {
        ("over", Style::Faint, Some(format!("closed {} ago", text::span(now - span.end))))
    } else {
        let end = bound(span.end);
        ("open", Style::Good, end.map(|end| format!("closes in {}", text::span(end - now))))
    }
}

fn row(set: &ChallengeSet, layout: Layout, now: Time) -> Vec<Span> {
    let ((state, style, when), span) = (state(set, now), span(set));
    let mut row = Vec::from_iter(layout.has_namespace.then(|| or_dash(set.namespace())));
    row.extend([plain(set.name_any()), style.on(state), or_dash(when)]);
    row.extend([span.start, span.end].map(|at| or_dash(bound(at).map(time::format))));
    row.extend([Some(set.spec.challenges.join(",")), problem(set)].map(or_dash));
    row
}

/// `None` for the start or the end of a round that has none.
fn bound(at: Time) -> Option<Time> {
    Some(at).filter(|at| ![Time::MIN_UTC, Time::MAX_UTC].contains(at))
}

/// What the controller finds wrong. For a valid round, its message has that after the times.
fn problem(set: &ChallengeSet) -> Option<String> {
    let status = set.status.as_ref()?;
    let message = status.message.as_deref()?;
    if status.conditions.iter().any(|condition| condition.reason == "InvalidSpec") {
        return Some(message.to_owned());
    }
    message.split_once("; ").map(|(_, problem)| problem.to_owned())
}
