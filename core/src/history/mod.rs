//! What has happened to an instance and who did it, as Kubernetes Events tell it.
//!
//! Admission knows the user and stamps them on the instance. The controller compares each version of
//! the instance with the one before, and publishes an Event for each [`Entry`].

pub(crate) mod deadline_changes;
mod entries;
mod life;

pub use entries::{Entry, of_deletion, of_update};
pub use life::Life;

pub use crate::resources::keys::{END_LABEL, LIFE_ANNOTATION};

/// The reason of the Event for a change of a started instance's deadline.
pub const DEADLINE_CHANGED: &str = "DeadlineChanged";

/// The reason of the Event for a restart or a change of `env`.
pub const RESTARTED: &str = "Restarted";
