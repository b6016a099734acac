//! The routes: each looks up what a request needs, and answers it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use axum::body::Bytes;
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::post;
use axum::{Json, Router};
use chrono::Utc;
use kimo_core::Denial;
use kimo_runtime::CatalogView;

use crate::lookup::Lookup;
use crate::metrics::Metrics;
use crate::request::{AdmissionRequest, Admitted, Review, Webhook};
use crate::{marks, policy_report, warn_events};

#[derive(Clone, Copy)]
enum Route {
    /// For KIMO's own kinds.
    Own(Webhook),
    /// For the kinds that can be marked.
    Mark,
}

struct Reviewer {
    lookup: Lookup,
    metrics: Metrics,
}

pub(crate) fn routes(lookup: Lookup, metrics: Metrics) -> Router {
    Router::new()
        .route("/mutate", post(|state, body| review(Route::Own(Webhook::Mutate), state, body)))
        .route("/validate", post(|state, body| review(Route::Own(Webhook::Validate), state, body)))
        .route("/mark", post(|state, body| review(Route::Mark, state, body)))
        .with_state(Arc::new(Reviewer { lookup, metrics }))
}

async fn review(
    route: Route,
    State(reviewer): State<Arc<Reviewer>>,
    body: Bytes,
) -> Result<Json<Review>, (StatusCode, String)> {
    let began = Instant::now();
    let request = AdmissionRequest::decode(&body)
        .map_err(|error| (StatusCode::BAD_REQUEST, format!("not an AdmissionReview: {error}\n")))?;
    drop(body);

    let (webhook, judged) = match route {
        Route::Own(it @ Webhook::Mutate) => ("mutate", judge(it, &request, &reviewer.lookup).await),
        Route::Own(it @ Webhook::Validate) => {
            ("validate", judge(it, &request, &reviewer.lookup).await)
        }
        Route::Mark => ("mark", Box::pin(marks::judge(&request, &reviewer.lookup)).await),
    };
    let (verdict, answer) = match judged {
        Ok(verdict) => {
            if let Ok(admitted) = &verdict {
                warn_events::publish(&reviewer.lookup.client, &request, &admitted.warnings);
            }
            let label = verdict.as_ref().map_or_else(|no| no.code().as_str(), |_| "allowed");
            (label, request.answer(verdict))
        }
        Err(error) => {
            let fields = &request.fields;
            tracing::warn!(namespace = fields.namespace, name = fields.name, "{error:#}");
            ("error", request.deny(503, &format!("{error:#}; try again")))
        }
    };
    reviewer.metrics.record(webhook, verdict, began.elapsed());
    Ok(Json(answer))
}

/// The verdict on a request, or the error that kept the webhook from reaching one.
async fn judge(
    webhook: Webhook,
    request: &AdmissionRequest,
    lookup: &Lookup,
) -> anyhow::Result<Result<Admitted, Denial>> {
    let (write, namespace) =
        (request.write(), request.fields.namespace.as_deref().unwrap_or_default());
    // Before any look-up, so that a large object is not held while the API server answers.
    if let Err(refusal) =
        write.check_size().and(write.check_namespace(namespace, &lookup.scope.namespaces))
    {
        return Ok(Err(refusal));
    }
    let template_names = match webhook {
        Webhook::Mutate => BTreeSet::new(),
        Webhook::Validate => lookup.template_names(namespace, write).await,
    };
    let decide = |context: &CatalogView| -> Result<_, Denial> {
        let live = lookup.live_instances(namespace, &request.fields.name);
        let ctx =
            context.rule_context().with_live_instances(live).with_template_names(&template_names);
        let mut admitted = request.decide(webhook, ctx, Utc::now())?;
        if let Webhook::Validate = webhook
            && let Some(quota_key) = write.quota_key()
        {
            admitted.warnings.extend(lookup.queue_warnings(namespace, &quota_key, ctx));
        }
        Ok(admitted)
    };
    let cached = lookup.find(namespace, write).await?;
    let mut verdict = decide(&cached);
    if let (Webhook::Validate, Ok(admitted)) = (webhook, &mut verdict)
        && request.fields.kind.kind == "LifecyclePolicy"
        && write.needs_context()
    {
        admitted.warnings.extend(Box::pin(policy_report::warnings(&request.object, lookup)).await);
    }
    // The same `kubectl apply` may have edited a template, a set or a policy, and the caches not
    // have heard yet.
    if let Err(denial) = &verdict {
        // There may be many sets, so they are read only if a round could change the verdict. A
        // challenge's first round only restricts it, and no round mends a malformed object.
        let with_sets = cached.has_rounds() && !denial.code().is_malformed();
        if let Ok(context) = lookup.find_again(namespace, write, with_sets).await {
            return Ok(decide(&context));
        }
    }
    Ok(verdict)
}
