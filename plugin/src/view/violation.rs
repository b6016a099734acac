//! How a violation of a policy is worded, wherever it shows.

use kimo_core::policy::Violation;
use serde_json::{Value, json};

use super::line::{Line, Span, Style, plain};
use super::list::or_dash;

pub(super) fn problem(violation: &Violation) -> String {
    format!("{} {}", violation.error.field, violation.error.problem)
}

/// The names of the limits that are broken, as one word.
pub(super) fn cell(violations: &[Violation]) -> Span {
    let mut limits: Vec<_> = violations.iter().map(|violation| violation.limit).collect();
    limits.sort_unstable();
    limits.dedup();
    if limits.is_empty() { or_dash(None) } else { Style::Urgent.on(limits.join(",")) }
}

pub(super) fn lines(violations: &[Violation]) -> Vec<Line> {
    let line = |violation: &Violation| {
        let label = format!("Violation ({}): ", violation.mode.as_str());
        Line(vec![Style::Urgent.on(label), plain(problem(violation))])
    };
    violations.iter().map(line).collect()
}

pub(super) fn object(violation: &Violation) -> Value {
    json!({
        "policy": violation.policy, "mode": violation.mode, "limit": violation.limit,
        "message": problem(violation),
    })
}
