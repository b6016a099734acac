//! What the commands print, as pure functions of data and `now`.
//!
//! Players choose team names and pods write messages, so every view escapes what it shows.

pub(crate) mod audit;
pub(crate) mod batch;
pub(crate) mod cause;
pub(crate) mod change;
pub(crate) mod coverage;
pub(crate) mod detail;
pub(crate) mod doctor;
pub(crate) mod history;
pub(crate) mod journal;
pub(crate) mod json;
pub(crate) mod life;
pub(crate) mod line;
pub(crate) mod list;
pub(crate) mod live;
pub(crate) mod logs;
pub(crate) mod manifests;
pub(crate) mod marked;
pub(crate) mod marked_detail;
pub(crate) mod policy;
pub(crate) mod rounds;
pub(crate) mod templates;
pub(crate) mod text;
pub(crate) mod validation;
pub(crate) mod yaml;

mod sections;
mod table;
mod violation;

#[cfg(test)]
mod tests;
