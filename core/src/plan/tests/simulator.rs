//! One instance, its children, and a controller that takes each step until the plan rests.
//!
//! What happened is told in words: `+Service` and `-Service` for a child, `~Secret` for a renewed
//! flag, the phase for a status write, and `Delete` or `DeleteForeground` for the instance itself.

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{Pod, Secret, Service};
use k8s_openapi::api::networking::v1::NetworkPolicy;
use kube::core::PartialObjectMeta;
use serde_json::{Value, from_value, json};

use crate::context::network::NetworkConfig;
use crate::context::schedule::Schedule;
use crate::context::{Policies, RuleContext};
use crate::fixtures::{NOW, at, instance_json, kubelet, later, merged, network, template};
use crate::plan::{FailedWrites, Observation, Obstacle, Slot, Step, next_step};
use crate::render::{Child, DEFAULT_DENY_POLICY, DesiredObject};
use crate::resources::{
    ChallengeInstance, ChallengeSet, ChallengeTemplate, ChildKind, InstanceStatus,
};
use crate::values::time::Time;

/// Enough for the default-deny policy, replacing each child and two status writes.
const MAX_STEPS: usize = 16;

pub(super) struct Simulator {
    pub(super) instance: ChallengeInstance,
    pub(super) template: Option<ChallengeTemplate>,
    pub(super) sets: Vec<ChallengeSet>,
    pub(super) policies: Policies,
    pub(super) network: NetworkConfig,
    pub(super) slot: Slot,
    pub(super) objects: Vec<Value>,
    pub(super) has_flag_secret: bool,
    pub(super) has_default_deny_policy: bool,
    /// What creating an object of this kind runs into.
    pub(super) blocked: Option<(ChildKind, Obstacle)>,
    /// What deleting the instance runs into.
    pub(super) undeletable: Option<Obstacle>,
    /// Whether every write of the status fails. Each `settle` makes one attempt.
    pub(super) is_unwritable: bool,
    failed_writes: FailedWrites,
    pub(super) now: Time,
    /// When the plan asked to be woken, in seconds from [`NOW`].
    pub(super) timer: Option<i64>,
    uids: u32,
}

impl Simulator {
    /// An instance that the controller has not seen yet.
    pub(super) fn new(spec: &Value, template_spec: &Value) -> Self {
        Self {
            instance: from_value(instance_json(spec, &Value::Null)).unwrap(),
            template: Some(template(template_spec)),
            sets: Vec::new(),
            policies: Policies::default(),
            network: network(),
            slot: Slot::Granted,
            objects: Vec::new(),
            has_flag_secret: false,
            has_default_deny_policy: true,
            blocked: None,
            undeletable: None,
            is_unwritable: false,
            failed_writes: FailedWrites::default(),
            now: NOW,
            timer: None,
            uids: 0,
        }
    }

    pub(super) fn creating(spec: &Value, template_spec: &Value) -> Self {
        let mut simulator = Self::new(spec, template_spec);
        assert!(simulator.settle().ends_with("Creating"));
        simulator
    }

    /// An instance that started at [`NOW`].
    pub(super) fn running(spec: &Value, template_spec: &Value) -> Self {
        let mut simulator = Self::creating(spec, template_spec);
        assert_eq!(simulator.pod(&kubelet::ready()), "Running");
        simulator
    }

    pub(super) fn status(&self) -> &InstanceStatus {
        self.instance.status()
    }

    pub(super) fn reason(&self) -> &str {
        self.status().reason.as_deref().unwrap()
    }

    pub(super) fn message(&self) -> &str {
        self.status().message.as_deref().unwrap()
    }

    /// The conditions that are true.
    pub(super) fn conditions(&self) -> Vec<&str> {
        let conditions = self.status().conditions.iter();
        conditions.filter(|c| c.status == "True").map(|c| c.r#type.as_str()).collect()
    }

    pub(super) fn ctx(&self) -> RuleContext<'_> {
        let ctx = RuleContext::status_only().with_template(self.template.as_ref());
        ctx.with_policies(&self.policies).with_network(&self.network)
    }

    pub(super) fn object(&mut self, kind: &str) -> Option<&mut Value> {
        self.objects.iter_mut().rfind(|object| object["kind"] == kind)
    }

    pub(super) fn children(&self) -> Vec<Child> {
        let read = |object: Value| match object["kind"].as_str().unwrap() {
            "Deployment" => Child::from(&from_value::<Deployment>(object).unwrap()),
            "Pod" => Child::from(&from_value::<Pod>(object).unwrap()),
            "Service" => Child::from(&from_value::<Service>(object).unwrap()),
            "NetworkPolicy" => Child::from(&from_value::<NetworkPolicy>(object).unwrap()),
            "Secret" => Child::from(&from_value::<PartialObjectMeta<Secret>>(object).unwrap()),
            route => Child::of_route(
                ChildKind::parse(route).unwrap(),
                &from_value(object["metadata"].clone()).unwrap(),
            ),
        };
        self.objects.iter().cloned().map(read).collect()
    }

    /// Sets the clock to `seconds` from [`NOW`].
    pub(super) fn at(&mut self, seconds: i64) -> String {
        self.now = later(seconds);
        self.settle()
    }

    /// Applies a merge patch to the instance.
    pub(super) fn patch(&mut self, patch: &Value) -> String {
        self.instance = from_value(merged(json!(self.instance), patch)).unwrap();
        self.settle()
    }

    pub(super) fn edit(&mut self, spec: &Value) -> String {
        let generation = self.instance.metadata.generation.unwrap() + 1;
        self.patch(&json!({"metadata": {"generation": generation}, "spec": spec}))
    }

    /// Deletes the instance, which `finalizer` keeps visible.
    pub(super) fn delete_instance(&mut self, finalizer: &str) -> String {
        self.patch(&json!({"metadata": {"deletionTimestamp": at(0), "finalizers": [finalizer]}}))
    }

    pub(super) fn delete(&mut self, kind: &str) -> String {
        self.drop_objects(kind);
        self.settle()
    }

    /// Reports the status of the newest pod. A Deployment gets one if it has none.
    pub(super) fn pod(&mut self, status: &Value) -> String {
        if self.object("Pod").is_none() {
            self.add_replica();
        }
        if let Some(pod) = self.object("Pod") {
            pod["status"] = status.clone();
        }
        self.settle()
    }

    /// Gives the Deployment one more pod, named `replica-N` for the Nth that it now has.
    pub(super) fn add_replica(&mut self) {
        let count = self.objects.iter().filter(|object| object["kind"] == "Pod").count();
        let Some(deployment) = self.object("Deployment") else { return };
        let metadata = json!({
            "name": format!("replica-{}", count + 1),
            "ownerReferences": [{"kind": "ReplicaSet"}],
        });
        let pod = json!({"kind": "Pod", "metadata": metadata});
        let pod = merged(deployment["spec"]["template"].clone(), &pod);
        self.store(pod);
    }

    /// Takes steps until the plan rests or the instance is deleted.
    pub(super) fn settle(&mut self) -> String {
        let (mut log, mut obstacle) = (Vec::new(), None);
        self.failed_writes.retry();
        for _ in 0..MAX_STEPS {
            let mut children = self.children();
            children.retain(|child| !self.network.unlisted.contains_key(&child.kind()));
            children.extend(crate::render::presumed_routes(
                &self.instance,
                &self.network,
                &children,
            ));
            let schedule = Schedule::of("web", &self.sets, self.now);
            let ctx = self.ctx().with_schedule(&schedule);
            let seen = Observation::new(&self.instance, ctx, &children)
                .with_slot(&self.slot)
                .with_flag_secret(self.has_flag_secret)
                .with_default_deny_policy(self.has_default_deny_policy)
                .with_failed_writes(self.failed_writes)
                .with_obstacle(obstacle.as_ref());
            match next_step(&seen, self.now) {
                Step::UpdateStatus(status) if self.is_unwritable => {
                    if !self.failed_writes.note(&status, self.now) {
                        return log.join(" ");
                    }
                }
                Step::UpdateStatus(status) => {
                    self.failed_writes = FailedWrites::default();
                    log.push(status.phase.unwrap().to_string());
                    self.instance.status = Some(from_value(json!(status)).unwrap());
                }
                Step::Patch(patch) => {
                    self.instance = from_value(merged(json!(self.instance), &patch)).unwrap();
                }
                Step::Create(desired) => match &self.blocked {
                    Some((kind, why)) if *kind == desired.kind => obstacle = Some(why.clone()),
                    _ => log.push(self.create(desired)),
                },
                Step::DeleteChildren(children) => {
                    for kind in children.iter().map(Child::kind) {
                        self.drop_objects(kind.as_str());
                        log.push(format!("-{kind}"));
                    }
                }
                Step::DeleteInstance { .. } if self.undeletable.is_some() => {
                    obstacle.clone_from(&self.undeletable);
                }
                Step::DeleteInstance { foreground } => {
                    log.push(if foreground { "DeleteForeground" } else { "Delete" }.to_owned());
                    self.timer = None;
                    return log.join(" ");
                }
                Step::Requeue(until) => {
                    if !self.failed_writes.has_given_up() {
                        self.failed_writes.interrupt();
                    }
                    self.timer = until.map(|at| (at - NOW).num_seconds());
                    return log.join(" ");
                }
            }
        }
        panic!("the plan does not come to rest: {log:?}");
    }

    fn create(&mut self, desired: DesiredObject) -> String {
        if desired.name == DEFAULT_DENY_POLICY {
            self.has_default_deny_policy = true;
            return "+standing".to_owned();
        }
        if desired.is_renewal() {
            self.drop_objects("Secret");
            self.store(desired.object);
            return "~Secret".to_owned();
        }
        let is_same = |child: &Child| (child.kind(), &child.name) == (desired.kind, &desired.name);
        assert!(!self.children().iter().any(is_same), "{desired:?} exists");
        self.store(desired.object);
        format!("+{}", desired.kind)
    }

    fn store(&mut self, mut object: Value) {
        self.uids += 1;
        object["metadata"]["uid"] = json!(format!("child-{}", self.uids));
        object["metadata"]["creationTimestamp"] = json!(crate::values::time::format(self.now));
        if object["spec"]["type"] == "NodePort" {
            object["spec"]["ports"][0]["nodePort"] = json!(31337);
        }
        self.objects.push(object);
    }

    /// The garbage collector takes a Deployment's pods with it.
    fn drop_objects(&mut self, kind: &str) {
        let is_dependent = |object: &Value| {
            kind == "Deployment" && object["metadata"]["ownerReferences"][0]["kind"] == "ReplicaSet"
        };
        self.objects.retain(|object| object["kind"] != kind && !is_dependent(object));
    }
}
