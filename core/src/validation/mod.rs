//! What is wrong with a spec by itself, whatever the time and whatever else is in the cluster.

mod check;
mod container;
mod egress;
pub(crate) mod expiry;
mod flag;
pub(crate) mod instance;
mod pod;
pub(crate) mod policy;
pub(crate) mod pow;
pub(crate) mod set;
pub(crate) mod template;
pub(crate) mod warnings;

#[cfg(test)]
mod tests;
