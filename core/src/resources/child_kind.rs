//! The kinds of object that an instance owns.

use crate::values::keyword::keywords;

keywords! {
    /// The kinds of object that an instance owns.
    pub enum ChildKind {
        /// Opens the exposed ports.
        NetworkPolicy = "NetworkPolicy",
        /// Gives the exposed ports an address.
        Service = "Service",
        /// Gives pods their aliases.
        EndpointSlice = "EndpointSlice",
        /// Keeps a pod running.
        Deployment = "Deployment",
        /// Belongs to the Deployment.
        ReplicaSet = "ReplicaSet",
        /// Runs to completion, or belongs to the Deployment.
        Pod = "Pod",
        /// Holds the flags that the instance was given.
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

impl ChildKind {
    /// The kinds that run an instance's pod.
    pub const WORKLOADS: [Self; 2] = [Self::Deployment, Self::Pod];

    /// The kinds that are no part of Kubernetes, so that a cluster may lack them.
    pub const CRD_ROUTES: [Self; 3] = [Self::HttpRoute, Self::TlsRoute, Self::IngressRouteTcp];

    /// The kinds of route. An instance ends on time whether or not KIMO can list them.
    pub const ROUTES: [Self; 4] =
        [Self::Ingress, Self::HttpRoute, Self::TlsRoute, Self::IngressRouteTcp];

    /// Its API group, which is empty for the core group.
    pub fn group(self) -> &'static str {
        self.api_version().split_once('/').unwrap_or_default().0
    }

    /// The name of its resource, as in a URL or a role.
    pub const fn plural(self) -> &'static str {
        match self {
            Self::NetworkPolicy => "networkpolicies",
            Self::Service => "services",
            Self::EndpointSlice => "endpointslices",
            Self::Deployment => "deployments",
            Self::ReplicaSet => "replicasets",
            Self::Pod => "pods",
            Self::Secret => "secrets",
            Self::Ingress => "ingresses",
            Self::HttpRoute => "httproutes",
            Self::TlsRoute => "tlsroutes",
            Self::IngressRouteTcp => "ingressroutetcps",
        }
    }

    /// Its `apiVersion`.
    pub const fn api_version(self) -> &'static str {
        match self {
            Self::Service | Self::Pod | Self::Secret => "v1",
            Self::EndpointSlice => "discovery.k8s.io/v1",
            Self::Deployment | Self::ReplicaSet => "apps/v1",
            Self::NetworkPolicy | Self::Ingress => "networking.k8s.io/v1",
            Self::HttpRoute | Self::TlsRoute => "gateway.networking.k8s.io/v1",
            Self::IngressRouteTcp => "traefik.io/v1alpha1",
        }
    }
}
