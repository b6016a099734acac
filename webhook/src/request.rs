//! One AdmissionReview, and its answer. Nothing here reads the cluster or the clock.

use anyhow::Context as _;
use axum::http::StatusCode;
use kimo_core::admission::Write;
use kimo_core::context::Requester;
use kimo_core::time::Time;
use kimo_core::{Denial, RuleContext};
use kube::core::admission::{self, AdmissionResponse, AdmissionReview};
use kube::core::{DynamicObject, Status};
use serde_json::Value;

/// Objects are decoded loosely here, so that a malformed one still gets a message.
pub(crate) type Review = AdmissionReview<DynamicObject>;

#[derive(Clone, Copy)]
pub(crate) enum Webhook {
    Mutate,
    Validate,
}

pub(crate) struct AdmissionRequest {
    /// All of the request but its objects.
    pub(crate) fields: admission::AdmissionRequest<DynamicObject>,
    pub(crate) object: Value,
    pub(crate) old: Option<Value>,
}

/// The verdict on a write that may go ahead.
pub(crate) struct Admitted {
    pub(crate) patch: json_patch::Patch,
    pub(crate) warnings: Vec<String>,
}

impl AdmissionRequest {
    pub(crate) fn decode(body: &[u8]) -> anyhow::Result<Self> {
        let mut request: admission::AdmissionRequest<_> =
            serde_json::from_slice::<Review>(body)?.try_into().context("it has no request")?;
        let object = request.object.take().map(into_value).transpose()?.unwrap_or_default();
        let old = request.old_object.take().map(into_value).transpose()?;
        Ok(Self { fields: request, object, old })
    }

    pub(crate) fn write(&self) -> Write<'_> {
        Write::new(&self.object, self.old.as_ref())
            .with_manager(self.manager())
            .with_requester(self.requester())
    }

    pub(crate) fn manager(&self) -> Option<&str> {
        self.fields.options.as_ref()?.0["fieldManager"].as_str()
    }

    pub(crate) fn requester(&self) -> Requester<'_> {
        let user = &self.fields.user_info;
        Requester::new(user.username.as_deref(), user.groups.as_deref().unwrap_or_default())
    }

    pub(crate) fn decide(
        &self,
        webhook: Webhook,
        ctx: RuleContext,
        now: Time,
    ) -> Result<Admitted, Denial> {
        Ok(match webhook {
            Webhook::Mutate => {
                let mutated = self.write().mutate(ctx, now)?;
                let patch = json_patch::diff(&self.object, &mutated.object);
                Admitted { patch, warnings: mutated.warnings }
            }
            Webhook::Validate => {
                let warnings = self.write().validate(ctx, now)?;
                Admitted { patch: json_patch::Patch::default(), warnings }
            }
        })
    }

    pub(crate) fn answer(&self, verdict: Result<Admitted, Denial>) -> Review {
        let Admitted { patch, warnings } = match verdict {
            Ok(admitted) => admitted,
            Err(refusal) => return self.deny(refusal.admission_status(), &refusal.to_string()),
        };
        let mut response = AdmissionResponse::from(&self.fields);
        response.warnings = Some(warnings).filter(|warnings| !warnings.is_empty());
        if patch.is_empty() {
            return response.into_review();
        }
        match response.with_patch(patch) {
            Ok(response) => response.into_review(),
            Err(error) => self.deny(500, &error.to_string()),
        }
    }

    pub(crate) fn deny(&self, code: u16, message: &str) -> Review {
        // kubectl prints the reason, and Kubernetes spells these like the HTTP ones without spaces.
        let reason = StatusCode::from_u16(code).ok().and_then(|status| status.canonical_reason());
        let mut response = AdmissionResponse::from(&self.fields).deny(message);
        response.result =
            Status::failure(message, &reason.unwrap_or_default().replace(' ', "")).with_code(code);
        response.into_review()
    }
}

/// The object as JSON. All but its metadata is moved, as a copy would double a large one.
fn into_value(mut object: DynamicObject) -> serde_json::Result<Value> {
    let data = std::mem::replace(&mut object.data, Value::Object(serde_json::Map::new()));
    let mut value = serde_json::to_value(object)?;
    if let (Value::Object(fields), Value::Object(data)) = (&mut value, data) {
        fields.extend(data);
    }
    Ok(value)
}

/// The fuzzer's way in: the answers of the mutating and of the validating webhook to `body`.
#[cfg(feature = "fuzz")]
#[doc(hidden)]
pub fn fuzz(body: &[u8], ctx: RuleContext, now: Time) -> Option<[Review; 2]> {
    let request = AdmissionRequest::decode(body).ok()?;
    Some(
        [Webhook::Mutate, Webhook::Validate].map(|it| request.answer(request.decide(it, ctx, now))),
    )
}
