//! KIMO's promises for marked objects, held against what happened.

use std::collections::BTreeMap;

use kimo_core::marks::Life;
use kimo_core::time::Time;

use super::load::Deeds;
use crate::history::{Lives, Version};

/// One line for each promise that was broken.
pub(crate) fn check(lives: &Lives<Life>, deeds: &BTreeMap<String, Deeds>) -> Vec<String> {
    let mut faults = Vec::new();
    for (name, life) in lives {
        let deeds = deeds.get(name).cloned().unwrap_or_default();
        let found = [wrong_end(life, &deeds), lost_extension(life, &deeds), repeat(life, &deeds)];
        faults.extend(found.into_iter().flatten().map(|fault| format!("configmap/{name} {fault}")));
    }
    let unseen = deeds.keys().filter(|name| !lives.contains_key(*name));
    faults.extend(
        unseen.map(|name| format!("configmap/{name} was created, and is not in the history")),
    );
    if !lives.values().any(|life| deadlines(life).len() > 1 && deleted_at(life).is_some()) {
        faults.push(
            "no ConfigMap was extended and then deleted, so the run shows nothing".to_owned(),
        );
    }
    faults
}

pub(crate) fn summary(lives: &Lives<Life>, deeds: &BTreeMap<String, Deeds>) -> String {
    let extended: usize = deeds.values().map(|deeds| deeds.promised.len()).sum();
    format!("{} marked ConfigMaps, {extended} extensions", lives.len())
}

/// Each deadline that it has had, in order.
fn deadlines(life: &[Version<Life>]) -> Vec<Option<Time>> {
    let mut all: Vec<_> = life.iter().filter_map(|it| Some(it.object.as_ref()?.deadline)).collect();
    all.dedup();
    all
}

fn deleted_at(life: &[Version<Life>]) -> Option<Time> {
    life.iter().find(|version| version.object.is_none()).map(|version| version.seen)
}

fn wrong_end(life: &[Version<Life>], deeds: &Deeds) -> Option<String> {
    let accepted = deadlines(life);
    if accepted.contains(&None) {
        return Some("was stored with no accepted deadline".to_owned());
    }
    let due = accepted.into_iter().flatten().chain(deeds.promised.iter().copied()).max()?;
    match deleted_at(life) {
        None => Some(format!("was due at {due}, and was never deleted")),
        Some(at) if at < due => Some(format!("was deleted at {at}, before its deadline {due}")),
        Some(_) => None,
    }
}

/// Each acknowledged extension must have stored a new deadline, and no write may take one back.
fn lost_extension(life: &[Version<Life>], deeds: &Deeds) -> Option<String> {
    let (stored, promised) = (deadlines(life), &deeds.promised);
    let mut moves = stored.iter().skip(1);
    let is_kept = stored.is_sorted() && promised.iter().all(|at| moves.any(|to| *to == Some(*at)));
    (!is_kept).then(|| format!("was promised {promised:?}, but had the deadlines {stored:?}"))
}

fn repeat(life: &[Version<Life>], deeds: &Deeds) -> Option<String> {
    let made = deadlines(life).len().saturating_sub(1);
    let asked = deeds.promised.len() + usize::from(deeds.has_one_in_doubt);
    (made > asked).then(|| format!("was extended {made} times, for {asked} requests"))
}
