//! The HTTP client for one receiver: its address, how many requests it gets at once, and when it gets none.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use chrono::Utc;
use parking_lot::Mutex;
use reqwest::header::{CONTENT_TYPE, RETRY_AFTER};
use reqwest::{Client, Response, redirect};
use tokio::sync::{Semaphore, SemaphorePermit, watch};
use tokio::time::{Instant, sleep_until, timeout};

use crate::event::Event;
use crate::outcome::Outcome;
use crate::receiver::Receiver;

const REQUESTS_AT_ONCE: usize = 8;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
/// An answer's body is read only so that its connection can be used again.
const MAX_DRAINED_BYTES: usize = 64 * 1024;
const DRAIN_TIMEOUT: Duration = Duration::from_millis(200);

/// A redirect would take signed events to an address that no administrator chose.
static HTTP: LazyLock<reqwest::Result<Client>> = LazyLock::new(|| {
    let agent = concat!("kimo-controller/", env!("CARGO_PKG_VERSION"));
    let builder = || {
        Client::builder()
            .user_agent(agent)
            .timeout(REQUEST_TIMEOUT)
            .redirect(redirect::Policy::none())
    };
    // A machine with no trusted roots can still reach a receiver over plain HTTP.
    builder().build().or_else(|_| builder().tls_certs_only([]).build())
});

pub(crate) struct ReceiverClient {
    /// `None` while its Secret is faulty.
    address: watch::Sender<Option<Receiver>>,
    semaphore: Semaphore,
    outage: Mutex<Outage>,
}

struct Outage {
    until: Instant,
    pauses: u32,
}

/// The right to send one request.
pub(crate) struct Permit<'a> {
    client: &'a ReceiverClient,
    address: Receiver,
    edits: watch::Receiver<Option<Receiver>>,
    began: Instant,
    slot: SemaphorePermit<'a>,
}

impl ReceiverClient {
    pub(crate) fn new() -> Arc<Self> {
        let outage = Mutex::new(Outage { until: Instant::now(), pauses: 0 });
        let semaphore = Semaphore::new(REQUESTS_AT_ONCE);
        Arc::new(Self { address: watch::Sender::new(None), semaphore, outage })
    }

    /// Ends every pause, since the edit may have mended what they were for.
    pub(crate) fn connect(&self, address: Option<&Receiver>) {
        *self.outage.lock() = Outage { until: Instant::now(), pauses: 0 };
        self.address.send_replace(address.cloned());
    }

    pub(crate) fn close(&self) {
        self.semaphore.close();
        self.address.send_replace(None);
    }

    /// Waits until a request may be sent. `None` if the receiver is removed meanwhile.
    pub(crate) async fn permit(&self) -> Option<Permit<'_>> {
        let slot = self.semaphore.acquire().await.ok()?;
        let mut edits = self.address.subscribe();
        while !self.semaphore.is_closed() {
            let address = edits.borrow_and_update().clone();
            let (until, now) = (self.outage.lock().until, Instant::now());
            match address {
                Some(address) if until <= now => {
                    return Some(Permit { client: self, address, edits, began: now, slot });
                }
                _ => tokio::select! {
                    () = sleep_until(until), if until > now => {}
                    _ = edits.changed() => {}
                },
            }
        }
        None
    }
}

impl Permit<'_> {
    /// Makes one try to deliver `event` to the receiver of this `name`.
    pub(crate) async fn send(&self, name: &str, event: &Event) -> Outcome {
        let (outcome, problem) = match self.post(event).await {
            Ok(answer) => {
                let status = answer.status();
                let retry_after = answer.headers().get(RETRY_AFTER).and_then(|v| v.to_str().ok());
                let outcome = Outcome::of(status.as_u16(), retry_after, Utc::now());
                let _ = timeout(DRAIN_TIMEOUT, drain(answer)).await;
                (outcome, format!("it answered {status}"))
            }
            Err(error) => (Outcome::Unavailable(None), format!("{error:#}")),
        };

        let mut outage = self.client.outage.lock();
        if self.edits.has_changed().unwrap_or(false) {
            // What the old address answered says nothing of the new one.
        } else if let Outcome::Unavailable(_) = outcome {
            let pause = outcome.pause(outage.pauses);
            // Requests that were under way together count as one.
            if self.began >= outage.until {
                tracing::warn!(receiver = name, problem, ?pause, "cannot deliver events");
                outage.pauses += 1;
            }
            outage.until = outage.until.max(Instant::now() + pause);
        } else {
            outage.pauses = 0;
        }
        if outcome == Outcome::Refused {
            let Event { id, namespace, instance, .. } = event;
            tracing::warn!(
                receiver = name,
                namespace,
                instance,
                id,
                problem,
                "an event was refused"
            );
        }
        outcome
    }

    /// Gives up the permit, and waits for `pause` or until the receiver is edited.
    pub(crate) async fn pause(mut self, pause: Duration) {
        drop(self.slot);
        let _ = timeout(pause, self.edits.changed()).await;
    }

    async fn post(&self, event: &Event) -> anyhow::Result<Response> {
        let body = serde_json::to_vec(event)?;
        let client = HTTP.as_ref()?;
        let mut request = client.post(self.address.url()).header(CONTENT_TYPE, "application/json");
        for (name, value) in self.address.headers(&event.id, &body, Utc::now()) {
            request = request.header(name, value);
        }
        // The URL may hold a token.
        Ok(request.body(body).send().await.map_err(reqwest::Error::without_url)?)
    }
}

async fn drain(mut answer: Response) {
    let mut bytes = 0;
    while bytes < MAX_DRAINED_BYTES
        && let Ok(Some(chunk)) = answer.chunk().await
    {
        bytes += chunk.len();
    }
}
