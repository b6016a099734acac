//! Telling whoever writes a policy what already breaks it.

use std::sync::Arc;
use std::time::Duration;

use chrono::Utc;
use kimo_core::marks::Object;
use kimo_core::policy::Report;
use kimo_core::{ChallengeInstance, LifecyclePolicy};
use kimo_runtime::{AnyMetadata, find_kind};
use kube::api::{ListParams, ObjectList};
use kube::core::{DynamicObject, Request};
use kube::{Api, Resource, ResourceExt};
use serde_json::Value;

use crate::lookup::Lookup;

/// The policy is stored whether or not the search is complete.
const TIMEOUT: Duration = Duration::from_secs(3);
/// The most objects of one list that are judged, as they are all in memory at once.
const LIMIT: u32 = 500;
const INCOMPLETE: &str =
    "not every object was checked; see the policy's status, or kubectl kimo audit -A";

pub(crate) async fn warnings(object: &Value, lookup: &Lookup) -> Vec<String> {
    let Ok(mut policy) = serde_json::from_value::<LifecyclePolicy>(object.clone()) else {
        return Vec::new();
    };
    policy.status = None;
    let policy = Arc::new(policy);
    let mut report = Report::new(Arc::clone(&policy), lookup.catalog.all_namespaces());
    let outcome = tokio::time::timeout(TIMEOUT, search(&mut report, &policy, lookup)).await;
    let is_complete = matches!(outcome, Ok(Ok(true)));
    report.warnings().into_iter().chain((!is_complete).then(|| INCOMPLETE.to_owned())).collect()
}

/// Returns whether it saw every object.
async fn search(
    report: &mut Report,
    policy: &LifecyclePolicy,
    lookup: &Lookup,
) -> kube::Result<bool> {
    let (client, page, mut is_complete) =
        (&lookup.client, ListParams::default().limit(LIMIT), true);
    for namespace in report.challenge_namespaces() {
        let mut instances = Vec::new();
        if lookup.has_instances(&namespace) {
            let list = Api::<ChallengeInstance>::namespaced(client.clone(), &namespace)
                .list(&page)
                .await?;
            is_complete &= is_last(&list);
            instances.extend(list.into_iter().map(Arc::new));
        }
        report.add_challenges(
            &namespace,
            &lookup.catalog.templates.all(&namespace),
            &instances,
            Utc::now(),
        );
    }
    let home = kimo_runtime::system_namespace();
    for kind in &policy.spec.kinds {
        let is_on = lookup.scope.expiry_kinds.contains(kind);
        let Some(resource) = (if is_on { find_kind(client, kind).await? } else { None }) else {
            report.add_kind_that_is_off(kind);
            continue;
        };
        let request = Request::new(DynamicObject::url_path(&resource, None)).list_metadata(&page);
        let list: ObjectList<AnyMetadata> =
            client.request(request.map_err(kube::Error::BuildRequest)?).await?;
        is_complete &= is_last(&list);
        for object in list {
            let place = (&*object.namespace().unwrap_or_default(), &*object.name_any());
            report.add_object((kind, &home), place, &Object::of(&object.metadata), None);
        }
    }
    Ok(is_complete)
}

fn is_last<K: Clone>(list: &ObjectList<K>) -> bool {
    list.metadata.continue_.as_ref().is_none_or(String::is_empty)
}
