//! Taking a list into a cache page by page.
//!
//! One page is decoded while the API server prepares the next. So a list takes little longer than
//! its transfer, and no more than two pages are in memory.

use std::sync::Arc;

use tokio::task::JoinHandle;

use super::encoded::{Encoded, Watchable};
use super::objects::Cache;

pub(super) struct Pages<'a, K, T> {
    cache: &'a Arc<Cache<K, T>>,
    namespace: &'a str,
    page: Vec<Encoded>,
    /// The task that takes in the page before.
    previous: Option<JoinHandle<()>>,
}

impl<'a, K: Watchable, T: PartialEq + Send + Sync + 'static> Pages<'a, K, T> {
    pub(super) fn new(cache: &'a Arc<Cache<K, T>>, namespace: &'a str) -> Self {
        Self { cache, namespace, page: Vec::new(), previous: None }
    }

    /// Adds the next object of the list.
    pub(super) async fn push(&mut self, object: Encoded) {
        self.page.push(object);
        if self.page.len() >= self.cache.page_size as usize {
            self.hand_over().await;
        }
    }

    /// Returns once the cache has every object so far.
    pub(super) async fn finish(&mut self) {
        if !self.page.is_empty() {
            self.hand_over().await;
        }
        self.wait_for_previous().await;
    }

    async fn hand_over(&mut self) {
        self.wait_for_previous().await;
        let (cache, namespace) = (Arc::clone(self.cache), self.namespace.to_owned());
        let page = std::mem::take(&mut self.page);
        self.previous = Some(tokio::spawn(async move {
            for object in page {
                let report = cache.decode(&object);
                cache.update(&namespace, |store| store.listed(report));
                // A timer or a reply that is due need not wait for the whole page.
                tokio::task::consume_budget().await;
            }
        }));
    }

    async fn wait_for_previous(&mut self) {
        if let Some(task) = self.previous.take()
            && let Err(error) = task.await
            && let Ok(panic) = error.try_into_panic()
        {
            std::panic::resume_unwind(panic);
        }
    }
}
