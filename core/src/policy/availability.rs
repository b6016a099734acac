//! Whether instances can be launched from a template.

use crate::context::{CONSENT_LABEL, RuleContext};
use crate::resources::{ChallengeTemplate, TemplateSpec};
use crate::values::cause::Cause;
use crate::values::error::{Denial, quote};
use crate::{policy, validation};

pub(crate) const INVALID_SPEC: &str = "InvalidSpec";
pub(crate) const POLICY_VIOLATION: &str = "PolicyViolation";

/// Why no pod can be made from `template`, if none can.
pub(crate) fn obstacle(
    template: &ChallengeTemplate,
    secret_exists: bool,
    ctx: RuleContext,
) -> Option<Cause> {
    if let Err(denial) = Denial::unless_empty(validation::template::errors(&template.spec)) {
        return Some(Cause::new(INVALID_SPEC, denial.to_string()));
    }
    if let Err(denial) = policy::stored::check_template(template, ctx) {
        return Some(Cause::new(POLICY_VIOLATION, denial.to_string()));
    }
    if let Some(cause) = missing_consent(&template.spec, ctx) {
        return Some(cause);
    }
    if let Some(name) = ctx.missing_config_map.map(quote) {
        return Some(Cause::new(
            "ConfigMapNotFound",
            format!("the ConfigMap {name} does not exist"),
        ));
    }
    if let Some(lack) = ctx.network.and_then(|network| network.obstacle(&template.spec)) {
        return Some(lack);
    }
    let name = quote(template.spec.flag_secret().filter(|_| !secret_exists)?);
    Some(Cause::new("SecretNotFound", format!("the flag Secret {name} does not exist")))
}

/// Says how to consent, if a container could reach its node and the namespace does not allow that.
pub(crate) fn missing_consent(template: &TemplateSpec, ctx: RuleContext) -> Option<Cause> {
    ctx.policies.filter(|policies| !policies.allows_privileged)?;
    let (path, (field, way)) = (template.members())
        .find_map(|it| Some((it.path, it.container.security.as_ref()?.way_to_node()?)))?;
    let (verb, (key, value)) = (if field == "profile" { "is" } else { "has" }, CONSENT_LABEL);
    let message = format!(
        "{path}.security.{field} {verb} {way}, which can reach the node, so it runs only with an \
         administrator's consent: kubectl label namespace NAME {key}={value} --overwrite"
    );
    Some(Cause::new("NamespaceNotPrivileged", message))
}
