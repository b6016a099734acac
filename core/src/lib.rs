//! KIMO's resource types and every rule about them, as pure functions.
//!
//! Nothing here does I/O or reads a clock: each rule takes `now`. The webhook, the controller and
//! the plugin agree with one another because they all call this crate.
//!
//! | Question | Module |
//! |---|---|
//! | When does an instance end? | [`deadline`] |
//! | May this object be stored, and with which defaults? | [`admission`] |
//! | What does a request for more time write? | [`extension`] |
//! | What does a launch, a fork or a restart write? | [`definition`] |
//! | What of its status survives a backup? | [`checkpoint`] |
//! | Which defaults and limits hold in a namespace? | [`policy`] |
//! | When may a challenge run? | [`schedule`] |
//! | Has a player done the work that a launch costs? | [`pow`] |
//! | Who gets a free slot? | [`queue`] |
//! | What does an instance own? | [`children`] |
//! | How can this cluster be reached? | [`site`] |
//! | Whose flag is this? | [`flag`] |
//! | Which phase is it in, and what must the controller do next? | [`plan`] |
//! | What is a scoring backend told, and what is it still owed? | [`events`] |

pub mod admission;
pub mod availability;
pub mod certificate;
pub mod checkpoint;
pub mod children;
pub mod deadline;
pub mod definition;
pub mod duration;
pub mod events;
pub mod extension;
pub mod flag;
pub mod late_defaults;
pub mod names;
pub mod plan;
pub mod policy;
pub mod pow;
pub mod printable;
pub mod queue;
pub mod schedule;
pub mod schema;
pub mod site;
pub mod suggest;
pub mod time;

mod cause;
mod kstatus;
mod mac;
mod ownership;
mod phase;
mod quantity;
mod refusal;
mod resources;
mod surroundings;
mod tracking;

#[cfg(test)]
mod fixtures;

pub use refusal::{Code, Fault, Refusal};
pub use resources::*;
pub use surroundings::Surroundings;
