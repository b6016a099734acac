//! One object of another kind: what will happen to it first, and then why.

use k8s_openapi::api::core::v1::Event;
use kimo_client::Gap;
use kimo_core::time::{self, Time};

use super::life::Life;
use super::line::{Line, Span, Style, plain};
use super::{detail, marked, policy, sections, table, text, violation};
use crate::marked::MarkedObject;

pub(crate) fn render(
    object: &MarkedObject,
    events: Result<Vec<Event>, Gap>,
    now: Time,
) -> Vec<Line> {
    let headline = Line(vec![Style::Strong.on(object.reference()), plain(" "), fate(object, now)]);
    let limits = match &object.policies {
        Some(policies) if policies.iter().next().is_some() => policy::lifetime_limits(policies),
        Some(_) => Vec::new(),
        None => vec![Style::Faint.on("Not read: policies").into()],
    };
    let sections = [
        violation::lines(&object.violations),
        fields(object, now),
        limits,
        events.map_or_else(|gap| detail::gaps(&[gap]), |events| sections::events(&events, now)),
    ];
    std::iter::once(headline).chain(detail::spaced(sections)).collect()
}

fn fate(object: &MarkedObject, now: Time) -> Span {
    match (marked::left(object, now), &object.ignored) {
        (Some(Life::Ended), _) => plain("is being deleted"),
        (Some(Life::Overdue), _) => {
            Style::Bad.on("is overdue; if no Event says why, check that kimo-controller runs")
        }
        (Some(Life::Left(span)), _) => plain(format!("will be deleted in {}", text::span(span))),
        (Some(_), _) => plain("has no deadline"),
        (None, Some(why)) => Style::Urgent.on(format!("has a mark that is ignored: {why}")),
        (None, None) => plain("has no mark, and so no deadline"),
    }
}

fn fields(object: &MarkedObject, now: Time) -> Vec<Line> {
    let life = object.life.as_ref();
    let ago = |at: Time| format!("{} ({} ago)", time::format(at), text::span(now - at));
    let marks: Vec<_> = object.marks().map(|(key, value)| format!("{key}={value}")).collect();
    let latest =
        object.latest().map(|(at, max)| format!("{} (policy {})", time::format(at), max.policy));
    let fields = [
        ("Deadline", object.deadline().map(time::format)),
        ("Mark", Some(marks.join(", ")).filter(|marks| !marks.is_empty())),
        ("Marked", life.map(|life| ago(life.marked_at))),
        (
            "Life began",
            life.filter(|life| life.since != life.marked_at).map(|life| ago(life.since)),
        ),
        ("Extensions", life.map(|life| format!("{} used", life.extensions))),
        ("At the latest", latest),
        ("Namespace", object.meta.namespace.clone()),
    ];
    table::fields(fields)
}
