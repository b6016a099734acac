//! Reads manifests into the objects that kubectl would send, and remembers the line of each field.
//!
//! [`sources`] finds the files and loads their bytes. `parse` does the rest with no I/O, in time and
//! memory that are bounded whatever the bytes are.

mod contents;
mod problem;
mod source;
mod tree;
mod yaml;

#[cfg(test)]
mod tests;

#[cfg(any(test, feature = "fuzz"))]
pub(crate) use contents::parse;
pub(crate) use contents::{Contents, Manifest};
pub(crate) use problem::{Problem, quote};
pub(crate) use source::{Source, sources};
