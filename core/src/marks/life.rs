//! What admission has accepted for one marked object, and the signature that proves it.

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::lifetime::deadline::{Base, Timeline};
use crate::values::mac::mac;
use crate::values::time::Time;

/// The Secret, in KIMO's namespace, with the key that signs each [`Life`].
pub const KEY_SECRET: &str = "kimo-expiry-key";
/// The label of that Secret.
pub const KEY_LABEL: &str = "kimo.io/expiry-key";
const KEY_FIELD: &str = "key";

/// The key that the webhook signs with, and the controller checks with.
#[derive(Clone, PartialEq, Eq)]
pub struct SigningKey(Vec<u8>);

impl SigningKey {
    /// The key in [`KEY_SECRET`], if that has one.
    pub fn in_secret(secret: &Secret) -> Option<Self> {
        let bytes = &secret.data.as_ref()?.get(KEY_FIELD)?.0;
        (!bytes.is_empty()).then(|| Self(bytes.clone()))
    }

    /// A new [`KEY_SECRET`].
    pub fn new_secret(random: &[u8; 32]) -> Secret {
        let labels = Some([(KEY_LABEL.to_owned(), "true".to_owned())].into());
        let metadata =
            ObjectMeta { name: Some(KEY_SECRET.to_owned()), labels, ..ObjectMeta::default() };
        let data = [(KEY_FIELD.to_owned(), ByteString(random.into()))];
        Secret { metadata, data: Some(data.into()), ..Secret::default() }
    }
}

/// The lifetime of a marked object. It is stored and signed as JSON, so a new field must be left out
/// while it has its default.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Life {
    /// When the object is deleted, if it is.
    pub deadline: Option<Time>,
    /// When it first got a lifetime. `maxLifetime` counts from here.
    pub since: Time,
    /// When its mark was last set. A TTL counts from here.
    pub marked_at: Time,
    /// How often its deadline has moved later.
    pub extensions: u64,
    /// The value of the mark that this goes with.
    pub(super) mark: Option<String>,
    /// Whether a policy stamped that mark.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) is_default: bool,
    /// The deadline that a request granted, which no change of the mark takes back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) granted: Option<Time>,
    /// The latest deadline that it had before one was brought forward.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) latest: Option<Time>,
    /// The object's UID. One that is being created has none yet, and goes by its name or `generateName`.
    pub(super) subject: String,
    pub(super) signature: String,
}

impl Life {
    /// Whether its deadline comes from a request, which leaves no time here.
    pub(crate) fn has_request(&self) -> bool {
        self.granted.is_some()
    }

    pub(super) fn timeline(&self) -> Timeline {
        Timeline {
            base: self.deadline.map_or(Base::Never, Base::At),
            started_at: Some(self.marked_at),
            extended_until: None,
            shutdown_time: None,
            after_finished: None,
            round_end: None,
            stopped_at: None,
            has_failed: false,
            errors: Vec::new(),
        }
    }

    /// The value of the annotation for an object of `kind` in `namespace`.
    pub(super) fn signed(self, kind: &str, namespace: &str, key: &SigningKey) -> String {
        json!(Self { signature: self.signature_by(kind, namespace, key), ..self }).to_string()
    }

    pub(super) fn signature_by(&self, kind: &str, namespace: &str, key: &SigningKey) -> String {
        let unsigned = Self { signature: String::new(), ..self.clone() };
        // Not through a `Value`, whose order of keys depends on the features of a build.
        let message = serde_json::to_vec(&(kind, namespace, unsigned)).unwrap_or_default();
        format!("{:.32x}", mac(&key.0, &message))
    }
}
