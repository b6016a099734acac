//! The keys of a compose file that a template has no place for.

use serde_json::Value;

use crate::import::model::{Project, Service};
use crate::import::notes::{Level, Notes};

pub(super) fn review(project: &Project, notes: &mut Notes) {
    for name in &project.idle {
        notes.on(Level::Drop, name, "the whole service, as it has no replicas");
    }
    for (name, service) in &project.services {
        let network = service.network_mode.as_deref().unwrap_or_default();
        if network == "host" {
            let way_out = "remove it, list the ports under ports, and call services by name";
            notes.on(
                Level::Refusal,
                name,
                format!("network_mode: host is the node's network; {way_out}"),
            );
        } else if !matches!(network, "" | "bridge" | "default") && !network.starts_with("service:")
        {
            notes.on(Level::Drop, name, format!("network_mode: {network}"));
        }
        for (key, value) in service.other.iter().filter(|(_, value)| is_set(value)) {
            review_key(name, key, value, notes);
        }
        let dropped = dropped_parts(service);
        if !dropped.is_empty() {
            notes.on(Level::Drop, name, dropped.join(", "));
        }
    }
    let networks: Vec<_> =
        project.services.values().map(|it| &it.networks).filter(|it| !it.is_empty()).collect();
    if networks.iter().any(|a| networks.iter().any(|b| !a.keys().any(|it| b.contains_key(it)))) {
        let text = "networks kept some services apart, but here each reaches every other; \
                    check that this opens no shortcut to the flag";
        notes.add(Level::Warning, text);
    }
}

fn is_set(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => false,
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => !fields.is_empty(),
        _ => true,
    }
}

fn review_key(service: &str, key: &str, value: &Value, notes: &mut Notes) {
    let (level, why) = match key {
        "devices" | "gpus" | "device_cgroup_rules" => (
            Level::Refusal,
            ": a pod gets no device of the node; do without, as QEMU can without KVM",
        ),
        "use_api_socket" => (Level::Refusal, ": it would hand players the node; remove it"),
        "pid" | "ipc" | "uts" if value == "host" => {
            (Level::Refusal, ": host would share the node's namespace; remove it")
        }
        "volumes_from" => (Level::Refusal, ": write a named volume in both services instead"),
        "extra_hosts" => (Level::Drop, ", so those names do not resolve"),
        "init" => (Level::Drop, ", so the image's own process must reap its children"),
        "tty" | "stdin_open" => (Level::Drop, ", so a command that waits for input ends at once"),
        "shm_size" => (Level::Drop, ", so /dev/shm has the runtime's default size"),
        "runtime" => (Level::Drop, "; set spec.pod.runtimeClassName instead"),
        // Compose has already applied these.
        "env_file" | "profiles" | "extends" => return,
        _ => (Level::Drop, ""),
    };
    notes.on(level, service, format!("{key}{why}"));
}

/// What is not converted of the keys that otherwise are.
fn dropped_parts(service: &Service) -> Vec<String> {
    let mut parts = Vec::new();
    let build = service.build.iter().flat_map(|build| build.other.keys());
    parts.extend(build.map(|key| format!("build.{key}")));
    let deploy = service.deploy.as_object().into_iter().flatten();
    let deploy = deploy.filter(|(key, value)| *key != "resources" && is_set(value));
    parts.extend(deploy.map(|(key, _)| format!("deploy.{key}")));
    let resources = &service.deploy["resources"];
    for (path, value) in [
        ("reservations", &resources["reservations"]),
        ("limits.pids", &resources["limits"]["pids"]),
    ] {
        if is_set(value) {
            parts.push(format!("deploy.resources.{path}"));
        }
    }
    if service
        .networks
        .values()
        .any(|it| is_set(&it["ipv4_address"]) || is_set(&it["ipv6_address"]))
    {
        parts.push("its fixed address (call it by name)".into());
    }
    if service.hostname.is_some() {
        parts.push("hostname (others can still call it that)".into());
    }
    if let Some(restart) =
        service.restart.as_deref().filter(|it| !matches!(*it, "always" | "unless-stopped"))
    {
        parts.push(format!("restart: {restart} (it always restarts)"));
    }
    if !service.depends_on.is_empty() {
        parts.push("depends_on (all start together, so it must retry or exit)".into());
    }
    parts
}
