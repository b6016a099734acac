//! Fetching what the verdict on a marked object depends on.

use std::sync::Arc;

use anyhow::Context;
use chrono::Utc;
use k8s_openapi::api::authorization::v1::SubjectAccessReview;
use k8s_openapi::api::core::v1::Secret;
use kimo_core::Denial;
use kimo_core::context::Policies;
use kimo_core::marks::{self, KEY_SECRET, SigningKey, Write};
use kube::Api;
use kube::api::{ObjectMeta, PostParams};
use serde::Deserialize;
use serde_json::json;

use crate::lookup::{Lookup, patiently};
use crate::request::{AdmissionRequest, Admitted};

pub(crate) async fn judge(
    request: &AdmissionRequest,
    lookup: &Lookup,
) -> anyhow::Result<Result<Admitted, Denial>> {
    let resource = &request.fields.resource;
    let kind = format!("{}.{}", resource.resource, resource.group).trim_end_matches('.').to_owned();
    let mut meta = ObjectMeta::deserialize(&request.object["metadata"])?;
    let old =
        request.old.as_ref().map(|old| ObjectMeta::deserialize(&old["metadata"])).transpose()?;
    // The API server names a namespace as the place of the requests about it.
    meta.namespace =
        request.fields.namespace.clone().filter(|it| kind != marks::NAMESPACES && !it.is_empty());

    let namespaces = &lookup.catalog.namespaces;
    let labels = match &meta.namespace {
        Some(name) if let Some(labels) = namespaces.get("", name) => labels,
        Some(name) => patiently(namespaces.refresh("", name)).await?.unwrap_or_default(),
        // The labels that it had count, or one write could leave a policy and break it.
        None if kind == marks::NAMESPACES => {
            Arc::new(old.as_ref().unwrap_or(&meta).labels.clone().unwrap_or_default())
        }
        None => Arc::default(),
    };
    let policies = Policies::of_kind(&kind, lookup.catalog.policies.all(""), &labels);
    let (home, requester, manager) =
        (&kimo_runtime::system_namespace(), request.requester(), request.manager());
    let write = Write { kind: &kind, home, meta: &meta, old: old.as_ref(), requester, manager };
    if !write.is_relevant(&policies) {
        return Ok(Ok(Admitted { patch: json_patch::Patch::default(), warnings: Vec::new() }));
    }
    let verdict = match write.admit(&policies, &signing_key(lookup, home).await?, Utc::now()) {
        Ok(verdict) => verdict,
        Err(denial) => return Ok(Err(denial)),
    };
    if let Some(denial) = verdict.unless_may_delete
        && !may_delete(request, lookup).await?
    {
        return Ok(Err(denial));
    }
    let only_annotations =
        |meta| json!({"metadata": ObjectMeta { annotations: meta, ..ObjectMeta::default() }});
    let patch = json_patch::diff(
        &only_annotations(meta.annotations),
        &only_annotations(verdict.meta.annotations),
    );
    Ok(Ok(Admitted { patch, warnings: verdict.warnings }))
}

/// It is read for each verdict, so that no replica signs with a key that has been replaced.
async fn signing_key(lookup: &Lookup, home: &str) -> anyhow::Result<SigningKey> {
    let secrets = Api::<Secret>::namespaced(lookup.client.clone(), home);
    let secret = patiently(secrets.get_opt(KEY_SECRET)).await?;
    let key = secret.as_ref().and_then(SigningKey::in_secret);
    key.with_context(|| format!("the controller has not made the Secret {KEY_SECRET} yet"))
}

async fn may_delete(request: &AdmissionRequest, lookup: &Lookup) -> anyhow::Result<bool> {
    let (fields, user) = (&request.fields, &request.fields.user_info);
    let review: SubjectAccessReview = serde_json::from_value(json!({"spec": {
        "user": user.username,
        "uid": user.uid,
        "groups": user.groups,
        "extra": user.extra,
        "resourceAttributes": {
            "verb": "delete",
            "group": fields.resource.group,
            "resource": fields.resource.resource,
            "namespace": fields.namespace,
            "name": fields.name,
        },
    }}))?;
    let reviews = Api::all(lookup.client.clone());
    let reply = patiently(reviews.create(&PostParams::default(), &review)).await?;
    Ok(reply.status.is_some_and(|status| status.allowed))
}
