//! The flags that say how this cluster is reached.

use kimo_core::cidr::Range;
use kimo_core::context::network::{Domain, Gateway, Host, NetworkConfig};
use kimo_core::context::resolver::Resolver;
use kimo_core::names;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Reaching instances")]
pub(crate) struct Settings {
    /// Ports with `via: http` or `via: tls` get hostnames under this domain
    #[arg(long)]
    domain: Option<Domain>,
    /// Route them through this Gateway, and not by Ingress and Traefik's IngressRouteTCP
    #[arg(long, value_name = "NAMESPACE/NAME", conflicts_with_all = ["ingress_class", "tls_secret"])]
    gateway: Option<Gateway>,
    /// The class of each Ingress [default: the cluster's]
    #[arg(long, value_name = "NAME", value_parser = object_name)]
    ingress_class: Option<String>,
    /// The class of each IngressRouteTCP, if Traefik's CRD provider has one other than `traefik`
    #[arg(long, value_name = "NAME", value_parser = object_name)]
    traefik_class: Option<String>,
    /// The wildcard certificate, in each namespace with instances [default: the ingress controller's]
    #[arg(long, value_name = "NAME", value_parser = object_name)]
    tls_secret: Option<String>,
    /// An annotation for every route; repeat it for more
    #[arg(long, value_name = "KEY=VALUE", value_parser = annotation)]
    route_annotation: Vec<(String, String)>,
    /// The port at which players reach HTTPS [default: 443]
    #[arg(long, value_name = "PORT", value_parser = clap::value_parser!(u16).range(1..))]
    https_port: Option<u16>,
    /// The port at which players reach TCP behind TLS [default: 443]
    #[arg(long, value_name = "PORT", value_parser = clap::value_parser!(u16).range(1..))]
    tls_port: Option<u16>,
    /// The name or address at which players reach ports with `via: nodePort`
    #[arg(long, value_name = "HOST")]
    node_address: Option<Host>,
    /// Ranges of this cluster's pods, Services and nodes, which `egress.internet` leaves closed
    #[arg(long, value_name = "CIDR", value_delimiter = ',')]
    cluster_ranges: Vec<Range>,
    /// Where the ingress controller connects from, if it is not an ordinary pod
    #[arg(long, value_name = "CIDR", value_delimiter = ',')]
    ingress_ranges: Vec<Range>,
    /// Give each new Service a cluster IP, for a proxy that cannot use a headless one
    #[arg(long)]
    cluster_ips: bool,
    /// Have each container request all the disk that it may use, as GKE Autopilot gives it no more
    #[arg(long)]
    gke_autopilot: bool,
}

impl From<Settings> for NetworkConfig {
    fn from(settings: Settings) -> Self {
        let mut network = Self::default();
        network.domain = settings.domain;
        network.gateway = settings.gateway;
        network.ingress_class = settings.ingress_class;
        network.traefik_class = settings.traefik_class;
        network.tls_secret = settings.tls_secret;
        network.route_annotations = settings.route_annotation.into_iter().collect();
        network.https_port = settings.https_port;
        network.tls_port = settings.tls_port;
        network.node_address = settings.node_address;
        network.cluster_ranges = settings.cluster_ranges;
        network.ingress_ranges = settings.ingress_ranges;
        network.has_cluster_ips = settings.cluster_ips;
        network.is_autopilot = settings.gke_autopilot;
        let own = std::fs::read_to_string("/etc/resolv.conf");
        network.resolver = own.ok().as_deref().and_then(Resolver::parse);
        network
    }
}

fn object_name(text: &str) -> Result<String, &'static str> {
    names::is_object_name(text).then(|| text.to_owned()).ok_or("no object can have this name")
}

fn annotation(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("write KEY=VALUE")?;
    let is_key = names::is_label_key(key) && !key.starts_with("kimo.io/");
    is_key
        .then(|| (key.to_owned(), value.to_owned()))
        .ok_or("no annotation of a route can have this key")
}
