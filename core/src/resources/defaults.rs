//! What holds where a spec says nothing.

use chrono::TimeDelta;

pub(crate) const DEFAULT_TTL: &str = "30m";

pub(crate) const DEFAULT_STARTUP_TIMEOUT: &str = "10m";

/// The container that runs the challenge.
pub const CONTAINER_NAME: &str = "challenge";

/// How long a Pending instance waits for a template that does not exist.
pub(crate) const TEMPLATE_TIMEOUT: TimeDelta = TimeDelta::seconds(30);

/// How long a Failed instance stays for its logs, if nothing says otherwise.
pub(crate) const SECONDS_AFTER_FAILURE: i64 = 600;
