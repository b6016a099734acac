//! Making new instances.

use std::ops::ControlFlow;

use http::StatusCode;
use kimo_core::operations::{self, Launch};
use kimo_core::{ChallengeInstance, ChallengeTemplate, Code, names, suggest};
use kube::ResourceExt;
use kube::api::{GetParams, PostParams};

use crate::writing;
use crate::{Client, Effect, Error, Reply, address};

/// Tells a launch whose reply was lost from someone else's launch of the same.
const LAUNCH_ANNOTATION: &str = "kimo.io/launch";
/// A launch checks its names at most five times, unless others keep taking and freeing them.
const MAX_NAME_CHECKS: usize = 10;

/// What stands between a launch and its name.
enum NameCheck {
    Free(String),
    /// This very launch has been stored.
    Made(Reply<ChallengeInstance>),
    /// An earlier instance of the same template, team and player has ended, and must go first.
    Ended(ChallengeInstance),
}

impl Client {
    /// Creates an instance of `template`, exactly once however many attempts it takes.
    ///
    /// An earlier one for the same team and player is replaced if it has ended, and is
    /// `already_exists` if not. A missing template is `not_found`, if the caller may read templates.
    pub async fn launch(
        &self,
        namespace: &str,
        template: &str,
        launch: &Launch,
    ) -> Result<Reply<ChallengeInstance>, Error> {
        Box::pin(self.admit(namespace, launch.instance(template)?)).await
    }

    /// Launches a copy of the definition of `original`, in its namespace.
    pub async fn fork(
        &self,
        original: &ChallengeInstance,
        launch: &Launch,
    ) -> Result<Reply<ChallengeInstance>, Error> {
        let namespace = original.namespace().unwrap_or_default();
        Box::pin(self.admit(&namespace, launch.fork(original)?)).await
    }

    async fn admit(
        &self,
        namespace: &str,
        mut new: ChallengeInstance,
    ) -> Result<Reply<ChallengeInstance>, Error> {
        let template = &new.spec.template_ref;
        if self.lacks_template(namespace, template).await? {
            return Err(self.no_such_template(namespace, template).await);
        }
        new.annotations_mut().insert(LAUNCH_ANNOTATION.to_owned(), writing::unique_id());
        let mut may_exist = false;
        self.create_under_free_name(namespace, new, &mut may_exist).await.map_err(|error| {
            match error {
                Error::Refused { .. } | Error::Gone(_) | Error::OutcomeUnknown(_) => error,
                unseen if may_exist => Error::OutcomeUnknown(Box::new(unseen)),
                other => other,
            }
        })
    }

    /// Sets `may_exist` once the instance in the way of a create may be that create's own.
    async fn create_under_free_name(
        &self,
        namespace: &str,
        mut new: ChallengeInstance,
        may_exist: &mut bool,
    ) -> Result<Reply<ChallengeInstance>, Error> {
        for _ in 0..MAX_NAME_CHECKS {
            match self.check_names(namespace, &new).await? {
                NameCheck::Made(reply) => return Ok(reply),
                NameCheck::Ended(holder) => {
                    self.remove_predecessor(namespace, &holder, &new).await?;
                }
                NameCheck::Free(name) => {
                    new.metadata.name = Some(name);
                    match self.create(namespace, &new, Effect::Store).await {
                        Err(error) if error.is_conflict() => {
                            *may_exist |= matches!(error, Error::OutcomeUnknown(_));
                        }
                        outcome => return outcome,
                    }
                }
            }
        }
        let message = format!("others keep launching and stopping {:?}", new.name_any());
        Err(Error::Cluster { status: StatusCode::CONFLICT, message })
    }

    /// Looks at every name, as the first may have come free since the second was taken.
    async fn check_names(
        &self,
        namespace: &str,
        new: &ChallengeInstance,
    ) -> Result<NameCheck, Error> {
        let id = new.annotations().get(LAUNCH_ANNOTATION);
        let names = operations::names(&new.spec);
        let (mut free, mut ended) = (None, None);
        for name in &names {
            match self.instance(namespace, name).await {
                Ok(holder) if holder.value.annotations().get(LAUNCH_ANNOTATION) == id => {
                    return Ok(NameCheck::Made(holder));
                }
                Ok(holder) if operations::is_same_launch(&holder.value.spec, &new.spec) => {
                    operations::check_replaceable(&holder.value)?;
                    ended = Some(NameCheck::Ended(holder.value));
                }
                Ok(_) => {}
                Err(error) if error.is_not_found() => {
                    free.get_or_insert_with(|| NameCheck::Free(name.clone()));
                }
                Err(error) => return Err(error),
            }
        }
        ended.or(free).ok_or_else(|| Error::Refused {
            code: Code::AlreadyExists,
            message: format!("other instances have the names {names:?}; stop one of them"),
        })
    }

    /// Deletes `holder`, or waits for it to go if that has been done.
    async fn remove_predecessor(
        &self,
        namespace: &str,
        holder: &ChallengeInstance,
        new: &ChallengeInstance,
    ) -> Result<(), Error> {
        if holder.is_deleted() {
            let gone = self.follow(holder, |_| ControlFlow::<()>::Continue(()));
            let Ok(outcome) = tokio::time::timeout(self.deletion_limit, gone).await else {
                let (name, finalizers) = (holder.name_any(), holder.finalizers());
                let message = format!(
                    "the instance {name:?} is still being deleted, held by the finalizers \
                     {finalizers:?}; try again once it is gone"
                );
                return Err(Error::Refused { code: Code::AlreadyExists, message });
            };
            return outcome.map(drop);
        }
        // A launch that will be refused must not cost the record and the logs of the last one.
        // Admission comes before storage, so a conflict means that it has agreed.
        match self.create(namespace, new, Effect::DryRun).await {
            Err(error) if !error.is_conflict() => return Err(error),
            _ => {}
        }
        match self.stop(holder, Effect::Store).await {
            Err(error) if !error.is_not_found() => Err(error),
            _ => Ok(()),
        }
    }

    async fn create(
        &self,
        namespace: &str,
        new: &ChallengeInstance,
        effect: Effect,
    ) -> Result<Reply<ChallengeInstance>, Error> {
        let params = PostParams {
            field_manager: Some(names::FIELD_MANAGER.to_owned()),
            dry_run: effect == Effect::DryRun,
        };
        let body = serde_json::json!(new).to_string().into();
        let write =
            address::collection::<ChallengeInstance>(Some(namespace))?.create(&params, body)?;
        writing::written(self.send(&write).await?)
    }

    /// Whether the template is known not to exist. Someone who may not read it is not held up.
    pub(crate) async fn lacks_template(&self, namespace: &str, name: &str) -> Result<bool, Error> {
        if !names::is_object_name(name) {
            return Ok(true);
        }
        let templates = address::collection::<ChallengeTemplate>(Some(namespace))?;
        match self.send(&templates.get(name, &GetParams::default())?).await {
            Ok(_) | Err(Error::Forbidden(_)) => Ok(false),
            Err(error) if error.is_not_found() => Ok(true),
            Err(error) => Err(error),
        }
    }

    pub(crate) async fn no_such_template(&self, namespace: &str, name: &str) -> Error {
        let known = self.templates(Some(namespace)).await.map(|reply| reply.value.items);
        let names = known.iter().flatten().filter_map(|known| known.metadata.name.as_deref());
        let hint = suggest::closest(name, names).map(|meant| format!("; did you mean {meant:?}?"));
        let hint = hint.unwrap_or_default();
        let message = format!("there is no template {name:?} in the namespace {namespace:?}{hint}");
        Error::Refused { code: Code::NotFound, message }
    }
}
