//! Refusing a launch that would only wait for the team's own instances.

use super::{Caps, Claim, Full};
use crate::refusal::quote;
use crate::{ChallengeInstance, Code, Fault, Refusal, Surroundings};

/// Refuses `new` if its team's own instances leave no room for it, which the team can mend.
///
/// Those that wait count too, as they are ahead of it. A count that other teams fill is no reason to
/// refuse: the instance joins the queue. Launches that race may all pass, and then queue as well.
pub fn check_launch<'a>(
    new: &ChallengeInstance,
    existing: impl IntoIterator<Item = &'a ChallengeInstance>,
    around: Surroundings,
) -> Result<(), Refusal> {
    let Some(template) = around.template else { return Ok(()) };
    let claim = Claim::of(new);
    let own: Vec<_> = (existing.into_iter())
        .filter(|other| other.spec.team == claim.team && (other.is_live() || other.is_waiting()))
        .collect();
    let holders = |counter| {
        own.iter().filter(move |other| Claim::of(other).counters().contains(&counter)).copied()
    };
    let team = format!("the team {}", quote(&claim.team));
    let fault = match Caps::set_by(template, around).blocks(&claim, |c| holders(c).count() as u64) {
        Some(Full::Scope(mode)) => holders(claim.scope(mode)).next().map(|holder| {
            let name = quote(holder.metadata.name.as_deref().unwrap_or_default());
            let problem = format!(
                "already has the instance {name} of this {mode} challenge, which is {}; extend or \
                 stop that one",
                holder.phase()
            );
            Fault::new(Code::AlreadyExists, team, problem)
        }),
        Some(Full::Team { policy, limit }) => {
            let (policy, count) = (quote(&policy), own.len());
            let problem = format!(
                "is at its limit: policy {policy} sets maxInstancesPerTeam to {limit}, and it has \
                 {count}; stop one first"
            );
            Some(Fault::new(Code::TeamLimit, team, problem))
        }
        Some(Full::Template(_)) | None => None,
    };
    Refusal::unless_empty(fault.into_iter().collect())
}
