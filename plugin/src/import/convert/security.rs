//! The profile, user and capabilities of a service.

use kimo_core::{DOCKER_CAPABILITIES, NODE_CAPABILITIES};
use serde_json::{Value, json};

use super::mounts::Mount;
use super::ports::Port;
use super::text::{is_below, plain_path};
use crate::import::model::Service;
use crate::import::notes::{Level, Notes};

/// Docker's official images that start as root.
const ROOT_IMAGES: [&str; 15] = [
    "alpine", "busybox", "debian", "golang", "httpd", "mariadb", "mysql", "nginx", "node", "php",
    "postgres", "python", "redis", "ruby", "ubuntu",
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

fn capabilities(list: &[String]) -> Vec<String> {
    list.iter().map(|it| it.to_uppercase().trim_start_matches("CAP_").to_owned()).collect()
}

/// The value of one of `security_opt`, which is empty if it has only a name.
fn option<'a>(service: &'a Service, name: &str) -> Option<&'a str> {
    let mut values = service.security_opt.iter().filter_map(|it| it.strip_prefix(name));
    values.next_back().map(|it| it.trim_start_matches([':', '=']))
}

fn has_no_new_privileges(service: &Service) -> bool {
    option(service, "no-new-privileges").is_some_and(|it| it != "false")
}

pub(super) fn of(
    name: &str,
    service: &Service,
    ports: &[Port],
    mounts: &[Mount],
    notes: &mut Notes,
) -> Value {
    let mut added = capabilities(&service.cap_add);
    let (profile, why) = profile(service, &added);
    if profile != "docker" {
        notes.on(Level::Guess, name, format!("the profile is {profile}, as {why}"));
        notes.add(Level::Warning, format!("the profile {profile} {CONSENT}"));
    }
    review_options(name, service, profile, notes);

    let numeric = service.user.as_deref().filter(|_| named_user(service).is_none());
    let mut ids = numeric.unwrap_or_default().split(':').map(id);
    let (user, group) = (ids.next().flatten(), ids.next().flatten());
    added.retain(|it| {
        let is_in_profile = DOCKER_CAPABILITIES.contains(&it.as_str()) || it == "SYS_ADMIN";
        profile != "privileged" && it != "ALL" && !is_in_profile
    });
    if user.is_some_and(|it| it != 0) && !added.is_empty() {
        notes.on(Level::Drop, name, "cap_add, which does nothing for a user other than root");
        added.clear();
    }
    let (strong, weak): (Vec<_>, Vec<_>) =
        added.iter().map(String::as_str).partition(|it| NODE_CAPABILITIES.contains(it));
    if !strong.is_empty() {
        notes.on(Level::Warning, name, format!("with {} it {CONSENT}", strong.join(", ")));
    }
    if !weak.is_empty() {
        let list = weak.join(", ");
        notes.on(Level::Warning, name, format!("Pod Security's baseline level refuses {list}"));
    }
    let mut security =
        json!({"profile": profile, "runAsUser": user, "runAsGroup": group, "capabilities": added});

    let hardening = hardening(service).join(", ");
    if hardening.is_empty() {
        return security;
    }
    let fills_tmp = service.dockerfile.filled.iter().any(|it| it == "/tmp" || is_below(it, "/tmp"))
        || mounts.iter().any(|it| it.needs_image.is_some() && is_below(&it.target, "/tmp"));
    let obstacle = match known_user(service) {
        _ if profile != "docker" || !strong.is_empty() => "it needs privileges on the node",
        _ if fills_tmp => "the profile restricted would hide its files in /tmp",
        None => "the profile restricted needs its user's number; write that under user",
        Some(user) => {
            notes.on(Level::Change, name, format!("the profile is restricted, for {hardening}"));
            security["profile"] = "restricted".into();
            security["runAsUser"] = user.into();
            security["writableRoot"] =
                has_writable_root(name, service, mounts, notes).then_some(true).into();
            security["allowPrivilegeEscalation"] =
                (!has_no_new_privileges(service)).then_some(true).into();
            security["capabilities"] = kept_capabilities(name, service, user, ports, notes).into();
            return security;
        }
    };
    notes.on(Level::Drop, name, format!("{hardening}, as {obstacle}"));
    security
}

/// The profile that has the privileges which a service needs, and why.
fn profile(service: &Service, added: &[String]) -> (&'static str, &'static str) {
    let has = |wanted: &str| added.iter().any(|it| it == wanted);
    if service.is_kctf() {
        ("jail", "it runs kCTF")
    } else if service.privileged || has("ALL") {
        ("privileged", "it asks for every privilege")
    } else if has("SYS_ADMIN") {
        ("jail", "it asks for SYS_ADMIN")
    } else if service.is_redpwn_jail() {
        // It mounts procfs in a user namespace, which fails while the runtime masks parts of /proc.
        ("privileged", "pwn.red/jail needs that to mount /proc")
    } else if service.is_jail() {
        ("jail", "it runs nsjail")
    } else if option(service, "seccomp") == Some("unconfined") {
        ("jail", "it asks for no seccomp profile")
    } else {
        ("docker", "that is how Docker runs it")
    }
}

fn review_options(name: &str, service: &Service, profile: &str, notes: &mut Notes) {
    for option in &service.security_opt {
        let (key, value) = option.split_once([':', '=']).unwrap_or((option, ""));
        match (key, value) {
            ("no-new-privileges", _) => {}
            ("seccomp" | "apparmor", "unconfined") if profile != "docker" => {}
            ("seccomp", _) => {
                let instead = if profile == "docker" {
                    "the runtime's default; if it needs more system calls, write seccomp=unconfined"
                } else {
                    "none"
                };
                let text = format!("a template takes no seccomp profile, so it gets {instead}");
                notes.on(Level::Warning, name, text);
            }
            _ => notes.on(Level::Drop, name, format!("security_opt {option}")),
        }
    }
}

/// The keys that ask for less than the docker profile gives.
fn hardening(service: &Service) -> Vec<&'static str> {
    let dropped = capabilities(&service.cap_drop);
    let drops = dropped.iter().any(|it| it == "ALL" || DOCKER_CAPABILITIES.contains(&it.as_str()));
    let keys = [
        ("read_only", service.read_only),
        ("cap_drop", drops),
        ("no-new-privileges", has_no_new_privileges(service)),
    ];
    keys.into_iter().filter(|(_, is_set)| *is_set).map(|(key, _)| key).collect()
}

/// The number of the user that a service starts as, if that is certain.
fn known_user(service: &Service) -> Option<u32> {
    if named_user(service).is_some() {
        return None;
    }
    if let Some(user) = service.effective_user() {
        let mut ids = user.split(':');
        // `runAsUser` alone would replace the group that a Dockerfile names.
        let has_group = service.user.is_none() && user.contains(':');
        return ids.next().and_then(id).filter(|_| !has_group);
    }
    let image =
        service.base_image().trim_start_matches("docker.io/").trim_start_matches("library/");
    (!image.contains('/') && ROOT_IMAGES.contains(&service.base())).then_some(0)
}

/// A writable mount that became part of the image can be written only with a writable root.
fn has_writable_root(name: &str, service: &Service, mounts: &[Mount], notes: &mut Notes) -> bool {
    let mut writable = service.volumes.iter().filter(|it| !it.read_only);
    let in_image = writable.find(|volume| {
        match mounts.iter().find(|it| it.target == plain_path(&volume.target)) {
            Some(mount) => mount.volume().is_none() && mount.needs_image.is_some(),
            None => volume.r#type == "volume",
        }
    });
    if let Some(volume) = in_image.filter(|_| service.read_only) {
        let text =
            format!("read_only, as it writes to {}, which is now in its image", volume.target);
        notes.on(Level::Drop, name, text);
    }
    !service.read_only || in_image.is_some()
}

/// Docker's capabilities after `cap_drop` and `cap_add`, if root or a setuid program can use them.
fn kept_capabilities(
    name: &str,
    service: &Service,
    user: u32,
    ports: &[Port],
    notes: &mut Notes,
) -> Vec<String> {
    let dropped = capabilities(&service.cap_drop);
    let mut kept = DOCKER_CAPABILITIES.map(String::from).to_vec();
    kept.retain(|kept| !dropped.iter().any(|it| it == "ALL" || it == kept));
    kept.extend(capabilities(&service.cap_add));
    // Docker lets any user listen on a low port, but the restricted profile does not.
    match ports.iter().find(|it| it.number < 1024) {
        Some(_) if user == 0 => kept.push("NET_BIND_SERVICE".into()),
        Some(Port { number, .. }) => {
            let text = format!(
                "some runtimes keep port {number} for root; if it cannot listen there, move it \
                 above 1023, or write profile: docker"
            );
            notes.on(Level::Warning, name, text);
        }
        None => {}
    }
    if user != 0 && has_no_new_privileges(service) {
        kept.clear();
    }
    kept.sort();
    kept.dedup();
    kept
}
