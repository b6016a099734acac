//! The `oidc` auth-provider: an ID token in the kubeconfig, and a refresh token to get the next.
//!
//! An issuer may take each refresh token only once, so the new one is written back to the file.
//! kube's own refresh keeps it in memory only, and ignores `idp-certificate-authority`.

use std::collections::HashMap;
use std::error::Error as StdError;
use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use chrono::{DateTime, TimeDelta, Utc};
use http::header::CONTENT_TYPE;
use kimo_client::Error;
use reqwest::{Certificate, RequestBuilder};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tower::BoxError;
use url::{Url, form_urlencoded};

use super::credential::Credential;
use super::files::{self, UserEntry};
use super::target::is_loopback;
use crate::failure::Failure;

const ID_TOKEN: &str = "id-token";
const REFRESH_TOKEN: &str = "refresh-token";
/// A token is refreshed this long before it expires, as in kubectl.
const MARGIN: TimeDelta = TimeDelta::seconds(10);
const ISSUER_TIMEOUT: Duration = Duration::from_secs(30);

/// The `config` of an auth-provider.
type Settings = HashMap<String, String>;

#[derive(Deserialize)]
struct Claims {
    exp: f64,
}

#[derive(Deserialize)]
struct Discovery {
    token_endpoint: String,
}

#[derive(Deserialize)]
struct Tokens {
    id_token: Option<String>,
    refresh_token: Option<String>,
}

#[derive(Deserialize)]
struct Refusal {
    error: String,
}

/// The ID token in `known` while it is valid, else the one in the file now, else a new one.
pub(super) fn credential(
    known: &Settings,
    entry: &UserEntry,
    may_refresh: bool,
) -> Result<Credential, Failure> {
    if let Some(token) = unexpired_token(known) {
        return bearer(token);
    }
    let (path, settings) = entry.provider_settings()?;
    if let Some(token) = unexpired_token(&settings) {
        return bearer(token);
    }
    if !may_refresh || !settings.contains_key(REFRESH_TOKEN) {
        return Err(failure("there is no valid id-token, and no refresh-token to use"));
    }
    // This comes first, so that no refresh token is spent unless its successor can be saved.
    let file = files::Editor::open(path)?;
    // Another command may have refreshed the token while this one waited for the file.
    let (_, settings) = entry.provider_settings()?;
    if let Some(token) = unexpired_token(&settings) {
        return bearer(token);
    }
    let tokens = refresh(&settings).map_err(|error| {
        let first: &dyn StdError = &*error;
        let root = std::iter::successors(Some(first), |error| (*error).source()).last();
        failure(&root.unwrap_or(first).to_string())
    })?;
    let fresh: Settings = [(ID_TOKEN, tokens.id_token), (REFRESH_TOKEN, tokens.refresh_token)]
        .into_iter()
        .filter_map(|(key, token)| Some((key.to_owned(), token.filter(|it| !it.is_empty())?)))
        .collect();
    // A new refresh token is saved even if no ID token came with it.
    file.update_provider(&entry.name, &fresh)?;
    bearer(fresh.get(ID_TOKEN).ok_or_else(|| failure("the issuer's reply has no id_token"))?)
}

fn bearer(token: &str) -> Result<Credential, Failure> {
    Ok(Credential::bearer(token, refresh_time(token))?)
}

/// A token whose expiry cannot be read is left for the API server to judge.
fn unexpired_token(settings: &Settings) -> Option<&String> {
    settings.get(ID_TOKEN).filter(|token| refresh_time(token).is_none_or(|due| Utc::now() < due))
}

fn refresh_time(token: &str) -> Option<DateTime<Utc>> {
    let payload = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?;
    let Claims { exp } = serde_json::from_slice(&payload).ok()?;
    let since_epoch = TimeDelta::from_std(Duration::try_from_secs_f64(exp).ok()?).ok()?;
    DateTime::UNIX_EPOCH.checked_add_signed(since_epoch - MARGIN)
}

/// Uses a runtime of its own, so that it goes on while the command's runtime is shutting down.
fn refresh(settings: &Settings) -> Result<Tokens, BoxError> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(ask_issuer(settings))
}

async fn ask_issuer(settings: &Settings) -> Result<Tokens, BoxError> {
    let required = |key: &str| {
        settings.get(key).map(|value| value.trim()).ok_or(format!("the auth-provider has no {key}"))
    };
    let issuer = required("idp-issuer-url")?.trim_end_matches('/');
    let (id, refresh_token) = (required("client-id")?, required(REFRESH_TOKEN)?);
    let secret = settings.get("client-secret").map(String::as_str);
    let discovery = Url::parse(&format!("{issuer}/.well-known/openid-configuration"))?;
    let http = http_client(settings, &discovery)?;
    let Discovery { token_endpoint } = fetch(http.get(discovery)).await?;

    let request = |client: &[(&str, &str)]| {
        let form = form_urlencoded::Serializer::new(String::new())
            .extend_pairs([("grant_type", "refresh_token"), ("refresh_token", refresh_token)])
            .extend_pairs(client)
            .finish();
        let request = http.post(&token_endpoint).body(form);
        request.header(CONTENT_TYPE, "application/x-www-form-urlencoded")
    };
    // Issuers differ in where they want the client's name and secret. Like kubectl, try the
    // Authorization header first, and then the form.
    let escape = |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
    if let Ok(tokens) = fetch(request(&[]).basic_auth(escape(id), secret.map(escape))).await {
        return Ok(tokens);
    }
    let mut client = vec![("client_id", id)];
    client.extend(secret.map(|secret| ("client_secret", secret)));
    fetch(request(&client)).await
}

fn http_client(settings: &Settings, issuer: &Url) -> Result<reqwest::Client, BoxError> {
    let mut builder = reqwest::Client::builder().timeout(ISSUER_TIMEOUT);
    if issuer.host_str().is_some_and(is_loopback) {
        builder = builder.no_proxy();
    }
    let authority = files::data_or_file(
        "idp-certificate-authority",
        settings.get("idp-certificate-authority-data").map(String::as_str),
        settings.get("idp-certificate-authority").map(String::as_str),
    );
    if let Some(pem) = authority? {
        builder = builder.tls_certs_only(Certificate::from_pem_bundle(&pem)?);
    }
    Ok(builder.build()?)
}

/// An error quotes only OAuth's error code, since the rest of a reply may hold tokens.
async fn fetch<T: DeserializeOwned>(request: RequestBuilder) -> Result<T, BoxError> {
    let reply = request.send().await?;
    let (status, body) = (reply.status(), reply.bytes().await?);
    if let Ok(Refusal { error }) = serde_json::from_slice(&body)
        && !error.is_empty()
    {
        return Err(format!("the issuer answered {status}: {error:?}").into());
    }
    if !status.is_success() {
        return Err(format!("the issuer answered {status}").into());
    }
    serde_json::from_slice(&body).map_err(|_| "the issuer's reply is not valid OIDC".into())
}

fn failure(cause: &str) -> Failure {
    Error::Unauthenticated(format!("cannot refresh the OIDC token: {cause}")).into()
}
