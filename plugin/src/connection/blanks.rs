//! Dropping the empty fields of a kubeconfig. kubectl ignores them, and kube takes them for values.

use std::path::Path;

use kube::config::{AuthInfo, Cluster, Kubeconfig};
use secrecy::{ExposeSecret, SecretString};

/// Tidies a kubeconfig that kube has read from `path`.
pub(super) fn remove(kubeconfig: &mut Kubeconfig, path: &Path) {
    // kube has joined each relative path to the file's folder, the empty path included.
    let empty_path = path.parent().unwrap_or(path).join("");
    let empty_path = empty_path.to_string_lossy();
    let Kubeconfig { current_context, kind, api_version, clusters, auth_infos, .. } = kubeconfig;
    for text in [current_context, kind, api_version] {
        text.take_if(|text| text.is_empty());
    }
    for cluster in clusters.iter_mut().filter_map(|named| named.cluster.as_mut()) {
        tidy_cluster(cluster, &empty_path);
    }
    for user in auth_infos.iter_mut().filter_map(|named| named.auth_info.as_mut()) {
        tidy_user(user, &empty_path);
    }
}

fn tidy_cluster(cluster: &mut Cluster, empty_path: &str) {
    for text in [&mut cluster.server, &mut cluster.proxy_url, &mut cluster.tls_server_name] {
        text.take_if(|text| text.is_empty());
    }
    cluster.certificate_authority.take_if(|path| path == empty_path);
    cluster.certificate_authority_data =
        cluster.certificate_authority_data.as_deref().and_then(unwrapped);
}

fn tidy_user(user: &mut AuthInfo, empty_path: &str) {
    for text in [&mut user.username, &mut user.impersonate, &mut user.impersonate_uid] {
        text.take_if(|text| text.is_empty());
    }
    for path in [&mut user.token_file, &mut user.client_certificate, &mut user.client_key] {
        path.take_if(|path| path == empty_path);
    }
    user.token.take_if(|token| token.expose_secret().trim().is_empty());
    user.client_certificate_data = user.client_certificate_data.as_deref().and_then(unwrapped);
    let key = user.client_key_data.as_ref().and_then(|key| unwrapped(key.expose_secret()));
    user.client_key_data = key.map(SecretString::from);
    if let Some(provider) = &mut user.auth_provider {
        provider.config.retain(|_, value| !value.trim().is_empty());
    }
}

/// Base64 without the line breaks that kubectl skips, or `None` if nothing else is there.
pub(super) fn unwrapped(base64: &str) -> Option<String> {
    Some(base64.split_whitespace().collect::<String>()).filter(|joined| !joined.is_empty())
}
