//! What a container may have, and its author is unlikely to have meant.

use crate::resources::{Container, Profile, Security};

pub(crate) fn of_container(path: &str, container: &Container) -> Vec<String> {
    let mut warnings = Vec::new();
    for (field, probe) in [("readiness", &container.readiness), ("liveness", &container.liveness)] {
        // Kubernetes can probe a port that is not listed, but it is usually a typo.
        if let Some(probe) = probe
            && probe.probe_type(&container.ports).needs_port()
            && let Some(port) = probe.target(&container.ports)
            && container.ports.iter().all(|listed| listed.container_port != port)
        {
            warnings.push(format!("{path}.{field}.port {port} is not one of {path}.ports"));
        }
    }
    let security = container.security.as_ref().and_then(of_security);
    warnings.extend(security.map(|warning| format!("{path}.security.{warning}")));
    warnings
}

fn of_security(security: &Security) -> Option<&'static str> {
    let rights = security.rights();
    let has = |name| rights.capabilities.contains(&name);
    if has("ALL") {
        Some("capabilities has ALL, which adds none; name each one, or use a security.profile")
    } else if !security.capabilities.is_empty() && !rights.may_be_root && !rights.escalation {
        Some("capabilities reach no user but root; add profile: docker, or remove them")
    } else if security.profile() == Profile::Restricted
        && rights.may_be_root
        && !(has("SETUID") && has("SETGID"))
    {
        Some(
            "runAsUser is root with no right to change user, so a server that tries may go on as \
             root or drop every connection; write profile: docker in its place",
        )
    } else {
        None
    }
}
