//! What the two webhook configurations ask of a certificate.

use std::collections::BTreeSet;

use k8s_openapi::api::admissionregistration::v1::WebhookClientConfig;
use kimo_core::time::Time;
use rustls::pki_types::ServerName;
use url::{Host, Url};

use super::identity::{Authority, Identity, Names};

const DEFAULT_SERVICE: &str = "kimo-webhook";

/// The webhooks of both configurations. A configuration that does not exist has none and so objects
/// to nothing, which lets the pods become ready before it is applied.
pub(super) struct Callers {
    pub(super) names: Names,
    /// The `caBundle` of each webhook.
    pub(super) bundles: Vec<Vec<u8>>,
}

impl Callers {
    pub(super) fn new<'a>(
        namespace: &str,
        webhooks: impl IntoIterator<Item = &'a WebhookClientConfig>,
    ) -> Self {
        let mut names = Names::from([service_name(DEFAULT_SERVICE, namespace)]);
        let mut bundles = Vec::new();
        for webhook in webhooks {
            names.extend(host(webhook).filter(|host| ServerName::try_from(host.as_str()).is_ok()));
            bundles.push(webhook.ca_bundle.clone().unwrap_or_default().0);
        }
        Self { names, bundles }
    }

    /// Whether a call of each webhook would get through to a server with this identity.
    pub(super) fn accept(&self, identity: &Identity, now: Time) -> bool {
        let trusts = |bundle: &Vec<u8>| Authority::all_in(bundle).contains(&identity.authority);
        identity.is_usable(&self.names, now) && self.bundles.iter().all(trusts)
    }

    /// The unexpired authorities that any webhook trusts.
    pub(super) fn authorities(&self, now: Time) -> BTreeSet<Authority> {
        let all = self.bundles.iter().flat_map(|bundle| Authority::all_in(bundle));
        all.filter(|authority| authority.expiry >= now).collect()
    }
}

fn host(webhook: &WebhookClientConfig) -> Option<String> {
    if let Some(service) = &webhook.service {
        return Some(service_name(&service.name, &service.namespace));
    }
    Some(match Url::parse(webhook.url.as_ref()?).ok()?.host()? {
        Host::Domain(name) => name.trim_end_matches('.').to_owned(),
        Host::Ipv4(address) => address.to_string(),
        Host::Ipv6(address) => address.to_string(),
    })
}

/// The one name that the API server checks when it calls a Service.
fn service_name(name: &str, namespace: &str) -> String {
    format!("{name}.{namespace}.svc")
}
