//! The kinds of object that an instance owns.

use crate::resources::keywords;

keywords! {
    /// The kinds of object that an instance owns.
    pub enum Kind {
        /// Opens the exposed ports.
        NetworkPolicy = "NetworkPolicy",
        /// Gives the exposed ports an address.
        Service = "Service",
        /// Keeps a pod running.
        Deployment = "Deployment",
        /// Belongs to the Deployment.
        ReplicaSet = "ReplicaSet",
        /// Runs to completion, or belongs to the Deployment.
        Pod = "Pod",
        /// Holds the team's flag.
        Secret = "Secret",
        /// Routes HTTP.
        Ingress = "Ingress",
        /// Routes HTTP through a Gateway.
        HttpRoute = "HTTPRoute",
        /// Routes TLS through a Gateway.
        TlsRoute = "TLSRoute",
        /// Routes TLS through Traefik.
        IngressRouteTcp = "IngressRouteTCP",
    }
}

impl Kind {
    /// The kinds that are no part of Kubernetes, so that a cluster may lack them.
    pub const EXTENSIONS: [Self; 3] = [Self::HttpRoute, Self::TlsRoute, Self::IngressRouteTcp];

    /// Its `apiVersion`.
    pub const fn api_version(self) -> &'static str {
        match self {
            Self::Service | Self::Pod | Self::Secret => "v1",
            Self::Deployment | Self::ReplicaSet => "apps/v1",
            Self::NetworkPolicy | Self::Ingress => "networking.k8s.io/v1",
            Self::HttpRoute | Self::TlsRoute => "gateway.networking.k8s.io/v1",
            Self::IngressRouteTcp => "traefik.io/v1alpha1",
        }
    }
}
