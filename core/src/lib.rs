//! KIMO's resource types and every rule about them, as pure functions.
//!
//! Nothing here does I/O or reads a clock: each rule takes `now`. The webhook, the controller and
//! the plugin agree with one another because they all call this crate.
//!
//! Each folder is a layer, and imports only those above it in this table. `tests/layers.rs` checks that.
//!
//! | Layer | Question |
//! |---|---|
//! | `values` | Is this a time, a duration, a name? |
//! | `resources` | What is stored, under which labels and annotations? |
//! | `validation` | What is wrong with a spec by itself? |
//! | `lifetime` | When does something end, and how may that move? |
//! | [`context`] | Which template, rounds, policies and network settings bear on it? |
//! | `ctf` | Whose [`flag`] is this, and has a player done the [work](pow) that a launch costs? |
//! | `instance` | What is the [`deadline`] of an instance, and what does an [`extension`] or another [operation](operations) write? |
//! | [`marks`] | When does a marked object of another kind end, and who may say so? |
//! | [`policy`] | Which limits does it break? |
//! | [`render`] | Which objects should it own? |
//! | [`quota`] | Who gets a free slot? |
//! | [`plan`] | Which phase is it in, and what must the controller do next? |
//! | [`history`] | What has happened to it, and who did that? |
//! | [`admission`] | May this object be stored, and with which defaults? |

pub mod admission;
pub mod context;
mod ctf;
pub mod history;
mod instance;
mod lifetime;
pub mod marks;
pub mod plan;
pub mod policy;
pub mod quota;
pub mod render;
mod resources;
mod validation;
mod values;

#[cfg(test)]
mod fixtures;

pub use context::RuleContext;
pub use ctf::{flag, pow};
pub use instance::checkpoint::restored_status;
pub use instance::{deadline, extension, operations};
pub use resources::*;
pub use values::error::{Code, Denial, FieldError};
pub use values::mac::mac;
pub use values::{certificate, cidr, duration, names, printable, suggest, time};
