//! One frame of `--watch` on a terminal. It never takes more room than there is.

use kimo_client::{Description, Error};
use kimo_core::ChallengeInstance;
use kimo_core::time::{self, Time};

use super::line::{Line, Style, plain};
use super::list::{self, Column, Layout};
use super::{cause, detail};

/// The columns that a narrow terminal does without, the first to go first.
const DISPENSABLE: [Column; 8] = [
    Column::Pod,
    Column::Ttl,
    Column::Player,
    Column::Endpoint,
    Column::Deadline,
    Column::Challenge,
    Column::Team,
    Column::Reason,
];

#[derive(Clone, Copy, Debug)]
pub(crate) struct Size {
    pub(crate) columns: usize,
    pub(crate) rows: usize,
}

/// Why what is shown may not be the whole truth.
#[derive(Clone, Debug, Default)]
pub(crate) struct Link {
    /// Since when changes have gone unseen, and the latest failure.
    pub(crate) lost: Option<(Time, Error)>,
    /// How many instances could not be decoded.
    pub(crate) unreadable: usize,
}

/// The summary, and as many of the instances as fit.
pub(crate) fn list(
    instances: &[&ChallengeInstance],
    layout: Layout,
    size: Size,
    now: Time,
) -> Vec<Line> {
    let visible = &instances[..instances.len().min(size.rows)];
    let mut columns = layout.columns();
    let mut table = list::rows(visible, &columns, layout.has_headers, now);
    for column in DISPENSABLE {
        if table.iter().all(|line| line.width() <= size.columns) {
            break;
        }
        columns.retain(|kept| *kept != column);
        table = list::rows(visible, &columns, layout.has_headers, now);
    }
    let summary = layout.has_headers.then(|| list::summary(instances).wrap(size.columns));
    let mut lines = summary.unwrap_or_default();
    lines.extend(table);
    // Stand-ins for the rows that cannot fit, so that the frame counts them.
    lines.resize(lines.len() + instances.len() - visible.len(), Line::default());
    lines
}

pub(crate) fn detail(
    instance: &ChallengeInstance,
    description: &Description,
    size: Size,
    now: Time,
) -> Vec<Line> {
    let cause = cause::render(instance, description).into_iter();
    let wrapped = cause.flat_map(|line| line.wrap(size.columns));
    wrapped.chain(detail::facts(instance, description, now)).collect()
}

/// What is left to say of a watched instance that has been deleted.
pub(crate) fn gone(name: &str, last: Option<&ChallengeInstance>, size: Size) -> Vec<Line> {
    let ending = last.filter(|last| last.phase().is_terminal()).and_then(|last| {
        Some(format!(" It was {}: {}.", last.phase(), last.status().message.as_ref()?))
    });
    let text = format!("{name} is gone.{} Waiting for a new one.", ending.unwrap_or_default());
    Line::from(plain(text)).wrap(size.columns)
}

/// `body` under a line that tells the state of the connection, cut to `size`.
pub(crate) fn frame(body: Vec<Line>, link: &Link, size: Size, now: Time) -> Vec<Line> {
    let mut lines = vec![match &link.lost {
        None => Style::Faint.on(format!("Live at {}. Ctrl-C quits.", time::format(now))).into(),
        Some((since, error)) => {
            let since = time::format(*since);
            Style::Bad.on(format!("Reconnecting. No news since {since}: {error}")).into()
        }
    }];
    if link.unreadable > 0 {
        let text =
            format!("{} left out as unreadable; see `kubectl kimo status`.", link.unreadable);
        lines.push(Style::Urgent.on(text).into());
    }
    lines.extend(body);
    if lines.len() > size.rows {
        let hidden = lines.split_off(size.rows.saturating_sub(1)).len();
        lines.push(Style::Faint.on(format!("… and {hidden} more lines")).into());
    }
    lines.into_iter().map(|line| line.clip(size.columns)).collect()
}
