//! How much more time an instance can be given.

use super::extensions;
use crate::context::{Policies, Requester, RuleContext};
use crate::instance::deadline;
use crate::lifetime::limits::{Setting, Usage, latest_allowed, window_opening};
use crate::resources::{ChallengeInstance, PolicyMode};
use crate::values::time::Time;

/// What enforced limits and hard stops leave for one instance. Each is `None` where nothing limits it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Allowance<'a> {
    /// How often its deadline may still move later.
    pub extensions_left: Option<Setting<'a, u64>>,
    /// Its latest deadline. One that has not started is taken to start now.
    pub latest: Option<Latest>,
    /// From when it may be extended, if that is yet to come.
    pub opens_at: Option<Setting<'a, Time>>,
}

/// The earliest of the times that no extension may pass.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Latest {
    /// When it is.
    pub at: Time,
    /// What sets it, such as `policy finals` or `the end of its ChallengeSet`.
    pub source: String,
}

impl<'a> Allowance<'a> {
    /// The allowance of `instance` for a user who is exempt from nothing.
    pub fn of(instance: &ChallengeInstance, ctx: RuleContext<'a>, now: Time) -> Self {
        let limits = ctx.policies.map(Policies::enforced).unwrap_or_default();
        let timeline = deadline::timeline(instance, ctx);
        let by_policy = limits.max_lifetime.map(|max| Latest {
            at: latest_allowed(&timeline, max.value, now),
            source: format!("policy {}", max.policy),
        });
        let by_hard_stop = (timeline.hard_stop())
            .map(|stop| Latest { at: stop.at, source: stop.source.describe().to_owned() });
        let usage = ctx.policies.and_then(|policies| {
            extensions::usage(instance, policies, PolicyMode::Enforce, Requester::default())
        });
        Self {
            extensions_left: usage
                .map(|Usage { max, used }| max.with(max.value.saturating_sub(used))),
            latest: by_policy.into_iter().chain(by_hard_stop).min_by_key(|latest| latest.at),
            opens_at: timeline.started_at.and(limits.extend_window).and_then(|window| {
                let latest = extensions::latest_deadline(instance, ctx)?;
                Some(window.with(window_opening(latest, window.value, now)?))
            }),
        }
    }
}
