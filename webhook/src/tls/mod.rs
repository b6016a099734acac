//! The certificate that the webhook presents: from files, or shared by the replicas in a Secret.

mod files;
mod pair;
mod presenter;
mod shared;

pub(crate) use files::Files;
pub(crate) use presenter::Presenter;
pub(crate) use shared::{Keeper, Lifetime};
