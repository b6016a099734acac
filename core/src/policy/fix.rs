//! Bringing a life that exists within the enforced `maxLifetime`, without ending it by surprise.

use chrono::TimeDelta;

use super::limits::audit_instance;
use crate::context::{Policies, RuleContext};
use crate::instance::deadline;
use crate::lifetime::limits::{Violation, latest_allowed};
use crate::lifetime::request::last_receipt;
use crate::marks::Life;
use crate::resources::{ChallengeInstance, Exemptions, PolicyMode, tracking};
use crate::values::time::{self, Time};

/// The least time that a fix leaves.
pub const FIX_GRACE_PERIOD: TimeDelta = TimeDelta::minutes(10);

/// A sooner deadline for a life that is too long.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Fix {
    /// The deadline that it has.
    pub from: Option<Time>,
    /// The deadline that it should get.
    pub to: Time,
    /// Whether that is the end of [`FIX_GRACE_PERIOD`], as the policy allows less.
    pub is_grace: bool,
}

impl Fix {
    /// Whether a sooner deadline could mend `violation`. If not, the error says why.
    pub fn suits(violation: &Violation) -> Result<(), String> {
        if violation.mode != PolicyMode::Enforce {
            return Err("the policy only warns".to_owned());
        }
        if violation.limit != "maxLifetime" {
            return Err("a sooner deadline does not mend that".to_owned());
        }
        Ok(())
    }

    /// The fix for an instance, or why there is none.
    pub fn of_instance(
        instance: &ChallengeInstance,
        ctx: RuleContext,
        now: Time,
    ) -> Result<Self, String> {
        let is_too_long =
            audit_instance(instance, ctx, now).iter().any(|it| Self::suits(it).is_ok());
        let max = ctx.policies.and_then(|policies| policies.enforced().max_lifetime);
        let Some(max) = max.filter(|_| is_too_long) else { return Err(within_limits()) };
        if let Some(tool) = tracking::tool(&instance.metadata) {
            return Err(format!("{tool} applies it; change its manifest"));
        }
        let timeline = deadline::timeline(instance, ctx).own_bounds_only();
        if timeline.started_at.is_none() {
            return Err("it has not started, and its life counts from then".to_owned());
        }
        let created = instance.metadata.creation_timestamp.as_ref().map(time::from_kubernetes);
        let last_write = created.max(last_receipt(&instance.metadata).map(|receipt| receipt.at));
        check_not_granted(ctx.policies, max.policy, last_write)?;
        Self::new(timeline.deadline(), latest_allowed(&timeline, max.value, now), now)
    }

    /// The fix for an object of another kind, or why there is none. `life` is what admission accepted.
    pub fn of_object(
        life: Option<&Life>,
        has_mark: bool,
        policies: &Policies,
        now: Time,
    ) -> Result<Self, String> {
        // A life outlasts the removal of its mark.
        let Some(life) = life.filter(|life| has_mark || life.deadline.is_some()) else {
            return Err("it has no mark; use set-expiry if it should end".to_owned());
        };
        let max = policies.enforced().max_lifetime.ok_or_else(within_limits)?;
        check_not_granted(
            Some(policies),
            max.policy,
            Some(if life.has_request() { now } else { life.marked_at }),
        )?;
        Self::new(life.deadline, life.latest_allowed(max.value), now)
    }

    fn new(from: Option<Time>, latest: Time, now: Time) -> Result<Self, String> {
        let to = latest.max(time::after(now, FIX_GRACE_PERIOD));
        match from {
            Some(from) if from <= latest => Err(within_limits()),
            Some(from) if from <= to => {
                Err(format!("it ends soon anyway, at {}", time::format(from)))
            }
            _ => Ok(Self { from, to, is_grace: to > latest }),
        }
    }
}

/// Refuses to fix a life that was written while a policy with exemptions was there. Admission would
/// have refused that, unless the user was exempt.
fn check_not_granted(
    all: Option<&Policies>,
    policy: &str,
    written: Option<Time>,
) -> Result<(), String> {
    let mut all = all.into_iter().flat_map(Policies::iter);
    let may_be_granted = all.any(|it| {
        let since = it.metadata.creation_timestamp.as_ref().map(time::from_kubernetes);
        it.metadata.name.as_deref() == Some(policy)
            && it.spec.exempt != Exemptions::default()
            && written > since
    });
    if may_be_granted {
        return Err(
            "an exempt user may have granted this; use set-expiry if it should end".to_owned()
        );
    }
    Ok(())
}

fn within_limits() -> String {
    "its life is within the enforced limits".to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_life_that_an_exempt_user_may_have_granted_is_left_alone() {
        let since = time::parse("2027-01-15T08:00:00Z").unwrap();
        for (users, minutes, is_fixed) in
            [(&["root"][..], -1, true), (&["root"], 1, false), (&[], 1, true)]
        {
            let metadata = serde_json::json!({"name": "p", "creationTimestamp": since});
            let policy =
                serde_json::json!({"metadata": metadata, "spec": {"exempt": {"users": users}}});
            let all = Policies::of([serde_json::from_value(policy).unwrap()], &[].into());
            let written = Some(since + TimeDelta::minutes(minutes));
            assert_eq!(check_not_granted(Some(&all), "p", written).is_ok(), is_fixed);
        }
    }

    #[test]
    fn a_fix_leaves_ten_minutes_and_never_lengthens() {
        let now = time::parse("2027-01-15T08:00:00Z").unwrap();
        let at = |minutes| now + TimeDelta::minutes(minutes);
        for (from, latest, expected) in [
            (Some(90), 60, Some((60, false))),
            (None, 10, Some((10, false))),
            (Some(90), 9, Some((10, true))),
            (None, -60, Some((10, true))),
            (Some(10), -60, None),
            (Some(-1), -60, None),
            (Some(60), 60, None),
        ] {
            let fix = Fix::new(from.map(at), at(latest), now).ok();
            let expected = expected.map(|(to, is_grace)| (at(to), is_grace));
            assert_eq!(fix.map(|fix| (fix.to, fix.is_grace)), expected, "{from:?} {latest}");
        }
    }
}
