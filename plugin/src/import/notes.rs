//! What an import has to tell its user.

use std::fmt::{self, Display};

/// The kinds of note, in the order in which they are printed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Level {
    Guess,
    Change,
    Drop,
    Warning,
    /// There are no manifests.
    Refusal,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Note {
    level: Level,
    text: String,
}

impl Display for Note {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let label = match self.level {
            Level::Guess => "Guessed",
            Level::Change => "Changed",
            Level::Drop => "Dropped",
            Level::Warning => "Warning",
            Level::Refusal => "error: not_importable",
        };
        write!(out, "{label}: {}", self.text)
    }
}

#[derive(Debug, Default)]
pub(crate) struct Notes(Vec<Note>);

impl Notes {
    pub(crate) fn add(&mut self, level: Level, text: impl Into<String>) {
        let note = Note { level, text: text.into() };
        if !self.0.contains(&note) {
            self.0.push(note);
        }
    }

    /// Adds a note about one service.
    pub(super) fn on(&mut self, level: Level, service: &str, text: impl Display) {
        self.add(level, format!("{service}: {text}"));
    }

    pub(crate) fn has_refusal(&self) -> bool {
        self.0.iter().any(|note| note.level == Level::Refusal)
    }

    /// The lines to print. A refusal hides the notes on what would have been made.
    pub(crate) fn lines(&self) -> Vec<String> {
        let least = if self.has_refusal() { Level::Refusal } else { Level::Guess };
        let mut shown: Vec<_> = self.0.iter().filter(|note| note.level >= least).collect();
        shown.sort_by_key(|note| note.level);
        shown.into_iter().map(Note::to_string).collect()
    }
}
