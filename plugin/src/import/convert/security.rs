//! The profile, user and capabilities of a service.

use serde_json::{Value, json};

use crate::import::model::Service;
use crate::import::notes::{Level, Notes};

/// The capabilities that the docker profile has already.
const DEFAULT_CAPABILITIES: [&str; 13] = [
    "AUDIT_WRITE",
    "CHOWN",
    "DAC_OVERRIDE",
    "FOWNER",
    "FSETID",
    "KILL",
    "MKNOD",
    "NET_BIND_SERVICE",
    "SETFCAP",
    "SETGID",
    "SETPCAP",
    "SETUID",
    "SYS_CHROOT",
];
const CONSENT: &str = "can reach the node, so the template is ready only after `kubectl label \
                       namespace NAMESPACE pod-security.kubernetes.io/enforce=privileged`";

/// A `user` with a name in it. A pod takes only numbers, so a derived image must set it.
pub(super) fn named_user(service: &Service) -> Option<&str> {
    service
        .user
        .as_deref()
        .filter(|user| !user.is_empty() && user.split(':').any(|it| id(it).is_none()))
}

fn id(text: &str) -> Option<u32> {
    if text == "root" { Some(0) } else { text.parse().ok() }
}

pub(super) fn of(name: &str, service: &Service, notes: &mut Notes) -> Value {
    let added =
        service.cap_add.iter().map(|it| it.to_uppercase().trim_start_matches("CAP_").to_owned());
    let mut capabilities: Vec<_> = added.collect();
    let has = |wanted: &str| capabilities.iter().any(|it| it == wanted);
    let (unconfined, other): (Vec<_>, Vec<_>) = service.security_opt.iter().partition(|it| {
        it.starts_with("seccomp") || (it.starts_with("apparmor") && it.ends_with("unconfined"))
    });
    let (profile, why) = if service.is_jail() {
        ("jail", "it runs a jail")
    } else if service.privileged || has("ALL") {
        ("privileged", "it asks for every privilege (jail may be enough)")
    } else if has("SYS_ADMIN") || !unconfined.is_empty() {
        ("jail", "it asks for SYS_ADMIN or other system calls")
    } else {
        ("docker", "that is how Docker runs it")
    };
    if profile != "docker" {
        notes.on(Level::Guess, name, format!("the profile is {profile}, as {why}"));
        notes.add(Level::Warning, format!("the profile {profile} {CONSENT}"));
    }
    for option in other {
        notes.on(Level::Drop, name, format!("security_opt {option}"));
    }

    let numeric = service.user.as_deref().filter(|_| named_user(service).is_none());
    let mut ids = numeric.unwrap_or_default().split(':').map(id);
    let (user, group) = (ids.next().flatten(), ids.next().flatten());
    capabilities.retain(|it| {
        let is_in_profile = DEFAULT_CAPABILITIES.contains(&it.as_str()) || it == "SYS_ADMIN";
        profile != "privileged" && it != "ALL" && !is_in_profile
    });
    if user.is_some_and(|it| it != 0) && !capabilities.is_empty() {
        notes.on(Level::Drop, name, "cap_add, which does nothing for a user other than root");
        capabilities.clear();
    }
    if !capabilities.is_empty() {
        let list = capabilities.join(", ");
        notes.on(Level::Warning, name, format!("Pod Security's baseline level refuses {list}"));
    }
    json!({"profile": profile, "runAsUser": user, "runAsGroup": group, "capabilities": capabilities})
}
