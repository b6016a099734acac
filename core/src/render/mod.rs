//! What an instance owns: each object as it should be, and what KIMO remembers of one that exists.

mod child;
mod desired;
mod fingerprint;
mod flag;
mod health;
mod isolation;
mod metadata;
mod network_spec;
mod pod_spec;
mod reach;
mod revision;
mod workload;

#[cfg(test)]
mod tests;

pub(crate) use child::State;
pub use child::{Child, Owner};
pub(crate) use desired::Desired;
pub use desired::DesiredObject;
pub(crate) use flag::flag_secret;
pub(crate) use health::Health;
pub(crate) use isolation::instance_policy;
pub use isolation::{DEFAULT_DENY_POLICY, default_deny_policy};
pub(crate) use network_spec::NetworkSpec;
pub use reach::presumed_routes;
pub(crate) use reach::{endpoints, entry_points};
pub(crate) use revision::revision;
pub(crate) use workload::{scaled, workload, workload_kind};
