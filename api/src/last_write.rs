//! The last write of an instance that any replica has answered.
//!
//! A cache cannot tell that it is behind: the write that it lacks may have gone through another
//! replica. So a replica records the `resourceVersion` of each write in a Lease before it answers.
//! A cache whose watch has reached the recorded version shows every write that a caller knows of.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use axum::http;
use k8s_openapi::api::coordination::v1::Lease;
use kimo_client::{Client, Error};
use kimo_runtime::SingleFlight;
use kube::api::{GetParams, ObjectMeta, PostParams};
use kube::core::{Request, request};
use kube::{Resource, ResourceExt};
use tokio::sync::{Mutex, watch};

const LEASE: &str = "kimo-api";
/// Holds the Lease's own UID and the version, as `UID/VERSION`. A Lease that is restored from a
/// backup has another UID, so a version from another cluster does not count.
const ANNOTATION: &str = "kimo.io/last-write";
/// How long a read that overlaps another waits, so that one call answers many.
const BATCH_DELAY: Duration = Duration::from_millis(20);

/// The record for one namespace.
pub(crate) struct LastWrite {
    client: Client,
    leases: Request,
    reads: SingleFlight<(), u64, Error>,
    /// Has a receiver for each read under way.
    readers: watch::Sender<()>,
    writes: SingleFlight<(), (), Error>,
    /// The highest version that waits to be recorded.
    pending: AtomicU64,
    /// The Lease as this replica last wrote it, which saves a read unless another has written since.
    written: Mutex<Option<Lease>>,
}

impl LastWrite {
    pub(crate) fn new(client: &Client, namespace: &str) -> Self {
        Self {
            client: client.clone(),
            leases: Request::new(Lease::url_path(&(), Some(namespace))),
            reads: SingleFlight::default(),
            readers: watch::Sender::new(()),
            writes: SingleFlight::default(),
            pending: AtomicU64::new(0),
            written: Mutex::default(),
        }
    }

    /// The recorded version as of a moment during this call, or 0 if there is none.
    pub(crate) async fn read(&self) -> Result<u64, Error> {
        let (asked, _reading) = (Instant::now(), self.readers.subscribe());
        if self.readers.receiver_count() > 1 {
            tokio::time::sleep(BATCH_DELAY).await;
        }
        let read = async { Ok(self.get().await?.as_ref().map_or(0, recorded)) };
        self.reads.get((), asked, read).await
    }

    /// Returns once the record is at least `version`. Writes that overlap share one call.
    pub(crate) async fn raise_to(&self, version: u64) -> Result<(), Error> {
        self.pending.fetch_max(version, Ordering::SeqCst);
        let write = async {
            let highest = self.pending.load(Ordering::SeqCst);
            self.write(highest).await?;
            // This fails if a higher one has come meanwhile, which then stays pending.
            let _ = self.pending.compare_exchange(highest, 0, Ordering::SeqCst, Ordering::SeqCst);
            Ok(())
        };
        self.writes.get((), Instant::now(), write).await
    }

    async fn write(&self, version: u64) -> Result<(), Error> {
        let mut written = self.written.lock().await;
        let mut known = written.take().filter(|lease| recorded(lease) < version);
        loop {
            let stored = if known.is_some() { known.take() } else { self.get().await? };
            let outcome = match stored {
                None => self.create().await,
                Some(lease) if recorded(&lease) >= version => {
                    *written = Some(lease);
                    return Ok(());
                }
                Some(lease) => self.replace(lease, version).await,
            };
            match outcome {
                Ok(lease) => known = Some(lease),
                // Another replica was quicker, or someone has deleted the Lease.
                Err(error) if error.is_conflict() || error.is_not_found() => {}
                Err(error) => return Err(error),
            }
        }
    }

    async fn get(&self) -> Result<Option<Lease>, Error> {
        match self.call(self.leases.get(LEASE, &GetParams::default())).await {
            Err(error) if error.is_not_found() => Ok(None),
            outcome => outcome.map(Some),
        }
    }

    async fn create(&self) -> Result<Lease, Error> {
        let metadata = ObjectMeta { name: Some(LEASE.to_owned()), ..ObjectMeta::default() };
        let lease = Lease { metadata, spec: None };
        self.call(self.leases.create(&PostParams::default(), body(&lease))).await
    }

    async fn replace(&self, mut lease: Lease, version: u64) -> Result<Lease, Error> {
        let record = format!("{}/{version}", lease.uid().unwrap_or_default());
        lease.annotations_mut().insert(ANNOTATION.to_owned(), record);
        self.call(self.leases.replace(LEASE, &PostParams::default(), body(&lease))).await
    }

    async fn call(
        &self,
        request: Result<http::Request<Vec<u8>>, request::Error>,
    ) -> Result<Lease, Error> {
        self.client.send_for("Lease", &request?).await
    }
}

fn recorded(lease: &Lease) -> u64 {
    match lease.annotations().get(ANNOTATION).and_then(|record| record.split_once('/')) {
        Some((uid, version)) if lease.metadata.uid.as_deref() == Some(uid) => {
            version.parse().unwrap_or(0)
        }
        _ => 0,
    }
}

fn body(lease: &Lease) -> Vec<u8> {
    serde_json::json!(lease).to_string().into()
}
