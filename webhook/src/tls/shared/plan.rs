//! The next step towards a trusted, unexpired certificate, as a pure function.
//!
//! Whatever a replica may serve stays trusted, because a rotation goes in this order: issue, put
//! the new authority into both bundles, let that settle, serve, linger, drop the old authority.

use kimo_core::time::Time;

use super::Lifetime;
use super::configuration::Callers;
use super::identity::{Authority, Identity};
use super::record::{Progress, Record};

/// The cluster as one replica has read it.
pub(super) struct Observation {
    /// `None` if the Secret is missing or damaged.
    pub(super) record: Option<Record>,
    /// The value of the Secret's annotation that asks for a rotation.
    pub(super) request: Option<String>,
    pub(super) callers: Callers,
}

impl Observation {
    /// What a replica is to serve from now on. With `None`, it keeps what it has.
    pub(super) fn servable(&self, now: Time) -> Option<&Identity> {
        self.record.as_ref()?.serving.as_ref().filter(|serving| self.callers.accept(serving, now))
    }
}

pub(super) enum Step {
    /// Store this record, with a newly issued identity as its `next`.
    Issue(Reason, Record),
    Store(Reason, Record),
    /// Make this the `caBundle` of every webhook.
    Publish(Vec<u8>),
    /// Nothing is to be done before this time, unless something changes.
    Wait(Time),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reason {
    NoRecord,
    ForeignRecord,
    Unusable,
    Due,
    Requested,
    Trusted,
    TrustBroken,
    Promoted,
    OldAuthorityDropped,
}

pub(super) fn plan(seen: &Observation, lifetime: Lifetime, now: Time) -> Step {
    let Some(record) = &seen.record else {
        return start_over(Reason::NoRecord, seen, now);
    };
    if is_foreign(record, &seen.callers, now) {
        return start_over(Reason::ForeignRecord, seen, now);
    }
    // Before the repair, which would leave no sign that the wait has to begin again.
    let is_distrusted = record.next.as_ref().is_some_and(|next| !seen.callers.accept(next, now));
    if is_distrusted && record.progress.trusted_since.is_some() {
        return Step::Store(Reason::TrustBroken, trusted_since(record, None));
    }
    let bundle = Authority::bundle(&record.authorities());
    if seen.callers.bundles.iter().any(|found| *found != bundle) {
        return Step::Publish(bundle);
    }
    match (&record.next, &record.serving) {
        (Some(next), _) => introduce(next, record, seen, lifetime, now),
        (None, Some(serving)) => maintain(serving, record, seen, lifetime, now),
        (None, None) => start_over(Reason::NoRecord, seen, now),
    }
}

/// Whether the bundles and the Secret have different pasts, as after one was restored from a
/// backup. Replicas may then be serving by either.
fn is_foreign(record: &Record, callers: &Callers, now: Time) -> bool {
    let trusted = callers.authorities(now);
    let is_stranger = |serving: &Identity| !trusted.contains(&serving.authority);
    record.serving.as_ref().is_some_and(is_stranger) && !trusted.is_subset(&record.authorities())
}

/// Nothing tells what the replicas serve, so all that is trusted stays so until they have moved on.
fn start_over(reason: Reason, seen: &Observation, now: Time) -> Step {
    let mut retired = seen.callers.authorities(now);
    retired.extend(seen.record.iter().flat_map(Record::authorities));
    issue(reason, &Record { retired, ..Record::default() }, seen)
}

fn introduce(
    next: &Identity,
    record: &Record,
    seen: &Observation,
    lifetime: Lifetime,
    now: Time,
) -> Step {
    let names = &seen.callers.names;
    if !next.is_usable(names, now) {
        return issue(Reason::Unusable, record, seen);
    }
    // Waiting protects requests only while some certificate still lets them through.
    let works_until = match &record.serving {
        Some(serving) => serving.is_usable(names, now).then(|| *serving.pair.validity.end()),
        None => record.retired.iter().map(|authority| authority.expiry).max(),
    };
    if let Some(works_until) = works_until.filter(|end| *end > now) {
        let Some(since) = believable(record.progress.trusted_since, lifetime, now) else {
            return Step::Store(Reason::Trusted, trusted_since(record, Some(now)));
        };
        let settled = since + lifetime.settling();
        if now < settled {
            return Step::Wait(settled.min(works_until));
        }
    }
    let mut retired = record.authorities();
    retired.retain(|authority| *authority != next.authority && authority.expiry >= now);
    let progress =
        Progress { trusted_since: None, serving_since: Some(now), ..record.progress.clone() };
    let promoted = Record { serving: Some(next.clone()), next: None, retired, progress };
    Step::Store(Reason::Promoted, promoted)
}

fn maintain(
    serving: &Identity,
    record: &Record,
    seen: &Observation,
    lifetime: Lifetime,
    now: Time,
) -> Step {
    let renewal = lifetime.renewal(&serving.pair.validity, now);
    if !serving.is_usable(&seen.callers.names, now) {
        return issue(Reason::Unusable, record, seen);
    }
    if now >= renewal {
        return issue(Reason::Due, record, seen);
    }
    if seen.request.is_some() && seen.request != record.progress.rotated_for {
        return issue(Reason::Requested, record, seen);
    }
    if record.retired.is_empty() {
        return Step::Wait(renewal);
    }
    let mut record = record.clone();
    match believable(record.progress.serving_since, lifetime, now) {
        Some(since) if now < since + lifetime.lingering() => {
            Step::Wait(renewal.min(since + lifetime.lingering()))
        }
        Some(_) => {
            record.retired.clear();
            Step::Store(Reason::OldAuthorityDropped, record)
        }
        None => {
            record.progress.serving_since = Some(now);
            Step::Store(Reason::Promoted, record)
        }
    }
}

/// A new key answers a request for one, whatever it is issued for.
fn issue(reason: Reason, record: &Record, seen: &Observation) -> Step {
    let mut record = trusted_since(record, None);
    record.progress.rotated_for.clone_from(&seen.request);
    Step::Issue(reason, record)
}

fn trusted_since(record: &Record, trusted_since: Option<Time>) -> Record {
    Record { progress: Progress { trusted_since, ..record.progress.clone() }, ..record.clone() }
}

/// A time that was written by a clock far ahead would hold up the rotation for as long.
fn believable(time: Option<Time>, lifetime: Lifetime, now: Time) -> Option<Time> {
    time.filter(|time| *time <= now + lifetime.skew())
}
