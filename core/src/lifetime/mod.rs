//! When something ends, how that may move, and within which limits.
//!
//! These rules work on plain values and know no kind of object. `instance` is the adapter that reads
//! the values from a ChallengeInstance, and writes the outcome back.

pub(crate) mod deadline;
pub(crate) mod extension;
pub(crate) mod limits;
pub(crate) mod request;
