//! What the controller must do next for a marked object.

use chrono::TimeDelta;

use super::life::Life;
use super::object::Standing;
use crate::values::time::{self, Time};

/// A warning comes a tenth of the life before its end, within these bounds.
const WARNING_LEAD: (TimeDelta, TimeDelta) = (TimeDelta::minutes(1), TimeDelta::days(1));

/// A Kubernetes Event. Each is published once, so a new deadline makes a new one.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Notice {
    /// Its reason.
    pub reason: &'static str,
    /// Its message.
    pub note: String,
    /// Whether its type is Warning.
    pub is_warning: bool,
}

impl Notice {
    /// Says that an object is past its deadline, and `why` it is still there.
    pub fn held(why: &str) -> Self {
        Self { reason: "ExpiryHeld", note: format!("it is overdue, but {why}"), is_warning: true }
    }
}

/// Something for the controller to do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// Publish the notice if there is one, and wait until something changes or this moment comes.
    Wait(Option<Notice>, Option<Time>),
    /// Delete the object unless it has changed, and then publish the notice.
    Delete(Notice),
}

/// The next step for an object that is not being deleted.
pub fn next_step(standing: &Standing, now: Time) -> Step {
    match standing {
        Standing::Ignored(why) => {
            let note = format!("its mark has no effect: {why}");
            Step::Wait(Some(Notice { reason: "MarkIgnored", note, is_warning: true }), None)
        }
        Standing::Accepted(Life { deadline: Some(deadline), marked_at, .. }) => {
            let (at, lead) = (time::format(*deadline), (*deadline - *marked_at) / 10);
            let warning_at = *deadline - lead.clamp(WARNING_LEAD.0, WARNING_LEAD.1);
            if now >= *deadline {
                let note = format!("it was deleted, as it reached its deadline at {at}");
                Step::Delete(Notice { reason: "Expired", note, is_warning: false })
            } else if now >= warning_at {
                let note =
                    format!("it will be deleted at {at}; to keep it, use kubectl kimo extend");
                Step::Wait(
                    Some(Notice { reason: "Expiring", note, is_warning: true }),
                    Some(*deadline),
                )
            } else {
                Step::Wait(None, Some(warning_at))
            }
        }
        _ => Step::Wait(None, None),
    }
}
