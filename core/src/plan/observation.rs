//! What is known about one instance at one moment.

use super::failed_writes::FailedWrites;
use super::hold;
use crate::context::RuleContext;
use crate::policy::availability;
use crate::quota::{Full, Quota};
use crate::render::{Child, Health, NetworkSpec, SourceVersions, Sources, State};
use crate::resources::{ChallengeInstance, ChildKind, TemplateSpec};
use crate::values::cause::Cause;
use crate::values::error::quote;
use crate::values::names;
use crate::values::time::Time;

/// An instance, and all else that its next step depends on.
#[derive(Clone, Copy, Debug)]
pub struct Observation<'a> {
    pub(crate) instance: &'a ChallengeInstance,
    pub(crate) ctx: RuleContext<'a>,
    pub(crate) children: &'a [Child],
    pub(crate) has_flag_secret: bool,
    pub(crate) versions: Option<&'a SourceVersions>,
    pub(crate) others: &'a [Child],
    pub(crate) obstacle: Option<&'a Obstacle>,
    pub(crate) slot: &'a Slot,
    pub(crate) failed_writes: FailedWrites,
}

/// What the [queue](crate::quota) has said about an instance.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Slot {
    /// It may be launched.
    Granted,
    /// It must wait.
    Denied(Full),
    /// The queue has not got to it yet.
    Undecided,
}

/// What an instance needs of the [queue](crate::quota).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    /// It counts, whether or not there is room.
    Holds,
    /// A slot is all that it lacks to be launched.
    Wants,
    /// Nothing. If it has a slot, that is free again.
    Nothing,
}

impl Need {
    /// Whether an instance counts; `None` stands for one that is gone. After its end it counts until
    /// its workload is on the way out, so that no count is exceeded even for a moment.
    pub fn is_holder(instance: Option<&ChallengeInstance>, children: &[Child]) -> bool {
        instance.is_some_and(ChallengeInstance::is_live) || children.iter().any(Child::can_run)
    }
}

/// Why the last step could not be taken.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Obstacle {
    /// The child of an earlier instance still has this kind and name.
    Predecessor(ChildKind, String),
    /// An object that is not KIMO's has this kind and name.
    Foreign(ChildKind, String),
    /// The API server said no, or did not answer.
    Refused(String),
    /// The API server would not delete a child, or did not answer.
    Undeletable(String),
}

impl Obstacle {
    /// Whether the plan has a way around this that it does not have around `earlier`.
    pub fn supersedes(&self, earlier: &Self) -> bool {
        matches!(self, Self::Undeletable(_)) && !matches!(earlier, Self::Undeletable(_))
    }

    pub(crate) fn cause(&self) -> Cause {
        match self {
            Self::Predecessor(kind, name) => Cause::new(
                "NameInUse",
                format!("waiting for the {kind} {name} of an earlier instance to go"),
            ),
            Self::Foreign(kind, name) => Cause::new(
                "NameConflict",
                format!(
                    "the {kind} {name} exists and is not KIMO's; remove it, or use another name"
                ),
            ),
            Self::Refused(message) | Self::Undeletable(message) => {
                Cause::new("FailedCreate", message)
            }
        }
    }
}

impl<'a> Observation<'a> {
    /// An instance with its `children`: the objects in its namespace that carry its UID label.
    pub fn new(
        instance: &'a ChallengeInstance,
        ctx: RuleContext<'a>,
        children: &'a [Child],
    ) -> Self {
        Self {
            instance,
            ctx,
            children,
            has_flag_secret: false,
            versions: None,
            others: &[],
            obstacle: None,
            slot: &Slot::Granted,
            failed_writes: FailedWrites::default(),
        }
    }

    /// With whether the Secret in the template's `flagSecretRef` exists.
    pub fn with_flag_secret(self, has_flag_secret: bool) -> Self {
        Self { has_flag_secret, ..self }
    }

    /// With the versions of the template's flag Secret and ConfigMaps.
    pub fn with_versions(self, versions: &'a SourceVersions) -> Self {
        Self { versions: Some(versions), ..self }
    }

    /// With the objects that it does not own and that bear on it: the default-deny NetworkPolicy,
    /// and an earlier instance's Deployment or Pod of its name.
    pub fn with_others(self, others: &'a [Child]) -> Self {
        Self { others, ..self }
    }

    /// With what the queue has said. Without this, no count holds the instance back.
    pub fn with_slot(self, slot: &'a Slot) -> Self {
        Self { slot, ..self }
    }

    /// What the instance needs of the queue.
    pub fn need(&self, now: Time) -> Need {
        if Need::is_holder(Some(self.instance), self.children) {
            Need::Holds
        } else if self.instance.is_waiting()
            && Quota::of(self.ctx, self.has_flag_secret).is_some()
            && !hold::is_held(self.instance, self.ctx, now)
        {
            Need::Wants
        } else {
            Need::Nothing
        }
    }

    /// With what stopped the last step. The plan then reports it, and creates nothing.
    pub fn with_obstacle(self, obstacle: Option<&'a Obstacle>) -> Self {
        Self { obstacle, ..self }
    }

    /// With the writes of its status that have failed.
    pub fn with_failed_writes(self, failed_writes: FailedWrites) -> Self {
        Self { failed_writes, ..self }
    }

    /// What a child would be made from now.
    pub(crate) fn sources(&self, template: &'a TemplateSpec) -> Sources<'a> {
        Sources { instance: self.instance, template, versions: self.versions }
    }

    /// What has changed in the template, its files or its flag since the workloads were made.
    pub(crate) fn outdated(&self) -> Vec<String> {
        let Some(template) = self.ctx.template else { return Vec::new() };
        let flag_secret = self.children.iter().find(|it| it.kind() == ChildKind::Secret);
        self.sources(&template.spec).changes(self.workloads(), flag_secret)
    }

    /// Whether `child` is a Deployment or a Pod that KIMO made for the instance.
    pub(crate) fn is_workload(&self, child: &Child) -> bool {
        let is_of_service = child.service.is_some() && child.kind() == ChildKind::Deployment;
        ChildKind::WORKLOADS.contains(&child.kind())
            && (child.is_direct || is_of_service || self.is_namesake(child))
    }

    /// The Deployments and Pods that are not terminating.
    pub(crate) fn workloads(&self) -> impl Iterator<Item = &'a Child> {
        self.children.iter().filter(|it| !it.terminating && self.is_workload(it))
    }

    /// The Deployment or the Pod of the first container. The template does not say which, as it may
    /// have changed since.
    pub(crate) fn workload(&self) -> Option<&'a Child> {
        self.workload_of(None)
    }

    /// The workload of `service`, or with `None` of the first container.
    pub(crate) fn workload_of(&self, service: Option<&str>) -> Option<&'a Child> {
        let workloads = self.workloads().filter(|it| it.service.as_deref() == service);
        workloads.min_by_key(|it| (it.kind(), &it.name))
    }

    /// Each service that has no ready pod, with what is known to hold it up.
    pub(crate) fn unready_services(&self) -> Vec<(&'a str, Option<Cause>)> {
        let recorded =
            self.workload().or(self.workloads().next()).and_then(|it| it.network_spec.as_ref());
        let services = recorded.into_iter().flat_map(NetworkSpec::services);
        let unready = services
            .filter(|name| self.pod_of(Some(name)).and_then(Child::health) != Some(&Health::Ready));
        unready.map(|name| (name, self.trouble_of(Some(name)))).collect()
    }

    /// Why a Gateway does not serve one of the routes.
    pub(crate) fn route_trouble(&self) -> Option<Cause> {
        self.children.iter().find_map(|child| match &child.state {
            State::Route { trouble, .. } if !child.terminating => trouble.as_deref().cloned(),
            _ => None,
        })
    }

    /// Whether the services and the routes are ready, so that only the first pod remains.
    pub(crate) fn has_ready_dependencies(&self) -> bool {
        self.unready_services().is_empty() && self.route_trouble().is_none()
    }

    /// What is known to keep the pod of `service`, or the first pod, from being made or ready.
    pub(crate) fn trouble_of(&self, service: Option<&str>) -> Option<Cause> {
        match (self.pod_of(service).and_then(Child::health), &self.workload_of(service)?.state) {
            (Some(Health::Troubled(cause)), _) => Some(cause.clone()),
            (None, State::Deployment { refusal: Some(message), .. }) => {
                Some(Obstacle::Refused(message.clone()).cause())
            }
            _ => None,
        }
    }

    /// The workloads, of this or an earlier instance, that have its name and run no more.
    pub(crate) fn leaving_namesakes(&self) -> impl Iterator<Item = &'a Child> {
        self.children.iter().chain(self.others).filter(|it| {
            it.is_leaving() && ChildKind::WORKLOADS.contains(&it.kind()) && self.is_namesake(it)
        })
    }

    fn is_namesake(&self, child: &Child) -> bool {
        self.instance.metadata.name.as_ref().is_some_and(|it| names::child_name(it) == child.name)
    }

    /// The pod of the first container.
    pub(crate) fn pod(&self) -> Option<&'a Child> {
        self.pod_of(None)
    }

    /// The pod of `service`, or the first pod: a ready one if there is one, else the newest.
    pub(crate) fn pod_of(&self, service: Option<&str>) -> Option<&'a Child> {
        let workload = self.workload_of(service)?;
        if let Some(health) = workload.health() {
            return (*health != Health::Disrupted).then_some(workload);
        }
        let candidates = self.children.iter().filter_map(|pod| match &pod.state {
            // The Deployment replaces a pod that has ended, so that one is no failure.
            State::Pod { created, health, .. }
                if pod.is_dependent()
                    && (&pod.service, &pod.revision) == (&workload.service, &workload.revision)
                    && pod.can_run() =>
            {
                Some(((*health == Health::Ready, created, &pod.name), pod))
            }
            _ => None,
        });
        candidates.max_by_key(|(rank, _)| *rank).map(|(_, pod)| pod)
    }

    /// Whether neither a round, a count nor a hold keeps the instance from being launched.
    pub(crate) fn may_launch(&self, now: Time) -> bool {
        self.ctx.is_open()
            && *self.slot == Slot::Granted
            && !hold::is_held(self.instance, self.ctx, now)
    }

    /// Why an instance that has not been launched waits, its template aside.
    pub(crate) fn wait(&self, now: Time) -> Option<Cause> {
        hold::cause(self.instance, self.ctx, now).or_else(|| match self.slot {
            Slot::Denied(full) => Some(full.cause()),
            _ => None,
        })
    }

    /// Why nothing can be made from the template, if nothing can.
    pub(crate) fn template_obstacle(&self) -> Option<Cause> {
        let name = quote(&self.instance.spec.template_ref);
        let Some(template) = self.ctx.template else {
            return Some(Cause::new("TemplateNotFound", format!("template {name} does not exist")));
        };
        let why = availability::obstacle(template, self.has_flag_secret, self.ctx)?.message;
        Some(Cause::new("TemplateNotReady", format!("template {name} is not ready: {why}")))
    }
}
