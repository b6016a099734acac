//! Moving the deadline of an instance.
//!
//! A client does not work out the new deadline. It puts a [`Request`] into an annotation, and
//! admission turns that into a field of the spec. So "now" is the cluster's clock, and requests
//! that race each build on the one before, as the API server runs admission again on a conflict.

mod receipt;
mod rules;

#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

pub use receipt::Receipt;
pub(crate) use receipt::last_receipt;
pub(crate) use rules::{Edit, past_error, too_late};

use super::deadline;
use crate::context::RuleContext;
use crate::resources::ChallengeInstance;
use crate::resources::keys::RECEIPTS_ANNOTATION;
use crate::resources::keys::{self, REQUEST_ANNOTATION, STOP_ANNOTATION};
use crate::validation::expiry::{duration_error, time_error};
use crate::values::error::{Code, Denial, FieldError};
use crate::values::time::{self, Time};

const MAX_REQUEST_BYTES: usize = 1024;
const MAX_ID_BYTES: usize = 64;

/// How a deadline should move. Durations and times are text, as the user wrote them.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Change {
    /// Extend to this long after the start.
    Ttl(String),
    /// Extend to this long after the present deadline.
    By(String),
    /// Extend to this long after now.
    In(String),
    /// Extend to this time.
    Until(String),
    /// End this long after now, even if that is sooner. Zero means never.
    ExpireIn(String),
    /// End at this time, even if that is sooner.
    ExpireAt(String),
    /// End now, whatever a manifest says later. On an instance that has ended, it changes nothing.
    Stop,
}

impl Change {
    /// Removes the TTL. Hard stops still apply.
    pub fn never() -> Self {
        Self::ExpireIn("0s".to_owned())
    }

    /// This change, with a TTL that starts with a plus sign turned into an addition. Go reads `+30m`
    /// as `30m`, which would be the whole life, but people mean thirty minutes more.
    pub fn normalized(self) -> Self {
        match self {
            Self::Ttl(text) if text.starts_with('+') => Self::By(text),
            other => other,
        }
    }

    /// Refuses a duration or a time that cannot be read, as admission would.
    pub fn check(&self) -> Result<(), Denial> {
        let error = match self {
            Self::Ttl(text) | Self::By(text) | Self::In(text) | Self::ExpireIn(text) => {
                duration_error(self.field(), Some(text))
            }
            Self::Until(text) | Self::ExpireAt(text) => time_error(self.field(), Some(text)),
            Self::Stop => None,
        };
        Denial::unless_empty(error.into_iter().collect())
    }

    /// What messages call the value.
    fn field(&self) -> &'static str {
        match self {
            Self::Ttl(_) | Self::ExpireIn(_) => "the TTL",
            Self::By(_) | Self::In(_) => "the extension",
            Self::Until(_) | Self::ExpireAt(_) | Self::Stop => "the time",
        }
    }
}

/// A [`Change`] that is applied once, however often it is sent.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Request {
    id: String,
    change: Change,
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

    /// The receipt for this request on an instance. One that changed nothing leaves none.
    pub fn receipt(&self, instance: &ChallengeInstance) -> Option<Receipt> {
        receipt::read(instance).into_iter().find(|receipt| receipt.id == self.id)
    }

    fn parse(text: &str) -> Result<Self, FieldError> {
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

/// What to store for a request that is granted.
pub(crate) struct Grant {
    pub(crate) edit: Edit,
    /// The annotations to set.
    pub(crate) annotations: Vec<(&'static str, String)>,
}

/// Answers the request in an annotation. `None` means that the instance already has what it asks.
pub(crate) fn resolve(
    request: &str,
    instance: &ChallengeInstance,
    ctx: RuleContext,
    now: Time,
) -> Result<Option<Grant>, Denial> {
    let request = Request::parse(request)?;
    if request.receipt(instance).is_some() {
        return Ok(None);
    }
    if request.change == Change::Stop {
        // An annotation, as an apply would put back any field of the spec.
        let annotations = vec![(STOP_ANNOTATION, time::format(now))];
        // One that is merely overdue needs it too, as a longer template could still save it.
        let is_over = instance.phase().is_terminal()
            || instance.is_deleted()
            || keys::annotation(&instance.metadata, STOP_ANNOTATION).is_some();
        return Ok((!is_over).then(|| Grant { edit: Edit::default(), annotations }));
    }
    let Some(edit) = rules::edit(instance, &request.change.normalized(), ctx, now)? else {
        return Ok(None);
    };
    let receipt = Receipt {
        id: request.id,
        at: time::round_down(now),
        from: deadline::of(instance, ctx),
        to: deadline::of(&edit.applied_to(instance), ctx),
    };
    let annotations = vec![(RECEIPTS_ANNOTATION, receipt::append(instance, receipt)?)];
    Ok(Some(Grant { edit, annotations }))
}
