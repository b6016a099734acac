//! The record of recent requests, which makes a retry harmless.

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};

use super::REQUEST_ANNOTATION;
use crate::time::Time;
use crate::{ChallengeInstance, Code, Fault, duration, ownership};

/// Holds the receipts, as a JSON list. Only admission writes it.
pub(crate) const RECEIPTS_ANNOTATION: &str = "kimo.io/receipts";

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
    ownership::annotation(&instance.metadata, RECEIPTS_ANNOTATION)
        .and_then(|text| serde_json::from_str(text).ok())
        .unwrap_or_default()
}

/// The receipt of the last request that changed `instance`. It stays until the next one comes.
pub(crate) fn last_receipt(instance: &ChallengeInstance) -> Option<Receipt> {
    read(instance).pop()
}

/// The annotation with one more receipt, less those that no retry can need any more.
pub(super) fn append(instance: &ChallengeInstance, receipt: Receipt) -> Result<String, Fault> {
    let mut receipts = read(instance);
    receipts.retain(|earlier| receipt.at - earlier.at <= RETENTION);
    if receipts.len() >= MAX_RECEIPTS {
        let window = duration::format(RETENTION);
        let problem =
            format!("is over the limit of {MAX_RECEIPTS} in {window} for one instance; wait");
        return Err(Fault::new(Code::InvalidRequest, REQUEST_ANNOTATION, problem));
    }
    receipts.push(receipt);
    Ok(serde_json::json!(receipts).to_string())
}
