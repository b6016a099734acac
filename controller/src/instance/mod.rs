//! Taking one instance through its life: observe, decide, apply, until there is nothing to do.

mod effects;
mod rereads;
mod setbacks;
mod snapshot;

use std::sync::Arc;

use chrono::Utc;
use futures::future::join_all;
use kimo_core::children::Child;
use kimo_core::plan::{FailedWrites, Obstacle, Step};
use kimo_core::time::Time;
use kimo_core::{ChallengeInstance, InstanceStatus, Phase};
use kube::ResourceExt;

use crate::cluster::Cluster;
use crate::lanes::{Lane, Turn};
use crate::retry::CallError;
use crate::worker::{Alarm, Key, Next, Worker};
use rereads::Rereads;
use setbacks::Setbacks;
use snapshot::Snapshot;

/// A launch takes under ten. More means that something undoes each step, and a pause is due.
const MAX_STEPS: usize = 32;

pub(crate) struct InstanceWorker {
    cluster: Arc<Cluster>,
    key: Key,
    /// The UIDs of the children that this worker has deleted and the caches still show.
    removed: Vec<String>,
    /// Whether this worker has deleted the instance.
    has_retired: bool,
    setbacks: Setbacks,
    failed_writes: FailedWrites,
}

impl Worker for InstanceWorker {
    fn new(cluster: Arc<Cluster>, key: Key) -> Self {
        let (setbacks, failed_writes) = (Setbacks::default(), FailedWrites::default());
        Self { cluster, key, removed: Vec::new(), has_retired: false, setbacks, failed_writes }
    }

    async fn reconcile(&mut self, alarm: &Alarm) -> Next {
        tokio::select! {
            biased;
            () = self.cluster.routes_tried() => {}
            () = overdue(Arc::clone(&self.cluster), self.key.clone(), alarm.clone()) => {}
        }
        self.setbacks.forget_if_due(Utc::now());
        self.failed_writes.retry();
        let (mut turn, mut rereads) = (None, Rereads::default());
        for _ in 0..MAX_STEPS {
            let snapshot = self.observe();
            let slot = self.cluster.queues.report(
                &self.key,
                snapshot.instance.as_deref(),
                snapshot.need(),
            );
            let step = match snapshot.next_step(&slot, self.setbacks.obstacle()) {
                Step::Rest(_) if self.failed_writes.has_given_up() => break,
                Step::Rest(until) => return self.rest(&snapshot, until),
                Step::Retire { .. } if self.has_retired => return Next::At(None),
                step => step,
            };
            let overdue = overdue(Arc::clone(&self.cluster), self.key.clone(), alarm.clone());
            let is_routine = matches!(lane_of(&step, &snapshot), Lane::Launch | Lane::Status);
            let outcome = tokio::select! {
                outcome = self.pursue(step, &snapshot, &mut turn, &mut rereads) => outcome,
                () = overdue, if is_routine => Ok(()),
            };
            if let Err(error) = outcome {
                self.report(&snapshot, &error);
                break;
            }
        }
        let deadline = self.observe().deadline().filter(|at| *at > Utc::now());
        Next::At(deadline.into_iter().chain([self.setbacks.after_error()]).min())
    }
}

impl InstanceWorker {
    fn observe(&mut self) -> Snapshot {
        let mut snapshot = Snapshot::take(&self.cluster, &self.key);
        snapshot.failed_writes = self.failed_writes;
        self.setbacks.set_over(snapshot.is_over());
        self.removed.retain(|uid| snapshot.children.iter().any(|child| child.uid == *uid));
        for child in &mut snapshot.children {
            child.terminating |= self.removed.contains(&child.uid);
        }
        snapshot
    }

    fn rest(&mut self, snapshot: &Snapshot, until: Option<Time>) -> Next {
        if snapshot.instance.is_none() && snapshot.children.is_empty() {
            return Next::Never;
        }
        self.failed_writes.interrupt();
        Next::At(until.into_iter().chain(self.setbacks.at_rest()).min())
    }

    /// Takes `step`, or else one of the things that must come before it. Each of those takes time,
    /// so the step is then decided anew.
    async fn pursue(
        &mut self,
        step: Step,
        snapshot: &Snapshot,
        turn: &mut Option<Turn>,
        rereads: &mut Rereads,
    ) -> Result<(), CallError> {
        let lane = lane_of(&step, snapshot);
        turn.take_if(|turn| turn.lane != lane);
        if turn.is_none() {
            *turn = Some(self.cluster.lanes.enter(lane).await);
            Ok(())
        } else if let Some(name) = left_behind(&step, snapshot)
            && self.cluster.outbox.is_behind(&name)
        {
            self.cluster.outbox.secure(&name).await;
            Ok(())
        } else if let Some(reread) = rereads.needed_for(&step, snapshot) {
            rereads.make(reread, &self.cluster, &self.key.namespace).await
        } else {
            self.apply(step, snapshot).await
        }
    }

    async fn apply(&mut self, step: Step, snapshot: &Snapshot) -> Result<(), CallError> {
        let outcome = match (step, snapshot.instance.as_deref()) {
            (Step::Record(status), Some(instance)) => {
                return self.record(instance, &status, snapshot).await;
            }
            (Step::Patch(patch), Some(instance)) => {
                let Cluster { client, instances, .. } = &*self.cluster;
                return crate::patch::apply(client, instances, instance, patch).await;
            }
            (Step::Create(blueprint), _) => {
                effects::create(&self.cluster, &self.key, &blueprint).await
            }
            (Step::Remove(children), _) => self.remove(children).await.map(|()| None),
            (Step::Retire { foreground }, Some(instance)) => {
                let outcome = effects::retire(&self.cluster, instance, foreground).await;
                self.has_retired = outcome.is_ok() && snapshot.is_over();
                outcome.map(|()| None)
            }
            _ => Ok(None),
        };
        match outcome {
            Ok(None) => {}
            Ok(Some(obstacle)) => self.setbacks.meet(obstacle),
            // The plan knew of an obstacle and still asked for this, so there is no way around it.
            Err(error) if self.setbacks.obstacle().is_some() => return Err(error),
            Err(error) => {
                self.report(snapshot, &error);
                self.setbacks.meet(Obstacle::Refused(error.to_string()));
            }
        }
        Ok(())
    }

    /// Writes the status, and keeps count of the failures that concern this instance alone.
    async fn record(
        &mut self,
        instance: &ChallengeInstance,
        status: &InstanceStatus,
        snapshot: &Snapshot,
    ) -> Result<(), CallError> {
        let error = match effects::record(&self.cluster, instance, status).await {
            Ok(true) => {
                self.failed_writes = FailedWrites::default();
                return Ok(());
            }
            Ok(false) => return Ok(()),
            Err(error) => error,
        };
        // A refusal can hide a conflict, so the instance may have been extended. The read also
        // tells a write that is refused from an API server that is down.
        let failed_at = Utc::now();
        if error.is_outage() || effects::refresh(&self.cluster, instance).await.is_err() {
            self.failed_writes.interrupt();
        } else if self.failed_writes.note(status, failed_at) {
            self.report(snapshot, &error);
            return Ok(());
        }
        Err(error)
    }

    /// Deletes all at once, so that one that is stuck keeps none of the others.
    async fn remove(&mut self, children: Vec<Child>) -> Result<(), CallError> {
        let calls =
            children.iter().map(|child| effects::remove(&self.cluster, &self.key.namespace, child));
        let outcomes = join_all(calls).await;
        let removed = children.into_iter().zip(&outcomes).filter(|(_, outcome)| outcome.is_ok());
        self.removed.extend(removed.map(|(child, _)| child.uid));
        outcomes.into_iter().collect()
    }

    fn report(&self, snapshot: &Snapshot, error: &CallError) {
        if !error.is_namespace_ending() {
            let instance = snapshot.instance.as_ref().map_or(self.key.id.clone(), |i| i.name_any());
            tracing::warn!(namespace = self.key.namespace, instance, %error, "will try again");
            self.cluster.metrics.errors.inc();
        }
    }
}

fn lane_of(step: &Step, snapshot: &Snapshot) -> Lane {
    let is_waiting = snapshot.instance.as_ref().is_some_and(|instance| instance.is_waiting());
    match step {
        _ if snapshot.is_over() => Lane::Teardown,
        Step::Retire { .. } | Step::Remove(_) if snapshot.failed_writes.has_given_up() => {
            Lane::Teardown
        }
        Step::Record(status) if status.phase.is_some_and(Phase::is_terminal) => Lane::Deadline,
        // In the launch's own turn, or the pod might be ready before its Creating is reported.
        Step::Record(status) if is_waiting && status.launched_at.is_some() => Lane::Launch,
        Step::Record(_) | Step::Patch(_) => Lane::Status,
        _ => Lane::Launch,
    }
}

/// The name of the instance, if `step` leaves no trace of its present phase.
fn left_behind(step: &Step, snapshot: &Snapshot) -> Option<Key> {
    let instance = snapshot.instance.as_deref()?;
    let moves_on = match step {
        Step::Record(status) => status.phase.is_some_and(|phase| phase != instance.phase()),
        step => matches!(step, Step::Retire { .. }),
    };
    moves_on.then(|| Key {
        namespace: instance.namespace().unwrap_or_default(),
        id: instance.name_any(),
    })
}

/// Resolves once the instance's deadline has passed, wherever it moves meanwhile.
async fn overdue(cluster: Arc<Cluster>, key: Key, mut alarm: Alarm) {
    loop {
        let deadline = Snapshot::take(&cluster, &key).deadline();
        if deadline.is_some_and(|at| at <= Utc::now()) {
            return;
        }
        alarm.wait(deadline).await;
    }
}
