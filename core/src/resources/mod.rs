//! The custom resources, as they are stored.
//!
//! Specs keep what users wrote as text, so that nothing is reformatted and a bad value can be
//! explained instead of failing to decode. The doc comments are what `kubectl explain` prints.

#![expect(clippy::duplicated_attributes, reason = "printer columns do share their types")]

mod condition;
mod container;
mod egress;
mod flag;
mod instance;
mod keyword;
mod lifecycle;
mod pod;
mod policy;
mod set;
mod template;

pub use condition::Condition;
pub use container::{Container, Port, Quantity, Readiness, Resources};
pub(crate) use container::{ProbeType, RestartPolicy, Via};
pub use egress::{Egress, Peer};
pub use flag::Flag;
pub use instance::{
    ChallengeInstance, EnvOverride, InstanceSpec, InstanceStatus, Phase, WindowStatus,
};
pub(crate) use keyword::{Keyword, keywords};
pub use lifecycle::{InstanceLifecycle, LifecycleDefaults, ShutdownPolicy};
pub use pod::{Mount, Placement, Security, Sidecar, Volume};
pub(crate) use policy::Privilege;
pub use policy::{
    Exemptions, LifecyclePolicy, PolicyDefaults, PolicyLimits, PolicyMode, PolicySpec,
};
pub use set::{ChallengeSet, SetSchedule, SetSpec, SetStatus};
pub use template::{
    ChallengeTemplate, InstanceMode, ProofOfWork, SecretRef, TemplateSpec, TemplateStatus,
};
pub(crate) use template::{DEFAULT_STARTUP_TIMEOUT, DEFAULT_TTL, Member};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};

/// Reads a status field, and takes a value that makes no sense as absent. The controller then
/// writes a good one, where a decoding error would leave the instance running for ever.
fn lenient<'de, D: Deserializer<'de>, T: DeserializeOwned>(
    field: D,
) -> Result<Option<T>, D::Error> {
    Ok(T::deserialize(serde_json::Value::deserialize(field)?).ok())
}
