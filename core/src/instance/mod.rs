//! The lifetime of a ChallengeInstance, and the operations that make or change one.

pub(crate) mod checkpoint;
pub mod deadline;
pub mod extension;
pub mod operations;
