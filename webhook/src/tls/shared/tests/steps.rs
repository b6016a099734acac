//! The step for each state.

use std::collections::BTreeSet;

use super::super::configuration::Callers;
use super::super::identity::Authority;
use super::super::plan::{Observation, Step, plan};
use super::super::record::{Progress, Record};
use super::*;

/// Identities by letter: `a`, `b` and `c` are good, `n` is for another name, and `l` long-lived.
struct Cast(Vec<(char, Identity)>);

impl Cast {
    fn new() -> Self {
        let elsewhere = Identity::issue(&["other.test".into()].into(), &(at(0)..=at(100)));
        let long = Identity::issue(&names(), &(at(0)..=at(9000)));
        let all = [issued_at(0), issued_at(40), issued_at(1), elsewhere.unwrap(), long.unwrap()];
        Self("abcnl".chars().zip(all).collect())
    }

    fn pick(&self, letters: &str) -> impl Iterator<Item = Identity> {
        self.0.iter().filter(|(letter, _)| letters.contains(*letter)).map(|(_, it)| it.clone())
    }

    fn authorities(&self, letters: &str) -> BTreeSet<Authority> {
        self.pick(letters).map(|identity| identity.authority).collect()
    }

    fn letters<'a>(&self, found: impl IntoIterator<Item = &'a Authority>) -> String {
        let found = Vec::from_iter(found);
        self.0.iter().filter(|(_, it)| found.contains(&&it.authority)).map(|(l, _)| l).collect()
    }

    /// Reads `serving/next/retired`, then any of `trusted=N`, `serving=N`, `asked=X` and `done=X`.
    fn observation(&self, secret: &str, bundles: &[&str]) -> Observation {
        let value = |key: &str| secret.split(' ').find_map(|word| word.strip_prefix(key));
        let time = |key| value(key).map(|seconds| at(seconds.parse().unwrap()));
        let parts: Vec<_> = secret.split([' ', '/']).collect();
        let record = secret.contains('/').then(|| Record {
            serving: self.pick(parts[0]).next(),
            next: self.pick(parts[1]).next(),
            retired: self.authorities(parts[2]),
            progress: Progress {
                trusted_since: time("trusted="),
                serving_since: time("serving="),
                rotated_for: value("done=").map(Into::into),
            },
        });
        let bundles = bundles.iter().map(|it| Authority::bundle(&self.authorities(it))).collect();
        let callers = Callers { names: names(), bundles };
        Observation { record, request: value("asked=").map(Into::into), callers }
    }

    fn describe(&self, step: Step) -> String {
        let seconds = |time: Time| (time - at(0)).num_seconds();
        let (verb, reason, record) = match step {
            Step::Wait(until) => return format!("wait {}", seconds(until)),
            Step::Publish(it) => {
                return format!("publish {}", self.letters(&Authority::all_in(&it)));
            }
            Step::Issue(reason, record) => ("issue", reason, record),
            Step::Store(reason, record) => ("store", reason, record),
        };
        let Record { serving, next, retired, progress } = record;
        let [serving, next] =
            [serving, next].map(|it| self.letters(it.iter().map(|i| &i.authority)));
        let words = [
            Some(format!("{verb} {reason:?} {serving}/{next}/{}", self.letters(&retired))),
            progress.trusted_since.map(|time| format!("trusted={}", seconds(time))),
            progress.serving_since.map(|time| format!("serving={}", seconds(time))),
            progress.rotated_for.map(|value| format!("done={value}")),
        ];
        words.into_iter().flatten().collect::<Vec<_>>().join(" ")
    }
}

#[test]
fn each_state_has_one_next_step() {
    let cast = Cast::new();
    for (secret, bundles, now, step) in [
        // A first start waits for nothing, not even for the configurations to exist.
        ("none", &["", ""][..], 0, "issue NoRecord //"),
        ("/a/", &["", ""], 0, "publish a"),
        ("/a/", &["a", "a"], 0, "store Promoted a// serving=0"),
        ("/a/", &[], 0, "store Promoted a// serving=0"),
        ("a//", &["a", "a"], 1, "wait 63"),
        // A rotation.
        ("a//", &["a", "a"], 64, "issue Due a//"),
        ("a/b/", &["ab", "a"], 64, "publish ab"),
        ("a/b/", &["ab", "ab"], 65, "store Trusted a/b/ trusted=65"),
        ("a/b/ trusted=65", &["ab", "ab"], 74, "wait 75"),
        ("a/b/ trusted=65", &["ab", ""], 74, "store TrustBroken a/b/"),
        ("a/b/ trusted=65", &["ab", "ab"], 75, "store Promoted b//a serving=75"),
        ("b//a serving=75", &["ab", "ab"], 99, "wait 100"),
        ("b//a serving=75", &["ab", "ab"], 100, "store OldAuthorityDropped b// serving=75"),
        ("b//", &["ab", "b"], 100, "publish b"),
        // Other reasons for one.
        ("a// asked=2 done=1", &["a", "a"], 1, "issue Requested a// done=2"),
        ("a// asked=2 done=2", &["a", "a"], 1, "wait 63"),
        ("a// done=2", &["a", "a"], 1, "wait 63"),
        ("l//", &["l", "l"], 1, "issue Due l//"),
        ("n//", &["n", "n"], 1, "issue Unusable n//"),
        ("n/a/", &["an", "an"], 1, "store Promoted a//n serving=1"),
        // A lost or restored Secret keeps trusted what replicas may still serve.
        ("none", &["", "a"], 50, "issue NoRecord //a"),
        ("/b/a", &["ab", "ab"], 50, "store Trusted /b/a trusted=50"),
        ("a//", &["c", "c"], 50, "issue ForeignRecord //ac"),
        ("a//", &["a", "c"], 50, "publish a"),
        ("a//", &["", ""], 50, "publish a"),
        // After a long stop, no request is left to protect.
        ("none", &["a", "a"], 101, "issue NoRecord //"),
        ("a//", &["a", "a"], 101, "issue Unusable a//"),
        ("a/b/", &["ab", "ab"], 101, "store Promoted b// serving=101"),
        ("a/b/", &["ab", "ab"], 141, "issue Unusable a/b/"),
        ("a/b/ trusted=95", &["ab", "ab"], 96, "wait 100"),
        // A clock that was far ahead.
        ("a/b/ trusted=999", &["ab", "ab"], 65, "store Trusted a/b/ trusted=65"),
        ("b//a serving=999", &["ab", "ab"], 75, "store Promoted b//a serving=75"),
    ] {
        let planned = plan(&cast.observation(secret, bundles), lifetime(), at(now));
        assert_eq!(cast.describe(planned), step, "{secret} with {bundles:?} at {now}");
    }
}
