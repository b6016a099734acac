//! The custom resources, as they are stored.
//!
//! Specs keep what users wrote as text, so that nothing is reformatted and a bad value can be
//! explained instead of failing to decode. The doc comments are what `kubectl explain` prints.

#![expect(clippy::duplicated_attributes, reason = "printer columns do share their types")]

mod child_kind;
mod condition;
mod container;
pub mod defaults;
mod egress;
mod files;
mod flag;
mod instance;
pub mod keys;
mod lifecycle;
pub(crate) mod managed_fields;
mod pod;
mod policy;
mod port;
mod probe;
mod quota_key;
pub mod schema;
mod security;
mod set;
mod template;
pub(crate) mod tracking;

pub use child_kind::ChildKind;
pub use condition::Condition;
pub use container::{Container, Mount, Quantity, Resources};
pub(crate) use container::{PullPolicy, RestartPolicy};
pub use egress::{Egress, Peer};
pub(crate) use files::file_mode;
pub use files::{FileItem, Files};
pub use flag::Flag;
pub use instance::{
    ChallengeInstance, EnvOverride, InstanceSpec, InstanceStatus, NamedEndpoint, Phase,
    WindowStatus,
};
pub use lifecycle::{InstanceLifecycle, LifecycleDefaults, ShutdownPolicy};
pub use pod::{NamedContainer, Placement, SecretRef, Volume};
pub(crate) use policy::Privilege;
pub use policy::{
    Exemptions, LifecyclePolicy, PolicyDefaults, PolicyLimits, PolicyMode, PolicySpec, PolicyStatus,
};
pub use port::Port;
pub(crate) use port::{Protocol, Via};
pub use probe::Probe;
pub(crate) use probe::ProbeType;
pub use quota_key::QuotaKey;
pub(crate) use security::Profile;
pub use security::{DOCKER_CAPABILITIES, NODE_CAPABILITIES, Security};
pub use set::{ChallengeSet, SetSchedule, SetSpec, SetStatus};
pub(crate) use template::Member;
pub use template::{ChallengeTemplate, InstanceMode, ProofOfWork, TemplateSpec, TemplateStatus};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};

/// Reads a status field, and takes a value that makes no sense as absent. The controller then
/// writes a good one, where a decoding error would leave the instance running for ever.
fn lenient<'de, D: Deserializer<'de>, T: DeserializeOwned>(
    field: D,
) -> Result<Option<T>, D::Error> {
    Ok(T::deserialize(serde_json::Value::deserialize(field)?).ok())
}
