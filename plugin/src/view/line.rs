//! Lines of text with styles. Colour is added last, so that it never counts as width.

use kimo_core::Phase;
use unicode_width::UnicodeWidthStr;

use super::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Style {
    Plain,
    Strong,
    Faint,
    Good,
    Busy,
    Urgent,
    Bad,
}

impl Style {
    pub(super) fn of(phase: Phase) -> Self {
        match phase {
            Phase::Running => Self::Good,
            Phase::Pending | Phase::Creating => Self::Busy,
            Phase::Expiring => Self::Urgent,
            Phase::Unhealthy | Phase::Failed => Self::Bad,
            _ => Self::Faint,
        }
    }

    /// `text`, escaped, in this style.
    pub(super) fn on(self, text: impl AsRef<str>) -> Span {
        Span { style: self, text: text::escape(text.as_ref()) }
    }

    fn ansi(self) -> Option<u8> {
        Some(match self {
            Self::Plain => return None,
            Self::Strong => 1,
            Self::Faint => 2,
            Self::Bad => 31,
            Self::Good => 32,
            Self::Urgent => 33,
            Self::Busy => 36,
        })
    }
}

/// Escaped text in one style.
#[derive(Clone, Debug)]
pub(super) struct Span {
    style: Style,
    text: String,
}

impl Span {
    pub(super) fn width(&self) -> usize {
        self.text.width()
    }
}

pub(super) fn plain(text: impl AsRef<str>) -> Span {
    Style::Plain.on(text)
}

/// One line of a view. The default is empty.
#[derive(Clone, Debug, Default)]
pub(crate) struct Line(pub(super) Vec<Span>);

impl From<Span> for Line {
    fn from(span: Span) -> Self {
        Self(vec![span])
    }
}

impl Line {
    pub(super) fn width(&self) -> usize {
        self.0.iter().map(Span::width).sum()
    }

    /// Cut with an ellipsis where it would take more than `columns`.
    pub(super) fn clip(self, mut columns: usize) -> Self {
        if self.width() <= columns {
            return self;
        }
        let mut kept = Vec::new();
        for span in self.0 {
            if span.width() >= columns {
                kept.push(span.style.on(text::clip(&format!("{}…", span.text), columns)));
                break;
            }
            columns -= span.width();
            kept.push(span);
        }
        Self(kept)
    }

    /// Broken at spaces into lines of at most `columns`, but for words that are longer.
    pub(super) fn wrap(self, columns: usize) -> Vec<Self> {
        let (mut lines, mut line, mut used) = (Vec::new(), Self::default(), 0);
        for span in &self.0 {
            for word in span.text.split_inclusive(' ') {
                if used > 0 && used + word.width() > columns {
                    lines.push(std::mem::take(&mut line));
                    used = 0;
                }
                used += word.width();
                line.0.push(span.style.on(word));
            }
        }
        lines.push(line);
        lines
    }
}

/// The text to print.
pub(crate) fn paint(lines: &[Line], has_colour: bool) -> String {
    let mut painted = String::new();
    for line in lines {
        for Span { style, text } in &line.0 {
            match style.ansi().filter(|_| has_colour) {
                Some(code) => painted.extend(["\x1b[", &code.to_string(), "m", text, "\x1b[0m"]),
                None => painted.push_str(text),
            }
        }
        painted.truncate(painted.trim_end_matches(' ').len());
        painted.push('\n');
    }
    painted
}
