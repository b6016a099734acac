//! Giving an instance a fresh pod. Its deadline stays.

use kimo_core::time::Time;
use kimo_core::{ChallengeInstance, Code, InstanceSpec, operations};
use kube::ResourceExt;
use serde_json::Value;

use crate::{Client, Effect, Error, Reply, writing};

impl Client {
    /// Replaces the pod of an instance that was read at `now`, once however many attempts it takes.
    pub async fn restart(
        &self,
        instance: &ChallengeInstance,
        now: Time,
        effect: Effect,
    ) -> Result<Reply<ChallengeInstance>, Error> {
        let patch = operations::restart(instance, &writing::unique_id(), now)?;
        self.renew(instance, patch, effect).await
    }

    /// Gives an instance that was read at `now` the `env` of `snapshot`, and replaces its pod.
    pub async fn restore(
        &self,
        instance: &ChallengeInstance,
        snapshot: &InstanceSpec,
        now: Time,
    ) -> Result<Reply<ChallengeInstance>, Error> {
        let patch = operations::restore(instance, snapshot, &writing::unique_id(), now)?;
        self.renew(instance, patch, Effect::Store).await
    }

    async fn renew(
        &self,
        instance: &ChallengeInstance,
        patch: Value,
        effect: Effect,
    ) -> Result<Reply<ChallengeInstance>, Error> {
        let namespace = instance.namespace().unwrap_or_default();
        let template = &instance.spec.template_ref;
        // Stored now, the patch would take the pod by surprise whenever the template came back.
        if self.lacks_template(&namespace, template).await? {
            let message = format!(
                "the template {template:?} is gone, so no new pod can be made and nothing was \
                 changed; apply the template again first"
            );
            return Err(Error::Refused { code: Code::InvalidTemplate, message });
        }
        self.patch(&namespace, &instance.name_any(), &patch, effect).await
    }
}
