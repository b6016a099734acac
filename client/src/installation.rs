//! Reading how KIMO is installed, and what the user may do. Nothing here is stored.

use k8s_openapi::api::admissionregistration::v1::{
    MutatingWebhookConfiguration, RuleWithOperations, ValidatingWebhookConfiguration,
    WebhookClientConfig,
};
use k8s_openapi::api::authorization::v1::{SelfSubjectAccessReview, SubjectAccessReview};
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::networking::v1::NetworkPolicy;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use k8s_openapi::apimachinery::pkg::version::Info;
use kimo_core::ChallengeInstance;
use kimo_core::render::DEFAULT_DENY_POLICY;
use kube::Resource;
use kube::api::{GetParams, ListParams, PostParams};
use serde_json::json;

use crate::{ApiResource, Client, Error, Reply, address, listing};

/// One of KIMO's webhooks, as the API server is told to call it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Webhook {
    /// Whether it is in a mutating configuration, and not a validating one.
    pub is_mutating: bool,
    /// Its name, such as `mutate.kimo.kimo.io`.
    pub name: String,
    /// `Fail` or `Ignore`.
    pub failure_policy: Option<String>,
    /// The requests that it gets.
    pub rules: Vec<RuleWithOperations>,
    /// Where it is, and which authorities vouch for it.
    pub client_config: WebhookClientConfig,
}

impl Webhook {
    /// The namespace that KIMO is installed in: that of the webhooks' Service, or else the usual one.
    pub fn home(all: &[Self]) -> &str {
        let service = all.iter().find_map(|hook| hook.client_config.service.as_ref());
        service.map_or(kimo_core::names::SYSTEM_NAMESPACE, |service| &service.namespace)
    }

    /// Whether it gets requests about this kind.
    pub fn sees(&self, resource: &ApiResource) -> bool {
        let has = |all: &Option<Vec<String>>, one| all.iter().flatten().any(|it| it == one);
        self.rules.iter().any(|rule| {
            has(&rule.api_groups, &resource.group) && has(&rule.resources, &resource.plural)
        })
    }
}

/// Something that RBAC may allow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Right<'a> {
    /// Such as `list`.
    pub verb: &'a str,
    /// The API group, which is empty for the core group.
    pub group: &'a str,
    /// As in a role: `pods` or `pods/log`.
    pub resource: &'a str,
    /// `None` asks about the whole cluster.
    pub namespace: Option<&'a str>,
    /// `None` asks about every object.
    pub name: Option<&'a str>,
}

impl Right<'_> {
    /// The `resourceAttributes` of an access review.
    fn attributes(self) -> serde_json::Value {
        let Self { verb, group, resource, namespace, name } = self;
        let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
        json!({
            "verb": verb, "group": group, "resource": resource, "subresource": subresource,
            "namespace": namespace, "name": name,
        })
    }
}

impl Client {
    /// Reads the version of Kubernetes, such as `v1.34.1`.
    pub async fn kubernetes_version(&self) -> Result<Reply<String>, Error> {
        let mut request = http::Request::new(Vec::new());
        *request.uri_mut() = http::Uri::from_static("/version");
        let reply = self.send(&request).await?;
        reply.try_map(|body| Ok(listing::decode::<Info>("version", &body)?.git_version))
    }

    /// Reads a CustomResourceDefinition, or `None` if there is none of that name.
    pub async fn crd(&self, name: &str) -> Result<Option<CustomResourceDefinition>, Error> {
        if !kimo_core::names::is_object_name(name) {
            return Ok(None);
        }
        let all = address::collection::<CustomResourceDefinition>(None)?;
        match self.send(&all.get(name, &GetParams::default())?).await {
            Ok(reply) => listing::decode("definition", &reply.value).map(Some),
            Err(Error::Refused { code: kimo_core::Code::NotFound, .. }) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Reads the Lease of the controllers that are installed in `namespace`.
    pub async fn controller_lease(&self, namespace: &str) -> Result<Reply<Lease>, Error> {
        let all = address::collection::<Lease>(Some(namespace))?;
        let request = all.get(kimo_core::names::CONTROLLER_LEASE, &GetParams::default())?;
        self.send(&request).await?.try_map(|body| listing::decode("Lease", &body))
    }

    /// Lists the default-deny NetworkPolicy of one namespace, or those of all.
    pub async fn default_deny_policies(
        &self,
        namespace: Option<&str>,
    ) -> Result<Vec<NetworkPolicy>, Error> {
        let params = ListParams::default().fields(&format!("metadata.name={DEFAULT_DENY_POLICY}"));
        Ok(self.list_with("NetworkPolicy", namespace, params).await?.value.items)
    }

    /// Finds KIMO's webhooks by their own names, whatever their configurations are called.
    pub async fn webhooks(&self) -> Result<Vec<Webhook>, Error> {
        let (mutating, validating) = tokio::try_join!(
            self.list_all::<MutatingWebhookConfiguration>("configuration", None),
            self.list_all::<ValidatingWebhookConfiguration>("configuration", None),
        )?;
        let mutating = mutating.value.items.into_iter().filter_map(|all| all.webhooks).flatten();
        let mutating = mutating.map(|hook| Webhook {
            is_mutating: true,
            name: hook.name,
            failure_policy: hook.failure_policy,
            rules: hook.rules.unwrap_or_default(),
            client_config: hook.client_config,
        });
        let validating = validating.value.items.into_iter().filter_map(|all| all.webhooks);
        let validating = validating.flatten().map(|hook| Webhook {
            is_mutating: false,
            name: hook.name,
            failure_policy: hook.failure_policy,
            rules: hook.rules.unwrap_or_default(),
            client_config: hook.client_config,
        });
        let suffix = format!(".{}", ChallengeInstance::group(&()));
        Ok(mutating.chain(validating).filter(|hook| hook.name.ends_with(&suffix)).collect())
    }

    /// Creates an instance with a bad TTL, as a dry run. Working admission answers `invalid_ttl`.
    pub async fn try_bad_ttl(&self, namespace: &str) -> Result<(), Error> {
        let instance = json!({
            "apiVersion": ChallengeInstance::api_version(&()),
            "kind": ChallengeInstance::kind(&()),
            "metadata": {"name": format!("kimo-doctor-{:08x}", fastrand::u32(..))},
            "spec": {"templateRef": "kimo-doctor", "team": "kimo-doctor", "ttlOverride": "soon"},
        });
        let dry_run = PostParams { dry_run: true, ..PostParams::default() };
        let all = address::collection::<ChallengeInstance>(Some(namespace))?;
        let reply = self.send(&all.create(&dry_run, instance.to_string().into())?).await;
        reply.map(drop).map_err(|error| error.lacking(&format!("namespace {namespace:?}")))
    }

    /// Asks the API server whether the user has `right`.
    pub async fn may(&self, right: Right<'_>) -> Result<bool, Error> {
        let review = json!({"spec": {"resourceAttributes": right.attributes()}});
        let request = address::collection::<SelfSubjectAccessReview>(None)?
            .create(&PostParams::default(), review.to_string().into())?;
        let review: SelfSubjectAccessReview =
            listing::decode("review", &self.send(&request).await?.value)?;
        Ok(review.status.is_some_and(|status| status.allowed))
    }

    /// Asks the API server whether the service account `name` of `namespace` has `right`.
    pub async fn account_may(
        &self,
        namespace: &str,
        name: &str,
        right: Right<'_>,
    ) -> Result<bool, Error> {
        let review = json!({"spec": {
            "user": format!("system:serviceaccount:{namespace}:{name}"),
            "groups": [
                "system:authenticated",
                "system:serviceaccounts",
                format!("system:serviceaccounts:{namespace}"),
            ],
            "resourceAttributes": right.attributes(),
        }});
        let request = address::collection::<SubjectAccessReview>(None)?
            .create(&PostParams::default(), review.to_string().into())?;
        let review: SubjectAccessReview =
            listing::decode("review", &self.send(&request).await?.value)?;
        Ok(review.status.is_some_and(|status| status.allowed))
    }
}
