//! What KIMO's servers share: logs, probes, metrics, caches and shutdown.

mod admin;
mod cache;
mod catalog;
mod connection;
mod process;

pub use admin::Admin;
pub use cache::{Cache, Change, Changes, Watchable};
pub use catalog::{Catalog, CatalogChanges, CatalogView};
pub use connection::connect;
pub use process::{run, runtime, stop_requested, system_namespace};
