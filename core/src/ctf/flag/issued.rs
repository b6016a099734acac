//! The flags that one instance has been given, as its own Secret stores them.
//!
//! | Key | Value |
//! |---|---|
//! | `flag` | The flag that its pod reads |
//! | `static-N` | Each static flag, the present one included. It is correct for every team. |
//! | `team-N` | Each flag of the team's own that an earlier pod read |

use std::collections::BTreeMap;

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;

use super::{Verdict, is_same};
use crate::resources::{ChallengeInstance, Flag};

const STATIC: &str = "static-";
const TEAM: &str = "team-";

/// Every flag that one instance has been given. It has no `Debug`, so that no log can show it.
#[derive(Default)]
pub struct Issued(BTreeMap<String, ByteString>);

impl Issued {
    /// Reads the Secret that an instance owns.
    pub fn of(secret: &Secret) -> Self {
        Self(secret.data.clone().unwrap_or_default())
    }

    /// Whether `flag` is one of them. White space around it does not count.
    pub fn contains(&self, flag: &str) -> bool {
        self.keys_of(flag.as_bytes()).next().is_some()
    }

    /// Judges a flag that `team` handed in, by what `holder` was given. Once that instance has
    /// ended, its flags count no more.
    pub fn verify(&self, holder: &ChallengeInstance, team: &str, flag: &str) -> Verdict {
        if holder.is_over() || !self.contains(flag) {
            Verdict::Wrong
        } else if holder.spec.team == team || self.has_static(flag.as_bytes()) {
            Verdict::Correct
        } else {
            Verdict::OtherTeam(holder.spec.team.clone())
        }
    }

    /// Makes `flag` the one that the next pod reads, and keeps the one that it replaces.
    pub(crate) fn issue(&mut self, flag: Vec<u8>, is_static: bool) {
        if let Some(ByteString(earlier)) = self.0.remove(Flag::DEFAULT_KEY)
            && !is_same(&earlier, &flag)
            && self.keys_of(&earlier).next().is_none()
        {
            self.append(TEAM, earlier);
        }
        if is_static && !self.has_static(&flag) {
            self.append(STATIC, flag.clone());
        }
        self.0.insert(Flag::DEFAULT_KEY.to_owned(), ByteString(flag));
    }

    /// The `data` of the Secret.
    pub(crate) fn into_data(self) -> BTreeMap<String, ByteString> {
        self.0
    }

    fn append(&mut self, prefix: &str, flag: Vec<u8>) {
        self.0.insert(format!("{prefix}{}", self.0.len()), ByteString(flag));
    }

    fn has_static(&self, flag: &[u8]) -> bool {
        self.keys_of(flag).any(|key| key.starts_with(STATIC))
    }

    fn keys_of(&self, flag: &[u8]) -> impl Iterator<Item = &String> {
        self.0.iter().filter(move |(_, own)| is_same(&own.0, flag)).map(|(key, _)| key)
    }
}
