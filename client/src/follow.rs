//! Following one instance until something has happened to it.

use std::ops::ControlFlow;

use futures::StreamExt;
use kimo_core::ChallengeInstance;
use kube::ResourceExt;

use crate::{Client, Error, Filter, WatchEvent};

impl Client {
    /// Shows `look` the instance and its later versions until it breaks. `None` if it goes first.
    ///
    /// Where a watch cannot be had, as for someone who may only `get`, this reads once a second.
    pub async fn follow<T>(
        &self,
        instance: &ChallengeInstance,
        mut look: impl FnMut(&ChallengeInstance) -> ControlFlow<T>,
    ) -> Result<Option<T>, Error> {
        let (namespace, name) = (instance.namespace().unwrap_or_default(), instance.name_any());
        let mut events = Box::pin(self.watch(Some(&namespace), Some(&name), &Filter::default())?);
        let mut latest = Some(instance.clone());
        while let Some(version) = latest.filter(|version| version.uid() == instance.uid()) {
            if let ControlFlow::Break(found) = look(&version) {
                return Ok(Some(found));
            }
            latest = match events.next().await {
                Some(Ok(WatchEvent::Listed(mut reply))) if reply.value.unreadable.is_empty() => {
                    reply.value.items.pop()
                }
                Some(Ok(WatchEvent::Changed(version))) => Some(*version),
                Some(Ok(WatchEvent::Deleted(_))) => None,
                _ => match self.instance(&namespace, &name).await {
                    Err(error) if error.is_not_found() => None,
                    outcome => Some(outcome?.value),
                },
            };
        }
        Ok(None)
    }
}
