//! Free loopback ports that stay free.

use std::fmt;
use std::net::{Ipv4Addr, SocketAddr, TcpListener, UdpSocket};
use std::ops::Range;

use anyhow::{Context, Result};

/// Below the ports that the kernel gives to outgoing connections, any of which could take a port
/// before its server starts, or while it is being restarted.
const CANDIDATES: Range<u16> = 20_000..30_000;

/// A TCP port on loopback. It displays as `127.0.0.1:port`.
pub(crate) struct Port {
    address: SocketAddr,
    /// Holding the UDP port of the same number keeps other clusters off, in any process.
    _claim: UdpSocket,
}

impl Port {
    pub(crate) fn claim() -> Result<Self> {
        let claim = |_| Self::claim_exactly(fastrand::u16(CANDIDATES));
        CANDIDATES.into_iter().find_map(claim).context("found no free port on 127.0.0.1")
    }

    /// `None` if the port is taken.
    pub(crate) fn claim_exactly(number: u16) -> Option<Self> {
        let address = SocketAddr::from((Ipv4Addr::LOCALHOST, number));
        let claim = UdpSocket::bind(address).ok()?;
        TcpListener::bind(address).ok()?;
        Some(Self { address, _claim: claim })
    }

    pub(crate) fn address(&self) -> SocketAddr {
        self.address
    }
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.address.fmt(f)
    }
}
