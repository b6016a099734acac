//! The lives that have ended: as a table, as JSON and as CSV.

use std::io;

use csv::{QuoteStyle, WriterBuilder};
use kimo_client::EndedLife;
use kimo_core::time::{self, Time};
use serde_json::json;

use super::line::Line;
use super::list::{Layout, TEAM_COLUMNS, or_dash};
use super::{table, text};

/// The columns of the CSV, which are also the keys in the JSON.
const FIELDS: [&str; 9] = [
    "namespace",
    "name",
    "challenge",
    "team",
    "player",
    "started_at",
    "ended_at",
    "cause",
    "extensions",
];

pub(crate) fn render(lives: &[EndedLife], layout: Layout) -> Vec<Line> {
    let mut headings = Vec::from_iter(layout.has_namespace.then_some("NAMESPACE"));
    headings.extend([
        "NAME",
        "CHALLENGE",
        "TEAM",
        "STARTED",
        "ENDED",
        "LIVED",
        "CAUSE",
        "EXTENSIONS",
    ]);
    let row = |EndedLife { namespace, life }: &EndedLife| {
        let mut cells = Vec::from_iter(layout.has_namespace.then(|| Some(namespace.clone())));
        cells.extend([
            Some(life.name.clone()),
            Some(life.challenge.clone()),
            Some(text::clip(&life.team, TEAM_COLUMNS)),
            life.started_at.map(time::format),
            Some(time::format(life.ended_at)),
            life.started_at.map(|start| text::span(life.ended_at - start)),
            Some(life.cause.clone()),
            Some(life.extensions.to_string()),
        ]);
        cells.into_iter().map(or_dash).collect()
    };
    let headings = layout.has_headers.then(|| table::headings(headings));
    table::align(headings.into_iter().chain(lives.iter().map(row)))
}

/// How far back the list can be trusted, given when the `oldest` remaining Event was made.
pub(crate) fn reach(oldest: Option<Time>, now: Time) -> String {
    let evidence = oldest.map(|at| {
        format!(" Its oldest here is from {} ({} ago).", time::format(at), text::span(now - at))
    });
    format!(
        "The cluster keeps Events for a limited time, by default an hour.{} For earlier ends, see \
         the controller's log.",
        evidence.unwrap_or_default()
    )
}

pub(crate) fn json(lives: &[EndedLife], oldest: Option<Time>) -> String {
    let object = |EndedLife { namespace, life }: &EndedLife| {
        json!({
            "namespace": namespace, "name": life.name, "challenge": life.challenge,
            "team": life.team, "player": life.player,
            "started_at": life.started_at.map(time::format), "ended_at": time::format(life.ended_at),
            "cause": life.cause, "extensions": life.extensions,
        })
    };
    let lives: Vec<_> = lives.iter().map(object).collect();
    super::json::render(&json!({"lives": lives, "oldest_event_at": oldest.map(time::format)}))
}

pub(crate) fn csv(lives: &[EndedLife], has_headers: bool) -> io::Result<String> {
    let mut bytes = Vec::new();
    let mut writer =
        WriterBuilder::new().quote_style(QuoteStyle::NonNumeric).from_writer(&mut bytes);
    if has_headers {
        writer.write_record(FIELDS)?;
    }
    for EndedLife { namespace, life } in lives {
        writer.write_record([
            as_text(namespace),
            as_text(&life.name),
            as_text(&life.challenge),
            as_text(&life.team),
            as_text(life.player.as_deref().unwrap_or_default()),
            life.started_at.map(time::format).unwrap_or_default(),
            time::format(life.ended_at),
            as_text(&life.cause),
            life.extensions.to_string(),
        ])?;
    }
    writer.flush()?;
    drop(writer);
    String::from_utf8(bytes).map_err(io::Error::other)
}

/// Puts an apostrophe before text that a spreadsheet could take for a formula or a number. Where
/// the semicolon is the separator, a spreadsheet starts a new cell after each, quoted or not.
fn as_text(cell: &str) -> String {
    let is_special = |c: char| (c.is_ascii() && !c.is_ascii_alphabetic()) || "＝＋－＠".contains(c);
    let guard = |part: &str| {
        if part.trim_start().starts_with(is_special) { format!("'{part}") } else { part.to_owned() }
    };
    text::escape(cell).split(';').map(guard).collect::<Vec<_>>().join(";")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_user_wrote_stays_text_in_a_spreadsheet() {
        for (cell, written) in [
            ("Équipe 7", "Équipe 7"),
            ("", ""),
            ("=1+1", "'=1+1"),
            (" @SUM(A1)", "' @SUM(A1)"),
            ("-2", "'-2"),
            ("007", "'007"),
            ("＝1", "'＝1"),
            ("\t=1", r"'\t=1"),
            ("a;=1;b", "a;'=1;b"),
        ] {
            assert_eq!(as_text(cell), written);
        }
    }
}
