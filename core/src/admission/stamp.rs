//! What admission adds to an object, and in which order.

use serde_json::Value;

use super::write::{Mutated, Write};
use super::{annotations, expiry};
use crate::context::{Policies, RuleContext};
use crate::policy::extensions;
use crate::resources::keys::{CHALLENGE_LABEL, TEAM_LABEL};
use crate::resources::{
    ChallengeInstance, Container, InstanceMode, ProofOfWork, RestartPolicy, tracking,
};
use crate::values::document::{set, set_default};
use crate::values::error::Denial;
use crate::values::names;
use crate::values::time::Time;

/// Stamps the defaults of a template.
///
/// The probe is left alone. It follows the ports, and a stamped one would keep the old port when a
/// manifest changes them.
pub(super) fn template(write: Write, ctx: RuleContext, now: Time) -> Result<Mutated, Denial> {
    let mut object = write.object.clone();
    if write.needs_context() {
        let no_policies = Policies::default();
        let policies = ctx.policies.unwrap_or(&no_policies);
        let spec = &mut object["spec"];
        set_default(spec, &["ttl"], policies.default_ttl().0);
        set_default(spec, &["instanceMode"], InstanceMode::PerTeam.as_str());
        set_default(spec, &["startupTimeout"], policies.default_startup_timeout().0);
        set_default(spec, &["container", "restartPolicy"], RestartPolicy::Always.as_str());
        let threshold = Container::DEFAULT_UNHEALTHY_THRESHOLD;
        set_default(spec, &["container", "unhealthyThreshold"], threshold);
        if let Some(pow) = spec.get_mut("pow") {
            set_default(pow, &["difficulty"], ProofOfWork::DEFAULT_DIFFICULTY);
            set_default(pow, &["algorithm"], ProofOfWork::ALGORITHM);
            set_default(pow, &["ttl"], ProofOfWork::DEFAULT_TTL);
        }
        annotations::stamp_defaults(&mut object, write);
    }
    annotations::stamp_ttl_change(&mut object, write, now);
    annotations::stamp_template_author(&mut object, write, ctx)?;
    Ok(Mutated { object, warnings: Vec::new() })
}

/// Stamps an instance. It never gets a TTL: a later `expiresAt` would clash with a field that the
/// user did not write.
pub(super) fn instance(write: Write, ctx: RuleContext, now: Time) -> Result<Mutated, Denial> {
    let mut stamped = Mutated { object: write.object.clone(), warnings: Vec::new() };
    let old = write.old_instance()?;

    let object = &mut stamped.object;
    match &old {
        Some(old) => annotations::on_update(object, write, old)?,
        None => annotations::on_create(object, write, now)?,
    }
    let sent = write.instance(object)?;
    let spec = &sent.spec;
    for (label, text) in [(CHALLENGE_LABEL, &spec.template_ref), (TEAM_LABEL, &spec.team)] {
        set(object, &["metadata", "labels", label], names::label_value(text));
    }

    if write.old.is_none_or(|old| old["spec"] != write.object["spec"]) {
        shutdown_policy(object, &sent, old.as_ref(), ctx);
        annotations::stamp_defaults(object, write);
        if let Some(old) = &old {
            expiry::keep_granted_time(&mut stamped, write, old, ctx, now)?;
        }
    }
    if let Some(request) = write.request() {
        expiry::resolve_request(&mut stamped, write, request, ctx, now)?;
    }

    let object = &mut stamped.object;
    let new = write.instance(object)?;
    if let Some(old) = old.as_ref().filter(|old| old.spec != new.spec) {
        for (key, value) in extensions::record(old, &new, ctx, write.requester) {
            annotations::set(object, key, Some(&value));
        }
    }
    if let Some(old) = &old {
        annotations::stamp_change_author(object, write, (old, &new), ctx);
    }
    annotations::stamp_instance_author(object, write, (old.as_ref(), &new), ctx, now);
    Ok(stamped)
}

fn shutdown_policy(
    object: &mut Value,
    new: &ChallengeInstance,
    old: Option<&ChallengeInstance>,
    ctx: RuleContext,
) {
    // A template that is missing now may bring a default of its own.
    let policy = if ctx.template.is_some() || tracking::is_tracked(&new.metadata) {
        Some(ctx.shutdown_policy(new).as_str())
    } else {
        old.and_then(|old| old.spec.lifecycle.shutdown_policy.as_deref())
    };
    if let Some(policy) = policy {
        set_default(object, &["spec", "lifecycle", "shutdownPolicy"], policy);
    }
}
