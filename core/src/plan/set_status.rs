//! The status that a set should have.

use super::kstatus;
use crate::context::schedule::span;
use crate::resources::{ChallengeSet, Condition, SetStatus};
use crate::validation;
use crate::values::cause::Cause;
use crate::values::error::{Denial, quote};
use crate::values::time::{self, Time};

const ACTIVE: &str = "Active";

/// The status that `set` should have, and the next moment at which time alone changes it.
pub fn set_status(
    set: &ChallengeSet,
    has_template: impl Fn(&str) -> bool,
    now: Time,
) -> (SetStatus, Option<Time>) {
    let span = span(set);
    let (reason, mut message, next_change) = if now < span.start {
        ("NotStarted", format!("starts at {}", time::format(span.start)), Some(span.start))
    } else if now >= span.end {
        ("Ended", format!("ended at {}", time::format(span.end)), None)
    } else if span.end < Time::MAX_UTC {
        ("Started", format!("ends at {}", time::format(span.end)), Some(span.end))
    } else {
        ("Started", "has no end".to_owned(), None)
    };
    // A misspelt name would leave the real challenge open at all times, unnoticed.
    let missing: Vec<_> =
        set.spec.challenges.iter().filter(|name| !has_template(name)).map(|n| quote(n)).collect();
    if !missing.is_empty() {
        message = format!("{message}; there is no template {}", missing.join(", "));
    }
    let round = Cause::new(reason, message);
    let error = Denial::unless_empty(validation::set::errors(&set.spec)).err();
    let validity = error.as_ref().map(|denial| Cause::new("InvalidSpec", denial.to_string()));

    let mut status = set.status.clone().unwrap_or_default();
    status.active = span.contains(&now);
    status.message = Some(validity.as_ref().unwrap_or(&round).message.clone());
    status.observed_generation = set.metadata.generation;
    kstatus::set_stalled(&mut status.conditions, validity.as_ref(), now);
    let validity = validity.unwrap_or_else(|| Cause::new("Valid", "the schedule is in force"));
    Condition::set(&mut status.conditions, Condition::READY, error.is_none(), &validity, now);
    Condition::set(&mut status.conditions, ACTIVE, status.active, &round, now);
    Condition::observe(&mut status.conditions, status.observed_generation);
    (status, next_change)
}
