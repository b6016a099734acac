//! A local Kubernetes cluster with KIMO on it, for the demo, the end-to-end tests and benchmarks.
//!
//! [`Cluster::start`] is the way in. It runs a real [`ControlPlane`] on loopback, KIMO's own
//! programs as processes, and a stand-in for the [`kubelet`]. It needs neither root nor containers,
//! and nothing that it starts outlives this process, however that ends.
//!
//! No type here is tied to the async runtime that created it, so one cluster can serve many.

pub mod kubelet;
pub mod programs;
pub mod receiver;
pub mod workspace;

mod cluster;
mod control_plane;
mod daemon;
mod foreign_webhook;
mod kubectl;
mod poll;
mod port;
mod stand_in;
mod state;
mod tether;

pub use cluster::{Balancer, Cluster, Replica, RestApi, Rival};
pub use control_plane::{ControlPlane, Rights, Write, client_config};
pub use daemon::Daemon;
pub use foreign_webhook::serve_webhook;
pub use kubectl::{Kubectl, Output};
pub use stand_in::stand_in_crd;
