//! Reading the other objects that bear on an instance.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Namespace;
use kimo_core::{ChallengeSet, ChallengeTemplate, LifecyclePolicy, names};
use kube::api::GetParams;

use crate::{Client, Error, Listing, Reply, address, listing};

type Labels = BTreeMap<String, String>;

impl Client {
    /// Reads one template. A missing one is `not_found`, with a hint if another is spelt alike.
    pub async fn template(
        &self,
        namespace: &str,
        name: &str,
    ) -> Result<Reply<ChallengeTemplate>, Error> {
        if names::is_object_name(name) {
            let templates = address::collection::<ChallengeTemplate>(Some(namespace))?;
            match self.send(&templates.get(name, &GetParams::default())?).await {
                Err(error) if error.is_not_found() => {}
                reply => return reply?.try_map(|body| listing::decode("template", &body)),
            }
        }
        Err(self.no_such_template(namespace, name).await)
    }

    /// Lists the templates of one namespace, or of all.
    pub async fn templates(
        &self,
        namespace: Option<&str>,
    ) -> Result<Reply<Listing<ChallengeTemplate>>, Error> {
        self.list_all("template", namespace).await
    }

    /// Lists the sets of one namespace, or of all.
    pub async fn sets(
        &self,
        namespace: Option<&str>,
    ) -> Result<Reply<Listing<ChallengeSet>>, Error> {
        self.list_all("set", namespace).await
    }

    /// Lists the cluster's policies, whichever namespaces they select.
    pub async fn policies(&self) -> Result<Reply<Listing<LifecyclePolicy>>, Error> {
        self.list_all("policy", None).await
    }

    /// Reads the labels by which policies select a namespace. A missing one is `not_found`.
    pub async fn namespace_labels(&self, name: &str) -> Result<Reply<Labels>, Error> {
        let request = address::collection::<Namespace>(None)?
            .get(address::namespace(name)?, &GetParams::default())?;
        let reply = self.send(&request).await;
        reply.map_err(|error| error.lacking(&format!("namespace {name:?}")))?.try_map(|body| {
            let namespace: Namespace = listing::decode("namespace", &body)?;
            Ok(namespace.metadata.labels.unwrap_or_default())
        })
    }

    /// Reads the labels of every namespace, by its name.
    pub async fn labels_by_namespace(&self) -> Result<Reply<BTreeMap<String, Labels>>, Error> {
        self.list_all::<Namespace>("namespace", None).await?.try_map(|listing| {
            if let Some(error) = listing.unreadable.into_iter().next() {
                return Err(error);
            }
            let all = listing.items.into_iter().map(|namespace| namespace.metadata);
            Ok(all.filter_map(|meta| Some((meta.name?, meta.labels.unwrap_or_default()))).collect())
        })
    }
}
