//! The command lines of the control plane's three servers.

use std::path::Path;

use anyhow::Result;

use super::{Credentials, audit};
use crate::daemon::{Daemon, Probe};
use crate::port::Port;
use crate::programs::Kubernetes;
use crate::state::StateFolder;

pub(super) struct Servers {
    pub(super) controller_manager: Daemon,
    pub(super) api_server: Daemon,
    pub(super) etcd: Daemon,
    /// The address of the API server.
    pub(super) url: String,
    pub(super) store_url: String,
    _ports: [Port; 3],
}

impl Servers {
    pub(super) fn configure(
        programs: &Kubernetes,
        state: &StateFolder,
        credentials: &Credentials,
        kubeconfig: &Path,
    ) -> Result<Self> {
        let ports = [Port::claim()?, Port::claim()?, Port::claim()?];
        let [api, store, peer] = &ports;
        let url = format!("https://{api}");
        let (store_url, peer_url) = (format!("http://{store}"), format!("http://{peer}"));

        let etcd = Daemon::new(&programs.etcd, state)
            .flag("data-dir", state.path().join("etcd"))
            .flag("listen-client-urls", &store_url)
            .flag("advertise-client-urls", &store_url)
            .flag("listen-peer-urls", &peer_url)
            .flag("initial-advertise-peer-urls", &peer_url)
            .flag("initial-cluster", format!("default={peer_url}"))
            .probe(Probe::Listening(store.address()));

        let api_server = Daemon::new(&programs.api_server, state)
            .flag("etcd-servers", &store_url)
            .flag("bind-address", "127.0.0.1")
            .flag("advertise-address", "127.0.0.1")
            .flag("secure-port", api.address().port().to_string())
            // The reconciler refuses to publish a loopback address.
            .flag("endpoint-reconciler-type", "none")
            // Every instance takes one address for its Service.
            .flag("service-cluster-ip-range", "10.96.0.0/16")
            .flag("tls-cert-file", &credentials.tls_cert)
            .flag("tls-private-key-file", &credentials.tls_key)
            .flag("client-ca-file", &credentials.ca_file)
            .flag("token-auth-file", &credentials.token_file)
            .flag("allow-privileged", "true")
            .flag("authorization-mode", "RBAC")
            // Some distributions enable this, and it asks more of the controller's role.
            .flag("enable-admission-plugins", "OwnerReferencesPermissionEnforcement")
            .flag("service-account-issuer", "https://kubernetes.default.svc")
            .flag("service-account-key-file", &credentials.verifying_key)
            .flag("service-account-signing-key-file", &credentials.signing_key)
            .flag("audit-policy-file", state.write("audit-policy.json", audit::policy())?)
            .flag("audit-log-path", state.path().join(audit::LOG))
            // In megabytes. Rotating the log would hide writes from its reader.
            .flag("audit-log-maxsize", "1000000")
            .probe(Probe::Https {
                url: format!("{url}/readyz"),
                ca_pem: credentials.ca_pem.clone(),
            });

        let controller_manager = Daemon::new(&programs.controller_manager, state)
            .flag("kubeconfig", kubeconfig)
            .flag("secure-port", "0")
            .flag("leader-elect", "false")
            // At the default of 20 requests a second, a test under load would measure only that.
            .flag("kube-api-qps", "1000")
            .flag("kube-api-burst", "2000")
            // It creates this folder, by default under /usr.
            .flag("flex-volume-plugin-dir", state.path().join("volume-plugins"))
            .flag("service-account-private-key-file", &credentials.signing_key)
            .flag("root-ca-file", &credentials.ca_file);

        Ok(Self { controller_manager, api_server, etcd, url, store_url, _ports: ports })
    }
}
