//! Applying: the calls that change the cluster.

use chrono::Utc;
use k8s_openapi::api::core::v1::Secret;
use kimo_core::names::FIELD_MANAGER;
use kimo_core::plan::Obstacle;
use kimo_core::render::{Child, DEFAULT_DENY_POLICY, DesiredObject};
use kimo_core::{ChallengeInstance, InstanceStatus, Phase, time};
use kube::api::{DeleteParams, PostParams, Preconditions};
use kube::core::Request;
use kube::{Api, Resource, ResourceExt};

use crate::context::Context;
use crate::retry::{CallError, QUICK_CALL, SLOW_CALL, call};
use crate::status;
use crate::worker::Key;

/// Writes `status`, unless `instance` has changed since it was observed. Returns whether it did.
pub(super) async fn record(
    ctx: &Context,
    instance: &ChallengeInstance,
    status: &InstanceStatus,
) -> Result<bool, CallError> {
    let is_stored = status::record(&ctx.client, &ctx.instances, instance, status).await?;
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
    let (namespace, name) = (instance.namespace().unwrap_or_default(), instance.name_any());
    call(QUICK_CALL, ctx.instances.refresh(&namespace, &name)).await.map(drop)
}

/// Creates an object for the instance with this key. It never adopts one that exists, and changes
/// only the instance's own Secret.
pub(super) async fn create(
    ctx: &Context,
    Key { namespace, id: uid }: &Key,
    desired: &DesiredObject,
) -> Result<Option<Obstacle>, CallError> {
    let DesiredObject { kind, name, .. } = desired;
    let cache = ctx.children.of_kind(*kind)?;
    let mut holder = cache.get(namespace, name);
    if holder.is_none() || desired.is_renewal() {
        let params = PostParams { field_manager: Some(FIELD_MANAGER.to_owned()), dry_run: false };
        let body = body(ctx, namespace, desired).await?.into_bytes();
        let request = if desired.is_renewal() {
            cache.requests(namespace).replace(name, &params, body)
        } else {
            cache.requests(namespace).create(&params, body)
        };
        let request = request.map_err(kube::Error::BuildRequest);
        match call(SLOW_CALL, async { cache.remember(ctx.client.request(request?).await?) }).await {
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

/// The key that flags are made from is read for each one, and never kept.
async fn body(
    ctx: &Context,
    namespace: &str,
    desired: &DesiredObject,
) -> Result<String, CallError> {
    let Some(source) = desired.source() else { return Ok(desired.object.to_string()) };
    let secrets = Api::<Secret>::namespaced(ctx.client.clone(), namespace);
    let source = call(QUICK_CALL, secrets.get(source)).await?;
    let stored = if desired.is_renewal() {
        Some(call(QUICK_CALL, secrets.get(&desired.name)).await?)
    } else {
        None
    };
    Ok(desired.completed_from(&source, stored.as_ref())?.to_string())
}

pub(super) async fn remove(ctx: &Context, namespace: &str, child: &Child) -> Result<(), CallError> {
    let requests = ctx.children.of_kind(child.kind())?.requests(namespace);
    let only_if = Preconditions { uid: Some(child.uid.clone()), resource_version: None };
    delete(ctx, &requests, &child.name, DeleteParams::background().preconditions(only_if)).await
}

pub(super) async fn retire(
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
    delete(ctx, &Request::new(path), &instance.name_any(), params).await?;
    if is_recorded { Ok(()) } else { refresh(ctx, instance).await }
}

/// Deletes the object that meets the preconditions in `params`. Any other is left alone.
async fn delete(
    ctx: &Context,
    requests: &Request,
    name: &str,
    params: DeleteParams,
) -> Result<(), CallError> {
    let request = requests.delete(name, &params).map_err(kube::Error::BuildRequest);
    match call(SLOW_CALL, async { ctx.client.request_text(request?).await }).await {
        Err(error) if !error.is_outdated() => Err(error),
        _ => Ok(()),
    }
}
