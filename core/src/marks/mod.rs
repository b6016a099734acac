//! Lifetimes for objects of other kinds, which people ask for with a *mark*: the annotation
//! `kimo.io/ttl` or `kimo.io/expires-at`.
//!
//! A mark deletes nothing. Admission judges it, and stores the deadline that it accepts as a signed
//! [`Life`] in a third annotation. The controller goes by that alone. So it never acts on a mark that was
//! written while the webhook was away, or copied from another object, whatever else came with it.

mod admission;
mod brake;
mod life;
mod limits;
mod object;
mod plan;
#[cfg(test)]
mod tests;

pub use admission::{Verdict, Write};
pub use brake::Brake;
pub use life::{KEY_LABEL, KEY_SECRET, Life, SigningKey};
pub use limits::audit;
pub use object::{Marked, Object, Standing};
pub use plan::{Notice, Step, next_step};

/// The kind whose objects hold other objects, and whose own labels policies select by.
pub const NAMESPACES: &str = "namespaces";
