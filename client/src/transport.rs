//! Sending a request until it has an answer.

use std::error::Error as StdError;
use std::time::Duration;

use http::Request;
use kube::client::{AuthError, Body};
use tokio::time::{Instant, sleep, timeout};

use crate::retry::{Delay, FailedAttempt, Outcome, Retries};
use crate::{Error, Reply};

/// Longer than the API server waits for a webhook, so that a hanging one is reported as such.
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(15);
/// How long an ended instance gets to give up its name to a launch.
const DELETION_TIMEOUT: Duration = Duration::from_mins(1);

/// A connection to a cluster with KIMO on it. Clones share it.
///
/// Operations retry lost replies, time-outs, 429 and 5xx for two minutes, or until the API server
/// or the webhook has been down for 20 seconds. They fail at once if the first attempt finds no
/// API server. See [`Client::within`] and [`Client::without_retries`] to give up sooner.
#[derive(Clone)]
pub struct Client {
    pub(crate) kube: kube::Client,
    pub(crate) server: String,
    pub(crate) time_limit: Duration,
    pub(crate) deletion_limit: Duration,
    may_retry: bool,
}

impl Client {
    /// How long opening a connection may take. One for [`Client::over`] should take no longer.
    pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

    /// Prepares a connection, and runs the credential plugin of `config` if it has one.
    pub fn new(mut config: kube::Config) -> Result<Self, Error> {
        // kube's own retries go on for minutes, and hide whether a write may have been stored.
        config.default_retry = false;
        config.connect_timeout = Some(Self::CONNECT_TIMEOUT);
        let server = config.cluster_url.to_string().trim_end_matches('/').to_owned();
        match kube::Client::try_from(config) {
            Ok(kube) => Ok(Self::over(kube, server)),
            Err(kube::Error::Auth(error)) => Err(Error::from_login(&error)),
            Err(error) => Err(Error::Unreachable { server, cause: error.to_string() }),
        }
    }

    /// Uses a connection to the URL `server` that exists. It must not retry by itself.
    ///
    /// If it fails with an [`Error`], as after a failed login, the operation ends with that error.
    pub fn over(kube: kube::Client, server: String) -> Self {
        Self {
            kube,
            server,
            time_limit: Duration::MAX,
            deletion_limit: DELETION_TIMEOUT,
            may_retry: true,
        }
    }

    /// Gives up on each request after `time_limit`, retries included.
    pub fn within(self, time_limit: Duration) -> Self {
        Self { time_limit, ..self }
    }

    /// Lets a launch wait this long, instead of a minute, for its predecessor to be deleted.
    pub fn awaiting_deletion_for(self, deletion_limit: Duration) -> Self {
        Self { deletion_limit, ..self }
    }

    /// Sends each request once, for a caller that wants to see a fault instead of outlasting it.
    pub fn without_retries(self) -> Self {
        Self { may_retry: false, ..self }
    }

    /// The URL of the API server.
    pub fn server(&self) -> &str {
        &self.server
    }

    /// Returns the body of the reply to `request`, which must be harmless to repeat.
    ///
    /// This is for kinds that no operation here covers. It has the same retries and errors.
    pub async fn send(&self, request: &Request<Vec<u8>>) -> Result<Reply<Vec<u8>>, Error> {
        self.send_traced(request).await.map_err(|(error, _)| error)
    }

    /// Like [`Client::send`], and a failure comes with what made earlier attempts fail.
    pub(crate) async fn send_traced(
        &self,
        request: &Request<Vec<u8>>,
    ) -> Result<Reply<Vec<u8>>, (Error, Option<Delay>)> {
        let start = Instant::now();
        let retry_timeout = if self.may_retry { self.time_limit } else { Duration::ZERO };
        let mut retries = Retries::new(request.method()).within(retry_timeout);
        loop {
            let limit = self.time_limit.saturating_sub(start.elapsed()).min(ATTEMPT_TIMEOUT);
            let failure = match self.attempt(request, limit).await {
                Ok(reply) => return Ok(reply),
                Err(failure) => failure,
            };
            match retries.pause_after(failure, start.elapsed()) {
                Ok(pause) => sleep(pause).await,
                Err(error) => return Err((error, retries.into_delay())),
            }
        }
    }

    async fn attempt(
        &self,
        request: &Request<Vec<u8>>,
        limit: Duration,
    ) -> Result<Reply<Vec<u8>>, FailedAttempt> {
        let exchange = async {
            let (head, body) = self.kube.send(request.clone().map(Body::from)).await?.into_parts();
            kube::Result::Ok((head, body.collect_bytes().await?))
        };
        match timeout(limit, exchange).await {
            Ok(Ok((head, body))) if head.status.is_success() => {
                Ok(Reply::new(body.into(), &head.headers))
            }
            Ok(Ok((head, body))) => Err(FailedAttempt::of_reply(head.status, &head.headers, &body)),
            Ok(Err(error)) => Err(self.broken(&error)),
            Err(_) => {
                Err(self.silent(Outcome::InDoubt, format!("waited {:.1}s", limit.as_secs_f32())))
            }
        }
    }

    pub(crate) fn broken(&self, error: &kube::Error) -> FailedAttempt {
        let causes = || std::iter::successors(Some(error as &dyn StdError), |e| (*e).source());
        let login_failure = causes().find_map(|cause| match cause.downcast_ref::<AuthError>() {
            Some(error) => Some(Error::from_login(error)),
            None => cause.downcast_ref::<Error>().cloned(),
        });
        if let Some(error) = login_failure {
            return FailedAttempt { error, outcome: Outcome::Final, retry_after: None };
        }
        let never_left = causes()
            .filter_map(|cause| cause.downcast_ref())
            .any(hyper_util::client::legacy::Error::is_connect);
        let outcome = if never_left { Outcome::Unsent } else { Outcome::InDoubt };
        self.silent(outcome, causes().last().unwrap_or(error).to_string())
    }

    fn silent(&self, outcome: Outcome, cause: String) -> FailedAttempt {
        let error = Error::Unreachable { server: self.server.clone(), cause };
        FailedAttempt { error, outcome, retry_after: None }
    }
}
