//! Keeping the status of a template current.

use std::sync::Arc;

use chrono::{TimeDelta, Utc};
use k8s_openapi::api::core::v1::Secret;
use kimo_core::ChallengeTemplate;
use kimo_core::flag::{Recipe, Unusable, key_secret};
use kimo_core::plan::{self, late_defaults};
use kimo_runtime::retry::{CallError, QUICK_CALL, call};
use kimo_runtime::work_queue::{Key, Next, Trigger, Worker};
use kube::Api;

use crate::context::Context;
use crate::index::By;
use crate::secrets;
use crate::status::Publisher;

const RETRY: TimeDelta = TimeDelta::seconds(5);
/// Short, as the usual cause is a webhook that has yet to hear of the policy.
const DEFAULTS_RETRY: TimeDelta = TimeDelta::seconds(1);

pub(crate) struct TemplateWorker {
    ctx: Arc<Context>,
    key: Key,
    publisher: Publisher,
    /// What was last found wrong with a version of the flag Secret, which is read once for each.
    inspected: Option<(Recipe, Arc<String>, Option<Unusable>)>,
}

impl Worker for TemplateWorker {
    type Context = Context;

    fn new(ctx: Arc<Context>, key: Key) -> Self {
        Self { ctx, key, publisher: Publisher::default(), inspected: None }
    }

    async fn reconcile(&mut self, _: &Trigger) -> Next {
        self.ctx.network_known().await;
        let (ctx, Key { namespace, id: name }) = (Arc::clone(&self.ctx), self.key.clone());
        let templates = &ctx.catalog.templates;
        let Some(template) = templates.get(&namespace, &name) else { return Next::Never };
        let unusable = match self.inspect_secret(&template).await {
            Ok(unusable) => unusable,
            Err(error) => {
                tracing::warn!(namespace, name, %error, "cannot read the flag Secret; will try again");
                return Next::At(Some(Utc::now() + RETRY));
            }
        };
        let has_secret = ctx.has_flag_secret(&namespace, &template);
        let mut retry_at = None;
        if template.spec.uses_generated_key() && !has_secret {
            match secrets::create_key(&ctx.client, &namespace, key_secret).await {
                // The Secret's arrival in the cache wakes this worker again.
                Ok(()) => return Next::At(Some(Utc::now() + RETRY)),
                Err(error) => {
                    tracing::warn!(namespace, name, %error, "cannot make the flag key; will try again");
                    retry_at = Some(Utc::now() + RETRY);
                }
            }
        }
        let live = ctx.instances.count(&namespace, &By::LiveOf(&name).term());
        let outdated = ctx.instances.count(&namespace, &By::OutdatedOf(&name).term());
        let (network, now) = (ctx.network(), Utc::now());
        let context = ctx.catalog.context(&namespace, None, now);
        let rule_ctx = context
            .rule_context()
            .with_network(&network)
            .with_missing_config_map(ctx.missing_config_map(&template));
        let status = plan::template_status(
            &template,
            rule_ctx,
            has_secret,
            unusable.as_ref(),
            live,
            outdated,
            now,
        );
        if let Some(patch) = late_defaults::of_template(&template, rule_ctx, now) {
            match templates.patch(&template, patch).await {
                // The change in the cache wakes this worker again.
                Ok(()) => return Next::At(None),
                Err(error) => {
                    tracing::warn!(namespace, name, %error, "cannot renew defaults; will try again");
                    retry_at = Some(now + DEFAULTS_RETRY);
                }
            }
        }
        if template.status.as_ref() == Some(&status) {
            return Next::At(retry_at);
        }
        self.publisher.publish(&ctx, templates, &template, &status).await
    }
}

impl TemplateWorker {
    /// Why no flag can be made of the Secret, if none can. An organiser then hears of a wrong key before the first team does.
    async fn inspect_secret(
        &mut self,
        template: &ChallengeTemplate,
    ) -> Result<Option<Unusable>, CallError> {
        let recipe = template.spec.flag.as_ref().and_then(|_| Recipe::of(template));
        let version = self.ctx.flag_secret_version(&self.key.namespace, template);
        let Some((recipe, version)) = recipe.zip(version) else { return Ok(None) };
        if self.inspected.as_ref().is_none_or(|last| (&last.0, &last.1) != (&recipe, &version)) {
            let secrets = Api::<Secret>::namespaced(self.ctx.client.clone(), &self.key.namespace);
            let unusable =
                recipe.check(&call(QUICK_CALL, secrets.get(recipe.secret())).await?).err();
            self.inspected = Some((recipe, version, unusable));
        }
        Ok(self.inspected.as_ref().and_then(|(.., unusable)| unusable.clone()))
    }
}
