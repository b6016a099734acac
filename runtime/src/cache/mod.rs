//! A local copy of all objects of one kind, kept current by a watch.
//!
//! Unlike kube's reflector it has an index, keeps only what its user needs of each object, and
//! shows its user's own writes at once.

mod encoded;
mod index;
mod objects;
mod pages;
mod store;
mod watch;
mod write;

pub use encoded::Watchable;
pub use objects::{Cache, Changes};
pub use store::{Change, version_number};
