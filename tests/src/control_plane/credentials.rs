//! The keys, certificates and token of one control plane.

use std::fs::File;
use std::io::Read;
use std::path::PathBuf;

use anyhow::Result;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use crate::state::StateFolder;

pub(crate) struct Credentials {
    pub(crate) ca_pem: String,
    pub(super) ca_file: PathBuf,
    /// A certificate for loopback, which any server of the cluster may present.
    pub(crate) tls_cert: PathBuf,
    pub(crate) tls_key: PathBuf,
    pub(super) signing_key: PathBuf,
    pub(super) verifying_key: PathBuf,
    pub(super) admin_token: String,
    /// Admission tells Kubernetes' own controllers from people by their user name.
    pub(super) manager_token: String,
    pub(super) token_file: PathBuf,
}

impl Credentials {
    pub(super) fn create(state: &StateFolder) -> Result<Self> {
        let mut ca = CertificateParams::default();
        ca.distinguished_name.push(DnType::CommonName, "KIMO local cluster");
        ca.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let ca = CertifiedIssuer::self_signed(ca, KeyPair::generate()?)?;
        // With this, a test signs client certificates that the API server accepts.
        state.write("ca.key", ca.key().serialize_pem())?;

        let tls_key = KeyPair::generate()?;
        let mut leaf = CertificateParams::new(["127.0.0.1".to_owned(), "localhost".to_owned()])?;
        leaf.distinguished_name.push(DnType::CommonName, "localhost");
        let leaf = leaf.signed_by(&tls_key, &ca)?;

        let accounts = KeyPair::generate()?;
        let (admin_token, manager_token) = (random_token()?, random_token()?);
        let tokens = format!(
            "{admin_token},admin,admin,system:masters\n\
             {manager_token},system:kube-controller-manager,manager,system:masters\n"
        );
        Ok(Self {
            ca_pem: ca.pem(),
            ca_file: state.write("ca.crt", ca.pem())?,
            tls_cert: state.write("tls.crt", leaf.pem())?,
            tls_key: state.write("tls.key", tls_key.serialize_pem())?,
            signing_key: state.write("accounts.key", accounts.serialize_pem())?,
            verifying_key: state.write("accounts.pub", accounts.public_key_pem())?,
            admin_token,
            manager_token,
            token_file: state.write("tokens.csv", tokens)?,
        })
    }
}

fn random_token() -> Result<String> {
    let mut bytes = [0; 16];
    File::open("/dev/urandom")?.read_exact(&mut bytes)?;
    Ok(format!("{:032x}", u128::from_ne_bytes(bytes)))
}
