//! Every version of every instance and marked ConfigMap, from etcd itself. A watch through the API
//! server would have gaps whenever that is killed.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use chrono::Utc;
use k8s_openapi::ByteString;
use kimo_core::ChallengeInstance;
use kimo_core::keys::LIFETIME_ANNOTATION;
use kimo_core::marks::Life;
use kimo_core::time::Time;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::task::JoinHandle;

use crate::{MARKED_PREFIX, NAMESPACE};

const INSTANCES: &str = "/registry/kimo.kimo.io/challengeinstances/";

/// One write.
#[derive(Clone)]
pub(crate) struct Version<T = ChallengeInstance> {
    pub(crate) revision: u64,
    /// Just after it was stored, so that what is seen before a deadline happened before it.
    pub(crate) seen: Time,
    /// `None` for the deletion.
    pub(crate) object: Option<T>,
}

/// The versions of each object, by its name. No name is used twice.
pub(crate) type Lives<T = ChallengeInstance> = BTreeMap<String, Vec<Version<T>>>;

pub(crate) struct History {
    etcd: Etcd,
    pub(crate) instances: Recording<ChallengeInstance>,
    /// Of each marked ConfigMap, what admission had accepted.
    pub(crate) marked: Recording<Life>,
}

/// A watch on the keys with one prefix.
pub(crate) struct Recording<T> {
    lives: Arc<Mutex<Lives<T>>>,
    reading: JoinHandle<Result<()>>,
}

type Decoder<T> = fn(&[u8]) -> Result<T>;

struct Etcd(reqwest::Client, String);

impl Etcd {
    async fn call(&self, method: &str, request: Value) -> Result<reqwest::Response> {
        let request = self.0.post(format!("{}/v3/{method}", self.1)).body(request.to_string());
        Ok(request.send().await?.error_for_status()?)
    }

    async fn record<T: Send + 'static>(
        &self,
        prefix: &str,
        decoder: Decoder<T>,
    ) -> Result<Recording<T>> {
        // `~` comes after every character of a name.
        let [key, end] = ["", "~"].map(|last| ByteString(format!("{prefix}{last}").into()));
        let stream =
            self.call("watch", json!({"create_request": {"key": key, "range_end": end}})).await?;
        let lives = Arc::default();
        Ok(Recording { reading: tokio::spawn(read(stream, decoder, Arc::clone(&lives))), lives })
    }
}

impl History {
    pub(crate) async fn follow(url: &str) -> Result<Self> {
        let etcd = Etcd(reqwest::Client::builder().no_proxy().build()?, url.to_owned());
        let instances = etcd.record(INSTANCES, |json| Ok(serde_json::from_slice(json)?)).await?;
        let prefix = format!("/registry/configmaps/{NAMESPACE}/{MARKED_PREFIX}");
        let marked =
            etcd.record(&prefix, |protobuf| Ok(life_in(protobuf).unwrap_or_default())).await?;
        Ok(Self { etcd, instances, marked })
    }

    /// Discards etcd's own history, so that every watch that is behind has to list again.
    pub(crate) async fn compact(&self) -> Result<()> {
        let reply =
            self.etcd.call("kv/range", json!({"key": ByteString(INSTANCES.into())})).await?;
        let reply: Value = serde_json::from_slice(&reply.bytes().await?)?;
        self.etcd
            .call("kv/compaction", json!({"revision": reply["header"]["revision"]}))
            .await
            .map(drop)
    }
}

impl<T: Clone> Recording<T> {
    pub(crate) fn lives(&self) -> Result<Lives<T>> {
        ensure!(!self.reading.is_finished(), "the watch on etcd broke, so the history has a gap");
        Ok(self.lives.lock().clone())
    }
}

async fn read<T>(
    mut stream: reqwest::Response,
    decoder: Decoder<T>,
    lives: Arc<Mutex<Lives<T>>>,
) -> Result<()> {
    let mut buffer = Vec::new();
    while let Some(chunk) = stream.chunk().await? {
        buffer.extend(chunk);
        while let Some(end) = buffer.iter().position(|byte| *byte == b'\n') {
            let line: Value = serde_json::from_slice(&buffer.drain(..=end).collect::<Vec<_>>())?;
            ensure!(line["result"].is_object() && line["result"]["canceled"] != true, "{line}");
            for event in line["result"]["events"].as_array().into_iter().flatten() {
                let (name, version) = decode(&event["kv"], decoder)?;
                lives.lock().entry(name).or_default().push(version);
            }
        }
    }
    bail!("etcd ended the watch")
}

fn decode<T>(pair: &Value, decoder: Decoder<T>) -> Result<(String, Version<T>)> {
    let key = String::from_utf8(ByteString::deserialize(&pair["key"])?.0)?;
    let value = Option::<ByteString>::deserialize(&pair["value"])?;
    let object = value.map(|bytes| decoder(&bytes.0)).transpose()?;
    let name = key.rsplit('/').next().unwrap_or_default().to_owned();
    let revision = pair["mod_revision"].as_str().context("there is no revision")?.parse()?;
    Ok((name, Version { revision, seen: Utc::now(), object }))
}

/// Built-in kinds are stored as protobuf. There an annotation is its key, the tag 0x12, the length of
/// its value and the value. Every byte of the length but the last has its high bit set.
fn life_in(protobuf: &[u8]) -> Option<Life> {
    let key = [LIFETIME_ANNOTATION.as_bytes(), &[0x12]].concat();
    let rest = &protobuf[protobuf.windows(key.len()).position(|bytes| bytes == key)? + key.len()..];
    let value = &rest[rest.iter().position(|byte| *byte < 0x80)? + 1..];
    serde_json::Deserializer::from_slice(value).into_iter().next()?.ok()
}
