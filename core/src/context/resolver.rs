//! The cluster's DNS, as the `resolv.conf` of one of its pods describes it.

use std::net::IpAddr;

/// Where a pod of this cluster sends its queries.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Resolver {
    pub(crate) nameservers: Vec<IpAddr>,
    /// Such as `cluster.local`.
    pub(crate) cluster_domain: String,
}

impl Resolver {
    /// Reads a `resolv.conf`. `None` unless it is that of a pod.
    pub fn parse(text: &str) -> Option<Self> {
        let values = |key: &'static str| {
            let lines = text.lines().map(str::split_whitespace);
            lines
                .filter_map(move |mut words| (words.next() == Some(key)).then_some(words))
                .flatten()
        };
        let domain = values("search").find_map(|name| name.strip_prefix("svc."))?;
        let nameservers: Vec<_> = values("nameserver").flat_map(str::parse).take(3).collect();
        let cluster_domain = domain.trim_end_matches('.').to_owned();
        (!nameservers.is_empty()).then_some(Self { nameservers, cluster_domain })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_file_of_a_pod_describes_the_cluster() {
        let pod = "search kimo-system.svc.k8s.example svc.k8s.example. k8s.example corp\n\
                   nameserver 10.96.0.10\n# nameserver 10.0.0.1\noptions ndots:5\n";
        let Resolver { nameservers, cluster_domain } = Resolver::parse(pod).unwrap();
        assert_eq!((nameservers, &*cluster_domain), (vec![[10, 96, 0, 10].into()], "k8s.example"));
        for other in ["", "nameserver 192.0.2.1\nsearch corp", "search svc.cluster.local"] {
            assert_eq!(Resolver::parse(other), None, "{other}");
        }
    }
}
