//! HMAC-SHA256.

use hmac::digest::Output;
use hmac::{Hmac, Mac};
use sha2::Sha256;

/// The HMAC-SHA256 of `message`.
pub fn mac(key: &[u8], message: &[u8]) -> Output<Sha256> {
    // HMAC takes a key of any length, so there is no error to fall back from.
    let mac = Hmac::<Sha256>::new_from_slice(key);
    mac.map(|mac| mac.chain_update(message).finalize().into_bytes()).unwrap_or_default()
}
