//! The certificate that the webhook presents: from files, or shared by the replicas in a Secret.

mod files;
mod pair;
mod resolver;
mod shared;

pub(crate) use files::Files;
pub(crate) use resolver::CertResolver;
pub(crate) use shared::{CertRotator, Lifetime};
