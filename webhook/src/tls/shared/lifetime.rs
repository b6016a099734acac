//! How long a certificate lasts, and the waits that follow from that.

use std::ops::RangeInclusive;
use std::str::FromStr;

use chrono::{SubsecRound, TimeDelta};
use kimo_core::duration;
use kimo_core::time::Time;

/// Less would leave no room for the steps of a rotation.
const SHORTEST: TimeDelta = TimeDelta::seconds(30);

#[derive(Clone, Copy, Debug)]
pub(crate) struct Lifetime(TimeDelta);

impl Lifetime {
    /// The validity of a certificate that is issued now.
    pub(super) fn starting(self, now: Time) -> RangeInclusive<Time> {
        (now - self.skew()).trunc_subsecs(0)..=(now + self.0).trunc_subsecs(0)
    }

    /// How far apart two clocks may be.
    pub(super) fn skew(self) -> TimeDelta {
        (self.0 / 10).min(TimeDelta::hours(1))
    }

    /// How long every API server gets to learn of a new authority, before it is relied on.
    pub(super) fn settling(self) -> TimeDelta {
        (self.0 / 10).min(TimeDelta::seconds(30))
    }

    /// How long every replica gets to take up a new certificate, before the old one is distrusted.
    pub(super) fn lingering(self) -> TimeDelta {
        (self.0 / 4).min(TimeDelta::minutes(10))
    }

    /// When a certificate is to be replaced: with a third of its own period left, or now if it was
    /// issued under a longer lifetime. Replicas whose lifetimes differ thus agree on the shorter.
    pub(super) fn renewal(self, validity: &RangeInclusive<Time>, now: Time) -> Time {
        let (start, end) = (*validity.start(), *validity.end());
        if end > now + self.0 + self.skew() { now } else { end - (end - start) / 3 }
    }
}

impl FromStr for Lifetime {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match duration::parse(text) {
            Ok(span) if span >= SHORTEST => Ok(Self(span)),
            Ok(_) => Err(format!("it must be at least {}", duration::format(SHORTEST))),
            Err(error) => Err(error.to_string()),
        }
    }
}
