//! Where events go, and how they are signed.

use std::fmt;

use base64::Engine;
use base64::engine::DecodePaddingMode;
use base64::engine::general_purpose::{GeneralPurpose, GeneralPurposeConfig, STANDARD};
use kimo_core::time::Time;
use kimo_core::{Code, Denial, FieldError, mac};
use url::Url;

const MAX_URL_BYTES: usize = 2048;
const MAX_SECRET_BYTES: usize = 1024;
/// How Standard Webhooks marks a secret that is a key in base64.
const KEY_PREFIX: &[u8] = b"whsec_";
const LENIENT_BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

/// A backend's address and the secret that it shares with KIMO.
///
/// A URL can hold a password or a token, so no message and no `Debug` output repeats either.
#[derive(Clone, PartialEq, Eq)]
pub struct Receiver {
    url: Url,
    secret: Vec<u8>,
    /// For the Standard Webhooks signatures.
    keys: Vec<Vec<u8>>,
}

impl Receiver {
    /// A Secret in KIMO's namespace is a receiver when this label is `true`.
    pub const LABEL: &str = "kimo.io/receiver";
    /// The Secret's key for the address.
    pub const URL_KEY: &str = "url";
    /// The Secret's key for what events are signed with.
    pub const SECRET_KEY: &str = "secret";

    /// Checks a receiver's `url` and `secret`.
    pub fn new(url: &[u8], secret: &[u8]) -> Result<Self, Denial> {
        let error = |field, problem: String| FieldError::new(Code::InvalidRequest, field, problem);
        let url = read_url(url).map_err(|problem| error(Self::URL_KEY, problem));
        let keys = read_keys(secret).map_err(|problem| error(Self::SECRET_KEY, problem));
        let errors = [url.as_ref().err(), keys.as_ref().err()].into_iter().flatten();
        Denial::unless_empty(errors.cloned().collect())?;
        Ok(Self { url: url?, secret: secret.to_vec(), keys: keys? })
    }

    /// Where its events go.
    pub(crate) fn url(&self) -> &str {
        self.url.as_str()
    }

    /// The headers that identify and sign one try to deliver the event with this `id`.
    pub(crate) fn headers(&self, id: &str, body: &[u8], now: Time) -> Vec<(&'static str, String)> {
        let timestamp = now.timestamp().to_string();
        let signed = [id.as_bytes(), timestamp.as_bytes(), body].join(&b'.');
        let signatures: Vec<_> = self
            .keys
            .iter()
            .map(|key| format!("v1,{}", STANDARD.encode(mac(key, &signed))))
            .collect();
        vec![
            ("webhook-id", id.to_owned()),
            ("webhook-timestamp", timestamp),
            ("webhook-signature", signatures.join(" ")),
            ("x-kimo-signature", format!("{:x}", mac(&self.secret, body))),
        ]
    }
}

impl fmt::Debug for Receiver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Receiver").finish_non_exhaustive()
    }
}

fn read_url(url: &[u8]) -> Result<Url, String> {
    const EXAMPLE: &str = "write it like \"https://scores.example.org/kimo\"";
    // A value that came from a file or from `echo` ends in a newline.
    let text = str::from_utf8(url.trim_ascii()).map_err(|_| format!("is not text; {EXAMPLE}"))?;
    match Url::parse(text) {
        _ if text.is_empty() => Err(format!("is missing; {EXAMPLE}")),
        _ if text.len() > MAX_URL_BYTES => Err(format!("is over {MAX_URL_BYTES} bytes long")),
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
        Ok(_) => Err(format!("starts with neither http:// nor https://; {EXAMPLE}")),
        Err(error) => Err(format!("is not a URL ({error}); {EXAMPLE}")),
    }
}

/// Without the prefix, libraries decode a secret as base64 unless they are told that it is raw.
/// One that reads both ways is therefore signed with both keys, which the standard allows.
fn read_keys(secret: &[u8]) -> Result<Vec<Vec<u8>>, String> {
    const EXAMPLE: &str = "make one with: echo \"whsec_$(openssl rand -base64 32)\"";
    let decode = |text| LENIENT_BASE64.decode(text).ok().filter(|key| !key.is_empty());
    match secret.trim_ascii() {
        [] => Err(format!("is missing; {EXAMPLE}")),
        _ if secret.len() > MAX_SECRET_BYTES => {
            Err(format!("is over {MAX_SECRET_BYTES} bytes long"))
        }
        text => match text.strip_prefix(KEY_PREFIX) {
            Some(key) => decode(key)
                .map(|key| vec![key])
                .ok_or_else(|| format!("has no base64 after \"whsec_\"; {EXAMPLE}")),
            None => Ok(decode(text).into_iter().chain([secret.to_vec()]).collect()),
        },
    }
}
