//! The certificate that the replicas issue for themselves and share in a Secret.
//!
//! There is no leader. Each replica reads the cluster, asks [`plan`] for one step and takes it with
//! a conditional write, so any of them can carry on where another has died.

mod configuration;
mod identity;
mod lifetime;
mod plan;
mod record;
mod rotator;
mod store;
#[cfg(test)]
mod tests;

pub(crate) use lifetime::Lifetime;
pub(crate) use rotator::CertRotator;
