//! A certificate chain and the key that goes with it.

use std::ops::RangeInclusive;
use std::sync::Arc;

use anyhow::{Context, Result};
use kimo_core::certificate;
use kimo_core::time::Time;
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;

#[derive(Clone, Debug)]
pub(super) struct Pair {
    pub(super) certified: Arc<CertifiedKey>,
    pub(super) validity: RangeInclusive<Time>,
}

impl Pair {
    /// The PEM parser's errors quote their input, which may be a key, so none is passed on.
    pub(super) fn from_pem(chain: &[u8], key: &[u8]) -> Result<Self> {
        let chain: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(chain).collect();
        let chain = chain.ok().context("the certificate is not complete PEM")?;
        let validity = chain.first().and_then(|leaf| certificate::validity(leaf));
        let validity = validity.context("found no certificate")?;
        let key = PrivateKeyDer::from_pem_slice(key).ok().context("found no private key")?;
        let certified = CertifiedKey::from_der(chain, key, &aws_lc_rs::default_provider())
            .context("the key does not go with the certificate")?;
        Ok(Self { certified: Arc::new(certified), validity })
    }
}
