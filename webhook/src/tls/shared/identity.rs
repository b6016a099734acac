//! A certificate, its key, and the authority that was made to sign it and nothing else.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use kimo_core::certificate;
use kimo_core::time::Time;
use pem::{EncodeConfig, LineEnding, Pem};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose,
};
use rustls::RootCertStore;
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::{ServerName, UnixTime};
use rustls::server::ParsedCertificate;

use crate::tls::pair::Pair;

/// Host names and IP addresses.
pub(super) type Names = BTreeSet<String>;

/// The certificate of a certificate authority.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Authority {
    pub(super) expiry: Time,
    der: Vec<u8>,
}

impl Authority {
    /// The certificates of a PEM bundle. What cannot be read is left out.
    pub(super) fn all_in(bundle: &[u8]) -> BTreeSet<Self> {
        let blocks = pem::parse_many(bundle).unwrap_or_default().into_iter();
        blocks.filter_map(|block| Self::from_der(block.into_contents())).collect()
    }

    pub(super) fn bundle(authorities: &BTreeSet<Self>) -> Vec<u8> {
        let config = EncodeConfig::new().set_line_ending(LineEnding::LF);
        let encode = |it: &Self| pem::encode_config(&Pem::new("CERTIFICATE", &*it.der), config);
        authorities.iter().map(encode).collect::<String>().into_bytes()
    }

    fn from_der(der: Vec<u8>) -> Option<Self> {
        Some(Self { expiry: *certificate::validity(&der)?.end(), der })
    }
}

/// It holds a key, and so has no `Debug`.
#[derive(Clone)]
pub(super) struct Identity {
    pub(super) pair: Pair,
    pub(super) authority: Authority,
    /// The certificate, then its authority.
    pub(super) chain_pem: Vec<u8>,
    pub(super) key_pem: Vec<u8>,
}

impl Identity {
    /// The authority's key ends with this call, so nobody can ever sign a second certificate.
    pub(super) fn issue(names: &Names, validity: &RangeInclusive<Time>) -> Result<Self> {
        let x509_time = |time| anyhow::Ok(rcgen::date_time_ymd(1970, 1, 1) + since_epoch(time)?);
        let params = |subject: &str, names: Vec<String>| {
            let mut params = CertificateParams::new(names)?;
            params.distinguished_name.push(DnType::CommonName, subject);
            params.not_before = x509_time(*validity.start())?;
            params.not_after = x509_time(*validity.end())?;
            anyhow::Ok(params)
        };

        let mut authority = params("kimo-webhook authority", Vec::new())?;
        authority.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        authority.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;

        let mut leaf = params("kimo-webhook", names.iter().cloned().collect())?;
        leaf.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        leaf.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        leaf.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate()?;
        let chain = leaf.signed_by(&key, &authority)?.pem() + &authority.pem();

        let identity = Self::from_pem(chain.as_bytes(), key.serialize_pem().as_bytes())?;
        // Storing it would only lead to issuing another, without end.
        ensure!(identity.covers(names), "cannot issue a certificate for {names:?}");
        Ok(identity)
    }

    pub(super) fn from_pem(chain: &[u8], key: &[u8]) -> Result<Self> {
        let pair = Pair::from_pem(chain, key)?;
        let [leaf, authority] = pair.certified.cert.as_slice() else {
            bail!("the chain is not a certificate and its authority");
        };
        let mut roots = RootCertStore::empty();
        roots.add(authority.clone())?;
        verify_server_cert_signed_by_trust_anchor(
            &ParsedCertificate::try_from(leaf)?,
            &roots,
            &[],
            UnixTime::since_unix_epoch(since_epoch(*pair.validity.start())?),
            aws_lc_rs::default_provider().signature_verification_algorithms.all,
        )?;
        let authority = Authority::from_der(authority.to_vec()).context("found no authority")?;
        Ok(Self { pair, authority, chain_pem: chain.to_vec(), key_pem: key.to_vec() })
    }

    /// Whether a client that trusts the authority accepts it now, under each of the names.
    pub(super) fn is_usable(&self, names: &Names, now: Time) -> bool {
        self.pair.validity.contains(&now) && self.covers(names)
    }

    fn covers(&self, names: &Names) -> bool {
        let leaf = self.pair.certified.end_entity_cert().and_then(ParsedCertificate::try_from);
        let Ok(leaf) = leaf else { return false };
        let mut names = names.iter().map(|name| ServerName::try_from(name.as_str()));
        names.all(|name| name.is_ok_and(|name| verify_server_name(&leaf, &name).is_ok()))
    }
}

fn since_epoch(time: Time) -> Result<Duration> {
    Ok(Duration::from_secs(time.timestamp().try_into()?))
}
