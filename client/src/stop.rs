//! Ending an instance before its deadline.

use kimo_core::extension::Change;
use kimo_core::{ChallengeInstance, operations};
use kube::ResourceExt;
use kube::api::{DeleteParams, Preconditions};

use crate::writing;
use crate::{Client, Effect, Error, address};

impl Client {
    /// Ends this very instance, and returns what the user should know about that.
    ///
    /// It is deleted, unless a tool would create it again. Then it becomes Expired, and stays.
    ///
    /// It succeeds if the instance is gone already. A successor of the same name is left alone,
    /// and is `not_found`.
    pub async fn stop(
        &self,
        instance: &ChallengeInstance,
        effect: Effect,
    ) -> Result<Vec<String>, Error> {
        let (namespace, name) = (instance.namespace().unwrap_or_default(), instance.name_any());
        if let Some(warning) = operations::stop_warning(instance).filter(|_| !instance.is_deleted())
        {
            let uid = instance.metadata.uid.as_deref();
            let reply = self.move_deadline_of(&namespace, &name, uid, Change::Stop, effect).await?;
            return Ok(reply.warnings.into_iter().chain([warning]).collect());
        }
        let params = DeleteParams {
            preconditions: Some(Preconditions { uid: instance.uid(), resource_version: None }),
            dry_run: effect == Effect::DryRun,
            ..DeleteParams::background()
        };
        let write = address::instance(&namespace, &name)?.delete(&name, &params)?;
        match self.send(&write).await {
            Ok(reply) => Ok(reply.warnings),
            // Perhaps by an attempt whose reply was lost.
            Err(error) if error.is_not_found() => Ok(Vec::new()),
            Err(error) if error.is_conflict() => Err(writing::relaunched(&name)),
            Err(error) => Err(error),
        }
    }
}
