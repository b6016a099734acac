//! Finding the other objects that a verdict depends on.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use chrono::Utc;
use kimo_core::admission::Write;
use kimo_core::{ChallengeInstance, QuotaKey, RuleContext, quota};
use kimo_runtime::{Cache, Catalog, CatalogView, Scope};
use kube::Client;

/// Two rounds of reads fit in the time that the API server gives the webhook, so the user hears
/// the cause.
const TIMEOUT: Duration = Duration::from_secs(4);

pub(crate) struct Lookup {
    pub(crate) client: Client,
    pub(crate) scope: Scope,
    pub(crate) catalog: Catalog,
    /// The quota keys of live instances, and nothing else about them.
    quota_keys: Arc<Cache<ChallengeInstance, Option<QuotaKey>>>,
}

impl Lookup {
    pub(crate) async fn sync(client: &Client, scope: Scope) -> Self {
        let served = &scope.namespaces;
        let quota_keys = Cache::transforming(client, |instance: ChallengeInstance| {
            instance.is_live().then(|| QuotaKey::of(&instance))
        });
        let terms = |quota_key: &Option<QuotaKey>| {
            quota_key.iter().flat_map(|c| [by_template(&c.template), by_team(&c.team)]).collect()
        };
        let ((catalog, _), quota_keys) = tokio::join!(
            Catalog::sync(client, served),
            quota_keys.within(served).indexed(terms).in_pages_of(100).sync()
        );
        Self { client: client.clone(), scope, catalog, quota_keys }
    }

    /// From the caches. What they lack is asked for once: the same `kubectl apply` may have created
    /// it a millisecond ago.
    pub(crate) async fn find(
        &self,
        namespace: &str,
        write: Write<'_>,
    ) -> anyhow::Result<CatalogView> {
        let Catalog { templates, namespaces, .. } = &self.catalog;
        if write.needs_context() && !namespace.is_empty() {
            let template =
                write.template_ref().filter(|name| templates.get(namespace, name).is_none());
            let labels = Some(namespace).filter(|name| namespaces.get("", name).is_none());
            patiently(self.read(namespace, template, labels)).await?;
        }
        Ok(self.catalog.context(namespace, write.template_ref(), Utc::now()))
    }

    /// From the API server, for a write that the caches would refuse. The sets, of which there may be
    /// many, are read only if `with_sets`.
    pub(crate) async fn find_again(
        &self,
        namespace: &str,
        write: Write<'_>,
        with_sets: bool,
    ) -> anyhow::Result<CatalogView> {
        let Catalog { sets, policies, .. } = &self.catalog;
        if write.needs_context() && !namespace.is_empty() {
            let read = self.read(namespace, write.template_ref(), Some(namespace));
            let sets = async { if with_sets { sets.refresh_all(namespace).await } else { Ok(()) } };
            let reads = async { tokio::try_join!(read, sets, policies.refresh_all("")) };
            patiently(Box::pin(reads)).await?;
        }
        Ok(self.catalog.context(namespace, write.template_ref(), Utc::now()))
    }

    /// The names of the templates in `namespace`, if `write` is of a set. They are listed afresh if it
    /// names another, which the same `kubectl apply` may have created a millisecond ago.
    pub(crate) async fn template_names(
        &self,
        namespace: &str,
        write: Write<'_>,
    ) -> BTreeSet<String> {
        let templates = &self.catalog.templates;
        let Some(mut listed) = write.listed_challenges() else { return BTreeSet::new() };
        if write.needs_context() && listed.any(|name| templates.get(namespace, name).is_none()) {
            // They serve only a warning, so the cache's will do if this fails.
            let _ = tokio::time::timeout(TIMEOUT / 4, templates.refresh_all(namespace)).await;
        }
        templates.all(namespace).iter().filter_map(|it| it.metadata.name.clone()).collect()
    }

    pub(crate) fn has_instances(&self, namespace: &str) -> bool {
        !self.quota_keys.is_empty(namespace)
    }

    /// How many live instances a template has, or had before it was deleted.
    pub(crate) fn live_instances(&self, namespace: &str, template: &str) -> usize {
        self.quota_keys.count(namespace, &by_template(template))
    }

    /// Why a new instance will have to wait, if it will.
    pub(crate) fn queue_warnings(
        &self,
        namespace: &str,
        quota_key: &QuotaKey,
        ctx: RuleContext,
    ) -> Vec<String> {
        let of_team = self.quota_keys.find(namespace, &by_team(&quota_key.team));
        let of_team: Vec<_> =
            of_team.iter().filter_map(|quota_key| quota_key.as_ref().as_ref()).collect();
        quota::warnings(
            quota_key,
            ctx,
            self.live_instances(namespace, &quota_key.template),
            &of_team,
        )
    }

    async fn read(
        &self,
        namespace: &str,
        template: Option<&str>,
        labels_of: Option<&str>,
    ) -> kube::Result<()> {
        if let Some(name) = template {
            self.catalog.templates.refresh(namespace, name).await?;
        }
        if let Some(name) = labels_of {
            self.catalog.namespaces.refresh("", name).await?;
        }
        Ok(())
    }
}

pub(crate) async fn patiently<T>(
    reads: impl Future<Output = kube::Result<T>>,
) -> anyhow::Result<T> {
    let cause = match tokio::time::timeout(TIMEOUT, reads).await {
        Ok(Ok(found)) => return Ok(found),
        // kube's own message for this is a debug dump of the whole `Status`.
        Ok(Err(kube::Error::Api(status))) => status.message,
        Ok(Err(error)) => error.to_string(),
        Err(_) => format!("the API server did not answer within {}s", TIMEOUT.as_secs()),
    };
    anyhow::bail!("cannot read what the verdict depends on: {cause}")
}

fn by_template(name: &str) -> String {
    format!("template/{name}")
}

fn by_team(name: &str) -> String {
    format!("team/{name}")
}
