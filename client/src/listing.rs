//! Listing the objects of any kind, a page at a time.

use kube::Resource;
use kube::api::ListParams;
use kube::core::ListMeta;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use crate::{Client, Error, Reply, address};

/// As many as kubectl asks for at once.
pub(crate) const PAGE_SIZE: u32 = 500;
/// How many objects are decoded before other tasks get a turn.
const BATCH_SIZE: usize = 50;

/// The objects that a list found.
#[derive(Clone, Debug, PartialEq)]
pub struct Listing<K> {
    /// Those that could be read, by namespace and name.
    pub items: Vec<K>,
    /// An [`Error::Unreadable`] for each of the others.
    pub unreadable: Vec<Error>,
}

/// One page of a list. Its items are decoded one by one, so that a bad one hides no other.
#[derive(Deserialize)]
pub(crate) struct Page<'a> {
    metadata: ListMeta,
    #[serde(borrow)]
    pub(crate) items: Vec<&'a RawValue>,
}

impl<'a> Page<'a> {
    pub(crate) fn read<K: Resource<DynamicType = ()>>(body: &'a [u8]) -> Result<Self, Error> {
        serde_json::from_slice(body).map_err(|error| {
            let subject = format!("the list of {}", K::plural(&()));
            Error::Unreadable { subject, cause: error.to_string() }
        })
    }

    /// The token for the next page, if there is one.
    pub(crate) fn next(&self) -> Option<String> {
        self.metadata.continue_.clone().filter(|token| !token.is_empty())
    }
}

impl<K> Listing<K> {
    pub(crate) fn add(&mut self, decoded: Result<K, Error>) {
        match decoded {
            Ok(object) => self.items.push(object),
            Err(error) => self.unreadable.push(error),
        }
    }
}

impl Client {
    /// Sends `request`, and decodes the object in its reply. Messages call that a `noun`.
    pub async fn send_for<K: DeserializeOwned>(
        &self,
        noun: &str,
        request: &http::Request<Vec<u8>>,
    ) -> Result<K, Error> {
        decode(noun, &self.send(request).await?.value)
    }

    /// Lists the objects in one namespace, or in the whole cluster. Messages call one a `noun`.
    pub(crate) async fn list_all<K: Resource<DynamicType = ()> + DeserializeOwned>(
        &self,
        noun: &str,
        namespace: Option<&str>,
    ) -> Result<Reply<Listing<K>>, Error> {
        self.list_with(noun, namespace, ListParams::default()).await
    }

    /// Lists the objects that match the selectors in `params`. Messages call one a `noun`.
    pub(crate) async fn list_with<K: Resource<DynamicType = ()> + DeserializeOwned>(
        &self,
        noun: &str,
        namespace: Option<&str>,
        params: ListParams,
    ) -> Result<Reply<Listing<K>>, Error> {
        let decode = |item: &RawValue| decode(noun, item.get().as_bytes());
        self.list_versioned(namespace, params, decode).await?.try_map(|(listing, _)| Ok(listing))
    }

    /// Lists with a decoder of the caller's, and adds the version from which a watch goes on.
    pub(crate) async fn list_versioned<K: Resource<DynamicType = ()>>(
        &self,
        namespace: Option<&str>,
        params: ListParams,
        decode: impl Fn(&RawValue) -> Result<K, Error>,
    ) -> Result<Reply<(Listing<K>, String)>, Error> {
        let collection = address::collection::<K>(namespace)?;
        let mut params = params.limit(PAGE_SIZE);
        let mut listing = Listing { items: Vec::new(), unreadable: Vec::new() };
        let mut reply = self.send(&collection.list(&params)?).await?;
        loop {
            let page = Page::read::<K>(&reply.value)?;
            params.continue_token = page.next();
            let request = params.continue_token.as_ref().map(|_| collection.list(&params));
            let fetch = async {
                match request {
                    Some(request) => self.send(&request?).await.map(Some),
                    None => Ok(None),
                }
            };
            // Yielding lets the request leave, so the server builds a page while this one is read.
            let read = async {
                for batch in page.items.chunks(BATCH_SIZE) {
                    tokio::task::yield_now().await;
                    for item in batch {
                        listing.add(decode(item));
                    }
                }
            };
            let (next, ()) = tokio::join!(fetch, read);
            let version = page.metadata.resource_version.unwrap_or_default();
            match next? {
                Some(next) => reply = next,
                None => return reply.try_map(|_| Ok((listing, version))),
            }
        }
    }
}

/// Reads one object, which an error calls a `noun`.
pub(crate) fn decode<K: DeserializeOwned>(noun: &str, json: &[u8]) -> Result<K, Error> {
    serde_json::from_slice(json).map_err(|error| {
        let object: serde_json::Value = serde_json::from_slice(json).unwrap_or_default();
        let subject = match ["namespace", "name"].map(|key| object["metadata"][key].as_str()) {
            [Some(namespace), Some(name)] => format!("the {noun} {namespace}/{name}"),
            [None, Some(name)] => format!("the {noun} {name}"),
            _ => "the reply".to_owned(),
        };
        Error::Unreadable { subject, cause: error.to_string() }
    })
}
