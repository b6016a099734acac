//! Taking a list into a cache page by page.
//!
//! One page is decoded while the API server prepares the next. So a list takes little longer than
//! its transfer, and no more than two pages are in memory.

use std::sync::Arc;

use tokio::task::JoinHandle;

use super::encoded::{Encoded, Watchable};
use super::objects::Cache;
use super::store::{Change, Report, Store};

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

    /// Starts a new list. What is left of one that broke off is dropped.
    pub(super) async fn begin(&mut self) {
        self.page.clear();
        self.wait_for_previous().await;
        self.cache.stores[self.namespace].write().begin_list();
    }

    /// Takes in the last page and the deletions at once, so a list of one page shows as a whole.
    pub(super) async fn end(&mut self) {
        let reports = decode(self.cache, std::mem::take(&mut self.page)).await;
        self.wait_for_previous().await;
        self.cache.update(self.namespace, |store| {
            let mut changes = take_in(store, reports);
            changes.extend(store.end_list());
            changes
        });
    }

    async fn hand_over(&mut self) {
        self.wait_for_previous().await;
        let (cache, namespace) = (Arc::clone(self.cache), self.namespace.to_owned());
        let page = std::mem::take(&mut self.page);
        self.previous = Some(tokio::spawn(async move {
            let reports = decode(&cache, page).await;
            cache.update(&namespace, |store| take_in(store, reports));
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

async fn decode<K: Watchable, T: PartialEq + Send + Sync + 'static>(
    cache: &Cache<K, T>,
    page: Vec<Encoded>,
) -> Vec<Report<T>> {
    let mut reports = Vec::with_capacity(page.len());
    for object in page {
        reports.push(cache.decode(&object));
        // A timer or a reply that is due need not wait for the whole page.
        tokio::task::consume_budget().await;
    }
    reports
}

fn take_in<T: PartialEq>(store: &mut Store<T>, reports: Vec<Report<T>>) -> Vec<Change<T>> {
    reports.into_iter().filter_map(|report| store.listed(report)).collect()
}
