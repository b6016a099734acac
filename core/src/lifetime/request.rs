//! Asking for a deadline to move, and the receipts that make a retry harmless.
//!
//! A client does not work out the new deadline. It puts a [`Request`] into an annotation, and
//! admission turns that into fields. So "now" is the cluster's clock, and requests that race each
//! build on the one before, as the API server runs admission again on a conflict.

use chrono::TimeDelta;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::{Deserialize, Serialize};

use super::extension::Change;
use crate::resources::keys::{self, RECEIPTS_ANNOTATION, REQUEST_ANNOTATION};
use crate::values::duration;
use crate::values::error::{Code, FieldError};
use crate::values::time::{self, Time};

const MAX_REQUEST_BYTES: usize = 1024;
const MAX_ID_BYTES: usize = 64;
/// How long a request may be retried. No receipt is dropped sooner.
const RETENTION: TimeDelta = TimeDelta::minutes(5);
/// Keeps the annotation far below the API server's limit of 256 KiB.
const MAX_RECEIPTS: usize = 200;

/// A [`Change`] that is applied once, however often it is sent.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Request {
    id: String,
    pub(crate) change: Change,
}

impl Request {
    /// A request with an `id` of up to 64 bytes that is unique to it, and the same on each retry.
    pub fn new(id: impl Into<String>, change: Change) -> Self {
        Self { id: id.into(), change }
    }

    /// The value for [`REQUEST_ANNOTATION`].
    pub fn to_annotation(&self) -> String {
        serde_json::json!(self).to_string()
    }

    /// The receipt for this request on an object. One that changed nothing leaves none.
    pub fn receipt(&self, meta: &ObjectMeta) -> Option<Receipt> {
        receipts(meta).into_iter().find(|receipt| receipt.id == self.id)
    }

    /// The value of [`RECEIPTS_ANNOTATION`] once this request has moved a deadline. It drops the
    /// receipts that no retry can need any more.
    pub(crate) fn record(
        self,
        meta: &ObjectMeta,
        (from, to): (Option<Time>, Option<Time>),
        now: Time,
    ) -> Result<String, FieldError> {
        let (mut receipts, at) = (receipts(meta), time::round_down(now));
        receipts.retain(|earlier| at - earlier.at <= RETENTION);
        if receipts.len() >= MAX_RECEIPTS {
            let window = duration::format(RETENTION);
            let problem =
                format!("is over the limit of {MAX_RECEIPTS} in {window} for one object; wait");
            return Err(FieldError::new(Code::InvalidRequest, REQUEST_ANNOTATION, problem));
        }
        receipts.push(Receipt { id: self.id, at, from, to });
        Ok(serde_json::json!(receipts).to_string())
    }

    pub(crate) fn parse(text: &str) -> Result<Self, FieldError> {
        let request = Some(text)
            .filter(|text| text.len() <= MAX_REQUEST_BYTES)
            .and_then(|text| serde_json::from_str::<Self>(text).ok())
            .filter(|request| (1..=MAX_ID_BYTES).contains(&request.id.len()));
        request.ok_or_else(|| {
            let example =
                Self::new("any-unique-text", Change::By("30m".to_owned())).to_annotation();
            let problem = format!("is not a request; write it like {example}");
            FieldError::new(Code::InvalidRequest, REQUEST_ANNOTATION, problem)
        })
    }
}

/// What a request did.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct Receipt {
    id: String,
    /// When it was granted, by the cluster's clock.
    pub at: Time,
    /// The deadline before it.
    pub from: Option<Time>,
    /// The deadline after it.
    pub to: Option<Time>,
}

fn receipts(meta: &ObjectMeta) -> Vec<Receipt> {
    keys::annotation(meta, RECEIPTS_ANNOTATION)
        .and_then(|text| serde_json::from_str(text).ok())
        .unwrap_or_default()
}

/// The receipt of the last request that changed an object. It stays until the next one comes.
pub(crate) fn last_receipt(meta: &ObjectMeta) -> Option<Receipt> {
    receipts(meta).pop()
}
