//! All that explains one instance, as far as the user may read it.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::join_all;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{Event, Pod, Service};
use k8s_openapi::api::networking::v1::NetworkPolicy;
use kimo_core::context::Policies;
use kimo_core::keys::UID_LABEL;
use kimo_core::{ChallengeInstance, ChildKind, RuleContext, quota};
use kube::api::{ListParams, ObjectList, ObjectMeta};
use kube::core::PartialObjectMeta;
use kube::{Resource, ResourceExt};
use serde::de::DeserializeOwned;

use crate::{Client, Error, Filter, address, listing};

/// No part is worth holding up the others for longer.
const PART_TIMEOUT: Duration = Duration::from_secs(15);

/// The objects that explain an instance. A part that could not be read is empty, and named in `gaps`.
#[derive(Clone, Debug, Default)]
pub struct Description {
    /// The policies of its namespace.
    pub policies: Option<Policies>,
    /// Its place in the queue, from 1, and the length of the queue.
    pub place: Option<(usize, usize)>,
    /// The Deployments that it owns.
    pub deployments: Vec<Deployment>,
    /// Its pods.
    pub pods: Vec<Pod>,
    /// The Services that it owns.
    pub services: Vec<Service>,
    /// The NetworkPolicies that it owns.
    pub network_policies: Vec<NetworkPolicy>,
    /// The routes that it owns.
    pub routes: Vec<(ChildKind, ObjectMeta)>,
    /// The Secrets that it owns, without their data. `None` if the user may not list Secrets.
    pub secrets: Option<Vec<ObjectMeta>>,
    /// Its Events, and none of an earlier instance of its name.
    pub events: Vec<Event>,
    /// What could not be read.
    pub gaps: Vec<Gap>,
}

/// A part of a [`Description`] that could not be read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gap {
    /// Which part, such as `pods`.
    pub part: &'static str,
    /// The [`Error::code`], or `timeout`.
    pub code: &'static str,
}

impl Client {
    /// Reads all parts at once.
    pub async fn describe(&self, instance: &ChallengeInstance) -> Description {
        let namespace = &instance.namespace().unwrap_or_default();
        let uid = instance.uid().unwrap_or_default();
        let owned = &ListParams::default().labels(&format!("{UID_LABEL}={uid}"));
        let about = &ListParams::default().fields(&format!("involvedObject.uid={uid}"));
        let (
            policies,
            place,
            deployments,
            pods,
            services,
            network_policies,
            routes,
            secrets,
            events,
        ) = tokio::join!(
            part("policies", self.policies_in(namespace)),
            part("the queue", self.place(namespace, instance)),
            part("deployments", self.items(namespace, owned)),
            part("pods", self.items(namespace, owned)),
            part("services", self.items(namespace, owned)),
            part("networkpolicies", self.items(namespace, owned)),
            part("routes", self.routes(namespace, owned)),
            part("secrets", self.metadata(ChildKind::Secret, namespace, owned)),
            part("events", self.items(namespace, about)),
        );
        let mut gaps = Vec::new();
        Description {
            policies: or_note(policies.map(Some), &mut gaps),
            place: or_note(place, &mut gaps),
            deployments: or_note(deployments, &mut gaps),
            pods: or_note(pods, &mut gaps),
            services: or_note(services, &mut gaps),
            network_policies: or_note(network_policies, &mut gaps),
            routes: or_note(routes, &mut gaps),
            secrets: secrets.ok(),
            events: or_note(events, &mut gaps),
            gaps,
        }
    }

    /// The Events of every instance that has had this name. They outlast it, by default for an hour.
    pub async fn events_by_name(&self, namespace: &str, name: &str) -> Result<Vec<Event>, Error> {
        address::instance(namespace, name)?;
        let kind = ChallengeInstance::kind(&());
        let fields = format!("involvedObject.kind={kind},involvedObject.name={name}");
        self.items(namespace, &ListParams::default().fields(&fields)).await
    }

    async fn items<K: Resource<DynamicType = ()> + DeserializeOwned>(
        &self,
        namespace: &str,
        params: &ListParams,
    ) -> Result<Vec<K>, Error> {
        Ok(self.list_with(&K::kind(&()), Some(namespace), params.clone()).await?.value.items)
    }

    async fn routes(
        &self,
        namespace: &str,
        params: &ListParams,
    ) -> Result<Vec<(ChildKind, ObjectMeta)>, Error> {
        let lists = ChildKind::ROUTES.map(|kind| self.metadata(kind, namespace, params));
        let mut routes = Vec::new();
        for (kind, list) in ChildKind::ROUTES.into_iter().zip(join_all(lists).await) {
            // The cluster need not serve the kind.
            if list != Err(Error::NotInstalled) {
                routes.extend(list?.into_iter().map(|route| (kind, route)));
            }
        }
        Ok(routes)
    }

    async fn metadata(
        &self,
        kind: ChildKind,
        namespace: &str,
        params: &ListParams,
    ) -> Result<Vec<ObjectMeta>, Error> {
        let request = address::children(kind, namespace)?.list_metadata(params)?;
        let list: ObjectList<PartialObjectMeta> =
            listing::decode("list", &self.send(&request).await?.value)?;
        Ok(list.into_iter().map(|object| object.metadata).collect())
    }

    async fn policies_in(&self, namespace: &str) -> Result<Policies, Error> {
        let (all, labels) = tokio::join!(self.policies(), self.namespace_labels(namespace));
        let all = all?.value.items;
        let needs_labels = all.iter().any(|policy| policy.spec.namespace_selector.is_some());
        let labels = if needs_labels { labels?.value } else { [].into() };
        Ok(Policies::of(all.into_iter().map(Arc::new), &labels))
    }

    async fn place(
        &self,
        namespace: &str,
        instance: &ChallengeInstance,
    ) -> Result<Option<(usize, usize)>, Error> {
        if !quota::is_queued(instance) {
            return Ok(None);
        }
        let (namespace, all) = (Some(namespace), Filter::default());
        let (others, templates) =
            tokio::join!(self.list(namespace, &all), self.templates(namespace));
        // The template only refines who waits for the same scope.
        let templates = templates.map(|reply| reply.value.items).unwrap_or_default();
        let template = templates.iter().find(|one| one.name_any() == instance.spec.template_ref);
        let ctx = RuleContext::status_only().with_template(template);
        Ok(quota::place(instance, &others?.value.items, ctx))
    }
}

/// Boxes `read`, as so many requests side by side would make a very large future.
fn part<T>(
    part: &'static str,
    read: impl Future<Output = Result<T, Error>>,
) -> impl Future<Output = Result<T, Gap>> {
    tokio::time::timeout(PART_TIMEOUT, Box::pin(read)).map(move |outcome| match outcome {
        Ok(outcome) => outcome.map_err(|error| Gap { part, code: error.code() }),
        Err(_) => Err(Gap { part, code: "timeout" }),
    })
}

fn or_note<T: Default>(part: Result<T, Gap>, gaps: &mut Vec<Gap>) -> T {
    part.map_err(|gap| gaps.push(gap)).unwrap_or_default()
}
