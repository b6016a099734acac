//! The keys that callers show.

use std::env;
use std::sync::Arc;

use anyhow::{Context, ensure};
use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use kimo_core::pow;
use sha2::{Digest, Sha256};
use subtle::{Choice, ConstantTimeEq};

use crate::error::Error;

/// The SHA-256 of each accepted key, the current one first. Digests have one length, so comparing
/// them tells nothing about the length of a key. It has no `Debug`, so it cannot reach a log.
#[derive(Clone)]
pub(crate) struct Keys(Arc<[[u8; 32]]>);

impl Keys {
    /// Not from flags, which every user of the machine can read.
    pub(crate) fn from_environment() -> anyhow::Result<Self> {
        let current = digest_of("KIMO_API_KEY")?
            .context("KIMO_API_KEY is not set; make a key with `openssl rand -hex 32`")?;
        Ok(Self([current].into_iter().chain(digest_of("KIMO_API_KEY_PREVIOUS")?).collect()))
    }

    /// Every key that a puzzle may have been issued under.
    pub(crate) fn for_puzzles(&self) -> Vec<pow::Key> {
        self.0.iter().map(|digest| pow::Key::derive(digest)).collect()
    }

    /// Whether a request with these headers has one of the keys.
    pub(crate) fn are_in(&self, headers: &HeaderMap) -> bool {
        headers.get(header::AUTHORIZATION).and_then(bearer).is_some_and(|token| self.accept(token))
    }

    #[cfg(test)]
    pub(crate) fn of(key: &str) -> Self {
        Self([Sha256::digest(key).into()].into())
    }

    fn accept(&self, token: &[u8]) -> bool {
        let shown: [u8; 32] = Sha256::digest(token).into();
        self.0.iter().fold(Choice::from(0), |found, key| found | key.ct_eq(&shown)).into()
    }
}

/// Space around a key is dropped: a Secret made from a file ends in a line break, and a header cannot.
fn digest_of(variable: &str) -> anyhow::Result<Option<[u8; 32]>> {
    let value = env::var_os(variable).unwrap_or_default();
    let key = value.as_encoded_bytes().trim_ascii();
    let fits = HeaderValue::from_bytes(key).is_ok();
    ensure!(fits, "{variable} has a control character, so no caller could send it");
    Ok((!key.is_empty()).then(|| Sha256::digest(key).into()))
}

/// Lets a request through only if it has a key.
pub(crate) async fn guard(State(keys): State<Keys>, request: Request, next: Next) -> Response {
    let message = match request.headers().get(header::AUTHORIZATION).and_then(bearer) {
        Some(token) if keys.accept(token) => return next.run(request).await,
        Some(_) => "the key is wrong; send the server's KIMO_API_KEY",
        None => "there is no key; send the header `Authorization: Bearer KEY`",
    };
    let error = Error::new(StatusCode::UNAUTHORIZED, "unauthorized", message);
    ([(header::WWW_AUTHENTICATE, "Bearer")], error).into_response()
}

/// What to sign a puzzle with, for a request that the guard has let through. While keys are being
/// rotated, the caller's own is the only one that every replica is sure to have.
pub(crate) fn puzzle_key(headers: &HeaderMap) -> pow::Key {
    let token = headers.get(header::AUTHORIZATION).and_then(bearer).unwrap_or_default();
    pow::Key::derive(&Sha256::digest(token))
}

fn bearer(header: &HeaderValue) -> Option<&[u8]> {
    let (scheme, token) = header.as_bytes().split_at_checked("Bearer ".len())?;
    scheme.eq_ignore_ascii_case(b"Bearer ").then(|| token.trim_ascii())
}
