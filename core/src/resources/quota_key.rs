//! What an instance counts towards. Its workload stores this, so the JSON must stay readable.

use super::instance::ChallengeInstance;

/// What an instance counts towards while it has a slot.
#[derive(Clone, Debug, PartialEq, Eq, serde::Deserialize, serde::Serialize)]
#[non_exhaustive]
pub struct QuotaKey {
    /// The name of its template.
    pub template: String,
    /// Its team.
    pub team: String,
    pub(crate) player: String,
}

impl QuotaKey {
    /// The key of `instance`.
    pub fn of(instance: &ChallengeInstance) -> Self {
        let spec = &instance.spec;
        Self {
            template: spec.template_ref.clone(),
            team: spec.team.clone(),
            player: spec.player.clone(),
        }
    }
}
