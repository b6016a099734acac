//! Reading the lives that have ended, from the Kubernetes Events that the cluster still has.

use std::collections::HashSet;

use k8s_openapi::api::core::v1::Event;
use kimo_core::ChallengeInstance;
use kimo_core::history::{END_LABEL, LIFE_ANNOTATION, Life};
use kimo_core::time::{self, Time};
use kube::api::ListParams;
use kube::{Resource, ResourceExt};

use crate::{Client, Error, Filter, Listing, Reply};

/// A life, and where it was lived.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EndedLife {
    /// The namespace of the instance.
    pub namespace: String,
    /// What the controller recorded at its end.
    pub life: Life,
}

impl Client {
    /// Lists the ended lives of the team and the challenge in `filter`, the first to end first.
    /// Its `labels` do not apply, as an Event lacks those of its instance.
    pub async fn history(
        &self,
        namespace: Option<&str>,
        filter: &Filter,
    ) -> Result<Reply<Listing<EndedLife>>, Error> {
        let params = Filter { labels: Some(END_LABEL.to_owned()), ..filter.clone() }.params();
        self.list_with::<Event>("Event", namespace, params).await?.try_map(|events| {
            let mut lives = Listing { items: Vec::new(), unreadable: events.unreadable };
            // A new controller may report an end again.
            let mut known = HashSet::new();
            for event in &events.items {
                if event.involved_object.uid.as_ref().is_none_or(|uid| known.insert(uid)) {
                    lives.add(read(event));
                }
            }
            lives.items.sort_by_key(|ended| ended.life.ended_at);
            Ok(lives)
        })
    }

    /// When the oldest remaining Event of any instance was made. Kubernetes does not publish how
    /// long it keeps Events, so this is the only measure of that.
    pub async fn oldest_event(&self, namespace: Option<&str>) -> Result<Option<Time>, Error> {
        let fields = format!("involvedObject.kind={}", ChallengeInstance::kind(&()));
        let params = ListParams::default().fields(&fields);
        let events: Vec<Event> = self.list_with("Event", namespace, params).await?.value.items;
        let made = events.iter().filter_map(|event| event.metadata.creation_timestamp.as_ref());
        Ok(made.map(time::from_kubernetes).min())
    }
}

fn read(event: &Event) -> Result<EndedLife, Error> {
    let namespace = event.namespace().unwrap_or_default();
    let record = event.annotations().get(LIFE_ANNOTATION).map_or("", String::as_str);
    match serde_json::from_str(record) {
        Ok(life) => Ok(EndedLife { namespace, life }),
        Err(error) => Err(Error::Unreadable {
            subject: format!("the life in the Event {namespace}/{}", event.name_any()),
            cause: error.to_string(),
        }),
    }
}
