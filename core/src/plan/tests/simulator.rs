//! One instance, its children, and a controller that takes each step until the plan rests.
//!
//! What happened is told in words: `+Service`, `~Service` and `-Service` for a child that is created,
//! updated or deleted, the phase for a status write, and `Delete` or `DeleteForeground` for the
//! instance itself. A write that changes only `status.outdated` is left out.

use k8s_openapi::api::apps::v1::{Deployment, ReplicaSet};
use k8s_openapi::api::core::v1::{Pod, Secret, Service};
use k8s_openapi::api::discovery::v1::EndpointSlice;
use k8s_openapi::api::networking::v1::NetworkPolicy;
use kube::core::PartialObjectMeta;
use serde_json::{Value, from_value, json};

use crate::context::network::NetworkConfig;
use crate::context::schedule::Schedule;
use crate::context::{Policies, RuleContext};
use crate::fixtures::{NOW, at, instance_json, kubelet, later, merged, network, template};
use crate::history::{self, Entry};
use crate::plan::{
    Decision, FailedWrites, LiveRead, LiveReads, Observation, Obstacle, Slot, Step, decide,
};
use crate::render::{
    Child, DEFAULT_DENY_POLICY, DesiredObject, SourceVersions, default_deny_policy,
};
use crate::resources::{
    ChallengeInstance, ChallengeSet, ChallengeTemplate, ChildKind, InstanceStatus,
};
use crate::values::time::Time;

/// Enough for the default-deny policy, replacing each child and two status writes.
const MAX_STEPS: usize = 24;

pub(super) struct Simulator {
    pub(super) instance: ChallengeInstance,
    pub(super) template: Option<ChallengeTemplate>,
    pub(super) sets: Vec<ChallengeSet>,
    pub(super) policies: Policies,
    pub(super) network: NetworkConfig,
    pub(super) slot: Slot,
    pub(super) objects: Vec<Value>,
    pub(super) has_flag_secret: bool,
    pub(super) versions: SourceVersions,
    /// The Kubernetes Events so far.
    pub(super) events: Vec<Entry>,
    /// The version of the instance that the controller saw last.
    pub(super) last_seen: Option<ChallengeInstance>,
    /// The default-deny policy, and what earlier instances have left.
    pub(super) others: Vec<Value>,
    /// The template as the API server has it, while the cache lags.
    pub(super) live_template: Option<ChallengeTemplate>,
    /// Someone's mutating webhook.
    pub(super) webhook: fn(&mut Value),
    /// The kind of child that cannot be deleted.
    pub(super) protected: Option<ChildKind>,
    /// Every decision of the last `settle`.
    pub(super) decisions: Vec<Decision>,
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
    next_node_port: u16,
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
            versions: SourceVersions::default(),
            events: Vec::new(),
            last_seen: None,
            others: vec![default_deny_policy("ctf").object],
            live_template: None,
            webhook: |_| {},
            protected: None,
            decisions: Vec::new(),
            blocked: None,
            undeletable: None,
            is_unwritable: false,
            failed_writes: FailedWrites::default(),
            now: NOW,
            timer: None,
            uids: 0,
            next_node_port: 31337,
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
        self.objects.iter().map(read).collect()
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
        let of_kind = self.children().into_iter().filter(|child| child.kind().as_str() == kind);
        for child in of_kind {
            self.delete_object(&child.uid);
        }
        self.settle()
    }

    /// Applies someone else's merge patch to the newest object of a kind, if there is one.
    pub(super) fn tamper(&mut self, kind: &str, patch: &Value) -> String {
        if let Some(object) = self.object(kind) {
            *object = merged(object.take(), patch);
        }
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
        if let Some(deployment) = self.object("Deployment").cloned() {
            self.add_replica_of(&deployment);
        }
    }

    /// Reports the status of the pod with this `kimo.io/pod` label, and gives it an address. Its
    /// Deployment gets one if it has none.
    pub(super) fn pod_named(&mut self, name: &str, status: &Value) -> String {
        let find = |objects: &[Value], kind| {
            objects.iter().rposition(|it| {
                it["kind"] == kind && it["metadata"]["labels"]["kimo.io/pod"] == name
            })
        };
        if find(&self.objects, "Pod").is_none() {
            self.add_replica_of(&self.objects[find(&self.objects, "Deployment").unwrap()].clone());
        }
        let index = find(&self.objects, "Pod").unwrap();
        let address = format!("10.0.0.{}", &read(&self.objects[index]).uid["child-".len()..]);
        self.objects[index]["status"] = merged(status.clone(), &json!({"podIP": address}));
        self.settle()
    }

    fn add_replica_of(&mut self, deployment: &Value) {
        let count = self.objects.iter().filter(|object| object["kind"] == "Pod").count();
        let (template, mut owner) = (deployment["spec"]["template"].clone(), deployment.clone());
        let mut dependent = |kind, owner: &Value| {
            let owner = json!({"kind": owner["kind"], "uid": owner["metadata"]["uid"]});
            let metadata =
                json!({"name": format!("replica-{}", count + 1), "ownerReferences": [owner]});
            self.store(merged(template.clone(), &json!({"kind": kind, "metadata": metadata})))
                .clone()
        };
        owner = dependent("ReplicaSet", &owner);
        dependent("Pod", &owner);
    }

    /// Takes steps until the plan rests or the instance is deleted.
    pub(super) fn settle(&mut self) -> String {
        let (mut log, mut obstacle, mut reads) = (Vec::new(), None, LiveReads::default());
        self.decisions.clear();
        self.failed_writes.retry();
        for _ in 0..MAX_STEPS {
            self.publish_events();
            let mut children = self.children();
            children.retain(|child| !self.network.unlisted.contains_key(&child.kind()));
            children.extend(crate::render::presumed_routes(
                &self.instance,
                &self.network,
                &children,
            ));
            let others: Vec<_> = self.others.iter().map(read).collect();
            let schedule = Schedule::of("web", &self.sets, self.now);
            let ctx = self.ctx().with_schedule(&schedule);
            let seen = Observation::new(&self.instance, ctx, &children)
                .with_slot(&self.slot)
                .with_flag_secret(self.has_flag_secret)
                .with_versions(&self.versions)
                .with_others(&others)
                .with_failed_writes(self.failed_writes)
                .with_obstacle(obstacle.as_ref());
            let decision = decide(&seen, reads, self.now);
            self.decisions.push(decision.clone());
            if let Some(read) = &decision.live_read {
                if matches!(read, LiveRead::Challenge { .. }) && self.live_template.is_some() {
                    self.template = self.live_template.take();
                }
                reads.note(read);
                continue;
            }
            match decision.step {
                Step::UpdateStatus(status) if self.is_unwritable => {
                    if !self.failed_writes.note(&status, self.now) {
                        return log.join(" ");
                    }
                }
                Step::UpdateStatus(status) => {
                    self.failed_writes = FailedWrites::default();
                    let outdated = self.status().outdated.clone();
                    if *self.status() != (InstanceStatus { outdated, ..*status.clone() }) {
                        log.push(status.phase.unwrap().to_string());
                    }
                    self.instance.status = Some(from_value(json!(status)).unwrap());
                }
                Step::Patch(patch) => {
                    self.instance = from_value(merged(json!(self.instance), &patch)).unwrap();
                }
                Step::Create(desired) => match &self.blocked {
                    Some((kind, why)) if *kind == desired.kind => obstacle = Some(why.clone()),
                    _ if let Some(holder) = others.iter().find(|it| is_same(it, &desired)) => {
                        obstacle = Some(Obstacle::Predecessor(desired.kind, holder.name.clone()));
                    }
                    _ => log.push(self.create(&desired)),
                },
                Step::Update(uid, desired) => log.push(self.update(&uid, &desired)),
                Step::DeleteChildren(children) => {
                    let was_refused = matches!(obstacle, Some(Obstacle::Undeletable(_)));
                    for child in children {
                        if self.protected == Some(child.kind()) {
                            obstacle = Some(Obstacle::Undeletable("protected".into()));
                        } else {
                            self.delete_object(&child.uid);
                            log.push(format!("-{}", child.kind()));
                        }
                    }
                    if was_refused {
                        return log.join(" ");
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

    fn publish_events(&mut self) {
        let old = self.last_seen.replace(self.instance.clone());
        self.events.extend(history::of_update(old.as_ref(), &self.instance, self.now));
    }

    fn create(&mut self, desired: &DesiredObject) -> String {
        assert!(!self.children().iter().any(|it| is_same(it, desired)), "{desired:?} exists");
        let object = self.admit(desired, None);
        if desired.name == DEFAULT_DENY_POLICY {
            self.others.push(object);
            return "+default-deny".to_owned();
        }
        self.store(object);
        format!("+{}", desired.kind)
    }

    fn update(&mut self, uid: &str, desired: &DesiredObject) -> String {
        let mut all = self.objects.iter().chain(&self.others);
        let stored = all.find(|it| read(it).uid == uid).unwrap().clone();
        let updated = self.admit(desired, Some(&stored));
        *self.objects.iter_mut().chain(&mut self.others).find(|it| **it == stored).unwrap() =
            updated;
        if desired.kind == ChildKind::Deployment && desired.object["spec"]["replicas"] == 0 {
            self.objects.retain(|object| object["kind"] != "Pod");
        }
        if desired.name == DEFAULT_DENY_POLICY {
            "~default-deny".to_owned()
        } else {
            format!("~{}", desired.kind)
        }
    }

    /// What is stored once `desired` has been written and the reply accepted.
    fn admit(&mut self, desired: &DesiredObject, stored: Option<&Value>) -> Value {
        let mut object = desired.body(stored, None).unwrap();
        if object["spec"]["type"] == "NodePort" {
            for port in object["spec"]["ports"].as_array_mut().unwrap() {
                if port["nodePort"].is_null() {
                    port["nodePort"] = json!(self.next_node_port);
                    self.next_node_port += 1;
                }
            }
        }
        (self.webhook)(&mut object);
        match desired.acceptance(&read(&object)) {
            Some(patch) => merged(object, &patch),
            None => object,
        }
    }

    fn store(&mut self, mut object: Value) -> &Value {
        self.uids += 1;
        object["metadata"]["uid"] = json!(format!("child-{}", self.uids));
        object["metadata"]["creationTimestamp"] = json!(crate::values::time::format(self.now));
        self.objects.push_mut(object)
    }

    /// A finalizer keeps an object. Otherwise the garbage collector takes its dependents with it.
    fn delete_object(&mut self, uid: &str) {
        let Some(index) = self.objects.iter().position(|it| it["metadata"]["uid"] == uid) else {
            return;
        };
        let metadata = &mut self.objects[index]["metadata"];
        if metadata["finalizers"].is_array() {
            metadata["deletionTimestamp"] = json!(crate::values::time::format(self.now));
            return;
        }
        self.objects.remove(index);
        let dependents =
            self.objects.iter().filter(|it| it["metadata"]["ownerReferences"][0]["uid"] == uid);
        for dependent in dependents.map(read).collect::<Vec<_>>() {
            self.delete_object(&dependent.uid);
        }
    }
}

fn is_same(child: &Child, desired: &DesiredObject) -> bool {
    (child.kind(), &child.name) == (desired.kind, &desired.name)
}

fn read(object: &Value) -> Child {
    let object = object.clone();
    match object["kind"].as_str().unwrap() {
        "Deployment" => Child::from(&from_value::<Deployment>(object).unwrap()),
        "ReplicaSet" => Child::from(&from_value::<PartialObjectMeta<ReplicaSet>>(object).unwrap()),
        "Pod" => Child::from(&from_value::<Pod>(object).unwrap()),
        "Service" => Child::from(&from_value::<Service>(object).unwrap()),
        "NetworkPolicy" => Child::from(&from_value::<NetworkPolicy>(object).unwrap()),
        "EndpointSlice" => Child::from(&from_value::<EndpointSlice>(object).unwrap()),
        "Secret" => Child::from(&from_value::<PartialObjectMeta<Secret>>(object).unwrap()),
        route => Child::of_route(
            ChildKind::parse(route).unwrap(),
            &from_value(object["metadata"].clone()).unwrap(),
            &object["status"],
        ),
    }
}
