//! An Event for each write that a policy in Warn mode lets pass. Its warning reaches only the client,
//! which is often a program.

use chrono::Utc;
use k8s_openapi::api::core::v1::ObjectReference;
use kimo_core::{Code, names};
use kimo_runtime::Notice;
use kube::Client;
use tokio::sync::Semaphore;

use crate::request::AdmissionRequest;

/// Beyond this many on their way, Events are dropped. The policy's status still counts what stays broken.
static IN_FLIGHT: Semaphore = Semaphore::const_new(16);

pub(crate) fn publish(client: &Client, request: &AdmissionRequest, warnings: &[String]) {
    let (fields, meta) = (&request.fields, &request.object["metadata"]);
    let start = format!("{}: ", Code::PolicyViolation);
    let violations: Vec<_> = warnings.iter().filter_map(|text| text.strip_prefix(&start)).collect();
    if fields.dry_run || violations.is_empty() {
        return;
    }
    let Ok(permit) = IN_FLIGHT.try_acquire() else { return };
    let text = |value: &serde_json::Value| value.as_str().map(str::to_owned);
    let regarding = ObjectReference {
        api_version: text(&request.object["apiVersion"]),
        kind: Some(fields.kind.kind.clone()),
        namespace: fields
            .namespace
            .clone()
            .filter(|it| !it.is_empty() && fields.kind.kind != "Namespace"),
        name: text(&meta["name"]).or(text(&meta["generateName"])),
        uid: text(&meta["uid"]),
        ..ObjectReference::default()
    };
    let note = format!(
        "{}: {}",
        fields.user_info.username.as_deref().unwrap_or_default(),
        violations.join(". ")
    );
    // The API server runs admission again after a conflict, and that must not make a second Event.
    let occasion = names::hash(&format!("{note}{}", Utc::now().timestamp() / 60));
    let (notice, client) =
        (Notice::about(regarding, &occasion, "PolicyViolation", &note, true), client.clone());
    tokio::spawn(async move {
        Box::pin(notice.publish(&client)).await;
        drop(permit);
    });
}
