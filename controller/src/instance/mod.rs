//! Taking one instance through its life: observe, decide, apply, until there is nothing to do.

mod effects;
mod retry_state;
mod snapshot;

use std::sync::Arc;

use chrono::Utc;
use futures::future::join_all;
use kimo_core::plan::{self, Decision, FailedWrites, LiveReads, Obstacle, Priority, Slot, Step};
use kimo_core::render::{Child, DesiredObject};
use kimo_core::time::Time;
use kimo_core::{ChallengeInstance, ChildKind, InstanceStatus};
use kimo_runtime::Permit;
use kimo_runtime::retry::CallError;
use kimo_runtime::work_queue::{Key, Next, Trigger, Worker};
use kube::ResourceExt;

use crate::context::Context;
use retry_state::RetryState;
use snapshot::Snapshot;

/// A launch takes under ten. More means that something undoes each step, and a pause is due.
const MAX_STEPS: usize = 32;

pub(crate) struct InstanceWorker {
    ctx: Arc<Context>,
    key: Key,
    /// The UIDs of the children that this worker has deleted and the caches still show.
    deleted_children: Vec<String>,
    has_deleted_instance: bool,
    /// When this worker first found the instance gone.
    gone_at: Option<Time>,
    retry_state: RetryState,
    failed_writes: FailedWrites,
}

/// What one reconcile has obtained for its steps so far.
#[derive(Default)]
struct Prerequisites {
    permit: Option<(Priority, Permit)>,
    reads: LiveReads,
}

/// Whether a step may be taken.
enum Readiness {
    Ready,
    /// A prerequisite has just been met. That took time, so the step must be decided anew.
    Outdated,
}

impl Worker for InstanceWorker {
    type Context = Context;

    fn new(ctx: Arc<Context>, key: Key) -> Self {
        Self {
            ctx,
            key,
            deleted_children: Vec::new(),
            has_deleted_instance: false,
            gone_at: None,
            retry_state: RetryState::default(),
            failed_writes: FailedWrites::default(),
        }
    }

    async fn reconcile(&mut self, trigger: &Trigger) -> Next {
        tokio::select! {
            biased;
            () = self.ctx.network_known() => {}
            () = overdue(Arc::clone(&self.ctx), self.key.clone(), trigger.clone()) => {}
        }
        // Boxed, as the steps need some 9 KiB, and after a restart every worker may wait above.
        Box::pin(self.take_steps(trigger)).await
    }
}

impl InstanceWorker {
    /// Takes the steps that are due, and says when to look again.
    async fn take_steps(&mut self, trigger: &Trigger) -> Next {
        self.retry_state.forget_if_due(Utc::now());
        self.failed_writes.retry();
        let mut met = Prerequisites::default();
        for _ in 0..MAX_STEPS {
            let has_children = self.ctx.has_listed_children();
            let snapshot = self.observe();
            let decision = self.decide(&snapshot, met.reads, has_children);
            match decision.step {
                // Every instance is enqueued once the children are listed.
                _ if decision.needs_children && !has_children => return Next::At(None),
                Step::Requeue(_) if self.failed_writes.has_given_up() => break,
                Step::Requeue(until) => return self.requeue(&snapshot, until),
                Step::DeleteInstance { .. } if self.has_deleted_instance => return Next::At(None),
                _ => {}
            }
            let overdue = overdue(Arc::clone(&self.ctx), self.key.clone(), trigger.clone());
            let yields = decision.priority.yields_to_deadline();
            let attempt = async {
                match self.prepare(&decision, &snapshot, &mut met).await? {
                    Readiness::Ready => self.apply(decision.step, &snapshot).await,
                    Readiness::Outdated => Ok(()),
                }
            };
            let outcome = tokio::select! {
                outcome = attempt => outcome,
                () = overdue, if yields => continue,
            };
            if let Err(error) = outcome {
                self.report(&snapshot, &error);
                break;
            }
        }
        let deadline = self.observe().deadline().filter(|at| *at > Utc::now());
        Next::At(deadline.into_iter().chain([self.retry_state.after_error()]).min())
    }

    fn observe(&mut self) -> Snapshot {
        let mut snapshot = Snapshot::take(&self.ctx, &self.key);
        self.retry_state.set_over(snapshot.is_over());
        self.deleted_children.retain(|uid| snapshot.children.iter().any(|child| child.uid == *uid));
        for child in &mut snapshot.children {
            child.terminating |= self.deleted_children.contains(&child.uid);
        }
        snapshot
    }

    fn decide(&mut self, snapshot: &Snapshot, reads: LiveReads, has_children: bool) -> Decision {
        // Without the children, a workload that still runs would seem to have left its slot.
        let slot = if has_children {
            self.ctx.queues.report(&self.key, snapshot.instance.as_deref(), snapshot.need())
        } else {
            Slot::Undecided
        };
        let (obstacle, now) = (self.retry_state.obstacle(), snapshot.now);
        let Some(seen) = snapshot.observation() else {
            let gone_at = *self.gone_at.get_or_insert(now);
            return plan::decide_for_leftovers(&snapshot.children, obstacle, reads, gone_at, now);
        };
        self.gone_at = None;
        let seen =
            seen.with_slot(&slot).with_obstacle(obstacle).with_failed_writes(self.failed_writes);
        plan::decide(&seen, reads, now)
    }

    fn requeue(&mut self, snapshot: &Snapshot, until: Option<Time>) -> Next {
        if snapshot.instance.is_none() && snapshot.children.is_empty() {
            return Next::Never;
        }
        self.failed_writes.interrupt();
        Next::At(until.into_iter().chain(self.retry_state.when_idle()).min())
    }

    /// Meets the first prerequisite of `decision` that is not met yet, if there is one.
    async fn prepare(
        &self,
        decision: &Decision,
        snapshot: &Snapshot,
        met: &mut Prerequisites,
    ) -> Result<Readiness, CallError> {
        let Self { ctx, key: Key { namespace, .. }, .. } = self;
        met.permit.take_if(|(priority, _)| *priority != decision.priority);
        if met.permit.is_none() {
            met.permit =
                Some((decision.priority, ctx.limiter.of(decision.priority).acquire().await));
        } else if decision.needs_flush
            && let Some(instance) = &snapshot.instance
            && let name = Key::new(namespace, &instance.name_any())
            && ctx.outbox.needs_flush(&name)
        {
            ctx.outbox.flush(&name).await;
        } else if let Some(read) = &decision.live_read {
            effects::read_live(ctx, namespace, read).await?;
            met.reads.note(read);
        } else {
            return Ok(Readiness::Ready);
        }
        Ok(Readiness::Outdated)
    }

    async fn apply(&mut self, step: Step, snapshot: &Snapshot) -> Result<(), CallError> {
        let mut obstacle_of: fn(String) -> Obstacle = Obstacle::Refused;
        let outcome = match (step, snapshot.instance.as_deref()) {
            (Step::UpdateStatus(status), Some(instance)) => {
                return self.update_status(instance, &status, snapshot).await;
            }
            (Step::Patch(patch), Some(instance)) => {
                return self.ctx.instances.patch(instance, patch).await;
            }
            (Step::Create(desired), _) => {
                let found = effects::create(&self.ctx, &self.key, &desired).await;
                found.map(|obstacle| obstacle.into_iter().for_each(|it| self.retry_state.note(it)))
            }
            // An EndpointSlice changes with each pod, and a Secret with each restart.
            (Step::Update(uid, DesiredObject { kind, name, .. }), _)
                if kind != ChildKind::EndpointSlice
                    && kind != ChildKind::Secret
                    && !self.retry_state.may_repair(&uid, snapshot.now) =>
            {
                Err(CallError::Other(format!("something else keeps changing the {kind} {name}")))
            }
            (Step::Update(uid, desired), _) => {
                effects::update(&self.ctx, &self.key.namespace, &uid, &desired).await
            }
            (Step::DeleteChildren(children), _) => {
                obstacle_of = Obstacle::Undeletable;
                self.delete_children(children).await
            }
            (Step::DeleteInstance { foreground }, Some(instance)) => {
                let outcome = effects::delete_instance(&self.ctx, instance, foreground).await;
                self.has_deleted_instance = outcome.is_ok() && snapshot.is_over();
                outcome
            }
            _ => Ok(()),
        };
        let Err(error) = outcome else { return Ok(()) };
        let obstacle = obstacle_of(error.to_string());
        // The plan knew of such an obstacle and still asked for this, so it has no way around it.
        if self.retry_state.obstacle().is_some_and(|known| !obstacle.supersedes(known)) {
            return Err(error);
        }
        self.report(snapshot, &error);
        self.retry_state.note(obstacle);
        Ok(())
    }

    /// Writes the status, and keeps count of the failures that concern this instance alone.
    async fn update_status(
        &mut self,
        instance: &ChallengeInstance,
        status: &InstanceStatus,
        snapshot: &Snapshot,
    ) -> Result<(), CallError> {
        let error = match effects::update_status(&self.ctx, instance, status).await {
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
    async fn delete_children(&mut self, children: Vec<Child>) -> Result<(), CallError> {
        let calls = children
            .iter()
            .map(|child| effects::delete_child(&self.ctx, &self.key.namespace, child));
        let outcomes = join_all(calls).await;
        let deleted = children.into_iter().zip(&outcomes).filter(|(_, outcome)| outcome.is_ok());
        self.deleted_children.extend(deleted.map(|(child, _)| child.uid));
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
