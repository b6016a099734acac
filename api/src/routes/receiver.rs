//! Setting the one receiver of events that the API manages.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kimo_core::names::FIELD_MANAGER;
use kimo_notify::Receiver;
use kube::Resource;
use kube::api::{ObjectMeta, Patch, PatchParams};
use kube::core::Request;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::app::App;
use crate::error::Error;
use crate::extract::{Body, NoQuery, confidential};

/// The only Secret that the API's Role lets it write.
const SECRET_NAME: &str = "kimo-api-receiver";

/// Where events go, and what they are signed with.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ReceiverRequest {
    /// An http or https URL that the controller can reach.
    #[serde(deserialize_with = "confidential")]
    #[schema(min_length = 1, max_length = 2048, example = "http://localhost:9000/")]
    url: String,
    /// The secret that signs each event: `whsec_` and a key in base64, or any other text.
    #[serde(deserialize_with = "confidential")]
    #[schema(min_length = 1, max_length = 1024, format = Password)]
    secret: String,
}

/// The Secret that holds the receiver. Deleting it stops the events.
#[derive(Serialize, ToSchema)]
pub(super) struct ReceiverSecret {
    /// Its namespace.
    namespace: String,
    /// Its name.
    name: String,
}

/// Set the receiver of events
///
/// It replaces the one that was set here before. Receivers in other Secrets stay as they are.
#[utoipa::path(
    post,
    path = "/api/v1/webhooks/configure",
    request_body = ReceiverRequest,
    responses((status = OK, description = "The receiver is stored", body = ReceiverSecret))
)]
pub(super) async fn configure_receiver(
    State(app): State<Arc<App>>,
    _: NoQuery,
    Body(ReceiverRequest { url, secret }): Body<ReceiverRequest>,
) -> Result<Json<ReceiverSecret>, Error> {
    Receiver::new(url.as_bytes(), secret.as_bytes())?;
    let data = [(Receiver::URL_KEY, url), (Receiver::SECRET_KEY, secret)];
    let object = Secret {
        metadata: ObjectMeta {
            name: Some(SECRET_NAME.to_owned()),
            labels: Some([(Receiver::LABEL.to_owned(), "true".to_owned())].into()),
            ..ObjectMeta::default()
        },
        data: Some(data.map(|(key, text)| (key.to_owned(), ByteString(text.into()))).into()),
        ..Secret::default()
    };
    // An apply has the name in its URL even when it creates, so RBAC can hold it to that name.
    let namespace = kimo_runtime::system_namespace();
    let apply = Request::new(Secret::url_path(&(), Some(&namespace)))
        .patch(SECRET_NAME, &PatchParams::apply(FIELD_MANAGER).force(), &Patch::Apply(object))
        .map_err(kimo_client::Error::from)?;
    app.client.send(&apply).await?;
    tracing::info!(name = SECRET_NAME, "set the receiver");
    Ok(Json(ReceiverSecret { namespace, name: SECRET_NAME.to_owned() }))
}
