//! Why an object is in its state.

use super::error::clip;
use super::printable::escape;

/// Messages repeat what the kubelet and the API server said, which has no bound.
const MESSAGE_CHARS: usize = 4096;

/// A `reason` for programs and a `message` for people.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Cause {
    pub(crate) reason: String,
    pub(crate) message: String,
}

impl Cause {
    pub(crate) fn new(reason: &str, message: impl AsRef<str>) -> Self {
        Self { reason: escape(reason), message: clip(&escape(message.as_ref()), MESSAGE_CHARS) }
    }
}
