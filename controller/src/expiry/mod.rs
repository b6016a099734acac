//! Deleting marked objects of the kinds that an administrator has turned on.

mod key;
mod worker;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use chrono::Utc;
use k8s_openapi::api::coordination::v1::Lease;
use kimo_core::keys::RELEASE_ANNOTATION;
use kimo_core::marks::{Brake, Object, Standing};
use kimo_core::names::CONTROLLER_LEASE;
use kimo_core::time::Time;
use kimo_runtime::retry::{QUICK_CALL, call};
use kimo_runtime::work_queue::WorkQueue;
use kimo_runtime::{AnyMetadata, Cache, find_kind};
use kube::core::ApiResource;
use kube::{Api, ResourceExt};
use parking_lot::{Mutex, RwLock};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use crate::context::Context;
use key::KeyCache;
use worker::MarkWorker;

/// How often a kind that is not served is looked for, and the brake and the key are looked after.
const UPKEEP_INTERVAL: Duration = Duration::from_secs(5);
/// How long one kind that cannot be listed holds up the others.
const LISTING_TIMEOUT: Duration = Duration::from_secs(30);

/// What the workers of all kinds share.
pub(crate) struct Expiry {
    /// The namespace that KIMO is installed in.
    pub(crate) home: String,
    pub(crate) key: KeyCache,
    /// The kinds that have been listed, by name.
    pub(crate) kinds: RwLock<BTreeMap<String, Arc<Objects>>>,
    brake: Mutex<Brake>,
    began: Instant,
}

pub(crate) type Objects = Cache<AnyMetadata, Object>;

/// What the workers of one kind share.
struct Kind {
    name: String,
    resource: ApiResource,
    objects: Arc<Objects>,
    expiry: Arc<Expiry>,
    ctx: Arc<Context>,
}

/// Looks after `kinds` for as long as the runtime lives. No instance waits for any of this.
pub(crate) async fn run(ctx: Arc<Context>, kinds: Vec<String>) {
    let home = kimo_runtime::system_namespace();
    let expiry = Arc::new(Expiry {
        key: KeyCache::sync(&ctx.client, &home).await,
        home,
        kinds: RwLock::default(),
        brake: Mutex::default(),
        began: Instant::now(),
    });
    let _ = ctx.expiry.set(Arc::clone(&expiry));
    let unlisted = watch::Sender::new(());
    for name in kinds {
        tokio::spawn(follow(
            Arc::clone(&ctx),
            Arc::clone(&expiry),
            name,
            unlisted.clone(),
            unlisted.subscribe(),
        ));
    }
    loop {
        expiry.key.create_if_missing(&ctx.client).await;
        expiry.review_brake(&ctx).await;
        sleep(UPKEEP_INTERVAL).await;
    }
}

/// Waits until the cluster serves a kind, and then enqueues each marked object that changes.
///
/// `unlisted` has a receiver for each kind that is served and not listed yet. This kind's is `own`.
async fn follow(
    ctx: Arc<Context>,
    expiry: Arc<Expiry>,
    name: String,
    unlisted: watch::Sender<()>,
    own: watch::Receiver<()>,
) {
    let mut own = Some(own);
    let resource = loop {
        match call(QUICK_CALL, find_kind(&ctx.client, &name)).await {
            Ok(Some(resource)) => break resource,
            outcome if own.take().is_some() => {
                let error = outcome.err().map(|error| error.to_string());
                tracing::warn!(
                    kind = name,
                    error,
                    "the cluster does not serve this kind; waiting for it"
                );
            }
            _ => {}
        }
        sleep(UPKEEP_INTERVAL).await;
    };
    let cache = Cache::transforming(&ctx.client, |it: AnyMetadata| Object::of(&it.metadata));
    let (objects, mut changes) = cache.of_resource(resource.clone()).sync_and_watch().await;
    expiry.kinds.write().insert(name.clone(), Arc::clone(&objects));
    let deadlines = expiry.deadlines();
    expiry.brake.lock().note_listing(&deadlines, Utc::now());
    // The brake must have seen all kinds before any object goes.
    drop(own);
    let _ = timeout(LISTING_TIMEOUT, unlisted.closed()).await;

    let workers =
        WorkQueue::<MarkWorker>::new(&Arc::new(Kind { name, resource, objects, expiry, ctx }));
    while let Some(change) = changes.recv().await {
        if change.old.iter().chain(&change.new).any(|object| object.marked().is_some()) {
            workers.enqueue(&change.namespace, &change.name);
        }
    }
}

impl Expiry {
    /// Since when the brake is on, if it is.
    fn braked_since(&self) -> Option<Time> {
        self.brake.lock().check(Utc::now(), self.began.elapsed(), || self.deadlines())
    }

    async fn review_brake(&self, ctx: &Context) {
        if let Some(since) = self.braked_since() {
            tracing::error!("deleting no marked object: {}", Brake::explanation(since, &self.home));
            let leases = Api::<Lease>::namespaced(ctx.client.clone(), &self.home);
            let lease = call(QUICK_CALL, leases.get(CONTROLLER_LEASE)).await.unwrap_or_default();
            let release = lease.annotations().get(RELEASE_ANNOTATION).map(String::as_str);
            let deadlines = self.deadlines();
            self.brake.lock().review(&deadlines, release, Utc::now());
        }
        ctx.metrics.marks.brake.set(self.braked_since().is_some().into());
    }

    /// The deadline of every marked object that is not being deleted.
    fn deadlines(&self) -> Vec<Time> {
        let (key, mut deadlines) = (self.key.get(), Vec::new());
        for (kind, objects) in self.kinds.read().iter() {
            for object in objects.namespaces().iter().flat_map(|namespace| objects.all(namespace)) {
                if object.marked().is_some_and(|marked| !marked.is_deleted)
                    && let Standing::Accepted(life) =
                        object.standing(kind, &self.home, key.as_ref())
                {
                    deadlines.extend(life.deadline);
                }
            }
        }
        deadlines
    }
}
