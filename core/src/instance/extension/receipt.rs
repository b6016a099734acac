//! The record of recent requests, which makes a retry harmless.

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};

use crate::resources::ChallengeInstance;
use crate::resources::keys::{self, RECEIPTS_ANNOTATION, REQUEST_ANNOTATION};
use crate::values::duration;
use crate::values::error::{Code, FieldError};
use crate::values::time::Time;

/// How long a request may be retried. No receipt is dropped sooner.
const RETENTION: TimeDelta = TimeDelta::minutes(5);
/// Keeps the annotation far below the API server's limit of 256 KiB.
const MAX_RECEIPTS: usize = 200;

/// What a request did.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct Receipt {
    pub(super) id: String,
    /// When it was granted, by the cluster's clock.
    pub at: Time,
    /// The deadline before it.
    pub from: Option<Time>,
    /// The deadline after it.
    pub to: Option<Time>,
}

pub(super) fn read(instance: &ChallengeInstance) -> Vec<Receipt> {
    keys::annotation(&instance.metadata, RECEIPTS_ANNOTATION)
        .and_then(|text| serde_json::from_str(text).ok())
        .unwrap_or_default()
}

/// The receipt of the last request that changed `instance`. It stays until the next one comes.
pub(crate) fn last_receipt(instance: &ChallengeInstance) -> Option<Receipt> {
    read(instance).pop()
}

/// The annotation with one more receipt, less those that no retry can need any more.
pub(super) fn append(instance: &ChallengeInstance, receipt: Receipt) -> Result<String, FieldError> {
    let mut receipts = read(instance);
    receipts.retain(|earlier| receipt.at - earlier.at <= RETENTION);
    if receipts.len() >= MAX_RECEIPTS {
        let window = duration::format(RETENTION);
        let problem =
            format!("is over the limit of {MAX_RECEIPTS} in {window} for one instance; wait");
        return Err(FieldError::new(Code::InvalidRequest, REQUEST_ANNOTATION, problem));
    }
    receipts.push(receipt);
    Ok(serde_json::json!(receipts).to_string())
}
