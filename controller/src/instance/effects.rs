//! Applying: the calls that change the cluster, and the live reads that come before some of them.

use std::time::Instant;

use chrono::Utc;
use k8s_openapi::api::core::v1::Secret;
use kimo_core::names::FIELD_MANAGER;
use kimo_core::plan::{LiveRead, Obstacle};
use kimo_core::render::{Child, DEFAULT_DENY_POLICY, DesiredObject};
use kimo_core::{ChallengeInstance, InstanceStatus, Phase, time};
use kimo_runtime::retry::{CallError, QUICK_CALL, SLOW_CALL, call};
use kimo_runtime::work_queue::Key;
use kube::api::{DeleteParams, GetParams, Patch, PatchParams, PostParams, Preconditions};
use kube::core::Request;
use kube::{Api, Resource, ResourceExt};
use serde_json::Value;

use crate::context::Context;

type Built = Result<http::Request<Vec<u8>>, kube::core::request::Error>;

/// Brings the caches up to date on one object.
pub(super) async fn read_live(
    ctx: &Context,
    namespace: &str,
    read: &LiveRead,
) -> Result<(), CallError> {
    match read {
        LiveRead::Instance(name) => {
            call(QUICK_CALL, ctx.instances.refresh(namespace, name)).await.map(drop)
        }
        LiveRead::Challenge { name, has_rounds, as_of } => {
            let age = (Utc::now() - *as_of).to_std().unwrap_or_default();
            let since = Instant::now().checked_sub(age).unwrap_or_else(Instant::now);
            let read = call(QUICK_CALL, async {
                ctx.catalog.templates.refresh(namespace, name).await?;
                if *has_rounds {
                    ctx.catalog.sets.refresh_all(namespace).await?;
                }
                Ok(())
            });
            ctx.challenge_reads.get(Key::new(namespace, name), since, read).await
        }
    }
}

/// Writes `status`, unless `instance` has changed since it was observed. Returns whether it did.
pub(super) async fn update_status(
    ctx: &Context,
    instance: &ChallengeInstance,
    status: &InstanceStatus,
) -> Result<bool, CallError> {
    let is_stored = ctx.instances.replace_status(instance, status).await?;
    let expires = status.phase == Some(Phase::Expired) && instance.phase() != Phase::Expired;
    if let Some(deadline) = status.expires_at.filter(|_| is_stored && expires) {
        // An instance that is rebuilt from git may be born long after its deadline.
        let born = instance.metadata.creation_timestamp.as_ref().map(time::from_kubernetes);
        let due = born.map_or(deadline, |born| born.max(deadline));
        ctx.metrics.expiry_lateness.observe((Utc::now() - due).as_seconds_f64());
    }
    Ok(is_stored)
}

/// Brings the cache up to date on `instance`.
pub(super) async fn refresh(ctx: &Context, instance: &ChallengeInstance) -> Result<(), CallError> {
    let read = LiveRead::Instance(instance.name_any());
    read_live(ctx, &instance.namespace().unwrap_or_default(), &read).await
}

/// Creates an object for the instance with this key. It never adopts one that exists.
pub(super) async fn create(
    ctx: &Context,
    Key { namespace, id: uid }: &Key,
    desired: &DesiredObject,
) -> Result<Option<Obstacle>, CallError> {
    let DesiredObject { kind, name, .. } = desired;
    let cache = ctx.children.of_kind(*kind)?;
    let mut holder = cache.get(namespace, name);
    if holder.is_none() {
        let params = PostParams { field_manager: Some(FIELD_MANAGER.to_owned()), dry_run: false };
        let body = body(ctx, namespace, desired, None).await?.to_string().into_bytes();
        match write(ctx, namespace, desired, cache.requests(namespace).create(&params, body)).await
        {
            Err(CallError::Refused(status)) if status.is_already_exists() => {}
            outcome => return outcome.map(|()| None),
        }
        holder = call(QUICK_CALL, cache.refresh(namespace, name)).await?;
    }
    Ok(match holder.as_ref().map(|holder| &holder.owner) {
        Some(Some(owner)) if owner.uid != *uid => Some(Obstacle::Predecessor(*kind, name.clone())),
        // Another worker made it. The cache would not hold a policy that is not KIMO's.
        Some(None) if name == DEFAULT_DENY_POLICY && cache.get(namespace, name).is_some() => None,
        Some(None) => Some(Obstacle::Foreign(*kind, name.clone())),
        // It is ours from a call whose reply was lost, or it has just gone.
        Some(Some(_)) | None => None,
    })
}

/// Puts the fields that KIMO keeps right on the object with this UID, and leaves all others.
pub(super) async fn update(
    ctx: &Context,
    namespace: &str,
    uid: &str,
    desired: &DesiredObject,
) -> Result<(), CallError> {
    let (cache, name) = (ctx.children.of_kind(desired.kind)?, &desired.name);
    let requests = cache.requests(namespace);
    let attempt = async {
        let stored = call(QUICK_CALL, send(ctx, requests.get(name, &GetParams::default()))).await?;
        let child = cache.write_through(stored.clone())?;
        if child.uid != uid || desired.is_met_by(&child) {
            return Ok(());
        }
        let updated = body(ctx, namespace, desired, Some(&stored)).await?;
        // Without the version on one side, the patch sets it, and so fails if that has moved.
        let mut before = stored;
        before["metadata"]["resourceVersion"].take();
        let patch = Patch::<()>::Json(json_patch::diff(&before, &updated));
        write(ctx, namespace, desired, requests.patch(name, &patch_params(), &patch)).await
    };
    match attempt.await {
        Err(error) if error.is_outdated() => {
            call(QUICK_CALL, cache.refresh(namespace, name)).await.map(drop)
        }
        outcome => outcome,
    }
}

/// Sends a write of `desired`, and accepts whatever admission makes of it.
async fn write(
    ctx: &Context,
    namespace: &str,
    desired: &DesiredObject,
    request: Built,
) -> Result<(), CallError> {
    let cache = ctx.children.of_kind(desired.kind)?;
    let reply = cache.write_through(call(SLOW_CALL, send(ctx, request)).await?)?;
    let Some(acceptance) = desired.acceptance(&reply) else { return Ok(()) };
    let request =
        cache.requests(namespace).patch(&desired.name, &patch_params(), &Patch::Merge(acceptance));
    let reply = cache.write_through(call(SLOW_CALL, send(ctx, request)).await?)?;
    // A webhook that changes the object on every write has outdated that record too.
    if let Some(record) = desired.admission_record(&reply) {
        ctx.admitted.lock().insert(reply.uid.clone(), record);
    }
    Ok(())
}

/// The key that flags are made from is read for each one, and never kept.
async fn body(
    ctx: &Context,
    namespace: &str,
    desired: &DesiredObject,
    stored: Option<&Value>,
) -> Result<Value, CallError> {
    let secrets = Api::<Secret>::namespaced(ctx.client.clone(), namespace);
    let source = match desired.source() {
        Some(name) => Some(call(QUICK_CALL, secrets.get(name)).await?),
        None => None,
    };
    desired.body(stored, source.as_ref()).map_err(|unusable| CallError::Other(unusable.to_string()))
}

pub(super) async fn delete_child(
    ctx: &Context,
    namespace: &str,
    child: &Child,
) -> Result<(), CallError> {
    let requests = ctx.children.of_kind(child.kind())?.requests(namespace);
    let only_if = Preconditions { uid: Some(child.uid.clone()), resource_version: None };
    delete(ctx, requests.delete(&child.name, &DeleteParams::background().preconditions(only_if)))
        .await
}

pub(super) async fn delete_instance(
    ctx: &Context,
    instance: &ChallengeInstance,
    foreground: bool,
) -> Result<(), CallError> {
    let path = ChallengeInstance::url_path(&(), instance.metadata.namespace.as_deref());
    let params = if foreground { DeleteParams::foreground() } else { DeleteParams::background() };
    // Until its end is recorded, an extension may still land, and must win.
    let is_recorded = instance.phase().is_terminal();
    let resource_version = instance.resource_version().filter(|_| !is_recorded);
    let params = params.preconditions(Preconditions { uid: instance.uid(), resource_version });
    delete(ctx, Request::new(path).delete(&instance.name_any(), &params)).await?;
    if is_recorded { Ok(()) } else { refresh(ctx, instance).await }
}

/// Deletes the object that meets the request's preconditions. Any other is left alone.
async fn delete(ctx: &Context, request: Built) -> Result<(), CallError> {
    let request = request.map_err(kube::Error::BuildRequest);
    match call(SLOW_CALL, async { ctx.client.request_text(request?).await }).await {
        Err(error) if !error.is_outdated() => Err(error),
        _ => Ok(()),
    }
}

async fn send(ctx: &Context, request: Built) -> kube::Result<Value> {
    ctx.client.request(request.map_err(kube::Error::BuildRequest)?).await
}

fn patch_params() -> PatchParams {
    PatchParams { field_manager: Some(FIELD_MANAGER.to_owned()), ..PatchParams::default() }
}
