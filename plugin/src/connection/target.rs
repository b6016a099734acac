//! The one cluster and the one user that a command acts with.

use std::net::IpAddr;

use kimo_core::suggest;
use kube::Config;
use kube::config::{
    AuthInfo, Cluster, Context, KubeConfigOptions, Kubeconfig, NamedAuthInfo, NamedCluster,
    NamedContext,
};

use crate::failure::Failure;

/// The kubeconfig's entries that flags choose in place of the context's.
pub(super) struct Choice {
    pub(super) cluster: Option<String>,
    pub(super) user: Option<String>,
}

#[derive(Default)]
pub(super) struct Target {
    pub(super) cluster: Cluster,
    pub(super) user: AuthInfo,
    /// The user's name in the kubeconfig, or empty if it is in none.
    pub(super) user_name: String,
    pub(super) namespace: Option<String>,
}

impl Target {
    pub(super) fn of_context(
        all: &Kubeconfig,
        name: &str,
        flags: &Choice,
    ) -> Result<Self, Failure> {
        let context = find("context", name, &all.contexts, |named| &named.name)?;
        Self::of(all, context.context.clone().unwrap_or_default(), flags)
    }

    pub(super) fn of_flags(all: &Kubeconfig, flags: &Choice) -> Result<Self, Failure> {
        Self::of(all, Context::default(), flags)
    }

    /// The service account of the pod that this runs in.
    pub(super) fn of_pod() -> Result<Self, Failure> {
        let pod = Config::incluster().map_err(|_| Failure::Kubeconfig("none was found".into()))?;
        let cluster = Cluster {
            server: Some(pod.cluster_url.to_string()),
            certificate_authority: pod.root_cert_file.map(|path| path.display().to_string()),
            ..Cluster::default()
        };
        let namespace = Some(pod.default_namespace);
        Ok(Self { cluster, user: pod.auth_info, user_name: String::new(), namespace })
    }

    fn of(all: &Kubeconfig, context: Context, flags: &Choice) -> Result<Self, Failure> {
        let cluster = match given(flags.cluster.as_ref()).or(given(Some(&context.cluster))) {
            Some(name) => {
                find("cluster", &name, &all.clusters, |named| &named.name)?.cluster.clone()
            }
            None => None,
        };
        let user = match given(flags.user.as_ref()) {
            Some(name) => Some(find("user", &name, &all.auth_infos, |named| &named.name)?),
            // As in kubectl, a context whose user is missing is anonymous.
            None => all.auth_infos.iter().find(|named| Some(&named.name) == context.user.as_ref()),
        };
        Ok(Self {
            cluster: cluster.unwrap_or_default(),
            user: user.and_then(|named| named.auth_info.clone()).unwrap_or_default(),
            user_name: user.map(|named| named.name.clone()).unwrap_or_default(),
            namespace: context.namespace,
        })
    }

    pub(super) async fn into_config(self) -> Result<Config, Failure> {
        let proxy = given(self.cluster.proxy_url.as_ref());
        let options = KubeConfigOptions::default();
        let mut config = Config::from_custom_kubeconfig(self.into_kubeconfig(), &options)
            .await
            .map_err(|error| Failure::Kubeconfig(error.to_string()))?;
        if let Some(proxy) = proxy {
            // To kubectl, $NO_PROXY is only about $HTTPS_PROXY.
            config.proxy_url = proxy.parse().ok();
        } else if config.cluster_url.host().is_some_and(is_loopback) {
            // kubectl reaches a cluster on this machine directly, whatever $HTTPS_PROXY says.
            config.proxy_url = None;
        }
        if config.cluster_url.scheme_str() == Some("http") {
            // kubectl sends no credential in the clear.
            config.auth_info = without_credentials(config.auth_info);
        }
        Ok(config)
    }

    fn into_kubeconfig(self) -> Kubeconfig {
        let name = || "chosen".to_owned();
        let context = Some(Context { cluster: name(), user: Some(name()), ..Context::default() });
        let (cluster, auth_info) = (Some(self.cluster), Some(self.user));
        Kubeconfig {
            clusters: vec![NamedCluster { name: name(), cluster, ..NamedCluster::default() }],
            auth_infos: vec![NamedAuthInfo { name: name(), auth_info, ..NamedAuthInfo::default() }],
            contexts: vec![NamedContext { name: name(), context, ..NamedContext::default() }],
            current_context: Some(name()),
            ..Kubeconfig::default()
        }
    }
}

/// To kubectl, empty text is the same as none.
pub(super) fn given(text: Option<&String>) -> Option<String> {
    text.filter(|text| !text.is_empty()).cloned()
}

fn find<'a, T>(
    kind: &str,
    name: &str,
    entries: &'a [T],
    name_of: impl Fn(&'a T) -> &'a str,
) -> Result<&'a T, Failure> {
    entries.iter().find(|entry| name_of(entry) == name).ok_or_else(|| {
        let near = suggest::closest(name, entries.iter().map(&name_of));
        let hint = near.map(|near| format!("; did you mean {near:?}?")).unwrap_or_default();
        Failure::Kubeconfig(format!("it has no {kind} {name:?}{hint}"))
    })
}

/// Keeps only whom the user impersonates.
pub(super) fn without_credentials(user: AuthInfo) -> AuthInfo {
    AuthInfo {
        impersonate: user.impersonate,
        impersonate_uid: user.impersonate_uid,
        impersonate_groups: user.impersonate_groups,
        impersonate_user_extra: user.impersonate_user_extra,
        ..AuthInfo::default()
    }
}

pub(super) fn is_loopback(host: &str) -> bool {
    host == "localhost"
        || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}
