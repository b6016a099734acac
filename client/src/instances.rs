//! Reading instances.

use kimo_core::ChallengeInstance;
use kube::api::GetParams;

use crate::{Client, Error, Filter, Listing, Reply, address, listing};

impl Client {
    /// Reads one instance.
    pub async fn instance(
        &self,
        namespace: &str,
        name: &str,
    ) -> Result<Reply<ChallengeInstance>, Error> {
        let request = address::instance(namespace, name)?.get(name, &GetParams::default())?;
        let reply = self.send(&request).await.map_err(|error| error.about(namespace, name))?;
        reply.try_map(|body| listing::decode("instance", &body))
    }

    /// Lists the instances of one namespace, or of all.
    pub async fn instances(
        &self,
        namespace: Option<&str>,
    ) -> Result<Reply<Listing<ChallengeInstance>>, Error> {
        self.instances_matching(namespace, &Filter::default()).await
    }

    /// Lists the instances that `filter` takes. The API server does the filtering.
    pub async fn instances_matching(
        &self,
        namespace: Option<&str>,
        filter: &Filter,
    ) -> Result<Reply<Listing<ChallengeInstance>>, Error> {
        let params = filter.params();
        self.list_with("instance", namespace, params).await
    }
}
