//! What proves who the user is, and where it comes from.

use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};
use chrono::{DateTime, TimeDelta, Utc};
use http::HeaderValue;
use kimo_client::Error;
use kube::config::AuthInfo;
use secrecy::ExposeSecret;

use super::files::{self, UserEntry};
use super::{exec, oidc};
use crate::failure::Failure;

/// How often a `tokenFile` is read again, as in kubectl. A pod's token is replaced in place.
const TOKEN_FILE_INTERVAL: TimeDelta = TimeDelta::minutes(1);

#[derive(Default)]
pub(super) struct Credential {
    pub(super) authorization: Option<HeaderValue>,
    pub(super) certificate: Option<ClientCertificate>,
    pub(super) expires_at: Option<DateTime<Utc>>,
}

/// A certificate chain and its private key, both in PEM.
pub(super) struct ClientCertificate {
    pub(super) chain: Vec<u8>,
    pub(super) key: Vec<u8>,
}

/// The kubeconfig's user, whose fields say how to get a credential.
pub(super) struct Source {
    pub(super) user: AuthInfo,
    pub(super) entry: UserEntry,
    /// Whether this is for shell completion, which must not prompt or print, and may be cut short.
    pub(super) is_completion: bool,
}

impl Source {
    /// Gets a credential, with kubectl's order of preference. This may block for a whole login.
    pub(super) fn fetch(&self) -> Result<Credential, Failure> {
        let user = &self.user;
        let certificate = self.certificate()?;
        let credential = if let Some(path) = &user.token_file {
            self.read_token_file(path)?
        } else if let Some(token) = &user.token {
            Credential::bearer(token.expose_secret(), None)?
        } else if let Some(name) = &user.username {
            let password = user.password.as_ref().map_or("", ExposeSecret::expose_secret);
            let pair = BASE64_STANDARD.encode(format!("{name}:{password}"));
            Credential::with_header(&format!("Basic {pair}"), None)?
        } else if let Some(provider) = &user.auth_provider {
            // A refresh that is cut short could lose the new refresh token.
            oidc::credential(&provider.config, &self.entry, !self.is_completion)?
        } else if let (Some(plugin), None) = (&user.exec, &certificate) {
            return Ok(exec::run(plugin, self.is_completion)?);
        } else {
            Credential::default()
        };
        Ok(Credential { certificate, ..credential })
    }

    /// The `token` beside a `tokenFile` counts only while the file is unreadable or empty.
    fn read_token_file(&self, path: &str) -> Result<Credential, Error> {
        let expires_at = Some(Utc::now() + TOKEN_FILE_INTERVAL);
        let cause = match fs::read_to_string(path) {
            Ok(token) if token.trim().is_empty() => "it is empty".to_owned(),
            Ok(token) => return Credential::bearer(&token, expires_at),
            Err(error) => error.to_string(),
        };
        match &self.user.token {
            Some(token) => Credential::bearer(token.expose_secret(), expires_at),
            None => Err(Error::Unauthenticated(format!("cannot use tokenFile {path:?}: {cause}"))),
        }
    }

    fn certificate(&self) -> Result<Option<ClientCertificate>, Failure> {
        let user = &self.user;
        let chain = files::data_or_file(
            "client-certificate",
            user.client_certificate_data.as_deref(),
            user.client_certificate.as_deref(),
        )?;
        // kubectl ignores a key that has no certificate.
        let Some(chain) = chain else { return Ok(None) };
        let key_data = user.client_key_data.as_ref().map(ExposeSecret::expose_secret);
        match files::data_or_file("client-key", key_data, user.client_key.as_deref())? {
            Some(key) => Ok(Some(ClientCertificate { chain, key })),
            None => Err(Failure::Kubeconfig("its client-certificate has no client-key".into())),
        }
    }
}

impl Credential {
    pub(super) fn bearer(token: &str, expires_at: Option<DateTime<Utc>>) -> Result<Self, Error> {
        Self::with_header(&format!("Bearer {}", token.trim()), expires_at)
    }

    fn with_header(text: &str, expires_at: Option<DateTime<Utc>>) -> Result<Self, Error> {
        let mut header = HeaderValue::from_str(text).map_err(|_| {
            Error::Unauthenticated("the token has a line break or another control character".into())
        })?;
        header.set_sensitive(true);
        Ok(Self { authorization: Some(header), certificate: None, expires_at })
    }
}
