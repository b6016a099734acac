//! Ranges of IP addresses, and which of them are public.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use ipnet::IpNet;

use super::error::quote;

/// Addresses that are not public. Clouds serve credentials on link-local addresses.
const NOT_PUBLIC: [&str; 17] = [
    "0.0.0.0/8",
    "10.0.0.0/8",
    "100.64.0.0/10",
    "127.0.0.0/8",
    // Azure's platform endpoint.
    "168.63.129.16/32",
    "169.254.0.0/16",
    "172.16.0.0/12",
    "192.0.0.0/24",
    "192.168.0.0/16",
    "198.18.0.0/15",
    "224.0.0.0/4",
    "240.0.0.0/4",
    "fc00::/7",
    "fe80::/10",
    // NAT64, Teredo and 6to4, which can carry any IPv4 address.
    "64:ff9b::/96",
    "2001::/32",
    "2002::/16",
];

/// A range of IPv4 or IPv6 addresses, written as a CIDR.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range(IpNet);

impl Range {
    pub(crate) fn contains(self, other: Self) -> bool {
        self.0.contains(&other.0)
    }

    pub(crate) fn has_public_addresses(self) -> bool {
        !Self::not_public().any(|closed| closed.contains(self))
    }

    pub(crate) fn not_public() -> impl Iterator<Item = Self> {
        NOT_PUBLIC.iter().flat_map(|text| text.parse())
    }

    pub(crate) fn of_address(address: IpAddr) -> Self {
        Self(address.into())
    }
}

impl FromStr for Range {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let like = |example: &dyn fmt::Display| {
            format!("{} is not a range of addresses; write it like \"{example}\"", quote(text))
        };
        match (text.parse::<IpNet>(), text.parse::<IpAddr>()) {
            (Ok(range), _) if range == range.trunc() => Ok(Self(range)),
            (Ok(range), _) => Err(like(&range.trunc())),
            (_, Ok(address)) => Err(like(&IpNet::from(address))),
            _ => Err(like(&"192.0.2.0/24")),
        }
    }
}

impl fmt::Display for Range {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
