//! Every version of every instance, from etcd itself. A watch through the API server would have gaps
//! whenever that is killed.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use chrono::Utc;
use k8s_openapi::ByteString;
use kimo_core::ChallengeInstance;
use kimo_core::time::Time;
use kube::ResourceExt;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::task::JoinHandle;

const PREFIX: &str = "/registry/kimo.kimo.io/challengeinstances";

/// One write.
#[derive(Clone)]
pub(crate) struct Version {
    pub(crate) revision: u64,
    /// Just after it was stored, so that what is seen before a deadline happened before it.
    pub(crate) seen: Time,
    /// `None` for the deletion.
    pub(crate) instance: Option<ChallengeInstance>,
}

/// The versions of each instance, by its name. No name is used twice.
pub(crate) type Lives = BTreeMap<String, Vec<Version>>;

pub(crate) struct History {
    etcd: Etcd,
    lives: Arc<Mutex<Lives>>,
    reading: JoinHandle<Result<()>>,
}

struct Etcd(reqwest::Client, String);

impl Etcd {
    async fn call(&self, method: &str, request: Value) -> Result<reqwest::Response> {
        let request = self.0.post(format!("{}/v3/{method}", self.1)).body(request.to_string());
        Ok(request.send().await?.error_for_status()?)
    }
}

impl History {
    pub(crate) async fn follow(url: &str) -> Result<Self> {
        let etcd = Etcd(reqwest::Client::builder().no_proxy().build()?, url.to_owned());
        // `0` is the character after `/`.
        let [key, end] = ["/", "0"].map(|last| ByteString(format!("{PREFIX}{last}").into()));
        let stream =
            etcd.call("watch", json!({"create_request": {"key": key, "range_end": end}})).await?;
        let lives = Arc::default();
        Ok(Self { etcd, reading: tokio::spawn(read(stream, Arc::clone(&lives))), lives })
    }

    /// Discards etcd's own history, so that every watch that is behind has to list again.
    pub(crate) async fn compact(&self) -> Result<()> {
        let reply = self.etcd.call("kv/range", json!({"key": ByteString(PREFIX.into())})).await?;
        let reply: Value = serde_json::from_slice(&reply.bytes().await?)?;
        self.etcd
            .call("kv/compaction", json!({"revision": reply["header"]["revision"]}))
            .await
            .map(drop)
    }

    pub(crate) fn lives(&self) -> Result<Lives> {
        ensure!(!self.reading.is_finished(), "the watch on etcd broke, so the history has a gap");
        Ok(self.lives.lock().clone())
    }
}

async fn read(mut stream: reqwest::Response, lives: Arc<Mutex<Lives>>) -> Result<()> {
    let mut buffer = Vec::new();
    while let Some(chunk) = stream.chunk().await? {
        buffer.extend(chunk);
        while let Some(end) = buffer.iter().position(|byte| *byte == b'\n') {
            let line: Value = serde_json::from_slice(&buffer.drain(..=end).collect::<Vec<_>>())?;
            ensure!(line["result"].is_object() && line["result"]["canceled"] != true, "{line}");
            for event in line["result"]["events"].as_array().into_iter().flatten() {
                let (name, version) = decode(&event["kv"])?;
                lives.lock().entry(name).or_default().push(version);
            }
        }
    }
    bail!("etcd ended the watch")
}

fn decode(pair: &Value) -> Result<(String, Version)> {
    let key = String::from_utf8(ByteString::deserialize(&pair["key"])?.0)?;
    let value = Option::<ByteString>::deserialize(&pair["value"])?;
    let instance: Option<ChallengeInstance> =
        value.map(|json| serde_json::from_slice(&json.0)).transpose()?;
    let name = instance.as_ref().map(ResourceExt::name_any);
    let name = name.or_else(|| key.rsplit('/').next().map(str::to_owned)).unwrap_or_default();
    let revision = pair["mod_revision"].as_str().context("there is no revision")?.parse()?;
    Ok((name, Version { revision, seen: Utc::now(), instance }))
}
