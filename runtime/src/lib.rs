//! What KIMO's servers share, and what knows none of its rules: the process, probes and metrics,
//! caches, a work queue, a priority limiter and leader election.

mod admin;
mod cache;
mod catalog;
mod connection;
mod election;
mod events;
mod kinds;
mod limiter;
mod process;
pub mod retry;
mod scope;
mod single_flight;
pub mod work_queue;

pub use admin::Admin;
pub use cache::{Cache, Change, Changes, Watchable, version_number};
pub use catalog::{Catalog, CatalogChanges, CatalogView};
pub use connection::connect;
pub use election::{LeaderSession, LeaseGuard, run_as_leader};
pub use events::Notice;
pub use kinds::{AnyMetadata, find_kind};
pub use limiter::{Permit, PriorityLevel, PriorityLimiter, Scheduling};
pub use process::{run, stop_requested, system_namespace};
pub use scope::{Scope, namespace_name};
pub use single_flight::SingleFlight;
