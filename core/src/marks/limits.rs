//! Judging marked objects by the limits of policies.

use chrono::TimeDelta;
use kube::ResourceExt;

use super::life::Life;
use super::object::{Object, Standing, protection};
use crate::context::{Policies, Requester};
use crate::lifetime::limits::{self, Limits, Setting, Usage, Violation};
use crate::resources::PolicyMode;
use crate::resources::keys::TTL_MARK;
use crate::values::duration;
use crate::values::time::{self, Time};

const MODES: [PolicyMode; 2] = [PolicyMode::Enforce, PolicyMode::Warn];

/// What one write does to a life.
pub(super) struct Step<'a> {
    pub(super) before: Option<&'a Life>,
    pub(super) after: Option<&'a Life>,
    /// The TTL that it sets, if it sets one.
    pub(super) new_ttl: Option<&'a str>,
    /// Whether it creates the object.
    pub(super) is_new: bool,
}

impl Step<'_> {
    /// A write that takes no more than the object had always passes. So an object from before a policy,
    /// which had no deadline, can be given any.
    pub(super) fn violations(
        &self,
        policies: &Policies,
        by: Requester,
        now: Time,
    ) -> Vec<Violation> {
        let extended = self.extended();
        let judge = |limits: Limits| {
            let too_long = limits.max_lifetime.filter(|_| self.is_new || extended.is_some());
            [
                limits::too_short(TTL_MARK, self.new_ttl, &limits),
                too_long.and_then(|max| long_life(self.after, max)),
                extended
                    .zip(limits.max_extensions)
                    .and_then(|(life, max)| limits::used_up(Usage { max, used: life.extensions })),
                extended.zip(limits.extend_window).and_then(|(life, window)| {
                    limits::too_early(
                        &life.timeline(),
                        life.latest.max(life.deadline)?,
                        window,
                        now,
                    )
                }),
                // With no deadline in between, any later one would be no extension.
                (extended
                    .and(limits.max_extensions)
                    .filter(|_| self.after.is_none_or(|it| it.deadline.is_none())))
                .map(|max| {
                    max.violation("maxExtensions", "the deadline", "cannot be removed", max.value)
                }),
            ]
        };
        MODES.into_iter().flat_map(|mode| judge(policies.limits(mode, by))).flatten().collect()
    }

    /// Whether it uses up an extension. One by a user whom policies exempt does not.
    pub(super) fn is_counted(&self, policies: &Policies, by: Requester) -> bool {
        let is_bound = MODES.iter().any(|mode| policies.limits(*mode, by).max_extensions.is_some());
        self.extended().is_some()
            && (is_bound || !policies.iter().any(|it| by.is_exempt_from(&it.spec)))
    }

    /// The life as it was, if the deadline moves later or goes.
    fn extended(&self) -> Option<&Life> {
        self.before
            .filter(|before| self.after.is_none_or(|it| it.timeline().outlasts(&before.timeline())))
    }
}

/// How an object of `kind` that exists breaks today's policies. One with no deadline that is older than
/// a policy does not break it.
pub fn audit(
    (kind, home): (&str, &str),
    (namespace, name): (&str, &str),
    object: &Object,
    standing: &Standing,
    policies: &Policies,
) -> Vec<Violation> {
    let is_deleted = object.marked().is_some_and(|it| it.is_deleted);
    if is_deleted || protection(kind, (namespace, name), home).is_some() {
        return Vec::new();
    }
    let life = match standing {
        Standing::Accepted(life) => Some(*life),
        _ => None,
    };
    let is_newer_than = |name: &str| {
        let policy = policies.iter().find(|policy| policy.name_any() == name);
        let written = policy.and_then(ResourceExt::creation_timestamp);
        object.unattended_since > written.as_ref().map(time::from_kubernetes)
    };
    let judge = |limits: Limits| {
        let max = limits.max_lifetime.filter(|max| life.is_some() || is_newer_than(max.policy));
        let too_many =
            life.zip(limits.max_extensions).filter(|(life, max)| life.extensions > max.value);
        [
            limits::too_short(TTL_MARK, life.and_then(|life| life.mark.as_deref()), &limits),
            max.and_then(|max| long_life(life, max)),
            too_many.map(|(life, max)| {
                let problem = format!("has had {}", limits::extensions(life.extensions));
                max.violation("maxExtensions", "the object", &problem, max.value)
            }),
        ]
    };
    MODES
        .into_iter()
        .flat_map(|mode| judge(policies.limits(mode, Requester::default())))
        .flatten()
        .collect()
}

impl Life {
    /// The latest deadline that a `maxLifetime` of `max` allows. `since` was rounded down, and a TTL is
    /// rounded up, so a TTL of exactly `max` needs the extra second.
    pub fn latest_allowed(&self, max: TimeDelta) -> Time {
        time::after(self.since + TimeDelta::seconds(1), max)
    }
}

fn long_life(life: Option<&Life>, max: Setting<TimeDelta>) -> Option<Violation> {
    let most = duration::format(max.value);
    let (problem, advice) = match life.map(|life| (life.deadline, life.latest_allowed(max.value))) {
        Some((Some(deadline), latest)) if deadline <= latest => return None,
        Some((deadline, latest)) => (
            if deadline.is_some() { "is too late" } else { "is missing" },
            format!("the latest is {}", time::format(latest)),
        ),
        None => ("is missing", format!("set {TTL_MARK} to at most \"{most}\"")),
    };
    Some(max.violation("maxLifetime", "the deadline", problem, most).advise(&advice))
}
