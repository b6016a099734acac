//! Judging what a template runs, and with which rights, by `forbid` and `allowedRegistries`.

use std::cell::LazyCell;

use kube::ResourceExt;

use crate::context::{Policies, Requester, RuleContext, mode_of};
use crate::lifetime::limits::Violation;
use crate::resources::{Flag, Member, Privilege, Security, TemplateSpec, Via};
use crate::values::cidr::Range;
use crate::values::error::{Code, FieldError, quote};
use crate::values::image::is_from;

/// Every policy judges on its own, so an image must suit the list of each.
pub(super) fn violations(
    template: &TemplateSpec,
    ctx: RuleContext,
    by: Requester,
) -> Vec<Violation> {
    // The controller asks on each reconcile, and most policies forbid nothing.
    let (asked, mut violations) = (LazyCell::new(|| asked_for(template)), Vec::new());
    let policies = ctx.policies.into_iter().flat_map(Policies::iter);
    for policy in policies.filter(|policy| !by.is_exempt_from(&policy.spec)) {
        let (name, limits) = (policy.name_any(), &policy.spec.limits);
        let mut violation = |limit, field: &str, problem: String| {
            let error = FieldError::new(Code::PolicyViolation, field, problem);
            violations.push(Violation {
                policy: name.clone(),
                mode: mode_of(&policy.spec),
                limit,
                error,
            });
        };
        let judged = if limits.forbid.is_empty() { &[] } else { asked.as_slice() };
        for (privilege, field, value) in judged {
            if limits.forbid.iter().any(|word| word == privilege.as_str()) {
                let policy = quote(&name);
                let problem =
                    format!("is {value}, but policy {policy} forbids {privilege}; remove it");
                violation("forbid", field, problem);
            }
        }
        let places = &limits.allowed_registries;
        for Member { path, container, .. } in template.members().filter(|_| !places.is_empty()) {
            if !places.iter().any(|place| is_from(&container.image, place)) {
                let (image, policy, places) =
                    (quote(&container.image), quote(&name), places.join(", "));
                let problem =
                    format!("{image} is from elsewhere than policy {policy} allows: {places}");
                violation("allowedRegistries", &format!("{path}.image"), problem);
            }
        }
    }
    violations
}

/// Whether two templates run the same code with the same privileges, as far as policies can tell.
pub(crate) fn run_the_same(a: &TemplateSpec, b: &TemplateSpec) -> bool {
    a.members().map(|it| it.container).eq(b.members().map(|it| it.container))
        && asked_for(a) == asked_for(b)
}

/// Each use of a privilege, with its field and its value. The value tells a change from what a
/// template already had.
fn asked_for(template: &TemplateSpec) -> Vec<(Privilege, String, String)> {
    let mut asked = Vec::new();
    let mut ask = |privilege, field: String, value: serde_json::Value| {
        let items = value.as_array().cloned().unwrap_or_else(|| vec![value]);
        let used = items.into_iter().filter(|item| !item.is_null() && *item != false);
        asked.extend(used.map(|item| (privilege, field.clone(), item.to_string())));
    };
    for Member { path, container, .. } in template.members() {
        let security = container.security.clone().unwrap_or_default();
        let field = |name| format!("{path}.security.{name}");
        ask(
            Privilege::Root,
            field("runAsUser"),
            security.run_as_user.filter(|user| *user == 0).into(),
        );
        ask(Privilege::WritableRoot, field("writableRoot"), security.writable_root.into());
        let escalation = security.allow_privilege_escalation.into();
        ask(Privilege::Escalation, field("allowPrivilegeEscalation"), escalation);
        ask(Privilege::Capabilities, field("capabilities"), security.capabilities.clone().into());
        let (profile, run_as_user) =
            (security.profile, security.run_as_user.filter(|user| *user != 0));
        let of_profile = Security { profile, run_as_user, ..Security::default() };
        let rights = of_profile.rights();
        for (privilege, is_asked) in [
            (Privilege::Root, rights.may_be_root),
            (Privilege::WritableRoot, rights.writable_root),
            (Privilege::Escalation, rights.escalation),
            (Privilege::Capabilities, !rights.capabilities.is_empty()),
            (Privilege::Unconfined, rights.unconfined),
            (Privilege::Privileged, rights.privileged),
        ] {
            ask(
                privilege,
                field("profile"),
                of_profile.profile.clone().filter(|_| is_asked).into(),
            );
        }
        for (index, variable) in container.env.iter().enumerate() {
            let source = variable.value_from.as_ref().and_then(|it| it.secret_key_ref.as_ref());
            let other = source.filter(|it| {
                Some(&*it.name) != template.flag_secret() || it.key != Flag::DEFAULT_KEY
            });
            let value = other.map(|it| format!("{}/{}", it.name, it.key));
            ask(
                Privilege::Secrets,
                format!("{path}.env[{index}].valueFrom.secretKeyRef"),
                value.into(),
            );
        }
        for (index, port) in container.ports.iter().enumerate() {
            let via = port.via.clone().filter(|_| port.via() == Via::NodePort);
            ask(Privilege::NodePort, format!("{path}.ports[{index}].via"), via.into());
        }
    }
    // With any key allowed, any Secret could pass for a flag's.
    let flag = template.flag.as_ref().filter(|it| !it.per_team && it.key() != Flag::DEFAULT_KEY);
    ask(Privilege::Secrets, "spec.flag.key".to_owned(), flag.map(Flag::key).into());
    let (pod, egress) = (serde_json::json!(template.pod), serde_json::json!(template.egress));
    for (section, values, privileges) in [
        (
            "pod",
            pod,
            &[
                Privilege::RuntimeClass,
                Privilege::PullSecrets,
                Privilege::NodeSelector,
                Privilege::Tolerations,
                Privilege::PriorityClass,
                Privilege::Labels,
                Privilege::Annotations,
            ][..],
        ),
        ("egress", egress, &[Privilege::Internet, Privilege::Peers]),
    ] {
        // These are named after their fields.
        for privilege in privileges {
            ask(
                *privilege,
                format!("spec.{section}.{privilege}"),
                values[privilege.as_str()].clone(),
            );
        }
    }
    for (index, peer) in template.egress.iter().flat_map(|egress| &egress.peers).enumerate() {
        let cidr =
            peer.cidr.clone().filter(|text| text.parse().is_ok_and(Range::has_public_addresses));
        ask(Privilege::Internet, format!("spec.egress.peers[{index}].cidr"), cidr.into());
    }
    asked
}
