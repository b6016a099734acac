//! Stopping a mass deletion after a jump of the clock.
//!
//! A controller that runs deletes each object within moments of its deadline. So many objects that are
//! long overdue all at once mean that the clock is wrong, or that nobody has been able to extend them.

use std::time::Duration;

use chrono::TimeDelta;

use crate::resources::keys::RELEASE_ANNOTATION;
use crate::values::names::CONTROLLER_LEASE;
use crate::values::time::{self, Time};

/// More objects than this are a mass.
const MASS: usize = 10;
/// The wall clock has jumped once it has gained this much on the monotonic one.
const JUMP: TimeDelta = TimeDelta::minutes(1);
/// A controller that starts cannot tell a jump from an outage, and takes up to this long for an outage.
const OUTAGE: TimeDelta = TimeDelta::hours(1);

/// Whether marked objects may be deleted.
#[derive(Clone, Debug, Default)]
pub struct Brake {
    /// The wall clock less the monotonic one, when they were last compared.
    origin: Option<Time>,
    /// When it engaged, and how long overdue an object must be to count as part of the mass.
    engaged: Option<(Time, TimeDelta)>,
}

impl Brake {
    /// Looks at the `deadlines` of a kind that has just been listed.
    pub fn note_listing(&mut self, deadlines: &[Time], now: Time) {
        self.engage_if_mass(deadlines, OUTAGE, now);
    }

    /// Compares the clocks, and returns since when the brake is on, if it is.
    ///
    /// `uptime` is the monotonic clock. `deadlines` lists those of all marked objects.
    pub fn check(
        &mut self,
        now: Time,
        uptime: Duration,
        deadlines: impl FnOnce() -> Vec<Time>,
    ) -> Option<Time> {
        let origin = now - uptime;
        let has_jumped = self.origin.replace(origin).is_some_and(|before| origin - before >= JUMP);
        if has_jumped {
            self.engage_if_mass(&deadlines(), TimeDelta::zero(), now);
        }
        self.engaged.map(|(since, _)| since)
    }

    /// Lets go once the mass is gone, as when the clock has been put right, or an administrator has set
    /// [`RELEASE_ANNOTATION`] to the value that [`Self::explanation`] gave.
    pub fn review(&mut self, deadlines: &[Time], release: Option<&str>, now: Time) {
        self.engaged.take_if(|(since, tolerance)| {
            !is_mass(deadlines, *tolerance, now) || release == Some(&time::format(*since))
        });
    }

    /// What to tell an administrator about a brake that engaged at `since`.
    pub fn explanation(since: Time, home: &str) -> String {
        format!(
            "the brake is on, as over {MASS} objects fell due at once and the clock may have jumped. If it is \
             right, run: kubectl -n {home} annotate lease {CONTROLLER_LEASE} {RELEASE_ANNOTATION}={} --overwrite",
            time::format(since)
        )
    }

    fn engage_if_mass(&mut self, deadlines: &[Time], tolerance: TimeDelta, now: Time) {
        if is_mass(deadlines, tolerance, now) {
            self.engaged.get_or_insert((now, tolerance));
        }
    }
}

fn is_mass(deadlines: &[Time], tolerance: TimeDelta, now: Time) -> bool {
    deadlines.iter().filter(|deadline| now - **deadline >= tolerance).count() > MASS
}
