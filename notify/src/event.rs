//! What scoring backends are told: one signed event for each transition of an instance, and
//! for each change of its deadline in between.

use chrono::SubsecRound;
use kimo_core::history::DEADLINE_CHANGED;
use kimo_core::time::Time;
use kimo_core::{ChallengeInstance, InstanceStatus, Phase};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// What happened to an instance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[non_exhaustive]
pub enum EventType {
    /// It has a workload.
    #[serde(rename = "instance.creating")]
    Creating,
    /// Its pod is ready, for the first time or again, or an extension ended its last minute.
    #[serde(rename = "instance.running")]
    Running,
    /// Its pod is no longer ready.
    #[serde(rename = "instance.unhealthy")]
    Unhealthy,
    /// Its last minute has begun.
    #[serde(rename = "instance.expiring")]
    Expiring,
    /// Its deadline has moved either way since its start, and its phase has stayed.
    #[serde(rename = "instance.extended")]
    Extended,
    /// Its pod ran to completion.
    #[serde(rename = "instance.finished")]
    Finished,
    /// Its deadline has passed.
    #[serde(rename = "instance.expired")]
    Expired,
    /// It could not start, or its pod failed.
    #[serde(rename = "instance.failed")]
    Failed,
    /// Someone deleted it before it ended.
    #[serde(rename = "instance.deleted")]
    Deleted,
}

impl EventType {
    fn on_entering(phase: Phase) -> Option<Self> {
        match phase {
            Phase::Creating => Some(Self::Creating),
            Phase::Running => Some(Self::Running),
            Phase::Unhealthy => Some(Self::Unhealthy),
            Phase::Expiring => Some(Self::Expiring),
            Phase::Finished => Some(Self::Finished),
            Phase::Expired => Some(Self::Expired),
            Phase::Failed => Some(Self::Failed),
            _ => None,
        }
    }
}

/// The body of a request to a receiver. Every key is always present.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[non_exhaustive]
pub struct Event {
    /// The same on every try, and different for every transition.
    pub id: String,
    /// What happened.
    #[serde(rename = "type")]
    pub kind: EventType,
    /// The instance's name.
    pub instance: String,
    /// Its namespace.
    pub namespace: String,
    /// The name of its template.
    pub challenge: String,
    /// Its team, as it was written.
    pub team: String,
    /// Its player, if it has one.
    pub player: Option<String>,
    /// Where it answers, while it does.
    pub endpoint: Option<String>,
    /// All its endpoints, of which `endpoint` is the first.
    #[serde(default)]
    pub endpoints: Vec<Endpoint>,
    /// Why it happened, as one CamelCase word.
    pub reason: Option<String>,
    /// When the controller saw it happen.
    pub timestamp: Time,
    /// When its pod was first ready.
    pub started_at: Option<Time>,
    /// The deadline at that moment.
    pub expires_at: Option<Time>,
}

/// Where one of an instance's ports answers.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[non_exhaustive]
pub struct Endpoint {
    /// The port's name, if the template gives it one.
    pub name: Option<String>,
    /// What a player pastes.
    pub endpoint: String,
}

impl Endpoint {
    fn all(status: &InstanceStatus) -> Vec<Self> {
        // Both lists have the same order, and two ports can have the same text.
        let mut named = status.named_endpoints.iter().peekable();
        let with_name = |endpoint: &String| Self {
            name: named.next_if(|it| it.endpoint == *endpoint).map(|it| it.name.clone()),
            endpoint: endpoint.clone(),
        };
        status.endpoints.iter().map(with_name).collect()
    }
}

/// An instance that has not ended, as it was last seen. It is enough to report its deletion.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub(crate) struct LastSeen {
    uid: String,
    challenge: String,
    team: String,
    player: Option<String>,
    phase: Phase,
    /// Absent before the start, and in a ledger of an earlier release. The deadline is then unknown.
    #[serde(skip_serializing_if = "Option::is_none")]
    started_at: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    expires_at: Option<Time>,
}

impl LastSeen {
    pub(crate) fn of(instance: &ChallengeInstance) -> Option<Self> {
        let (spec, status) = (&instance.spec, instance.status());
        // The end of an instance that had ended before it was backed up gives no event.
        let restored = kimo_core::restored_status(instance).and_then(|status| status.phase);
        let phase = restored.unwrap_or(instance.phase());
        (!phase.is_terminal() && !instance.is_deleted()).then(|| Self {
            uid: instance.metadata.uid.clone().unwrap_or_default(),
            challenge: spec.template_ref.clone(),
            team: spec.team.clone(),
            player: Some(spec.player.clone()).filter(|player| !player.is_empty()),
            phase,
            started_at: status.started_at,
            expires_at: status.started_at.and(status.expires_at),
        })
    }

    /// What has happened since, given the `holder` of the instance's name now.
    pub(crate) fn events_since(
        &self,
        (namespace, name): (&str, &str),
        holder: Option<&ChallengeInstance>,
        now: Time,
    ) -> Vec<Event> {
        let event = |kind: EventType, version: &str| Event {
            id: format!("evt_{:.32x}", Sha256::digest(format!("{}/{version}", self.uid))),
            kind,
            instance: name.to_owned(),
            namespace: namespace.to_owned(),
            challenge: self.challenge.clone(),
            team: self.team.clone(),
            player: self.player.clone(),
            endpoint: None,
            endpoints: Vec::new(),
            reason: Some("Deleted".to_owned()),
            timestamp: now.trunc_subsecs(0),
            started_at: self.started_at,
            expires_at: None,
        };
        let change = self.same(holder).and_then(|instance| {
            let status = instance.status();
            let (kind, reason) = if instance.phase() != self.phase {
                (EventType::on_entering(instance.phase())?, status.reason.clone())
            } else if self.is_extended(instance) {
                (EventType::Extended, Some(DEADLINE_CHANGED.to_owned()))
            } else {
                return None;
            };
            let version = instance.metadata.resource_version.as_deref().unwrap_or_default();
            Some(Event {
                endpoint: status.endpoint.clone(),
                endpoints: Endpoint::all(status),
                reason,
                started_at: status.started_at,
                expires_at: status.expires_at,
                ..event(kind, version)
            })
        });
        let deletion = self.is_cut_short(holder).then(|| event(EventType::Deleted, "deleted"));
        change.into_iter().chain(deletion).collect()
    }

    fn is_extended(&self, instance: &ChallengeInstance) -> bool {
        self.started_at.is_some()
            && instance.is_live()
            && instance.status().expires_at != self.expires_at
    }

    fn same<'a>(&self, holder: Option<&'a ChallengeInstance>) -> Option<&'a ChallengeInstance> {
        holder.filter(|holder| holder.metadata.uid.as_ref() == Some(&self.uid))
    }

    fn is_cut_short(&self, holder: Option<&ChallengeInstance>) -> bool {
        self.same(holder).is_none_or(|same| same.is_deleted() && !same.phase().is_terminal())
    }
}

/// Whether `instance` has been deleted before it ended, given the `holder` of its name now.
pub fn is_cut_short(instance: &ChallengeInstance, holder: Option<&ChallengeInstance>) -> bool {
    LastSeen::of(instance).is_some_and(|last_seen| last_seen.is_cut_short(holder))
}
