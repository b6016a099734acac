mod format;
mod properties;
mod steps;

use chrono::TimeDelta;
use kimo_core::time::{self, Time};

use super::Lifetime;
use super::identity::{Identity, Names};

/// It settles for 10 s and lingers for 25 s, and a certificate is renewed after 63⅓ s.
fn lifetime() -> Lifetime {
    "100s".parse().unwrap()
}

fn at(seconds: i64) -> Time {
    time::parse("2027-03-01T12:00:00Z").unwrap() + TimeDelta::seconds(seconds)
}

fn names() -> Names {
    Names::from(["kimo-webhook.kimo-system.svc".to_owned()])
}

fn issued_at(seconds: i64) -> Identity {
    Identity::issue(&names(), &lifetime().starting(at(seconds))).unwrap()
}
