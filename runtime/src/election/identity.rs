//! What a controller calls itself in the Lease.

use std::fs;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, RandomState};
use std::net::SocketAddr;

/// A name that no other running controller has, for one that listens on `admin`.
///
/// Only one process at a time can listen on an address of one network namespace. So where Linux says
/// which namespace that is, a controller that finds its own name in the Lease knows that the holder
/// is dead, and a container that restarts leads again at once.
pub(super) fn identity(admin: SocketAddr) -> String {
    let boot = fs::read("/proc/sys/kernel/random/boot_id").ok();
    let mark = match boot.zip(fs::read_link("/proc/self/ns/net").ok()) {
        Some(network) => BuildHasherDefault::<DefaultHasher>::new().hash_one((network, admin)),
        None => RandomState::new().hash_one(admin),
    };
    let host = fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or("controller".to_owned());
    format!("{}_{mark:016x}", host.trim())
}
