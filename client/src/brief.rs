//! Reading many instances for display, without their `managedFields`: about half of each.

use kimo_core::{ChallengeInstance, InstanceSpec, InstanceStatus};
use kube::api::ObjectMeta;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use crate::listing::{self, Page};
use crate::{Client, Error, Filter, Listing, Reply, address};

/// So many are quick to read from etcd.
const FEW: u32 = 100;

#[derive(Deserialize)]
struct Brief {
    metadata: BriefMeta,
    spec: InstanceSpec,
    status: Option<InstanceStatus>,
}

#[derive(Deserialize)]
struct BriefMeta {
    #[serde(default, rename = "managedFields")]
    _skipped: IgnoredAny,
    #[serde(flatten)]
    rest: ObjectMeta,
}

impl Client {
    /// Like [`Client::instances_matching`], but quicker, as it skips `metadata.managedFields`.
    pub async fn list(
        &self,
        namespace: Option<&str>,
        filter: &Filter,
    ) -> Result<Reply<Listing<ChallengeInstance>>, Error> {
        let params = filter.params();
        self.list_versioned(namespace, params, decode).await?.try_map(|(listing, _)| Ok(listing))
    }

    /// Lists instances without `metadata.managedFields`. Over 100 come from the API server's cache,
    /// which may be a moment behind. That is several times quicker, and suits what is only shown.
    pub async fn list_cached(
        &self,
        namespace: Option<&str>,
        filter: &Filter,
    ) -> Result<Reply<Listing<ChallengeInstance>>, Error> {
        let params = filter.params();
        let collection = address::collection::<ChallengeInstance>(namespace)?;
        let first = self.send(&collection.list(&params.clone().limit(FEW))?).await?;
        let page = Page::read::<ChallengeInstance>(&first.value)?;
        if page.next().is_none() {
            let listing = decode_all(&page);
            return first.try_map(|_| Ok(listing));
        }
        // It comes in one piece, which a slow link may not carry in time.
        match self.clone().without_retries().send(&collection.list(&params.match_any())?).await {
            Ok(all) => all.try_map(|body| Ok(decode_all(&Page::read::<ChallengeInstance>(&body)?))),
            Err(_) => self.list(namespace, filter).await,
        }
    }
}

fn decode_all(page: &Page) -> Listing<ChallengeInstance> {
    let mut listing = Listing { items: Vec::new(), unreadable: Vec::new() };
    for item in &page.items {
        listing.add(decode(item));
    }
    listing
}

pub(crate) fn decode(json: &RawValue) -> Result<ChallengeInstance, Error> {
    let Brief { metadata, spec, status } = listing::decode("instance", json.get().as_bytes())?;
    Ok(ChallengeInstance { metadata: metadata.rest, spec, status })
}
