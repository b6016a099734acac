//! A scoring backend's end of KIMO's events: a real HTTP server that keeps what it is sent.

use std::net::TcpListener;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use axum::Router;
use axum::body::Bytes;
use axum::extract::State;
use chrono::Utc;
use futures::FutureExt;
use futures::future::BoxFuture;
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, Uri};
use k8s_openapi::api::core::v1::Secret;
use kimo_core::time::Time;
use kube::api::{DeleteParams, Patch, PatchParams};
use kube::{Api, Client};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::{oneshot, watch};

use crate::cluster::SYSTEM_NAMESPACE;
use crate::poll;
use crate::port::Port;

/// Long enough for a sender to come out of its longest pause, on a busy machine.
const WAIT_LIMIT: Duration = Duration::from_mins(3);

type Responder = Arc<dyn Fn(Request) -> BoxFuture<'static, Answer> + Send + Sync>;

/// Listens on loopback, at any path, and answers 204 until it is told otherwise.
pub struct Receiver {
    server: Mutex<Option<Server>>,
    shared: Arc<Shared>,
    port: Port,
}

struct Shared {
    record: watch::Sender<Vec<Request>>,
    responder: Mutex<Responder>,
}

/// One request, as it arrived.
#[derive(Clone, Debug)]
pub struct Request {
    /// Its method.
    pub method: Method,
    /// Its path and query.
    pub uri: Uri,
    /// Its headers.
    pub headers: HeaderMap,
    /// Its body, byte for byte.
    pub body: Bytes,
    /// When the last of it arrived.
    pub arrived: Time,
    /// What it was answered with, once it has been.
    pub status: Option<StatusCode>,
}

impl Request {
    /// The body as JSON, or null if it is none.
    pub fn event(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    /// The value of a header, if it is there and is text.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// Whether it was answered with a success.
    pub fn is_accepted(&self) -> bool {
        self.status.is_some_and(|status| status.is_success())
    }
}

/// A reply with no body.
#[derive(Clone, Debug)]
pub struct Answer(StatusCode, HeaderMap);

impl Answer {
    /// A reply with this status and no headers.
    pub fn new(status: StatusCode) -> Self {
        Self(status, HeaderMap::new())
    }

    /// Adds a header, such as `Retry-After` or `Location`.
    pub fn header(mut self, name: HeaderName, value: HeaderValue) -> Self {
        self.1.append(name, value);
        self
    }
}

impl Receiver {
    /// Starts a receiver on a port of its own.
    pub async fn start() -> Result<Self> {
        let accept: Responder = Arc::new(|_| async { Answer::new(StatusCode::NO_CONTENT) }.boxed());
        let shared = Shared { record: watch::Sender::default(), responder: Mutex::new(accept) };
        let receiver =
            Self { server: Mutex::default(), shared: Arc::new(shared), port: Port::claim()? };
        receiver.bring_up().await?;
        Ok(receiver)
    }

    /// Where it listens.
    pub fn url(&self) -> String {
        format!("http://{}/events", self.port)
    }

    /// Creates or updates the Secret `name` that makes the controller send events here.
    pub async fn register(&self, client: &Client, name: &str, secret: &str) -> Result<()> {
        let object = json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": name, "labels": {"kimo.io/receiver": "true"}},
            "stringData": {"url": self.url(), "secret": secret},
        });
        let params = PatchParams::apply("kimo-tests").force();
        secrets(client).patch(name, &params, &Patch::Apply(object)).await?;
        Ok(())
    }

    /// Deletes the Secret `name`.
    pub async fn unregister(&self, client: &Client, name: &str) -> Result<()> {
        secrets(client).delete(name, &DeleteParams::default()).await?;
        Ok(())
    }

    /// Has `responder` answer from now on. With `|_| std::future::pending()`, requests hang.
    pub fn respond_with<F>(&self, responder: impl Fn(Request) -> F + Send + Sync + 'static)
    where
        F: Future<Output = Answer> + Send + 'static,
    {
        *self.shared.responder.lock() = Arc::new(move |request| responder(request).boxed());
    }

    /// Gives every request the same answer from now on.
    pub fn answer(&self, answer: Answer) {
        self.respond_with(move |_| std::future::ready(answer.clone()));
    }

    /// Every request so far, in the order of arrival.
    pub fn requests(&self) -> Vec<Request> {
        self.shared.record.borrow().clone()
    }

    /// The record of requests, for following it with no time limit.
    pub fn follow(&self) -> watch::Receiver<Vec<Request>> {
        self.shared.record.subscribe()
    }

    /// Waits until `holds` is true of the requests so far, and returns them.
    pub async fn wait_until(
        &self,
        mut holds: impl FnMut(&[Request]) -> bool,
    ) -> Result<Vec<Request>> {
        let mut record = self.follow();
        let outcome = tokio::time::timeout(WAIT_LIMIT, record.wait_for(|all| holds(all))).await;
        let all = outcome.map_err(|_| {
            let all = self.requests();
            anyhow!("waited {WAIT_LIMIT:?}; of {} requests the last is {:?}", all.len(), all.last())
        })??;
        Ok(all.clone())
    }

    /// Breaks off every connection, and refuses new ones. The record and the port are kept.
    pub fn take_down(&self) {
        self.server.lock().take();
    }

    /// Listens again, on the same port.
    pub async fn bring_up(&self) -> Result<()> {
        ensure!(self.server.lock().is_none(), "the receiver is already up");
        // A child process that another thread is starting holds the last listener for a moment.
        poll::until("the receiver's port", || async {
            let listener = TcpListener::bind(self.port.address())?;
            *self.server.lock() = Some(Server::start(listener, Arc::clone(&self.shared))?);
            Ok(())
        })
        .await
    }
}

fn secrets(client: &Client) -> Api<Secret> {
    Api::namespaced(client.clone(), SYSTEM_NAMESPACE)
}

/// Has a runtime to itself, whose end takes open connections with it, as a crash would.
struct Server(Option<(oneshot::Sender<()>, JoinHandle<()>)>);

impl Server {
    fn start(listener: TcpListener, shared: Arc<Shared>) -> Result<Self> {
        listener.set_nonblocking(true)?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let listener = {
            let _context = runtime.enter();
            tokio::net::TcpListener::from_std(listener)?
        };
        let routes = Router::new().fallback(receive).with_state(shared);
        runtime.spawn(axum::serve(listener, routes).into_future());
        let (stop, stopped) = oneshot::channel();
        let thread = thread::Builder::new()
            .spawn(move || drop(runtime.block_on(stopped)))
            .context("cannot start the receiver's thread")?;
        Ok(Self(Some((stop, thread))))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}

async fn receive(
    State(shared): State<Arc<Shared>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> (StatusCode, HeaderMap) {
    let request = Request { method, uri, headers, body, arrived: Utc::now(), status: None };
    // Chosen first, so that whoever sees the request in the record can no longer change its answer.
    let responder = Arc::clone(&shared.responder.lock());
    let mut index = 0;
    shared.record.send_modify(|all| {
        index = all.len();
        all.push(request.clone());
    });
    let Answer(status, headers) = responder(request).await;
    shared.record.send_modify(|all| all[index].status = Some(status));
    (status, headers)
}

#[cfg(test)]
mod tests {
    use http::header::RETRY_AFTER;

    use super::*;

    #[tokio::test]
    async fn it_records_answers_hangs_goes_down_and_comes_back() {
        let receiver = Receiver::start().await.unwrap();
        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        let post = |body| client.post(receiver.url()).header("webhook-id", body).body(body).send();

        assert_eq!(post("1").await.unwrap().status(), 204);
        receiver.answer(Answer::new(StatusCode::TOO_MANY_REQUESTS).header(RETRY_AFTER, 3.into()));
        assert_eq!(post("2").await.unwrap().headers()[RETRY_AFTER], "3");

        receiver.respond_with(|_| std::future::pending());
        let hanging = tokio::spawn(post("3"));
        receiver.wait_until(|all| all.len() == 3).await.unwrap();
        receiver.take_down();
        assert!(hanging.await.unwrap().is_err());
        assert!(post("4").await.is_err());

        receiver.answer(Answer::new(StatusCode::OK));
        receiver.bring_up().await.unwrap();
        assert_eq!(post("5").await.unwrap().status(), 200);

        let all = receiver.requests();
        let seen: Vec<_> =
            all.iter().map(|r| json!([r.event(), r.status.map(u16::from)])).collect();
        assert_eq!(json!(seen), json!([[1, 204], [2, 429], [3, null], [5, 200]]));
        assert_eq!(all[3].header("webhook-id"), Some("5"));
    }
}
