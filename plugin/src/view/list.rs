//! Many instances, as a table.

use std::collections::BTreeMap;

use kimo_client::PolicyIndex;
use kimo_core::time::{self, Time};
use kimo_core::{ChallengeInstance, Phase, RuleContext, policy};
use kube::{Resource, ResourceExt};

use super::life::{self, Life};
use super::line::{Line, Span, Style, plain};
use super::{table, text, violation};

/// One long team name must not push every row off the screen.
pub(super) const TEAM_COLUMNS: usize = 24;

/// Which parts a table has.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Layout {
    pub(crate) has_namespace: bool,
    pub(crate) is_wide: bool,
    pub(crate) has_headers: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Column {
    Namespace,
    Name,
    Challenge,
    Team,
    Phase,
    Left,
    Deadline,
    Reason,
    Player,
    Ttl,
    Endpoint,
    Pod,
    Outdated,
}

impl Layout {
    pub(super) fn columns(self) -> Vec<Column> {
        use Column as C;
        let mut columns = Vec::from_iter(self.has_namespace.then_some(C::Namespace));
        columns.extend([C::Name, C::Challenge, C::Team, C::Phase, C::Left, C::Deadline, C::Reason]);
        if self.is_wide {
            columns.extend([C::Player, C::Ttl, C::Endpoint, C::Pod]);
        }
        columns
    }
}

impl Column {
    pub(super) fn heading(self) -> Span {
        Style::Strong.on(format!("{self:?}").to_uppercase())
    }

    pub(super) fn cell(self, instance: &ChallengeInstance, now: Time) -> Span {
        let (spec, status, phase) = (&instance.spec, instance.status(), instance.phase());
        let text = match self {
            Self::Phase => return Style::of(phase).on(phase.as_str()),
            Self::Left => return left(instance, now),
            Self::Namespace => instance.namespace(),
            Self::Name => Some(instance.name_any()),
            Self::Challenge => Some(spec.template_ref.clone()),
            Self::Team => Some(text::clip(&spec.team, TEAM_COLUMNS)),
            // That of a Failed instance is only when it will be cleaned up.
            Self::Deadline if phase == Phase::Failed => None,
            Self::Deadline => life::deadline(instance).map(time::format),
            Self::Reason => status.reason.clone(),
            Self::Player => Some(text::clip(&spec.player, TEAM_COLUMNS)),
            Self::Ttl => life::ttl(instance),
            Self::Endpoint => status.endpoint.clone(),
            Self::Pod => status.pod_name.clone(),
            Self::Outdated => life::is_outdated(instance).then(|| "yes".to_owned()),
        };
        or_dash(text)
    }
}

/// A cell is never empty, so that a script can count fields.
pub(super) fn or_dash(text: Option<String>) -> Span {
    text.filter(|text| !text.is_empty()).map_or_else(|| plain("-"), plain)
}

fn left(instance: &ChallengeInstance, now: Time) -> Span {
    // As wide as `59m59s`, so that a countdown moves no other column.
    let steady = |text: &str| format!("{text:6}");
    match Life::of(instance, now) {
        Life::Overdue => Style::Bad.on("overdue"),
        Life::Left(span) if instance.phase() == Phase::Expiring => {
            Style::Urgent.on(steady(&text::span(span)))
        }
        Life::Left(span) => plain(steady(&text::span(span))),
        Life::Endless => plain("unlimited"),
        Life::NotStarted | Life::Ended => plain(steady("-")),
    }
}

/// The instances in the order given, with the column `OUTDATED` if any is, and `VIOLATES` if any
/// breaks a policy. Without headers there is no summary either.
pub(crate) fn render(
    instances: &[&ChallengeInstance],
    index: &PolicyIndex,
    layout: Layout,
    now: Time,
) -> Vec<Line> {
    let mut by_namespace = BTreeMap::new();
    let judge = |instance: &&ChallengeInstance| {
        let entry = by_namespace.entry(instance.namespace().unwrap_or_default());
        let policies = entry.or_insert_with_key(|namespace| index.of(namespace));
        policy::audit_instance(instance, RuleContext::status_only().with_policies(policies), now)
    };
    let violations: Vec<_> = instances.iter().map(judge).collect();
    let mut columns = layout.columns();
    if instances.iter().copied().any(life::is_outdated) {
        columns.push(Column::Outdated);
    }
    let mut cells = cells(instances, &columns, layout.has_headers, now);
    if violations.iter().any(|found| !found.is_empty()) {
        let heading = layout.has_headers.then(|| Style::Strong.on("VIOLATES"));
        let column =
            heading.into_iter().chain(violations.iter().map(|found| violation::cell(found)));
        cells.iter_mut().zip(column).for_each(|(row, cell)| row.push(cell));
    }
    let mut lines = table::align(cells);
    if layout.has_headers {
        lines.extend([Line::default(), summary(instances)]);
    }
    lines
}

pub(super) fn rows(
    instances: &[&ChallengeInstance],
    columns: &[Column],
    has_headers: bool,
    now: Time,
) -> Vec<Line> {
    table::align(cells(instances, columns, has_headers, now))
}

fn cells(
    instances: &[&ChallengeInstance],
    columns: &[Column],
    has_headers: bool,
    now: Time,
) -> Vec<Vec<Span>> {
    let headings = has_headers.then(|| columns.iter().map(|column| column.heading()).collect());
    let row = |one: &&ChallengeInstance| columns.iter().map(|c| c.cell(one, now)).collect();
    headings.into_iter().chain(instances.iter().map(row)).collect()
}

/// `3 instances: 1 Pending, 2 Running; 1 outdated`
pub(super) fn summary(instances: &[&ChallengeInstance]) -> Line {
    let mut counts = BTreeMap::<Phase, usize>::new();
    for instance in instances {
        *counts.entry(instance.phase()).or_default() += 1;
    }
    let noun = if instances.len() == 1 { "instance" } else { "instances" };
    let mut spans = vec![Style::Strong.on(format!("{} {noun}", instances.len()))];
    for (index, (phase, count)) in counts.into_iter().enumerate() {
        spans.push(plain(if index == 0 { ": " } else { ", " }));
        spans.push(Style::of(phase).on(format!("{count} {phase}")));
    }
    let outdated = instances.iter().filter(|one| life::is_outdated(one)).count();
    if outdated > 0 {
        spans.extend([plain("; "), Style::Urgent.on(format!("{outdated} outdated"))]);
    }
    Line(spans)
}

/// One line, as `kubectl get -o name` prints it.
pub(crate) fn name<K: Resource<DynamicType = ()>>(object: &K) -> String {
    let (kind, group) = (K::kind(&()).to_lowercase(), K::group(&()));
    text::escape(&format!("{kind}.{group}/{}", object.name_any())) + "\n"
}

/// What to say instead of an empty table of `things`.
pub(crate) fn nothing_in(things: &str, namespace: Option<&str>) -> String {
    match namespace {
        Some(name) => {
            format!("No {things} in the namespace {name:?}. Look elsewhere with -n or -A.")
        }
        None => format!("No {things} in any namespace."),
    }
}
