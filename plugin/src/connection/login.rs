//! Logging in once for a command, and again when the credential expires.

use std::sync::Arc;

use chrono::{DateTime, TimeDelta, Utc};
use http::header::AUTHORIZATION;
use http::{HeaderValue, Request, Response, StatusCode};
use kimo_client::{Client, Error};
use kube::Config;
use kube::client::Body;
use tokio::sync::Mutex;
use tokio::task::spawn_blocking;
use tower::BoxError;

use super::connector;
use super::credential::Source;
use super::files::UserEntry;
use super::target::without_credentials;
use crate::failure::Failure;

/// How long a credential is kept if it is refused or arrives expired, so that a bad one does not
/// cause a login for every request.
const LOGIN_PAUSE: TimeDelta = TimeDelta::seconds(10);

struct Login {
    /// Holds no credentials, so that kube runs no plugin itself.
    config: Config,
    source: Source,
}

/// One credential, and the connections that were opened with its certificate.
#[derive(Clone)]
struct Session {
    kube: kube::Client,
    authorization: Option<HeaderValue>,
    started_at: DateTime<Utc>,
    expires_at: Option<DateTime<Utc>>,
}

/// Logs in now, where no request's time limit can cut a prompt short.
pub(super) async fn client(
    mut config: Config,
    entry: UserEntry,
    is_completion: bool,
) -> Result<Client, Failure> {
    if config.auth_info.auth_provider.as_ref().is_some_and(|provider| provider.name != "oidc") {
        // kubectl has dropped the other providers. kube still knows `gcp`, and refuses the rest.
        return Ok(Client::new(config)?);
    }
    let server = config.cluster_url.to_string().trim_end_matches('/').to_owned();
    let namespace = config.default_namespace.clone();
    let source = Source { user: config.auth_info.clone(), entry, is_completion };
    config.auth_info = without_credentials(config.auth_info);
    let login = Arc::new(Login { config, source });

    let first = Arc::clone(&login);
    let session = Arc::new(Mutex::new(off_thread(move || first.start_session()).await?));
    let service =
        tower::service_fn(move |request| send(Arc::clone(&login), Arc::clone(&session), request));
    Ok(Client::over(kube::Client::new(service, namespace), server))
}

async fn send(
    login: Arc<Login>,
    shared: Arc<Mutex<Session>>,
    mut request: Request<Body>,
) -> Result<Response<Body>, BoxError> {
    let session = current(login, &shared).await.map_err(|failure| match failure {
        Failure::Operation(error) => error,
        Failure::Kubeconfig(cause) => Error::Unauthenticated(cause),
        other => Error::Unauthenticated(other.to_string()),
    })?;
    if let Some(header) = session.authorization {
        request.headers_mut().insert(AUTHORIZATION, header);
    }
    let reply = session.kube.send(request).await?;
    if reply.status() == StatusCode::UNAUTHORIZED {
        // The credential was revoked, or has expired without having said when it would.
        let mut latest = shared.lock().await;
        if latest.started_at == session.started_at {
            latest.expires_at = Some(session.started_at + LOGIN_PAUSE);
        }
    }
    Ok(reply)
}

/// The session, renewed if it has expired. Other requests wait for that renewal.
async fn current(login: Arc<Login>, shared: &Arc<Mutex<Session>>) -> Result<Session, Failure> {
    let mut session = Arc::clone(shared).lock_owned().await;
    if session.expires_at.is_none_or(|expiry| Utc::now() < expiry) {
        return Ok(session.clone());
    }
    // The thread takes the lock along, so its result is kept even if this request times out.
    off_thread(move || {
        match login.start_session() {
            Ok(renewed) => *session = renewed,
            // As in kubectl, the last token stays in use while its file cannot be read.
            Err(_) if login.source.user.token_file.is_some() => {}
            Err(failure) => return Err(failure),
        }
        Ok(session.clone())
    })
    .await
}

async fn off_thread(
    log_in: impl FnOnce() -> Result<Session, Failure> + Send + 'static,
) -> Result<Session, Failure> {
    spawn_blocking(log_in).await.map_err(|error| Error::Unauthenticated(error.to_string()))?
}

impl Login {
    fn start_session(&self) -> Result<Session, Failure> {
        let credential = self.source.fetch()?;
        let kube = connector::client(&self.config, credential.certificate.as_ref())
            .map_err(|error| Failure::Kubeconfig(error.to_string()))?;
        let now = Utc::now();
        let expires_at =
            credential.expires_at.map(|at| if at > now { at } else { now + LOGIN_PAUSE });
        Ok(Session { kube, authorization: credential.authorization, started_at: now, expires_at })
    }
}
