//! From a compose file or a Dockerfile to manifests.
//!
//! `input` runs Compose and reads files into a `model::Challenge`. `convert` turns that into
//! manifests, build commands and notes, and does no I/O.

pub(crate) mod convert;
mod dockerfile;
pub(crate) mod input;
mod model;
pub(crate) mod notes;
pub(crate) mod settings;
#[cfg(test)]
mod tests;
