//! Aligned columns.

use super::line::{self, Line, Span, Style, plain};

/// As in kubectl's tables.
const GAP: usize = 3;

/// The columns that each cell takes on a terminal. They only ever grow.
#[derive(Debug, Default)]
pub(super) struct Widths(Vec<usize>);

impl Widths {
    /// Pads `rows` to line up with one another, and as far as they can with earlier ones.
    pub(super) fn align(&mut self, rows: Vec<Vec<Span>>) -> Vec<Line> {
        for row in &rows {
            self.0.resize(self.0.len().max(row.len()), 0);
            for (width, cell) in self.0.iter_mut().zip(row) {
                *width = cell.width().max(*width);
            }
        }
        let pad = |row: Vec<Span>| {
            let padded = row.into_iter().zip(&self.0).flat_map(|(cell, width)| {
                let padding = plain(" ".repeat(width - cell.width() + GAP));
                [cell, padding]
            });
            let mut spans: Vec<_> = padded.collect();
            spans.pop();
            Line(spans)
        };
        rows.into_iter().map(pad).collect()
    }
}

pub(super) fn align(rows: impl IntoIterator<Item = Vec<Span>>) -> Vec<Line> {
    Widths::default().align(rows.into_iter().collect())
}

pub(super) fn headings<'a>(names: impl IntoIterator<Item = &'a str>) -> Vec<Span> {
    names.into_iter().map(|name| Style::Strong.on(name)).collect()
}

/// A `Name: value` line for each field that has a value.
pub(super) fn fields<'a>(fields: impl IntoIterator<Item = (&'a str, Option<String>)>) -> Vec<Line> {
    let row = |(name, value): (&str, Option<String>)| {
        Some(vec![Style::Strong.on(format!("{name}:")), plain(value?)])
    };
    align(fields.into_iter().filter_map(row))
}

/// A table of plain text, with each cell escaped.
pub(super) fn render(rows: impl IntoIterator<Item = Vec<String>>) -> String {
    line::paint(&align(rows.into_iter().map(|row| row.iter().map(plain).collect())), false)
}
