//! Restarting many instances so that a bad template costs one team, and not all.
//!
//! Nothing runs beside the first instance, and a challenge has only one instance restarting until
//! one of its own has come back ready. After a failure no further restart begins.

use std::collections::HashSet;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use kimo_client::{Client, Effect, Error, Reply};
use kimo_core::{ChallengeInstance, Code, Phase};
use kube::ResourceExt;
use serde_json::Value;

use super::readiness;
use crate::console;
use crate::failure::Failure;
use crate::options::{Format, Options};
use crate::view::batch::{self, Miss};
use crate::view::{json, life, text};

pub(super) struct Rollout<'a> {
    pub(super) client: &'a Client,
    pub(super) options: &'a Options,
    pub(super) effect: Effect,
    pub(super) parallel: usize,
    pub(super) timeout: Duration,
    /// Whether the instances come from filters, so that one with no pod is skipped and is no failure.
    pub(super) is_selection: bool,
    pub(super) only_outdated: bool,
}

enum Outcome {
    /// Holds the instance as `-o json` prints it.
    Ready(Value),
    Skipped(Error),
}

/// A namespace, and the name of a template.
type Challenge<'a> = (Option<&'a str>, &'a str);

/// Decides which instance may be restarted next.
struct Queue<'a> {
    waiting: Vec<&'a ChallengeInstance>,
    /// The challenge of each restart that is under way.
    running: Vec<Challenge<'a>>,
    /// The challenges of which an instance has come back ready.
    proven: HashSet<Challenge<'a>>,
    parallel: usize,
}

impl Rollout<'_> {
    /// The name of an instance, with its namespace if there are several.
    pub(super) fn subject(&self, instance: &ChallengeInstance) -> String {
        self.prefix(instance) + &instance.name_any()
    }

    fn prefix(&self, instance: &ChallengeInstance) -> String {
        let namespace = instance.namespace().filter(|_| self.options.connection.all_namespaces);
        namespace.map(|namespace| format!("{namespace}/")).unwrap_or_default()
    }

    fn miss(&self, instance: &ChallengeInstance, error: &Error) -> Miss {
        let namespace = instance.namespace().unwrap_or_default();
        Miss::of(&namespace, &instance.name_any(), &self.prefix(instance), error)
    }

    /// Reports each instance as soon as it is done. A closed pipe stops nothing.
    pub(super) async fn run(
        &self,
        instances: Vec<&ChallengeInstance>,
        unreadable: &[Error],
    ) -> Result<(), Failure> {
        let (total, as_json) = (instances.len(), self.options.format() == Format::Json);
        let mut failures: Vec<_> = unreadable.iter().map(Miss::unread).collect();
        for failure in &failures {
            console::remark(&failure.line());
        }
        let (mut objects, mut skipped, mut output) = (Vec::new(), Vec::new(), Ok(()));
        let (mut queue, mut has_failed) = (Queue::new(instances, self.parallel), false);
        let mut restarts = FuturesUnordered::new();
        loop {
            while !has_failed && let Some(instance) = queue.start_next() {
                let is_trial = queue.is_trial(instance);
                restarts.push(async move { (instance, self.restart(instance, is_trial).await) });
            }
            let Some((instance, outcome)) = restarts.next().await else { break };
            queue.finish(instance, matches!(outcome, Ok(Outcome::Ready(_))));
            let subject = self.subject(instance);
            match outcome {
                Ok(Outcome::Ready(object)) => {
                    objects.push(object);
                    if !as_json {
                        let count = format!("{} of {total}", objects.len() + skipped.len());
                        let line = text::escape(&format!("{subject}: restarted ({count})")) + "\n";
                        output =
                            output.and_then(|()| console::print(&batch::mark(&line, self.effect)));
                    }
                }
                Ok(Outcome::Skipped(why)) => {
                    console::remark(&format!("{subject}: skipped; {why}"));
                    skipped.push(self.miss(instance, &why));
                }
                Err(error) => {
                    let failure = self.miss(instance, &error);
                    console::remark(&failure.line());
                    Failure::from(error).advice().into_iter().for_each(console::remark);
                    failures.push(failure);
                    has_failed = true;
                }
            }
        }

        let untouched: Vec<_> = queue.waiting.iter().map(|one| self.subject(one)).collect();
        console::remark(&batch::restarts(objects.len(), total, &untouched, self.effect));
        if as_json {
            let why = refusal(Code::NotStarted, "it was left as it was, after another had failed");
            skipped.extend(queue.waiting.iter().map(|one| self.miss(one, &why)));
            output = console::print(&batch::json(objects, &failures, &skipped));
        }
        if failures.is_empty() { Ok(output?) } else { Err(Failure::Reported(1)) }
    }

    /// A trial has to prove its template for others, so it must stay ready and may not be skipped halfway.
    async fn restart(&self, chosen: &ChallengeInstance, is_trial: bool) -> Result<Outcome, Error> {
        let Reply { value: restarted, warnings, now } = match self.request(chosen).await {
            Err(
                error @ (Error::Gone(_)
                | Error::Refused {
                    code: Code::NotStarted | Code::InstanceExpired | Code::NotFound,
                    ..
                }),
            ) if self.is_selection => return Ok(Outcome::Skipped(error)),
            outcome => outcome?,
        };
        let subject = self.subject(chosen);
        for warning in warnings {
            console::warn(&[format!("{subject}: {warning}")]);
        }
        if self.effect == Effect::DryRun {
            return Ok(Outcome::Ready(json::object(&restarted, now)));
        }
        console::remark(&format!("{subject}: restarting"));
        let began = tokio::time::Instant::now();
        let ready = readiness::wait(self.client, &restarted, &subject, self.timeout).await?;
        if let Some(ready) = ready {
            if is_trial {
                readiness::stays_ready(self.client, &ready).await?;
            }
            return Ok(Outcome::Ready(json::object(&ready, now + began.elapsed())));
        }
        let why = refusal(Code::InstanceExpired, "it ended before it was ready");
        if self.is_selection && !is_trial { Ok(Outcome::Skipped(why)) } else { Err(why) }
    }

    /// Reads the instance again, as minutes may have passed since it was chosen.
    async fn request(&self, chosen: &ChallengeInstance) -> Result<Reply<ChallengeInstance>, Error> {
        let namespace = chosen.namespace().unwrap_or_default();
        let Reply { value, now, .. } = self.client.instance(&namespace, &chosen.name_any()).await?;
        if value.uid() != chosen.uid() {
            return Err(Error::Gone("it has ended and been launched again".to_owned()));
        }
        if self.only_outdated && !life::is_outdated(&value) {
            return Err(refusal(Code::NotFound, "it is no longer outdated"));
        }
        self.client.restart(&value, now, self.effect).await
    }
}

impl<'a> Queue<'a> {
    fn new(mut waiting: Vec<&'a ChallengeInstance>, parallel: usize) -> Self {
        // One that is down has the least to lose, so a second bad edit costs no second team.
        // One that is about to end could prove nothing.
        waiting.sort_by_key(|it| (it.phase() != Phase::Unhealthy, it.phase() == Phase::Expiring));
        Self { waiting, running: Vec::new(), proven: HashSet::new(), parallel }
    }

    fn start_next(&mut self) -> Option<&'a ChallengeInstance> {
        let limit = if self.proven.is_empty() { 1 } else { self.parallel };
        if self.running.len() >= limit {
            return None;
        }
        let may_start = |its| self.proven.contains(&its) || !self.running.contains(&its);
        let place = self.waiting.iter().position(|one| may_start(challenge(one)))?;
        let next = self.waiting.remove(place);
        self.running.push(challenge(next));
        Some(next)
    }

    /// Whether others of its challenge wait for the outcome of this instance's restart.
    fn is_trial(&self, instance: &ChallengeInstance) -> bool {
        let its = challenge(instance);
        !self.proven.contains(&its) && self.waiting.iter().any(|other| challenge(other) == its)
    }

    fn finish(&mut self, instance: &'a ChallengeInstance, is_ready: bool) {
        if let Some(place) = self.running.iter().position(|its| *its == challenge(instance)) {
            self.running.remove(place);
        }
        if is_ready {
            self.proven.insert(challenge(instance));
        }
    }
}

fn challenge(instance: &ChallengeInstance) -> Challenge<'_> {
    (instance.metadata.namespace.as_deref(), &instance.spec.template_ref)
}

fn refusal(code: Code, message: &str) -> Error {
    Error::Refused { code, message: message.to_owned() }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_challenge_is_tried_on_one_instance_before_the_rest() {
        let all = ["web-a", "web-b", "pwn-a", "pwn-b", "web-c", "web-d"].map(|name| {
            let object = json!({"metadata": {"name": name}, "spec": {"templateRef": name[..3]}});
            serde_json::from_value::<ChallengeInstance>(object).unwrap()
        });
        let started = |queue: &mut Queue| {
            std::iter::from_fn(|| queue.start_next()).map(ResourceExt::name_any).collect::<Vec<_>>()
        };
        let mut queue = Queue::new(all.iter().collect(), 3);
        assert_eq!(started(&mut queue), ["web-a"]);
        queue.finish(&all[0], false);
        assert_eq!(started(&mut queue), ["web-b"], "one that was skipped proves nothing");
        assert!(queue.is_trial(&all[1]));
        queue.finish(&all[1], true);
        assert!(!queue.is_trial(&all[4]));
        assert_eq!(started(&mut queue), ["pwn-a", "web-c", "web-d"]);
        queue.finish(&all[4], true);
        assert!(started(&mut queue).is_empty());
        queue.finish(&all[2], true);
        assert_eq!(started(&mut queue), ["pwn-b"]);
    }
}
