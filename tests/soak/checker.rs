//! KIMO's promises, held against what happened.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use kimo_core::{ChallengeInstance, Phase};
use kimo_tests::Cluster;
use kimo_tests::receiver::Request;
use serde_json::{Value, json};

use crate::history::{Lives, Version};
use crate::load::Deeds;
use crate::{CAP, MARKED_LABEL};

/// Waits until every instance and marked object has ended, all that they owned is gone and every
/// event is delivered. Returns what is still there after `limit`.
pub(crate) async fn settle(cluster: &Cluster, limit: Duration) -> Vec<String> {
    let (kubectl, began) = (cluster.control_plane().kubectl(), Instant::now());
    loop {
        let mut left = Vec::new();
        for (kinds, label) in [
            ("challengeinstances", "kimo.io/team"),
            ("deployments,replicasets,pods,services,endpointslices,networkpolicies", "kimo.io/uid"),
            ("configmaps", "kimo.io/ledger"),
            ("configmaps", MARKED_LABEL),
        ] {
            let names = kubectl.stdout(["get", kinds, "-A", "-l", label, "-o", "name"]).await;
            let names = names.unwrap_or_else(|error| format!("{error:#}"));
            left.extend(names.lines().map(|name| format!("{name} is overdue or left behind")));
        }
        if left.is_empty() || began.elapsed() > limit {
            return left;
        }
        tokio::time::sleep(Duration::from_secs(2)).await;
    }
}

/// One line for each promise that was broken.
pub(crate) fn check(
    lives: &Lives,
    deeds: &BTreeMap<String, Deeds>,
    requests: &[Request],
) -> Vec<String> {
    let mut heard = BTreeMap::<String, Vec<Value>>::new();
    for event in requests.iter().filter(|request| request.is_accepted()).map(Request::event) {
        heard
            .entry(event["instance"].as_str().unwrap_or_default().to_owned())
            .or_default()
            .push(event);
    }
    let mut faults: Vec<_> = crowding(lives).into_iter().collect();
    for (name, life) in lives {
        let deeds = deeds.get(name).cloned().unwrap_or_default();
        let events = heard.remove(name).unwrap_or_default();
        let found = [
            early_end(life, &deeds),
            revival(life),
            miscount(life, &deeds),
            mistold(life, &deeds, events),
        ];
        faults.extend(found.into_iter().flatten().map(|fault| format!("{name} {fault}")));
    }
    faults.extend(heard.keys().map(|name| format!("{name} has events, and never existed")));
    if !lives.values().any(|life| extensions(life) > 0 && phases(life).contains(&Phase::Expired)) {
        faults
            .push("no instance was extended and then expired, so the run shows nothing".to_owned());
    }
    faults
}

pub(crate) fn summary(lives: &Lives, deeds: &BTreeMap<String, Deeds>) -> String {
    let expired = lives.values().filter(|life| phases(life).contains(&Phase::Expired)).count();
    let extended: usize = deeds.values().map(|deeds| deeds.promised.len()).sum();
    format!("{} instances, {expired} expiries, {extended} extensions", lives.len())
}

fn states(life: &[Version]) -> impl Iterator<Item = &ChallengeInstance> {
    life.iter().filter_map(|version| version.object.as_ref())
}

fn phases(life: &[Version]) -> Vec<Phase> {
    let mut phases: Vec<_> = states(life).map(ChallengeInstance::phase).collect();
    phases.dedup();
    phases
}

fn extensions(life: &[Version]) -> usize {
    let mut values: Vec<_> =
        states(life).filter_map(|it| it.spec.extended_until.as_ref()).collect();
    values.dedup();
    values.len()
}

fn early_end(life: &[Version], deeds: &Deeds) -> Option<String> {
    let end =
        life.iter().find(|it| it.object.as_ref().is_none_or(|it| it.phase().is_terminal()))?;
    let Some(ended) = &end.object else {
        return (!deeds.was_stopped)
            .then(|| "was deleted before it ended, and no caller did it".to_owned());
    };
    if ended.phase() == Phase::Failed {
        return Some(format!("failed: {:?}", ended.status().message));
    }
    let recorded = ended.status().expires_at;
    let due = deeds.promised.iter().copied().chain(recorded).max();
    (due.is_none_or(|due| end.seen < due) || recorded < due).then(|| {
        format!("expired at {} for the deadline {recorded:?}, but was promised {due:?}", end.seen)
    })
}

fn revival(life: &[Version]) -> Option<String> {
    let phases = phases(life);
    let is_revived = phases.iter().rev().skip(1).any(|phase| phase.is_terminal())
        || life.iter().rev().skip(1).any(|version| version.object.is_none());
    is_revived.then(|| format!("came back: {phases:?}"))
}

fn miscount(life: &[Version], deeds: &Deeds) -> Option<String> {
    let (made, accepted, in_doubt) = (extensions(life), deeds.promised.len(), deeds.in_doubt);
    (!(accepted..=accepted + in_doubt).contains(&made)).then(|| {
        format!("was extended {made} times, for {accepted} accepted and {in_doubt} in doubt")
    })
}

/// A repeat of the latest event is allowed. So are the two documented gaps, which both take a
/// deletion while no controller is at work: its last transition, or all of an unseen instance.
fn mistold(life: &[Version], deeds: &Deeds, mut events: Vec<Value>) -> Option<String> {
    events.dedup_by(|one, other| one["id"] == other["id"]);
    let extended: Vec<_> = events.extract_if(.., |it| it["type"] == "instance.extended").collect();
    if let Some(fault) = false_extension(life, &extended) {
        return Some(fault);
    }
    let told: Vec<_> =
        events.iter().map(|event| event["type"].as_str().unwrap_or_default()).collect();
    let phases = phases(life);
    let moves = phases.iter().filter(|phase| **phase != Phase::Pending);
    let moves: Vec<_> =
        moves.map(|phase| format!("instance.{}", phase.as_str().to_lowercase())).collect();
    let has_ended = phases.last().is_some_and(|phase| phase.is_terminal());
    let is_right = match told.split_last() {
        Some((&"instance.deleted", before)) => {
            let all_but_last = &moves[..moves.len().saturating_sub(1)];
            (!has_ended && before == moves) || (deeds.was_stopped && before == all_but_last)
        }
        Some(_) => has_ended && told == moves,
        None => moves.is_empty(),
    };
    (!is_right).then(|| format!("went through {phases:?}, but its events were {told:?}"))
}

/// Each `instance.extended` must tell of its own move of the deadline, in order. Not every move has
/// one: a transition can stand for it, and a new controller merges those that it finds untold.
fn false_extension(life: &[Version], extended: &[Value]) -> Option<String> {
    let started = states(life).map(ChallengeInstance::status).filter(|it| it.started_at.is_some());
    let mut deadlines: Vec<_> = started.map(|status| json!(status.expires_at)).collect();
    deadlines.dedup();
    let mut moves = deadlines.iter().skip(1);
    let event = extended.iter().find(|event| !moves.any(|to| *to == event["expires_at"]))?;
    Some(format!("had the deadlines {deadlines:?}, but was told as {event}"))
}

fn crowding(lives: &Lives) -> Option<String> {
    let all = lives.iter().flat_map(|(name, life)| life.iter().map(move |version| (name, version)));
    let mut writes: Vec<_> = all.collect();
    writes.sort_by_key(|(_, version)| version.revision);
    let mut live = BTreeSet::new();
    writes.into_iter().find_map(|(name, version)| {
        if version.object.as_ref().is_some_and(ChallengeInstance::is_live) {
            live.insert(name);
        } else {
            live.remove(name);
        }
        (live.len() > CAP)
            .then(|| format!("{live:?} were live at once, at revision {}", version.revision))
    })
}
