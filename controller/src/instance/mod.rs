//! Taking one instance through its life: observe, decide, apply, until there is nothing to do.

mod effects;
mod live_reads;
mod retry_state;
mod snapshot;

use std::sync::Arc;

use chrono::Utc;
use futures::future::join_all;
use kimo_core::plan::{FailedWrites, Obstacle, Step};
use kimo_core::render::Child;
use kimo_core::time::Time;
use kimo_core::{ChallengeInstance, InstanceStatus, Phase};
use kube::ResourceExt;

use crate::context::Context;
use crate::lanes::{Lane, Permit};
use crate::retry::CallError;
use crate::worker::{Key, Next, Trigger, Worker};
use live_reads::LiveReads;
use retry_state::RetryState;
use snapshot::Snapshot;

/// A launch takes under ten. More means that something undoes each step, and a pause is due.
const MAX_STEPS: usize = 32;

pub(crate) struct InstanceWorker {
    ctx: Arc<Context>,
    key: Key,
    /// The UIDs of the children that this worker has deleted and the caches still show.
    removed: Vec<String>,
    /// Whether this worker has deleted the instance.
    has_retired: bool,
    retry_state: RetryState,
    failed_writes: FailedWrites,
}

impl Worker for InstanceWorker {
    fn new(ctx: Arc<Context>, key: Key) -> Self {
        let (retry_state, failed_writes) = (RetryState::default(), FailedWrites::default());
        Self { ctx, key, removed: Vec::new(), has_retired: false, retry_state, failed_writes }
    }

    async fn reconcile(&mut self, trigger: &Trigger) -> Next {
        tokio::select! {
            biased;
            () = self.ctx.routes_tried() => {}
            () = overdue(Arc::clone(&self.ctx), self.key.clone(), trigger.clone()) => {}
        }
        self.retry_state.forget_if_due(Utc::now());
        self.failed_writes.retry();
        let (mut permit, mut live_reads) = (None, LiveReads::default());
        for _ in 0..MAX_STEPS {
            let snapshot = self.observe();
            let slot =
                self.ctx.queues.report(&self.key, snapshot.instance.as_deref(), snapshot.need());
            let step = match snapshot.next_step(&slot, self.retry_state.obstacle()) {
                Step::Requeue(_) if self.failed_writes.has_given_up() => break,
                Step::Requeue(until) => return self.rest(&snapshot, until),
                Step::DeleteInstance { .. } if self.has_retired => return Next::At(None),
                step => step,
            };
            let overdue = overdue(Arc::clone(&self.ctx), self.key.clone(), trigger.clone());
            let is_routine = matches!(lane_of(&step, &snapshot), Lane::Launch | Lane::Status);
            let outcome = tokio::select! {
                outcome = self.pursue(step, &snapshot, &mut permit, &mut live_reads) => outcome,
                () = overdue, if is_routine => Ok(()),
            };
            if let Err(error) = outcome {
                self.report(&snapshot, &error);
                break;
            }
        }
        let deadline = self.observe().deadline().filter(|at| *at > Utc::now());
        Next::At(deadline.into_iter().chain([self.retry_state.after_error()]).min())
    }
}

impl InstanceWorker {
    fn observe(&mut self) -> Snapshot {
        let mut snapshot = Snapshot::take(&self.ctx, &self.key);
        snapshot.failed_writes = self.failed_writes;
        self.retry_state.set_over(snapshot.is_over());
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
        Next::At(until.into_iter().chain(self.retry_state.at_rest()).min())
    }

    /// Takes `step`, or else one of the things that must come before it. Each of those takes time,
    /// so the step is then decided anew.
    async fn pursue(
        &mut self,
        step: Step,
        snapshot: &Snapshot,
        permit: &mut Option<Permit>,
        live_reads: &mut LiveReads,
    ) -> Result<(), CallError> {
        let lane = lane_of(&step, snapshot);
        permit.take_if(|permit| permit.lane != lane);
        if permit.is_none() {
            *permit = Some(self.ctx.limiter.enter(lane).await);
            Ok(())
        } else if let Some(name) = left_behind(&step, snapshot)
            && self.ctx.outbox.is_behind(&name)
        {
            self.ctx.outbox.secure(&name).await;
            Ok(())
        } else if let Some(live_read) = live_reads.needed_for(&step, snapshot) {
            live_reads.make(live_read, &self.ctx, &self.key.namespace).await
        } else {
            self.apply(step, snapshot).await
        }
    }

    async fn apply(&mut self, step: Step, snapshot: &Snapshot) -> Result<(), CallError> {
        let outcome = match (step, snapshot.instance.as_deref()) {
            (Step::UpdateStatus(status), Some(instance)) => {
                return self.record(instance, &status, snapshot).await;
            }
            (Step::Patch(patch), Some(instance)) => {
                let Context { client, instances, .. } = &*self.ctx;
                return crate::patch::apply(client, instances, instance, patch).await;
            }
            (Step::Create(desired), _) => effects::create(&self.ctx, &self.key, &desired).await,
            (Step::DeleteChildren(children), _) => self.remove(children).await.map(|()| None),
            (Step::DeleteInstance { foreground }, Some(instance)) => {
                let outcome = effects::retire(&self.ctx, instance, foreground).await;
                self.has_retired = outcome.is_ok() && snapshot.is_over();
                outcome.map(|()| None)
            }
            _ => Ok(None),
        };
        match outcome {
            Ok(None) => {}
            Ok(Some(obstacle)) => self.retry_state.meet(obstacle),
            // The plan knew of an obstacle and still asked for this, so there is no way around it.
            Err(error) if self.retry_state.obstacle().is_some() => return Err(error),
            Err(error) => {
                self.report(snapshot, &error);
                self.retry_state.meet(Obstacle::Refused(error.to_string()));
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
        let error = match effects::record(&self.ctx, instance, status).await {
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
        if error.is_outage() || effects::refresh(&self.ctx, instance).await.is_err() {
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
            children.iter().map(|child| effects::remove(&self.ctx, &self.key.namespace, child));
        let outcomes = join_all(calls).await;
        let removed = children.into_iter().zip(&outcomes).filter(|(_, outcome)| outcome.is_ok());
        self.removed.extend(removed.map(|(child, _)| child.uid));
        outcomes.into_iter().collect()
    }

    fn report(&self, snapshot: &Snapshot, error: &CallError) {
        if !error.is_namespace_ending() {
            let instance = snapshot.instance.as_ref().map_or(self.key.id.clone(), |i| i.name_any());
            tracing::warn!(namespace = self.key.namespace, instance, %error, "will try again");
            self.ctx.metrics.errors.inc();
        }
    }
}

fn lane_of(step: &Step, snapshot: &Snapshot) -> Lane {
    let is_waiting = snapshot.instance.as_ref().is_some_and(|instance| instance.is_waiting());
    match step {
        _ if snapshot.is_over() => Lane::Teardown,
        Step::DeleteInstance { .. } | Step::DeleteChildren(_)
            if snapshot.failed_writes.has_given_up() =>
        {
            Lane::Teardown
        }
        Step::UpdateStatus(status) if status.phase.is_some_and(Phase::is_terminal) => {
            Lane::Deadline
        }
        // In the launch's own turn, or the pod might be ready before its Creating is reported.
        Step::UpdateStatus(status) if is_waiting && status.launched_at.is_some() => Lane::Launch,
        Step::UpdateStatus(_) | Step::Patch(_) => Lane::Status,
        _ => Lane::Launch,
    }
}

/// The name of the instance, if `step` leaves no trace of its present phase.
fn left_behind(step: &Step, snapshot: &Snapshot) -> Option<Key> {
    let instance = snapshot.instance.as_deref()?;
    let moves_on = match step {
        Step::UpdateStatus(status) => status.phase.is_some_and(|phase| phase != instance.phase()),
        step => matches!(step, Step::DeleteInstance { .. }),
    };
    moves_on.then(|| Key {
        namespace: instance.namespace().unwrap_or_default(),
        id: instance.name_any(),
    })
}

/// Resolves once the instance's deadline has passed, wherever it moves meanwhile.
async fn overdue(ctx: Arc<Context>, key: Key, mut trigger: Trigger) {
    loop {
        let deadline = Snapshot::take(&ctx, &key).deadline();
        if deadline.is_some_and(|at| at <= Utc::now()) {
            return;
        }
        trigger.wait(deadline).await;
    }
}
