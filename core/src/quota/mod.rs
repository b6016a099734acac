//! Who gets a slot.
//!
//! Three counts limit launches: a template's `maxInstances`, a policy's `maxInstancesPerTeam`, and
//! one instance for each scope of the template's `instanceMode`. Admission cannot hold them, as
//! requests race there. The controller does, and an instance over a count waits in Pending.

mod launch;
mod lines;
mod slots;
#[cfg(test)]
mod tests;

pub use launch::check_launch;
pub use lines::Lines;
pub use slots::Slots;

use crate::context::{RuleContext, schedule};
use crate::policy::{availability, limits};
use crate::resources::keys::{self, ARRIVAL_ANNOTATION};
use crate::resources::{ChallengeInstance, ChallengeTemplate, InstanceMode, PolicyMode, QuotaKey};
use crate::values::cause::Cause;
use crate::values::error::quote;
use crate::values::keyword::Keyword;
use crate::values::time::{self, Time};

const SCOPE_FULL: &str = "AlreadyRunning";
const TEAM_FULL: &str = "TeamAtLimit";
const TEMPLATE_FULL: &str = "TemplateAtCapacity";
/// The reasons of an instance that waits for a slot.
pub(crate) const WAIT_REASONS: [&str; 3] = [SCOPE_FULL, TEAM_FULL, TEMPLATE_FULL];

/// One of the things that are counted within a namespace.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Counter(String);

/// The count that keeps an instance waiting.
///
/// It holds nothing that moves with the queue, so a freed slot changes no other instance's status.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Full {
    /// Its scope has an instance already.
    Scope(InstanceMode),
    /// Its team is at the limit of a policy.
    Team {
        /// The policy's name.
        policy: String,
        /// Its `maxInstancesPerTeam`.
        limit: u64,
    },
    /// Its template is at this cap.
    Template(u64),
}

impl QuotaKey {
    /// All that it counts towards, whatever the limits are now, so that they can change.
    fn counters(&self) -> [Counter; 4] {
        let [shared, team, player] =
            [InstanceMode::Shared, InstanceMode::PerTeam, InstanceMode::PerPlayer];
        [self.scope(shared), self.scope(team), self.scope(player), self.team()]
    }

    // Quoting keeps the parts apart, whatever text they hold.
    fn scope(&self, mode: InstanceMode) -> Counter {
        let Self { template, team, player } = self;
        Counter(match mode {
            InstanceMode::Shared => format!("{template:?}"),
            InstanceMode::PerTeam => format!("{template:?}{team:?}"),
            InstanceMode::PerPlayer => format!("{template:?}{team:?}{player:?}"),
        })
    }

    fn team(&self) -> Counter {
        Counter(format!("team{:?}", self.team))
    }
}

/// The counts that apply to the instances of one template.
#[derive(Clone, Debug)]
pub struct Quota {
    mode: InstanceMode,
    team: Option<(String, u64)>,
    template: Option<u64>,
}

impl Quota {
    /// The counts for the template in `ctx`, or `None` while nothing can be launched from it:
    /// it is missing, it is not ready, or its sets are closed. Its instances are then in no queue.
    pub fn of(ctx: RuleContext, has_flag_secret: bool) -> Option<Self> {
        let template = ctx.template.filter(|_| ctx.is_open())?;
        availability::obstacle(template, has_flag_secret, ctx)
            .is_none()
            .then(|| Self::set_by(template, ctx))
    }

    fn set_by(template: &ChallengeTemplate, ctx: RuleContext) -> Self {
        let per_team = ctx.policies.and_then(|all| all.enforced().max_instances_per_team);
        Self {
            mode: InstanceMode::of(template.spec.instance_mode.as_ref())
                .unwrap_or(InstanceMode::PerTeam),
            team: per_team.map(|max| (max.policy.to_owned(), max.value)),
            template: template
                .spec
                .max_instances
                .and_then(|cap| cap.try_into().ok())
                .filter(|cap| *cap > 0),
        }
    }

    /// The count that leaves no room for `quota_key`, if one does. `taken` counts the other holders.
    fn blocks(&self, quota_key: &QuotaKey, taken: impl Fn(Counter) -> u64) -> Option<Full> {
        if taken(quota_key.scope(self.mode)) > 0 {
            return Some(Full::Scope(self.mode));
        }
        if let Some((policy, limit)) =
            self.team.as_ref().filter(|(_, limit)| taken(quota_key.team()) >= *limit)
        {
            return Some(Full::Team { policy: policy.clone(), limit: *limit });
        }
        self.template
            .filter(|cap| taken(quota_key.scope(InstanceMode::Shared)) >= *cap)
            .map(Full::Template)
    }
}

/// Why a new instance will wait, and which counts it exceeds that a policy only warns about.
///
/// `of_template` counts the live instances of its template, and `of_team` has those of its team.
pub fn warnings(
    quota_key: &QuotaKey,
    ctx: RuleContext,
    of_template: usize,
    of_team: &[&QuotaKey],
) -> Vec<String> {
    let taken = |counter| {
        let shares = |other: &&&QuotaKey| other.counters().contains(&counter);
        let is_template = counter == quota_key.scope(InstanceMode::Shared);
        (if is_template { of_template } else { of_team.iter().filter(shares).count() }) as u64
    };
    let full = || Some(Quota::set_by(ctx.template?, ctx).blocks(quota_key, taken)?.cause());
    let wait = ctx.next_opening().map(schedule::closed_until).or_else(full);
    let crowded = limits::crowded_team(&quota_key.team, taken(quota_key.team()) + 1, ctx);
    let tolerated = crowded.into_iter().filter(|violation| violation.mode == PolicyMode::Warn);
    (wait.map(|cause| format!("the instance will be Pending: {}", cause.message)).into_iter())
        .chain(tolerated.map(|violation| violation.error.to_string()))
        .collect()
}

impl Full {
    pub(crate) fn cause(&self) -> Cause {
        match self {
            Self::Scope(mode) => {
                let holder = match mode {
                    InstanceMode::Shared => "the challenge is shared and has its instance",
                    InstanceMode::PerTeam => "the team already has an instance of this challenge",
                    InstanceMode::PerPlayer => {
                        "the player already has an instance of this challenge"
                    }
                };
                Cause::new(SCOPE_FULL, format!("{holder}; waiting for that one to stop"))
            }
            Self::Team { policy, limit } => {
                let policy = quote(policy);
                let message = format!(
                    "policy {policy} sets maxInstancesPerTeam to {limit}; waiting for one of the team's to end"
                );
                Cause::new(TEAM_FULL, message)
            }
            Self::Template(cap) => Cause::new(
                TEMPLATE_FULL,
                format!("the template's maxInstances is {cap}; waiting for a free slot"),
            ),
        }
    }
}

/// Sorts instances oldest first: the order in which they get slots.
pub fn queue_order(instance: &ChallengeInstance) -> (Option<Time>, Option<&str>, Option<&str>) {
    let meta = &instance.metadata;
    let created = meta.creation_timestamp.as_ref().map(time::from_kubernetes);
    (created, keys::annotation(meta, ARRIVAL_ANNOTATION), meta.name.as_deref())
}

/// Whether a count is what keeps `instance` in Pending.
pub fn is_queued(instance: &ChallengeInstance) -> bool {
    let reason = instance.status().reason.as_deref();
    instance.is_waiting() && reason.is_some_and(|reason| WAIT_REASONS.contains(&reason))
}

/// The place of a queued instance, from 1, among those of its namespace that wait for the same count,
/// and how many those are.
pub fn place(
    instance: &ChallengeInstance,
    namespace: &[ChallengeInstance],
    ctx: RuleContext,
) -> Option<(usize, usize)> {
    let reason = &Some(instance).filter(|instance| is_queued(instance))?.status().reason;
    let counter = |instance| awaited(instance, ctx);
    let (own, name) = (counter(instance), &instance.metadata.name);
    let rivals: Vec<_> = (namespace.iter())
        .filter(|other| other.is_waiting() && other.status().reason == *reason)
        .filter(|other| other.metadata.name != *name && counter(other) == own)
        .collect();
    let ahead = rivals.iter().filter(|other| queue_order(other) < queue_order(instance)).count();
    Some((ahead + 1, rivals.len() + 1))
}

/// The count that a queued instance waits for.
fn awaited(instance: &ChallengeInstance, ctx: RuleContext) -> Counter {
    let mode = ctx.template.map_or(InstanceMode::PerTeam, |t| Quota::set_by(t, ctx).mode);
    awaited_in(mode, instance)
}

/// The count that a queued instance waits for, if its template has this `mode`.
fn awaited_in(mode: InstanceMode, instance: &ChallengeInstance) -> Counter {
    let quota_key = QuotaKey::of(instance);
    match instance.status().reason.as_deref() {
        Some(SCOPE_FULL) => quota_key.scope(mode),
        Some(TEAM_FULL) => quota_key.team(),
        _ => quota_key.scope(InstanceMode::Shared),
    }
}
