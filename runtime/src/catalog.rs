//! The objects that bear on instances: templates, sets, policies and the labels of namespaces.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use k8s_openapi::api::core::v1::Namespace;
use kimo_core::context::Policies;
use kimo_core::context::schedule::Schedule;
use kimo_core::time::Time;
use kimo_core::{ChallengeSet, ChallengeTemplate, LifecyclePolicy, RuleContext};
use kube::Client;
use kube::core::PartialObjectMeta;

use crate::{Cache, Changes};

type Labels = BTreeMap<String, String>;

/// Caches of all that a [`RuleContext`] is made of.
#[non_exhaustive]
pub struct Catalog {
    /// Templates, filed under the name of their flag Secret and under each ConfigMap.
    pub templates: Arc<Cache<ChallengeTemplate>>,
    /// Sets, filed under each of their challenges.
    pub sets: Arc<Cache<ChallengeSet>>,
    /// Policies.
    pub policies: Arc<Cache<LifecyclePolicy>>,
    /// The labels of each namespace.
    pub namespaces: Arc<Cache<PartialObjectMeta<Namespace>, Labels>>,
}

/// The changes of each cache of a [`Catalog`]. Drop them if they are of no use.
#[non_exhaustive]
pub struct CatalogChanges {
    /// Of templates.
    pub templates: Changes<ChallengeTemplate>,
    /// Of sets.
    pub sets: Changes<ChallengeSet>,
    /// Of policies.
    pub policies: Changes<LifecyclePolicy>,
    /// Of the labels of namespaces.
    pub namespaces: Changes<Labels>,
}

/// What a [`Catalog`] held for one challenge at one moment.
pub struct CatalogView {
    template: Option<Arc<ChallengeTemplate>>,
    policies: Policies,
    schedule: Schedule,
}

impl CatalogView {
    /// This view, as the rules take it.
    pub fn rule_context(&self) -> RuleContext<'_> {
        RuleContext::status_only()
            .with_template(self.template())
            .with_policies(&self.policies)
            .with_schedule(&self.schedule)
    }

    /// The challenge's template, if it exists.
    pub fn template(&self) -> Option<&ChallengeTemplate> {
        self.template.as_deref()
    }

    /// Whether any round lists the challenge.
    pub fn has_rounds(&self) -> bool {
        self.schedule.has_rounds()
    }
}

impl Catalog {
    /// Returns once every cache has synced. With no namespace `served`, it covers all.
    pub async fn sync(client: &Client, served: &[String]) -> (Self, CatalogChanges) {
        let sources = |ChallengeTemplate { spec, .. }: &ChallengeTemplate| {
            let config_maps: BTreeSet<_> = spec.config_maps().map(Self::config_map_term).collect();
            spec.flag_secret().map(str::to_owned).into_iter().chain(config_maps).collect()
        };
        let labels = |n: PartialObjectMeta<Namespace>| n.metadata.labels.unwrap_or_default();
        let (templates, sets, policies, namespaces) = tokio::join!(
            Cache::new(client).within(served).indexed(sources).sync_and_watch(),
            Cache::<ChallengeSet>::new(client)
                .within(served)
                .indexed(|set| set.spec.challenges.clone())
                .sync_and_watch(),
            Cache::new(client).sync_and_watch(),
            Cache::transforming(client, labels).sync_and_watch(),
        );
        (
            Self {
                templates: templates.0,
                sets: sets.0,
                policies: policies.0,
                namespaces: namespaces.0,
            },
            CatalogChanges {
                templates: templates.1,
                sets: sets.1,
                policies: policies.1,
                namespaces: namespaces.1,
            },
        )
    }

    /// The term under which the templates that use a ConfigMap are filed.
    pub fn config_map_term(name: &str) -> String {
        format!("configmap/{name}")
    }

    /// The labels of every namespace, with its name.
    pub fn all_namespaces(&self) -> Vec<(String, Arc<Labels>)> {
        self.namespaces.named("")
    }

    /// What bears on an object in `namespace`, and on an instance of `challenge` if one is named.
    pub fn context(&self, namespace: &str, challenge: Option<&str>, now: Time) -> CatalogView {
        let labels = self.namespaces.get("", namespace).unwrap_or_default();
        let sets = challenge.map(|name| self.sets.find(namespace, name)).unwrap_or_default();
        CatalogView {
            template: challenge.and_then(|name| self.templates.get(namespace, name)),
            policies: Policies::of(self.policies.all(""), &labels),
            schedule: Schedule::of(
                challenge.unwrap_or_default(),
                sets.iter().map(Arc::as_ref),
                now,
            ),
        }
    }
}
