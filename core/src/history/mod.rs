//! What has happened to an instance and who did it, as Kubernetes Events tell it.

mod life;

pub use life::Life;

pub use crate::resources::keys::{END_LABEL, LIFE_ANNOTATION};

/// The reason of the Event for a change of a started instance's deadline.
pub const DEADLINE_CHANGED: &str = "DeadlineChanged";

/// The reason of the Event for a restart or a change of `env`.
pub const RESTARTED: &str = "Restarted";
