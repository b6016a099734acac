//! What is wrong with a spec by itself, whatever the time and whatever else is in the cluster.

mod check;
pub(crate) mod container;
mod egress;
pub(crate) mod expiry;
mod flag;
pub(crate) mod instance;
mod pod;
pub(crate) mod policy;
pub(crate) mod pow;
pub(crate) mod set;
pub(crate) mod template;
