//! Refusing a launch that would only wait for the team's own instances.

use super::{Full, Quota};
use crate::context::RuleContext;
use crate::resources::{ChallengeInstance, QuotaKey};
use crate::values::error::{Code, Denial, FieldError, quote};

/// Refuses `new` if its team's own instances leave no room for it, which the team can mend.
///
/// Those that wait count too, as they are ahead of it. A count that other teams fill is no reason to
/// refuse: the instance joins the queue. Launches that race may all pass, and then queue as well.
pub fn check_launch<'a>(
    new: &ChallengeInstance,
    existing: impl IntoIterator<Item = &'a ChallengeInstance>,
    ctx: RuleContext,
) -> Result<(), Denial> {
    let Some(template) = ctx.template else { return Ok(()) };
    let quota_key = QuotaKey::of(new);
    let own: Vec<_> = (existing.into_iter())
        .filter(|other| {
            other.spec.team == quota_key.team && (other.is_live() || other.is_waiting())
        })
        .collect();
    let holders = |counter| {
        own.iter().filter(move |other| QuotaKey::of(other).counters().contains(&counter)).copied()
    };
    let team = format!("the team {}", quote(&quota_key.team));
    let error = match Quota::set_by(template, ctx).blocks(&quota_key, |c| holders(c).count() as u64)
    {
        Some(Full::Scope(mode)) => holders(quota_key.scope(mode)).next().map(|holder| {
            let name = quote(holder.metadata.name.as_deref().unwrap_or_default());
            let problem = format!(
                "already has the instance {name} of this {mode} challenge, which is {}; extend or \
                 stop that one",
                holder.phase()
            );
            FieldError::new(Code::AlreadyExists, team, problem)
        }),
        Some(Full::Team { policy, limit }) => {
            let (policy, count) = (quote(&policy), own.len());
            let problem = format!(
                "is at its limit: policy {policy} sets maxInstancesPerTeam to {limit}, and it has \
                 {count}; stop one first"
            );
            Some(FieldError::new(Code::TeamLimit, team, problem))
        }
        Some(Full::Template(_)) | None => None,
    };
    Denial::unless_empty(error.into_iter().collect())
}
