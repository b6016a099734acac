//! What a rule reads besides the object that it judges: the template, rounds, policies and the
//! settings of the network.

pub mod network;
mod policies;
pub mod resolver;
mod rule_context;
pub mod schedule;

pub(crate) use policies::CONSENT_LABEL;
pub use policies::{Policies, Requester};
pub(crate) use policies::{mode_of, selects};
pub use rule_context::RuleContext;

pub use crate::lifetime::limits::{Limits, Setting};
