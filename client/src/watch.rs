//! Following instances as they change, through lost connections and expired versions.

use std::error::Error as StdError;
use std::pin::Pin;
use std::time::Duration;

use futures::{AsyncBufReadExt, Stream, StreamExt, stream};
use http::StatusCode;
use kimo_core::ChallengeInstance;
use kube::api::{ListParams, WatchParams};
use kube::core::{ListMeta, Status};
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;
use tokio::time::{Instant, sleep_until, timeout};

use crate::{Client, Error, Filter, Listing, Reply, address, brief, listing};

/// The API server ends each watch after this long, so a longer silence is a dead connection.
const WATCH_SECONDS: u32 = 20;
const SILENCE_TIMEOUT: Duration = Duration::from_secs(WATCH_SECONDS as u64 + 10);
/// The least time between two attempts.
const PAUSE: Duration = Duration::from_secs(1);

/// What a watch has to tell. Instances come without `metadata.managedFields`.
#[derive(Clone, Debug, PartialEq)]
pub enum WatchEvent {
    /// All instances, which replace those known so far. It comes first, and after each loss.
    Listed(Reply<Listing<ChallengeInstance>>),
    /// An instance is new or has changed.
    Changed(Box<ChallengeInstance>),
    /// An instance is gone, or no longer matches the filter.
    Deleted(Box<ChallengeInstance>),
    /// Changes go unseen until the next [`WatchEvent::Listed`].
    Lost(Error),
}

#[derive(Deserialize)]
struct RawEvent {
    r#type: String,
    object: Box<RawValue>,
}

/// Any object, for its `resourceVersion`.
#[derive(Deserialize)]
struct Versioned {
    metadata: ListMeta,
}

type Lines = Pin<Box<dyn Stream<Item = std::io::Result<String>> + Send>>;

struct Watch {
    client: Client,
    namespace: Option<String>,
    params: WatchParams,
    /// Where to go on from. Without one, a list is due.
    version: Option<String>,
    lines: Option<Lines>,
    next_attempt: Instant,
    /// An API server that is starting also answers 403 and 404, so these end no watch that worked.
    has_worked: bool,
}

impl Client {
    /// Follows the instances that `filter` takes, or only the one called `name`.
    ///
    /// The stream never ends. It yields an error only until a watch has been opened once, and from
    /// then on reports each failure as [`WatchEvent::Lost`] and tries again.
    pub fn watch(
        &self,
        namespace: Option<&str>,
        name: Option<&str>,
        filter: &Filter,
    ) -> Result<impl Stream<Item = Result<WatchEvent, Error>> + use<>, Error> {
        if let Some(name) = name {
            address::instance(namespace.unwrap_or_default(), name)?;
        }
        let params = WatchParams {
            label_selector: filter.selector(),
            field_selector: name.map(|name| format!("metadata.name={name}")),
            ..WatchParams::default().timeout(WATCH_SECONDS)
        };
        let watch = Watch {
            client: self.clone(),
            namespace: namespace.map(str::to_owned),
            params,
            version: None,
            lines: None,
            next_attempt: Instant::now(),
            has_worked: false,
        };
        Ok(stream::unfold(watch, |mut watch| async { Some((watch.next().await, watch)) }))
    }
}

impl Watch {
    async fn next(&mut self) -> Result<WatchEvent, Error> {
        loop {
            match self.step().await {
                Ok(None) => {}
                Ok(Some(event)) => return Ok(event),
                Err(error) => {
                    // A fresh list mends every kind of loss, an expired version included.
                    (self.version, self.lines) = (None, None);
                    return if self.has_worked { Ok(WatchEvent::Lost(error)) } else { Err(error) };
                }
            }
        }
    }

    async fn step(&mut self) -> Result<Option<WatchEvent>, Error> {
        let Some(version) = self.version.clone() else { return self.list().await.map(Some) };
        let Some(lines) = &mut self.lines else {
            self.lines = Some(self.open(&version).await?);
            self.has_worked = true;
            return Ok(None);
        };
        let next = timeout(SILENCE_TIMEOUT, lines.next()).await;
        let Some(line) = next.map_err(|error| self.broken(&error))? else {
            self.lines = None;
            self.pace().await;
            return Ok(None);
        };
        self.read(&line.map_err(|error| self.broken(&error))?)
    }

    async fn pace(&mut self) {
        sleep_until(self.next_attempt).await;
        self.next_attempt = Instant::now() + PAUSE;
    }

    async fn list(&mut self) -> Result<WatchEvent, Error> {
        self.pace().await;
        let WatchParams { label_selector, field_selector, .. } = self.params.clone();
        let params = ListParams { label_selector, field_selector, ..ListParams::default() };
        let list = self.client.list_versioned(self.namespace.as_deref(), params, brief::decode);
        let reply = list.await?.try_map(|(listing, version)| {
            self.version = Some(version);
            Ok(listing)
        });
        reply.map(WatchEvent::Listed)
    }

    async fn open(&mut self, version: &str) -> Result<Lines, Error> {
        let collection = address::collection::<ChallengeInstance>(self.namespace.as_deref())?;
        let request = self.client.kube.request_stream(collection.watch(&self.params, version)?);
        match timeout(SILENCE_TIMEOUT, request).await {
            Ok(Ok(body)) => Ok(Box::pin(body.lines())),
            Ok(Err(kube::Error::Api(status))) => Err(failure(&status)),
            Ok(Err(error)) => Err(self.broken(&error)),
            Err(error) => Err(self.broken(&error)),
        }
    }

    fn read(&mut self, line: &str) -> Result<Option<WatchEvent>, Error> {
        let RawEvent { r#type, object } = listing::decode("change", line.as_bytes())?;
        if r#type == "ERROR" {
            return Err(failure(&listing::decode("status", object.get().as_bytes())?));
        }
        let Versioned { metadata } = listing::decode("change", object.get().as_bytes())?;
        self.version = metadata.resource_version;
        if r#type == "BOOKMARK" {
            return Ok(None);
        }
        let Ok(instance) = brief::decode(&object).map(Box::new) else {
            // A list leaves it out, and says why.
            (self.version, self.lines) = (None, None);
            return Ok(None);
        };
        Ok(Some(if r#type == "DELETED" {
            WatchEvent::Deleted(instance)
        } else {
            WatchEvent::Changed(instance)
        }))
    }

    fn broken(&self, error: &(dyn StdError + 'static)) -> Error {
        let root = std::iter::successors(Some(error), |error| (*error).source()).last();
        let cause = root.unwrap_or(error).to_string();
        Error::Unreachable { server: self.client.server().to_owned(), cause }
    }
}

fn failure(status: &Status) -> Error {
    let code = StatusCode::from_u16(status.code).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    Error::from_reply(code, json!(status).to_string().as_bytes())
}
