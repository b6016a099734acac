//! Objects of any kind, which may be marked. Only their metadata is ever asked for.

use http::StatusCode;
use k8s_openapi::api::core::v1::Event;
use kimo_core::extension::{Change, Request};
use kimo_core::keys::REQUEST_ANNOTATION;
use kimo_core::marks::{Object, Standing};
use kimo_core::time::Time;
use kimo_core::{Code, names};
use kube::api::{GetParams, ListParams, ObjectList, ObjectMeta, Patch};
use kube::core::PartialObjectMeta;

use crate::deadline::carrying;
use crate::listing::PAGE_SIZE;
use crate::{ApiResource, Client, Effect, Error, Reply, address, listing, writing};

/// Where an object of any kind is.
#[derive(Clone, Copy, Debug)]
pub struct ObjectRef<'a> {
    /// Its kind.
    pub resource: &'a ApiResource,
    /// Its namespace, which a cluster-wide kind ignores.
    pub namespace: &'a str,
    /// Its name.
    pub name: &'a str,
}

/// What became of the deadline of an object.
#[derive(Clone, Debug, PartialEq)]
pub struct ObjectMove {
    /// Its metadata as it is stored.
    pub meta: ObjectMeta,
    /// The deadline before the request.
    pub from: Option<Time>,
    /// The deadline after it.
    pub to: Option<Time>,
}

impl Client {
    /// Reads the metadata of one object.
    pub async fn metadata_of(&self, at: ObjectRef<'_>) -> Result<Reply<ObjectMeta>, Error> {
        let request = address::objects(at.resource, Some(at.namespace))?
            .get_metadata(&address::segment(at.name)?, &GetParams::default())?;
        self.send(&request).await.map_err(|error| at.missing(error))?.try_map(|body| decode(&body))
    }

    /// Lists the objects of a kind a page at a time, and keeps what `keep` makes of each.
    pub async fn list_metadata<T>(
        &self,
        resource: &ApiResource,
        namespace: Option<&str>,
        labels: Option<String>,
        mut keep: impl FnMut(ObjectMeta) -> Option<T>,
    ) -> Result<Reply<Vec<T>>, Error> {
        let collection = address::objects(resource, namespace)?;
        let mut params =
            ListParams { label_selector: labels, ..ListParams::default() }.limit(PAGE_SIZE);
        let mut kept = Vec::new();
        loop {
            let reply = self.send(&collection.list_metadata(&params)?).await?;
            let page: ObjectList<PartialObjectMeta> = listing::decode("list", &reply.value)?;
            kept.extend(page.items.into_iter().filter_map(|object| keep(object.metadata)));
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return reply.try_map(|_| Ok(kept));
            }
        }
    }

    /// The Events of one object. Those of a cluster-wide one are in the namespace `default`.
    pub async fn events_of(&self, meta: &ObjectMeta) -> Result<Vec<Event>, Error> {
        let uid = meta.uid.as_deref().unwrap_or_default();
        let params = ListParams::default().fields(&format!("involvedObject.uid={uid}"));
        let namespace = meta.namespace.as_deref().unwrap_or("default");
        Ok(self.list_with("Event", Some(namespace), params).await?.value.items)
    }

    /// Extends an object or sets its expiry, exactly once however many attempts it takes.
    ///
    /// With a `version`, it is a [conflict](Error::is_conflict) if the object has changed since.
    pub async fn move_object_deadline(
        &self,
        at: ObjectRef<'_>,
        version: Option<&str>,
        change: Change,
        effect: Effect,
    ) -> Result<Reply<ObjectMove>, Error> {
        change.check()?;
        let request = Request::new(writing::unique_id(), change);
        let collection = address::objects(at.resource, Some(at.namespace))?;
        let (name, params) = (address::segment(at.name)?, effect.patch_params());
        let write = |patch| collection.patch_metadata(&name, &params, &Patch::Merge(patch));

        let sent = self.send(&write(carrying(Some(&request), None, version))?).await;
        let reply = sent.map_err(|error| at.missing(error))?.try_map(|body| {
            decode(&body).map_err(|error| Error::OutcomeUnknown(Box::new(error)))
        })?;
        if reply.value.annotations.as_ref().is_some_and(|all| all.contains_key(REQUEST_ANNOTATION))
        {
            let is_removed = effect == Effect::DryRun
                || self.send(&write(carrying(None, None, None))?).await.is_ok();
            return Err(unseen(at.resource, is_removed));
        }
        reply.try_map(|meta| Ok(ObjectMove::of(meta, at.resource, &request)))
    }
}

impl ObjectRef<'_> {
    /// Makes any 404 a `not_found` that says what was sought.
    fn missing(self, error: Error) -> Error {
        let (Error::Refused { code: Code::NotFound, .. }
        | Error::NotInstalled
        | Error::Cluster { status: StatusCode::NOT_FOUND, .. }) = error
        else {
            return error;
        };
        let Self { resource, namespace, name } = self;
        let place = resource.is_namespaced.then(|| format!(" in the namespace {namespace:?}"));
        let message =
            format!("there is no {} {name:?}{}", resource.kind, place.unwrap_or_default());
        Error::Refused { code: Code::NotFound, message }
    }
}

impl ObjectMove {
    fn of(meta: ObjectMeta, resource: &ApiResource, request: &Request) -> Self {
        if let Some(receipt) = request.receipt(&meta) {
            return Self { meta, from: receipt.from, to: receipt.to };
        }
        // Admission refuses a request in KIMO's namespace, so here it does not matter which that is.
        let object = Object::of(&meta);
        let deadline = match object.standing(&resource.id(), names::SYSTEM_NAMESPACE, None) {
            Standing::Accepted(life) => life.deadline,
            _ => None,
        };
        Self { meta, from: deadline, to: deadline }
    }
}

/// The error of a request that was stored, as no webhook saw it.
fn unseen(resource: &ApiResource, is_removed: bool) -> Error {
    let outcome = if is_removed {
        "nothing was changed".to_owned()
    } else {
        format!("the annotation {REQUEST_ANNOTATION} is left on it, with no effect")
    };
    let message = format!(
        "KIMO does not look after this object; an administrator can add {} to the chart's \
         expiry.kinds; {outcome}",
        resource.id()
    );
    Error::Refused { code: Code::InvalidRequest, message }
}

fn decode(body: &[u8]) -> Result<ObjectMeta, Error> {
    Ok(listing::decode::<PartialObjectMeta>("object", body)?.metadata)
}
