//! What holds where a spec says nothing.

use chrono::TimeDelta;

pub(crate) const DEFAULT_TTL: &str = "30m";

pub(crate) const DEFAULT_STARTUP_TIMEOUT: &str = "10m";

/// The container that runs the challenge.
pub const CONTAINER_NAME: &str = "challenge";

/// The Secret with the key that KIMO makes for a namespace. It has no owner, so that flags outlast
/// their templates. No instance's Secret can have this name.
pub(crate) const FLAG_KEY_SECRET: &str = "kimo.flag-key";

/// How long a Pending instance waits for a template that does not exist.
pub(crate) const TEMPLATE_TIMEOUT: TimeDelta = TimeDelta::seconds(30);

/// How long a Failed instance stays for its logs, if nothing says otherwise.
pub(crate) const SECONDS_AFTER_FAILURE: i64 = 600;
