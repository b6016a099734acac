//! The right to write, and the fence that holds a leader to it.

use std::sync::Arc;

use kube::Client;
use parking_lot::Mutex;
use tokio::sync::{RwLock, SetOnce};
use tokio::time::Instant;

/// A leader's right to write, which runs out by itself unless it is prolonged.
#[derive(Clone)]
pub struct LeaseGuard(Arc<Shared>);

struct Shared {
    until: Mutex<Instant>,
    began: SetOnce<()>,
    /// Each write under way holds a share.
    writes: RwLock<()>,
}

#[derive(Debug, thiserror::Error)]
#[error("this controller has not renewed its Lease in time")]
struct Lapsed;

impl LeaseGuard {
    /// A guard that does not hold before [`Self::begin`].
    pub(super) fn pending() -> Self {
        let until = Mutex::new(Instant::now());
        Self(Arc::new(Shared { until, began: SetOnce::new(), writes: RwLock::default() }))
    }

    pub(super) fn begin(&self, end: Instant) {
        self.prolong(end);
        let _ = self.0.began.set(());
    }

    /// Resolves once this process has taken the Lease. Every write of the last leader has landed by then.
    pub async fn acquired(&self) {
        self.0.began.wait().await;
    }

    pub(super) fn prolong(&self, end: Instant) {
        *self.0.until.lock() = end;
    }

    /// Whether the Lease was renewed recently enough to write now.
    pub fn holds(&self) -> bool {
        Instant::now() < *self.0.until.lock()
    }

    /// Ends it now, and resolves once every write under way has been answered.
    pub(super) async fn end(&self) {
        self.prolong(Instant::now());
        drop(self.0.writes.write().await);
    }

    /// A client that sends no write unless the guard holds at that very moment. So a process that
    /// was frozen cannot act on what it decided before, whichever of its tasks wakes first.
    pub fn fence(&self, client: Client) -> Client {
        let (guard, namespace) = (self.clone(), client.default_namespace().to_owned());
        let send = move |request: http::Request<_>| {
            let (guard, client) = (guard.clone(), client.clone());
            async move {
                if request.method().is_safe() {
                    return client.send(request).await;
                }
                let share = guard.0.writes.try_read().ok().filter(|_| guard.holds());
                let _share = share.ok_or_else(|| kube::Error::Service(Box::new(Lapsed)))?;
                client.send(request).await
            }
        };
        Client::new(tower::service_fn(send), namespace)
    }
}
