//! Plain values: times, durations, quantities, names, and the errors about them.

pub(crate) mod cause;
pub mod certificate;
pub mod cidr;
pub(crate) mod document;
pub mod duration;
pub(crate) mod error;
pub(crate) mod hex;
pub(crate) mod image;
pub(crate) mod keyword;
pub(crate) mod mac;
pub mod names;
pub mod printable;
pub(crate) mod quantity;
pub mod suggest;
pub mod time;
