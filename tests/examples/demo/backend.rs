//! The part of a scoring backend: it calls the API, and prints each event as it arrives.

use std::io::ErrorKind;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};
use std::sync::Arc;

use anyhow::{Result, ensure};
use http::{Method, StatusCode};
use kimo_tests::receiver::{Receiver, Request};
use kimo_tests::{Cluster, RestApi};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::watch;

use crate::stage::{hear, prompt, say};

const USUAL_PORT: u16 = 8080;

pub(crate) struct Backend {
    api: RestApi,
    receiver: Receiver,
    ticker: Ticker,
    http: reqwest::Client,
}

impl Backend {
    pub(crate) async fn start(cluster: &Cluster) -> Result<Self> {
        let receiver = Receiver::start().await?;
        let secret = format!("{:032x}", fastrand::u128(..));
        // Not through the API, whose one receiver is left for the viewer's own backend.
        receiver.register(&cluster.control_plane().client()?, "demo-receiver", &secret).await?;
        let ticker = Ticker::default();
        tokio::spawn(ticker.clone().follow(receiver.follow()));

        let usual = if is_ipv6_taken() { None } else { cluster.start_api_on(USUAL_PORT).await? };
        let api = if let Some(api) = usual {
            api
        } else {
            let api = cluster.start_api("default").await?;
            say(&format!("Port {USUAL_PORT} is taken, so the API is at {} instead.", api.url()));
            api
        };
        let http = reqwest::Client::builder().no_proxy().pool_max_idle_per_host(0).build()?;
        Ok(Self { api, receiver, ticker, http })
    }

    /// The API's host and port, as one would type them.
    pub(crate) fn address(&self) -> String {
        let url = self.api.url();
        let address = url.trim_start_matches("http://");
        let usual = SocketAddr::from((Ipv4Addr::LOCALHOST, USUAL_PORT)).to_string();
        if address == usual { format!("localhost:{USUAL_PORT}") } else { address.to_owned() }
    }

    /// Shows and sends a request that must be answered with `status`.
    pub(crate) async fn call(
        &self,
        method: Method,
        path: &str,
        body: &str,
        status: StatusCode,
    ) -> Result<()> {
        prompt(format!("> {method} /api/v1/{path} {body}").trim_end());
        let request = self.http.request(method, format!("{}/api/v1/{path}", self.api.url()));
        let response = request.bearer_auth(RestApi::KEY).body(body.to_owned()).send().await?;
        let answered = response.status();
        let body: Value = serde_json::from_slice(&response.bytes().await?).unwrap_or_default();
        println!("{answered}{}", excerpt(&body, &["ttl", "expires_at", "code", "message"]));
        ensure!(answered == status, "expected {status}");
        Ok(())
    }

    /// Waits until the latest event about `instance` is of this type.
    pub(crate) async fn await_event(&self, instance: &str, kind: &str) -> Result<()> {
        let has_come = |all: &[Request]| {
            let latest =
                all.iter().map(Request::event).rfind(|event| event["instance"] == instance);
            latest.is_some_and(|event| event["type"] == kind)
        };
        // The event must be on the screen before whatever is done about it.
        self.ticker.catch_up(&self.receiver.wait_until(has_come).await?);
        Ok(())
    }
}

/// Prints each request once. It holds how many it has printed.
#[derive(Clone, Default)]
struct Ticker(Arc<Mutex<usize>>);

impl Ticker {
    async fn follow(self, mut record: watch::Receiver<Vec<Request>>) {
        while record.changed().await.is_ok() {
            self.catch_up(&record.borrow_and_update());
        }
    }

    fn catch_up(&self, requests: &[Request]) {
        let mut printed = self.0.lock();
        for request in requests.iter().skip(*printed) {
            hear(&describe(&request.event()));
            *printed += 1;
        }
    }
}

/// `localhost` means `::1` first, where another program would get the viewer's requests.
fn is_ipv6_taken() -> bool {
    TcpListener::bind((Ipv6Addr::LOCALHOST, USUAL_PORT))
        .is_err_and(|error| error.kind() == ErrorKind::AddrInUse)
}

fn describe(event: &Value) -> String {
    let word = |key: &str| event[key].as_str().unwrap_or_default().escape_debug().to_string();
    let details = excerpt(event, &["endpoint", "expires_at"]);
    format!("event {:<18} {}{details}", word("type"), word("instance"))
}

/// Those of `keys` that have a value, each with a space before it.
fn excerpt(object: &Value, keys: &[&str]) -> String {
    let present = keys.iter().filter(|key| !object[key].is_null());
    present.map(|key| format!(" {key}={}", object[key])).collect::<Vec<_>>().concat()
}
