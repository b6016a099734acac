//! Templates and instances as callers see them.

use std::sync::Arc;

use chrono::Utc;
use kimo_client::Reply;
use kimo_core::{ChallengeInstance, ChallengeTemplate, deadline, policy, time};
use kimo_runtime::CatalogView;
use serde::Serialize;
use utoipa::ToSchema;

use crate::reader::Reader;

/// A ChallengeInstance as Kubernetes stores it, with its deadline worked out.
#[derive(Serialize, ToSchema)]
pub(crate) struct Instance {
    #[serde(flatten)]
    #[schema(schema_with = crate::schema::stored::<ChallengeInstance>)]
    stored: Arc<ChallengeInstance>,
    /// The deadline, which `status.expiresAt` may not show yet. It is null if there is none, as
    /// while a TTL waits for the instance to start.
    #[schema(required, format = DateTime)]
    expires_at: Option<String>,
    /// The TTL in effect, counted from the start. It is null with an absolute expiry.
    #[schema(required, example = "30m")]
    ttl: Option<String>,
    /// While it waits for a slot: its place, from 1, among those that wait for the same.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false, minimum = 1)]
    queue_position: Option<usize>,
    /// While it is live and a policy or a hard stop limits its extensions.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    allowance: Option<Allowance>,
    /// What admission had to say about this write, if anything.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
}

impl Instance {
    pub(crate) fn of(stored: &Arc<ChallengeInstance>, reader: &Reader) -> Self {
        Self::new(stored, &reader.context(&stored.spec.template_ref), reader)
    }

    pub(crate) fn all(stored: &[Arc<ChallengeInstance>], reader: &Reader) -> Vec<Self> {
        let contexts = reader.contexts(stored);
        stored
            .iter()
            .map(|one| Self::new(one, &contexts[&*one.spec.template_ref], reader))
            .collect()
    }

    /// The answer to a write.
    pub(crate) async fn written(reply: Reply<ChallengeInstance>, reader: &Reader) -> Self {
        Self { warnings: reply.warnings, ..Self::of(&reader.note_write(reply.value).await, reader) }
    }

    fn new(stored: &Arc<ChallengeInstance>, context: &CatalogView, reader: &Reader) -> Self {
        Self {
            stored: Arc::clone(stored),
            expires_at: deadline::of(stored, context.rule_context()).map(time::format),
            ttl: deadline::ttl(stored, context.rule_context()),
            queue_position: reader.place(stored, context.rule_context()),
            allowance: Allowance::of(stored, context),
            warnings: Vec::new(),
        }
    }
}

/// What enforced policies and hard stops leave for a caller that is exempt from no policy. A key is
/// absent where nothing sets a limit.
#[derive(Default, PartialEq, Serialize, ToSchema)]
struct Allowance {
    /// How often its deadline may still move later.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    extensions_left: Option<u64>,
    /// From when it may be extended, if that is yet to come.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false, format = DateTime)]
    extend_from: Option<String>,
    /// The latest deadline that it may be given: the earliest of maxLifetime and its hard stops.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false, format = DateTime)]
    latest: Option<String>,
}

impl Allowance {
    fn of(stored: &ChallengeInstance, context: &CatalogView) -> Option<Self> {
        if !stored.is_live() {
            return None;
        }
        let left = policy::Allowance::of(stored, context.rule_context(), Utc::now());
        let shown = Self {
            extensions_left: left.extensions_left.map(|it| it.value),
            extend_from: left.opens_at.map(|it| time::format(it.value)),
            latest: left.latest.map(|it| time::format(it.at)),
        };
        (shown != Self::default()).then_some(shown)
    }
}

/// A ChallengeTemplate as Kubernetes stores it, without its literal `env` values, which may hold
/// flags, and without its annotations, in which tools keep copies of the manifest.
#[derive(Serialize, ToSchema)]
pub(crate) struct Template {
    #[serde(flatten)]
    #[schema(schema_with = crate::schema::stored::<ChallengeTemplate>)]
    redacted: ChallengeTemplate,
}

impl Template {
    pub(crate) fn of(stored: &ChallengeTemplate) -> Self {
        let mut redacted = stored.clone();
        redacted.metadata.annotations = None;
        let others = redacted
            .spec
            .sidecars
            .iter_mut()
            .chain(&mut redacted.spec.services)
            .map(|named| &mut named.container);
        let containers = others.chain([&mut redacted.spec.container]);
        for variable in containers.flat_map(|container| &mut container.env) {
            variable.value = None;
        }
        Self { redacted }
    }
}
