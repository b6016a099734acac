//! Proof of work: puzzles that cost a player some computation, and their issuer no memory.
//!
//! A challenge carries its own expiry, and a MAC that ties it to one template at one difficulty. So
//! any holder of the key can check a solution, and only those that have been used need recording.

use chrono::{DateTime, TimeDelta};
use hmac::{Hmac, Mac};
use sha2::{Digest, Sha256};

use crate::resources::{ChallengeTemplate, ProofOfWork};
use crate::validation::pow::errors;
use crate::values::error::{Code, Denial, FieldError};
use crate::values::time::{self, Time};
use crate::values::{duration, hex};

/// Keeps these keys apart from anything else that is ever derived from the same secret.
const PURPOSE: &str = "kimo.io/pow/v1";

/// How long past its expiry a used solution must be remembered, for a replica whose clock is behind.
pub const CLOCK_MARGIN: TimeDelta = TimeDelta::minutes(10);

/// What challenges are signed with.
#[derive(Clone)]
pub struct Key(Hmac<Sha256>);

impl Key {
    /// The same secret gives the same key, in every replica and after a restart.
    pub fn derive(secret: &[u8]) -> Self {
        let block = Sha256::new().chain_update(PURPOSE).chain_update(secret).finalize();
        // HMAC pads a short key with zeros too. Doing so here leaves no length to be refused.
        let mut padded = hmac::digest::Key::<Hmac<Sha256>>::default();
        padded[..block.len()].copy_from_slice(&block);
        Self(Hmac::new(&padded))
    }
}

/// The work that one template asks for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Terms {
    namespace: String,
    template: String,
    difficulty: u32,
    ttl: TimeDelta,
}

/// What a player is given to solve.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Puzzle {
    /// The text to hash, with a colon and the nonce after it.
    pub challenge: String,
    /// How many leading zero bits the hash needs.
    pub difficulty: u32,
    /// From when a solution is too late.
    pub expires_at: Time,
}

/// A puzzle that has been solved. Whether it has been used before is for the caller to find out.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Solution {
    /// The challenge's SHA-256 in hex, which is the same whatever nonce solved it.
    pub id: String,
    /// From when it is refused, used or not.
    pub expires_at: Time,
}

/// Why a solution is no good.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Rejection {
    /// The challenge is made up, altered, or was issued on other terms.
    #[error("powChallenge was not issued for this template at its present difficulty")]
    Foreign,
    /// The challenge expired at this time.
    #[error("powChallenge expired at {}", time::format(*.0))]
    Expired(Time),
    /// The hash has fewer leading zero bits than this.
    #[error("powNonce does not give SHA-256 of challenge:nonce {0} leading zero bits")]
    Unsolved(u32),
}

impl Terms {
    /// `None` if the template asks for no work. One whose `pow` got past admission with an error is
    /// refused, as it must not launch for free.
    pub fn of(template: &ChallengeTemplate) -> Result<Option<Self>, Denial> {
        let Some(pow) = template.spec.pow.as_ref().filter(|pow| pow.enabled) else {
            return Ok(None);
        };
        let of_template = |error| FieldError { code: Code::InvalidTemplate, ..error };
        Denial::unless_empty(errors(pow).into_iter().map(of_template).collect())?;
        let difficulty = pow.difficulty.unwrap_or(ProofOfWork::DEFAULT_DIFFICULTY);
        // Zero cannot mean "no limit" here: a used solution is remembered until it expires.
        let usable = |text| duration::parse(text).ok().filter(|ttl| !ttl.is_zero());
        let ttl = pow.ttl.as_deref().and_then(usable).or_else(|| usable(ProofOfWork::DEFAULT_TTL));
        Ok(Some(Self {
            namespace: template.metadata.namespace.clone().unwrap_or_default(),
            template: template.metadata.name.clone().unwrap_or_default(),
            difficulty: difficulty.try_into().unwrap_or(u32::MAX),
            ttl: ttl.unwrap_or_default(),
        }))
    }

    /// A new puzzle, which `random` sets apart from all others.
    pub fn issue(&self, key: &Key, random: u128, now: Time) -> Puzzle {
        let expires_at = time::after(now, self.ttl);
        let claim = format!("{}.{random:032x}", expires_at.timestamp());
        let tag = self.mac(key, &claim).finalize().into_bytes();
        Puzzle { challenge: format!("{claim}.{tag:x}"), difficulty: self.difficulty, expires_at }
    }

    /// Whether `nonce` solves a challenge that was issued on these terms, under any of `keys`.
    pub fn check(
        &self,
        keys: &[Key],
        challenge: &str,
        nonce: u64,
        now: Time,
    ) -> Result<Solution, Rejection> {
        let expires_at = self.expiry_of(keys, challenge).ok_or(Rejection::Foreign)?;
        if now >= expires_at {
            return Err(Rejection::Expired(expires_at));
        }
        if zero_bits(challenge, nonce) < self.difficulty {
            return Err(Rejection::Unsolved(self.difficulty));
        }
        Ok(Solution { id: format!("{:x}", Sha256::digest(challenge)), expires_at })
    }

    /// The MAC is over the claim as it is spelt, and has one spelling itself. Another spelling of a
    /// challenge would have another id, and so be good a second time.
    fn expiry_of(&self, keys: &[Key], challenge: &str) -> Option<Time> {
        let (claim, tag) = challenge.rsplit_once('.')?;
        let tag = hex::decode(tag)?;
        keys.iter().find(|key| self.mac(key, claim).verify_slice(&tag).is_ok())?;
        DateTime::from_timestamp(claim.split_once('.')?.0.parse().ok()?, 0)
    }

    fn mac(&self, key: &Key, claim: &str) -> Hmac<Sha256> {
        // No name has a slash, so no two sets of terms read the same.
        let Self { namespace, template, difficulty, .. } = self;
        key.0.clone().chain_update(format!("{namespace}/{template}/{difficulty}/{claim}"))
    }
}

fn zero_bits(challenge: &str, nonce: u64) -> u32 {
    let mut bits = 0;
    for byte in Sha256::digest(format!("{challenge}:{nonce}")) {
        bits += byte.leading_zeros();
        if byte != 0 {
            break;
        }
    }
    bits
}

#[cfg(test)]
mod tests;
