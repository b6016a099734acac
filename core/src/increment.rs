//! A plus sign before the TTL of an extension, as in `extend NAME +30m`.
//!
//! Go reads `+30m` as `30m`, which would be the whole life. People mean thirty minutes more.

use crate::extension::Change;

impl Change {
    /// This change, with a TTL that starts with a plus sign turned into an addition.
    #[must_use]
    pub fn normalized(self) -> Self {
        match self {
            Self::Ttl(text) if text.starts_with('+') => Self::By(text),
            other => other,
        }
    }
}
