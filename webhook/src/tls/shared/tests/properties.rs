//! Replicas that interleave and die, against API servers that lag.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::super::configuration::Callers;
use super::super::identity::Authority;
use super::super::plan::{Observation, Step, plan};
use super::super::record::Record;
use super::*;

/// An API server may act on a configuration that was replaced this many seconds ago.
const SERVER_LAG: i64 = 9;
/// A replica that is alive finishes a pass this often.
const REPLICA_LAG: i64 = 5;

#[derive(Clone, Debug)]
enum Event {
    /// The replica sends its next request.
    Advance(usize),
    Restart(usize),
    Second,
    LoseSecret,
    AskForRotation,
    ReplaceConfiguration,
}

/// What a replica holds between two requests. The numbers are resource versions.
#[derive(Default)]
enum Pass {
    #[default]
    Idle,
    HasBundles([usize; 2]),
    Publishing(Vec<(usize, usize)>, Vec<u8>),
    Storing(usize, Box<Record>),
}

#[derive(Default)]
struct Replica {
    pass: Pass,
    served: Option<Identity>,
    rested_at: i64,
}

#[derive(Default)]
struct World {
    now: i64,
    record: Option<Record>,
    request: Option<String>,
    secret_version: usize,
    /// Each bundle that a configuration has had, and when it got it.
    bundles: [Vec<(i64, Vec<u8>)>; 2],
    replicas: [Replica; 3],
}

impl World {
    fn new() -> Self {
        let mut world = Self::default();
        world.bundles.fill(vec![(0, Vec::new())]);
        world.finish_pass(0);
        world
    }

    fn happen(&mut self, event: &Event) {
        match *event {
            Event::Advance(index) => self.advance(index),
            Event::Restart(index) => {
                self.replicas[index] = Replica { rested_at: self.now, ..Replica::default() };
            }
            Event::Second => {
                self.now += 1;
                for index in 0..self.replicas.len() {
                    if self.now - self.replicas[index].rested_at > REPLICA_LAG {
                        self.finish_pass(index);
                    }
                }
            }
            Event::LoseSecret => {
                (self.record, self.request) = (None, None);
                self.secret_version += 1;
            }
            Event::AskForRotation => {
                self.request = Some(self.now.to_string());
                self.secret_version += 1;
            }
            Event::ReplaceConfiguration => self.bundles[0].push((self.now, Vec::new())),
        }
    }

    fn finish_pass(&mut self, index: usize) {
        self.replicas[index].rested_at = i64::MIN;
        let mut requests = 0;
        while self.replicas[index].rested_at != self.now {
            self.advance(index);
            requests += 1;
            assert!(requests < 60, "a pass does not end");
        }
    }

    fn advance(&mut self, index: usize) {
        self.replicas[index].pass = match std::mem::take(&mut self.replicas[index].pass) {
            Pass::Idle => Pass::HasBundles([0, 1].map(|which| self.bundles[which].len())),
            Pass::HasBundles(versions) => self.decide(index, versions),
            Pass::Publishing(mut left, bundle) => match left.pop() {
                Some((which, version)) => {
                    if self.bundles[which].len() == version {
                        self.bundles[which].push((self.now, bundle.clone()));
                    }
                    Pass::Publishing(left, bundle)
                }
                None => Pass::Idle,
            },
            Pass::Storing(version, record) => {
                if self.secret_version == version {
                    (self.record, self.secret_version) = (Some(*record), version + 1);
                }
                Pass::Idle
            }
        };
        self.assert_trusted();
    }

    fn decide(&mut self, index: usize, versions: [usize; 2]) -> Pass {
        let bundles = [0, 1].map(|which| self.bundles[which][versions[which] - 1].1.clone());
        let callers = Callers { names: names(), bundles: bundles.to_vec() };
        let seen =
            Observation { record: self.record.clone(), request: self.request.clone(), callers };
        if let Some(identity) = seen.servable(at(self.now)) {
            self.replicas[index].served = Some(identity.clone());
        }
        match plan(&seen, lifetime(), at(self.now)) {
            Step::Wait(_) => {
                self.replicas[index].rested_at = self.now;
                Pass::Idle
            }
            Step::Publish(bundle) => {
                let wrong = (0..2).filter(|which| bundles[*which] != bundle);
                Pass::Publishing(wrong.map(|which| (which, versions[which])).collect(), bundle)
            }
            Step::Store(_, record) => Pass::Storing(self.secret_version, record.into()),
            Step::Issue(_, record) => {
                let record = Record { next: Some(issued_at(self.now)), ..record };
                Pass::Storing(self.secret_version, record.into())
            }
        }
    }

    /// A configuration that was replaced with no bundle trusts nothing, which no replica can help.
    fn assert_trusted(&self) {
        let in_use = self.bundles.iter().flat_map(|history| {
            let oldest = history.iter().rposition(|(since, _)| *since <= self.now - SERVER_LAG);
            history[oldest.unwrap_or(0)..].iter().filter(|(_, bundle)| !bundle.is_empty())
        });
        for (since, bundle) in in_use {
            let trusted = Authority::all_in(bundle);
            for served in self.replicas.iter().filter_map(|replica| replica.served.as_ref()) {
                let is_trusted = trusted.contains(&served.authority);
                assert!(is_trusted, "untrusted at {}, by the bundle of {since}", self.now);
                assert!(served.pair.validity.contains(&at(self.now)), "expired at {}", self.now);
            }
        }
    }
}

fn event() -> impl Strategy<Value = Event> {
    prop_oneof![
        120 => (0..3usize).prop_map(Event::Advance),
        4 => (0..3usize).prop_map(Event::Restart),
        60 => Just(Event::Second),
        1 => Just(Event::LoseSecret),
        2 => Just(Event::AskForRotation),
        1 => Just(Event::ReplaceConfiguration),
    ]
}

proptest! {
    #![proptest_config(Config {
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        max_shrink_iters: 64,
        ..Config::with_cases(16)
    })]

    #[test]
    fn whatever_a_replica_serves_is_trusted(events in prop::collection::vec(event(), 300..500)) {
        let mut world = World::new();
        for event in &events {
            world.happen(event);
        }

        // Left alone, all come to serve the same certificate, and no other is trusted.
        let is_at_rest = |world: &World| {
            let authorities = Authority::all_in(&world.bundles[0].last().unwrap().1);
            let serves = |replica: &Replica| {
                replica.served.as_ref().is_some_and(|it| authorities == [it.authority.clone()].into())
            };
            world.replicas.iter().all(serves)
        };
        let deadline = world.now + 150;
        while !is_at_rest(&world) {
            prop_assert!(world.now < deadline, "the replicas never agree");
            world.happen(&Event::Second);
        }
    }
}
