//! Enforcing policies: on a write, on what is stored already, and as an audit.

mod allowance;
pub(crate) mod author;
pub(crate) mod availability;
pub(crate) mod extensions;
mod fix;
pub(crate) mod limits;
pub(crate) mod privileges;
mod report;
pub(crate) mod stored;

#[cfg(test)]
mod tests;

pub use crate::lifetime::limits::Violation;
pub use allowance::{Allowance, Latest};
pub use extensions::count as extensions_used;
pub use fix::{FIX_GRACE_PERIOD, Fix};
pub use limits::{audit_instance, audit_teams, audit_template};
pub use report::Report;
