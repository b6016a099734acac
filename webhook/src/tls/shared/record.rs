//! What the Secret holds. Replicas of two releases share it, so the format only ever gains.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use k8s_openapi::ByteString;
use kimo_core::time::Time;
use serde::{Deserialize, Serialize};

use super::identity::{Authority, Identity};

pub(super) type Data = BTreeMap<String, ByteString>;

const SERVING: [&str; 2] = ["tls.crt", "tls.key"];
const NEXT: [&str; 2] = ["next.crt", "next.key"];
const RETIRED: &str = "retired.crt";
const PROGRESS: &str = "progress.json";

#[derive(Clone, Default)]
pub(super) struct Record {
    /// What replicas serve. While there is none, each keeps what it has.
    pub(super) serving: Option<Identity>,
    /// What they will serve once it is trusted everywhere.
    pub(super) next: Option<Identity>,
    /// The authorities of what a replica may still be serving.
    pub(super) retired: BTreeSet<Authority>,
    pub(super) progress: Progress,
}

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Progress {
    /// Since when both configurations have trusted `next` without a break.
    pub(super) trusted_since: Option<Time>,
    /// When `serving` took over.
    pub(super) serving_since: Option<Time>,
    /// The last value of the annotation that has led to a rotation.
    pub(super) rotated_for: Option<String>,
}

impl Record {
    /// All that the configurations are to trust.
    pub(super) fn authorities(&self) -> BTreeSet<Authority> {
        let own = self.serving.iter().chain(&self.next).map(|identity| &identity.authority);
        own.chain(&self.retired).cloned().collect()
    }

    pub(super) fn decode(data: &Data) -> Result<Self> {
        let part = |key: &str| data.get(key).map_or(&[][..], |bytes| &bytes.0);
        let identity = |keys: [&'static str; 2]| match keys.map(part) {
            [[], []] => Ok(None),
            [chain, key] => Identity::from_pem(chain, key).map(Some).context(keys[0]),
        };
        let progress = serde_json::from_slice(part(PROGRESS)).ok();
        let record = Self {
            serving: identity(SERVING)?,
            next: identity(NEXT)?,
            retired: Authority::all_in(part(RETIRED)),
            progress: progress.with_context(|| format!("cannot read {PROGRESS}"))?,
        };
        ensure!(record.serving.is_some() || record.next.is_some(), "found no certificate");
        ensure!(Authority::bundle(&record.retired) == part(RETIRED), "cannot read {RETIRED}");
        Ok(record)
    }

    /// Every key is always there, as a Secret of the type `kubernetes.io/tls` demands of two.
    pub(super) fn encode(&self) -> Result<Data> {
        let mut parts = vec![
            (RETIRED, Authority::bundle(&self.retired)),
            (PROGRESS, serde_json::to_vec(&self.progress)?),
        ];
        for (keys, identity) in [(SERVING, &self.serving), (NEXT, &self.next)] {
            let pems = identity.as_ref().map(|it| [it.chain_pem.clone(), it.key_pem.clone()]);
            parts.extend(keys.into_iter().zip(pems.unwrap_or_default()));
        }
        Ok(parts.into_iter().map(|(key, bytes)| (key.to_owned(), ByteString(bytes))).collect())
    }
}
