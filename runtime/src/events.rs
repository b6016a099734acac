//! Publishing Kubernetes Events.

use backon::{ExponentialBuilder, Retryable};
use chrono::Utc;
use k8s_openapi::api::core::v1::ObjectReference;
use k8s_openapi::api::events::v1::Event;
use kimo_core::{names, time};
use kube::api::{ObjectMeta, PostParams};
use kube::{Api, Client};

use crate::retry::{CallError, QUICK_CALL, call};

const REPORTER: &str = "kimo-controller";
/// The API server refuses a longer note.
const MAX_NOTE_BYTES: usize = 1024;

/// A Kubernetes Event that is still to be published. It is boxed, as thousands may be waiting.
pub struct Notice(Box<Event>);

impl Notice {
    /// What has happened just now to any object. Of several with one `occasion` and `reason`, only the
    /// first is stored.
    pub fn about(
        regarding: ObjectReference,
        occasion: &str,
        reason: &str,
        note: &str,
        is_warning: bool,
    ) -> Self {
        let subject = names::child_name(regarding.name.as_deref().unwrap_or_default());
        // The Events of a cluster-wide object belong there, where they also outlast a namespace.
        let namespace = regarding.namespace.clone().or_else(|| Some("default".to_owned()));
        let name = Some(format!("{subject}.{occasion}.{}", reason.to_lowercase()));
        Self(Box::new(Event {
            metadata: ObjectMeta { name, namespace, ..ObjectMeta::default() },
            regarding: Some(regarding),
            type_: Some(if is_warning { "Warning" } else { "Normal" }.to_owned()),
            action: Some("Transition".to_owned()),
            reason: Some(reason.to_owned()),
            note: Some(note[..note.floor_char_boundary(MAX_NOTE_BYTES)].to_owned()),
            event_time: Some(time::to_kubernetes(Utc::now())),
            reporting_controller: Some(REPORTER.to_owned()),
            reporting_instance: Some(REPORTER.to_owned()),
            ..Event::default()
        }))
    }

    /// With a label on the Event itself.
    #[must_use]
    pub fn with_label(mut self, key: &str, value: String) -> Self {
        self.0.metadata.labels.get_or_insert_default().insert(key.to_owned(), value);
        self
    }

    /// With an annotation on the Event itself.
    #[must_use]
    pub fn with_annotation(mut self, key: &str, value: String) -> Self {
        self.0.metadata.annotations.get_or_insert_default().insert(key.to_owned(), value);
        self
    }

    /// Creates the Event, with a few retries. One that cannot be created is logged and dropped.
    pub async fn publish(self, client: &Client) {
        let ObjectMeta { namespace, name, .. } = &self.0.metadata;
        let api = Api::namespaced(client.clone(), namespace.as_deref().unwrap_or_default());
        let params = PostParams::default();
        let outcome = (|| call(QUICK_CALL, api.create(&params, &*self.0)))
            .retry(ExponentialBuilder::new().with_jitter().with_max_times(5))
            .when(CallError::is_transient)
            .await;
        if let Err(error) = outcome
            && !error.is_outdated()
            && !error.is_namespace_ending()
        {
            tracing::warn!(namespace, event = name, %error, "dropping an Event");
        }
    }
}
