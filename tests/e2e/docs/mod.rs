//! The Markdown pages: those that are generated are current, and no link is broken.

mod drift;
mod links;
