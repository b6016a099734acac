//! Marked objects of other kinds, as a table and for programs.

use chrono::TimeDelta;
use kimo_client::{ApiResource, ObjectMove};
use kimo_core::time::{self, Time};
use kube::api::ObjectMeta;
use serde_json::{Value, json};

use super::life::Life;
use super::line::{Line, Span, Style, plain};
use super::list::{Layout, or_dash};
use super::{json, table, text, violation};
use crate::marked::MarkedObject;

/// A mark that admission never saw can be any text.
const MARK_COLUMNS: usize = 32;

/// What is left of the life of an object, or `None` if it has none.
pub(super) fn left(object: &MarkedObject, now: Time) -> Option<Life> {
    if object.meta.deletion_timestamp.is_some() {
        return Some(Life::Ended);
    }
    Some(object.life.as_ref()?.deadline.map_or(Life::Endless, |at| Life::until(at, now)))
}

pub(crate) fn ends_within(object: &MarkedObject, span: TimeDelta, now: Time) -> bool {
    left(object, now).is_some_and(|left| left <= Life::Left(span))
}

/// Puts the next to end first, and ignored marks last. The API server has sorted them by name.
pub(crate) fn sort_by_urgency(objects: &mut [MarkedObject], now: Time) {
    objects.sort_by_key(|object| (left(object, now).is_none(), left(object, now)));
}

pub(crate) fn render(objects: &[MarkedObject], layout: Layout, now: Time) -> Vec<Line> {
    let mut headings = Vec::from_iter(layout.has_namespace.then_some("NAMESPACE"));
    headings.extend(["NAME", "LEFT", "DEADLINE", "MARK", "EXTENSIONS"]);
    if layout.is_wide {
        headings.extend(["SINCE", "LATEST"]);
    }
    headings.push("PROBLEM");
    let headings = layout.has_headers.then(|| table::headings(headings));
    table::align(headings.into_iter().chain(objects.iter().map(|it| row(it, layout, now))))
}

fn row(object: &MarkedObject, layout: Layout, now: Time) -> Vec<Span> {
    let (meta, life) = (&object.meta, object.life.as_ref());
    let marks: Vec<_> = object.marks().map(|(_, value)| value).collect();
    let mut row = Vec::from_iter(layout.has_namespace.then(|| or_dash(meta.namespace.clone())));
    row.extend([
        or_dash(meta.name.clone()),
        match left(object, now) {
            Some(Life::Overdue) => Style::Bad.on("overdue"),
            Some(Life::Left(span)) => plain(text::span(span)),
            Some(Life::Ended) => Style::Faint.on("deleting"),
            None if object.ignored.is_some() => Style::Urgent.on("ignored"),
            _ => plain("unlimited"),
        },
        or_dash(object.deadline().map(time::format)),
        or_dash(Some(text::clip(&marks.join(","), MARK_COLUMNS))),
        or_dash(life.map(|life| life.extensions.to_string())),
    ]);
    if layout.is_wide {
        let times = [life.map(|life| life.since), object.latest().map(|(at, _)| at)];
        row.extend(times.map(|at| or_dash(at.map(time::format))));
    }
    let problems =
        object.ignored.iter().cloned().chain(object.violations.iter().map(violation::problem));
    row.push(or_dash(Some(problems.collect::<Vec<_>>().join("; "))));
    row
}

/// One line, as `kubectl get -o name` prints it.
pub(crate) fn name(object: &MarkedObject) -> String {
    text::escape(&object.reference()) + "\n"
}

pub(crate) fn object(object: &MarkedObject, now: Time) -> Value {
    let mut shown = with_deadline(object.resource, &object.meta, object.deadline(), now);
    let violations = || object.violations.iter().map(violation::object).collect::<Value>();
    shown["extensions"] = json!(object.life.as_ref().map(|life| life.extensions));
    shown["ignored"] = json!(object.ignored);
    shown["violations"] = json!(object.policies.is_some().then(violations));
    shown
}

/// The object, with what a request did to it.
pub(crate) fn moved(resource: &ApiResource, moved: &ObjectMove, now: Time) -> Value {
    let mut shown = with_deadline(resource, &moved.meta, moved.to, now);
    shown["changed"] = json!(moved.from != moved.to);
    shown["previous_expires_at"] = json!(moved.from.map(time::format));
    shown
}

fn with_deadline(resource: &ApiResource, meta: &ObjectMeta, at: Option<Time>, now: Time) -> Value {
    json::stored(&json!({
        "apiVersion": resource.api_version(),
        "kind": resource.kind,
        "metadata": meta,
        "expires_at": at.map(time::format),
        "seconds_left": at.map(|at| (at - now).num_seconds().max(0)),
    }))
}
