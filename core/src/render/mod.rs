//! What an instance owns: each object as it should be, and what KIMO remembers of one that exists.

mod addresses;
mod child;
mod desired;
mod discovery;
mod fingerprint;
mod flag;
mod health;
mod isolation;
mod metadata;
mod network_spec;
mod origin;
mod pod_spec;
mod probes;
mod reach;
mod revision;
mod route_status;
mod volumes;
mod workload;

#[cfg(test)]
mod tests;

pub(crate) use addresses::{endpoints, public_variables};
pub(crate) use child::State;
pub use child::{Child, Owner};
pub(crate) use desired::Desired;
pub use desired::DesiredObject;
pub(crate) use discovery::discovery;
pub(crate) use flag::flag_secret;
pub(crate) use health::{Health, PROBE_FAILING};
pub(crate) use isolation::instance_policies;
pub use isolation::{DEFAULT_DENY_POLICY, default_deny_policy};
pub(crate) use metadata::unique_name;
pub(crate) use network_spec::NetworkSpec;
pub use origin::SourceVersions;
pub(crate) use origin::Sources;
pub(crate) use pod_spec::PodSource;
pub(crate) use reach::entry_points;
pub use reach::presumed_routes;
pub use revision::{RESTARTING, is_restarting};
pub(crate) use revision::{revision, status_revision};
pub(crate) use workload::{scaled, workload, workload_kind};
