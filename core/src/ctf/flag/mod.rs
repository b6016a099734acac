//! Flags: one for all, or one for each team.
//!
//! A team's own part is a tag, which is an HMAC of the challenge and the team, and then the team's
//! name under a mask that only the tag and the key give. So a flag says whose it is to whoever has
//! the key, and nothing needs to be stored. Players hold these flags: the formula must never change.
//!
//! An organiser may change what flags are made from while instances run. So each instance also
//! keeps the flags that it was given: see [`Issued`].

mod issued;

#[cfg(test)]
mod tests;

use std::fmt::Write;

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use kube::core::ObjectMeta;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

pub use issued::Issued;

use crate::resources::defaults::FLAG_KEY_SECRET;
use crate::resources::keys::MANAGED_LABEL;
use crate::resources::{ChallengeTemplate, Flag};
use crate::values::error::quote;
use crate::values::hex;
use crate::values::mac::mac;

const PURPOSE: &str = "kimo.io/flag/v1";
const TAG_BYTES: usize = 12;
/// Every team holds a flag against which it can test guesses at the key.
const MIN_KEY_BYTES: usize = 16;

/// Copies of KIMO's examples have this key.
const PUBLISHED_KEY: &[u8] = b"replace-this-with-a-long-random-value";

/// The Secret that KIMO makes for the templates of a namespace that name none.
pub fn key_secret(random: &[u8; 32]) -> Secret {
    let key = random.map(|byte| format!("{byte:02x}")).concat();
    // A backup that selects KIMO's objects by label must not miss it.
    let labels = Some([(MANAGED_LABEL.0.to_owned(), MANAGED_LABEL.1.to_owned())].into());
    let metadata =
        ObjectMeta { name: Some(FLAG_KEY_SECRET.to_owned()), labels, ..ObjectMeta::default() };
    let data = [(Flag::PER_TEAM_KEY.to_owned(), ByteString(key.into()))];
    Secret { metadata, data: Some(data.into()), ..Secret::default() }
}

/// How the flags of one template are made from its Secret. It holds none of that Secret's data.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Recipe {
    challenge: String,
    secret: String,
    key: String,
    /// What comes before and after a team's own part, if each team has a flag.
    per_team: Option<(String, String)>,
}

/// What a flag that was handed in is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The team's own, or the one for all.
    Correct,
    /// Nobody's.
    Wrong,
    /// That of this other team.
    OtherTeam(String),
}

/// A Secret that no flag can be made of. The message holds none of its data.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Unusable(String);

impl Recipe {
    /// `None` for a template with no flag.
    pub fn of(template: &ChallengeTemplate) -> Option<Self> {
        let flag = template.spec.flag.clone().unwrap_or_default();
        let (before, after) = flag.format().split_once(Flag::PLACEHOLDER).unwrap_or_default();
        Some(Self {
            challenge: template.name_any(),
            secret: template.spec.flag_secret()?.to_owned(),
            key: flag.key().to_owned(),
            per_team: flag.per_team.then(|| (before.to_owned(), after.to_owned())),
        })
    }

    /// The name of the Secret, in the template's namespace.
    pub fn secret(&self) -> &str {
        &self.secret
    }

    /// Whether flags can be made of `secret`.
    pub fn check(&self, secret: &Secret) -> Result<(), Unusable> {
        self.value(secret).map(drop)
    }

    /// Judges a flag that `team` handed in. White space around it does not count.
    pub fn verify(&self, secret: &Secret, team: &str, flag: &str) -> Result<Verdict, Unusable> {
        let is_of = |team| -> Result<bool, Unusable> {
            Ok(is_same(&self.flag(secret, team)?, flag.as_bytes()))
        };
        if is_of(team)? {
            return Ok(Verdict::Correct);
        }
        Ok(match self.claimed_owner(self.value(secret)?, flag.trim_ascii()) {
            Some(owner) if is_of(&owner)? => Verdict::OtherTeam(owner.clone()),
            _ => Verdict::Wrong,
        })
    }

    /// Whether all teams get the same flag.
    pub(crate) fn is_static(&self) -> bool {
        self.per_team.is_none()
    }

    /// The flag as a pod gets it. A static one is the Secret's value, byte for byte.
    pub(crate) fn flag(&self, secret: &Secret, team: &str) -> Result<Vec<u8>, Unusable> {
        let value = self.value(secret)?;
        let Some((before, after)) = &self.per_team else {
            return Ok(self.raw_value(secret).to_vec());
        };
        // No challenge's name has a slash, so no two pairs read the same.
        let tag = mac(value, format!("{PURPOSE}/tag/{}/{team}", self.challenge).as_bytes());
        let tag = &tag[..TAG_BYTES];
        let mut flag = before.clone();
        for byte in tag.iter().copied().chain(mask(value, tag, team.as_bytes())) {
            let _ = write!(flag, "{byte:02x}");
        }
        Ok((flag + after).into_bytes())
    }

    /// The team that a flag names. It is genuine only if that team's flag comes out the same.
    fn claimed_owner(&self, key: &[u8], flag: &str) -> Option<String> {
        let (before, after) = self.per_team.as_ref()?;
        let bytes = hex::decode(flag.strip_prefix(before)?.strip_suffix(after)?)?;
        let (tag, name) = bytes.split_at_checked(TAG_BYTES)?;
        String::from_utf8(mask(key, tag, name).collect()).ok()
    }

    fn raw_value<'a>(&self, secret: &'a Secret) -> &'a [u8] {
        let value = secret.data.as_ref().and_then(|data| data.get(&self.key));
        value.map_or(&[], |value| &value.0)
    }

    /// Without the line break that a value from a file or from `echo` ends in.
    fn value<'a>(&self, secret: &'a Secret) -> Result<&'a [u8], Unusable> {
        let (name, key) = (quote(&self.secret), quote(&self.key));
        match self.raw_value(secret).trim_ascii() {
            [] => Err(Unusable(format!("the flag Secret {name} has nothing under the key {key}"))),
            value if self.per_team.is_some() && value.len() < MIN_KEY_BYTES => {
                Err(Unusable(format!(
                    "the flag Secret {name} has under {MIN_KEY_BYTES} bytes under the key {key}, which a \
                 team could guess; fill it from `openssl rand -hex 32`"
                )))
            }
            PUBLISHED_KEY if self.per_team.is_some() => Err(Unusable(format!(
                "the flag Secret {name} holds a published example key, from which anyone can make \
                 flags; remove flagSecretRef, and KIMO makes a key"
            ))),
            value => Ok(value),
        }
    }
}

/// Whether two flags are equal, apart from white space around them.
fn is_same(one: &[u8], other: &[u8]) -> bool {
    // Digests have one length, so the time taken tells nothing about the flag's.
    Sha256::digest(one.trim_ascii()).ct_eq(&Sha256::digest(other.trim_ascii())).into()
}

/// XORs `text` with a stream that only the key and the tag give, so masking twice gives `text` back.
fn mask(key: &[u8], tag: &[u8], text: &[u8]) -> impl Iterator<Item = u8> {
    let block = move |index: u32| {
        mac(key, &[PURPOSE.as_bytes(), b"/mask/", tag, &index.to_be_bytes()].concat())
    };
    text.iter().zip((0..).flat_map(block)).map(|(byte, mask)| byte ^ mask)
}
