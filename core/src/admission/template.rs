//! What a template must be like.

use std::cmp::Ordering;

use super::write::{Write, introduced, verdict};
use crate::context::RuleContext;
use crate::policy::{availability, limits, stored};
use crate::resources::{ChallengeTemplate, Member};
use crate::validation::template::errors;
use crate::validation::warnings;
use crate::values::duration;
use crate::values::error::{Denial, quote};
use crate::values::time::Time;

pub(super) fn validate(write: Write, ctx: RuleContext, _: Time) -> Result<Vec<String>, Denial> {
    let (new, old) = write.versions::<ChallengeTemplate>()?;
    let errors = introduced(errors(&new.spec), old.as_ref().map(|old| errors(&old.spec)));
    let violations = limits::of_template(&new, old.as_ref(), ctx, write.requester);

    let mut warnings = Vec::new();
    for Member { path, container, .. } in new.spec.members() {
        if old.iter().flat_map(|old| old.spec.members()).all(|old| old.container != container) {
            warnings.extend(warnings::of_container(&path, container));
        }
    }
    if old.as_ref().is_none_or(|old| old.spec != new.spec) {
        warnings.extend(availability::missing_consent(&new.spec, ctx).map(|cause| cause.message));
    }
    if let Some(old) = old.filter(|old| old.spec != new.spec) {
        warnings.extend(ttl_warning(&old, &new, ctx));
        if let Err(denial) = stored::check_template(&new, ctx) {
            warnings.push(format!("the template is not ready: {denial}"));
        }
    }
    verdict(errors, violations, warnings)
}

/// Says so if instances that have started will not follow a change of the `ttl`.
fn ttl_warning(
    old: &ChallengeTemplate,
    new: &ChallengeTemplate,
    ctx: RuleContext,
) -> Option<String> {
    let counted = old.status.as_ref().and_then(|status| status.instance_count.try_into().ok());
    let live = Some(ctx.live_instances.max(counted.unwrap_or(0))).filter(|live| *live > 0)?;
    let [before, after] =
        [old, new].map(|template| ctx.with_template(Some(template)).template_ttl());
    let (before, after) = before.zip(after)?;
    let (direction, why) = match duration::length(after).cmp(&duration::length(before)) {
        Ordering::Less => ("down", "use set-expiry to shorten theirs".to_owned()),
        Ordering::Greater => {
            let policy = quote(ctx.policies?.enforced().on_extensions()?);
            ("up", format!("policy {policy} limits their extensions"))
        }
        Ordering::Equal => return None,
    };
    Some(format!(
        "spec.ttl goes {direction} from {before} to {after}, but not for instances that have \
         started ({live} live now); {why}"
    ))
}
