//! One service as a container: its command, variables, ports, probe and limits.

use kimo_core::duration;
use serde_json::{Value, json};

use super::flag_text;
use super::flags::Flags;
use super::layout::{Layout, Place};
use super::mounts::Mount;
use super::names::Names;
use super::ports::{Port, Ports};
use super::security;
use super::text::escape_dollars;
use crate::import::model::{Project, Service, number};
use crate::import::notes::{Level, Notes};

const MEBIBYTE: u64 = 1024 * 1024;
/// Words in the name of a service that does one job and exits.
const JOBS: [&str; 7] = ["init", "migrate", "migration", "migrations", "setup", "seed", "seeder"];
pub(super) const DONE_FILE: &str = "/tmp/.kimo-done";
/// Keeps a shell from exiting until its pod ends.
pub(super) const IDLE: &str = "trap exit TERM; while :; do sleep 3600 & wait; done";

/// What has been decided about the whole challenge.
pub(super) struct Context<'a> {
    pub(super) project: &'a Project,
    pub(super) layout: &'a Layout,
    pub(super) names: &'a Names,
    pub(super) ports: &'a Ports,
    pub(super) flags: &'a Flags,
}

impl Context<'_> {
    /// Every field but those for the image and the mounts.
    pub(super) fn container(&self, name: &str, mounts: &[Mount], notes: &mut Notes) -> Value {
        let service = &self.project.services[name];
        let ports = self.ports[name].iter().map(|port| {
            json!({
                "name": port.name,
                "containerPort": port.number,
                "protocol": port.is_udp.then_some("UDP"),
                "expose": port.via.map(|_| true),
                "via": port.via,
            })
        });
        let ((command, args), readiness) = if self.is_job(name, service) {
            (job(name, service, notes), json!({"command": ["test", "-e", DONE_FILE]}))
        } else {
            (command(name, service, notes), self.readiness(name, service, notes))
        };
        json!({
            "name": (self.layout.place(name) != Place::First).then(|| self.names.container(name)),
            "aliases": self.names.aliases(name),
            "command": self.words(name, &command, notes),
            "args": self.words(name, &args, notes),
            "workingDir": service.working_dir,
            "env": self.env(name, service, notes),
            "ports": ports.collect::<Vec<_>>(),
            "readiness": readiness,
            "resources": resources(name, service, notes),
            "security": security::of(name, service, &self.ports[name], mounts, notes),
        })
    }

    fn is_job(&self, name: &str, service: &Service) -> bool {
        let mut others = self.project.services.values();
        let is_named_so = name.split(['-', '_']).any(|word| JOBS.contains(&word));
        let restarts = matches!(service.restart.as_deref(), Some("always" | "unless-stopped"));
        others.any(|it| it.awaits(name, "service_completed_successfully"))
            || (is_named_so && !restarts && self.ports[name].is_empty() && self.layout.0.len() > 1)
    }

    fn words(&self, name: &str, words: &[String], notes: &mut Notes) -> Vec<String> {
        let (mut option, mut result) = ("", Vec::new());
        for word in words {
            let rewritten = self.names.rewrite(option, word);
            if rewritten != *word {
                notes.on(Level::Change, name, "its command has the new host names");
            }
            let spelled = self.flags.spell(&rewritten);
            if flag_text::is_in(&spelled) {
                notes.on(
                    Level::Warning,
                    name,
                    "its command seems to hold a flag, which stays in the template",
                );
            }
            result.push(spelled);
            option = if word.starts_with('-') { word } else { "" };
        }
        result
    }

    fn env(&self, name: &str, service: &Service, notes: &mut Notes) -> Vec<Value> {
        let mut env = self.flags.further_variables(name);
        for (key, value) in
            service.environment.iter().filter(|(key, _)| !self.flags.sets(name, key))
        {
            if let Some(source) = self.flags.value_from(name, key) {
                env.push(json!({"name": key, "valueFrom": source}));
            } else if let Some(value) = value {
                let rewritten = self.names.rewrite(key, value);
                if rewritten != *value {
                    notes.on(Level::Change, name, format!("{key} has the new host name"));
                }
                let value = self.with_public_url(name, key, escape_dollars(&rewritten), notes);
                env.push(json!({"name": key, "value": value}));
            } else {
                notes.on(
                    Level::Drop,
                    name,
                    format!("{key}, which has no value; give it one with --env {key}=VALUE"),
                );
            }
        }
        env
    }

    /// Replaces a URL on localhost, if it means the address at which the author's browser found
    /// the challenge, and not a process beside the service.
    fn with_public_url(&self, name: &str, key: &str, value: String, notes: &mut Notes) -> String {
        let Some((number, path)) = local_url(&value) else { return value };
        let public: Vec<&Port> =
            self.ports.values().flatten().filter(|it| it.via.is_some()).collect();
        let Some(port) = public.iter().find(|it| it.published == Some(number)) else {
            return value;
        };
        let in_pod = self.ports.iter().filter(|(other, _)| self.layout.share_pod(name, other));
        let own: Vec<_> = in_pod.flat_map(|(_, ports)| ports).map(|it| it.number).collect();
        let is_bot = name.contains("bot") || self.project.services[name].has_browser();
        let may_be_own = own.is_empty() || own.contains(&number) || is_bot;
        let says_public = ["PUBLIC", "EXTERNAL"].iter().any(|it| key.to_uppercase().contains(it));
        if may_be_own && !says_public {
            let text =
                format!("{key} means its own pod; if it is for players, write $(KIMO_PUBLIC_URL)");
            notes.on(Level::Guess, name, text);
            return value;
        }
        let mut variable = "KIMO_PUBLIC_URL".to_owned();
        if let Some(port) = port.name.as_ref().filter(|_| public.len() > 1) {
            variable = format!("{variable}_{}", port.to_uppercase().replace('-', "_"));
        }
        notes.on(Level::Guess, name, format!("{key} is the address for players"));
        if port.via == Some("http") {
            return format!("$({variable}){path}");
        }
        let scheme = value.split(':').next().unwrap_or_default();
        let [host, port] = ["HOST", "PORT"].map(|part| variable.replacen("URL", part, 1));
        format!("{scheme}://$({host}):$({port}){path}")
    }

    /// A probe that never passes keeps the instance from running, so only sure ones are made.
    fn readiness(&self, name: &str, service: &Service, notes: &mut Notes) -> Value {
        let test: Vec<String> =
            serde_json::from_value(service.healthcheck["test"].clone()).unwrap_or_default();
        let command = match test.split_first() {
            Some((kind, words)) if kind == "CMD" => words.to_vec(),
            Some((kind, words)) if kind == "CMD-SHELL" => {
                vec!["/bin/sh".into(), "-c".into(), words.join(" ")]
            }
            _ => Vec::new(),
        };
        if !command.is_empty() {
            if self.project.services.values().any(|it| it.awaits(name, "service_healthy")) {
                let period = timeout_seconds(service);
                let timing = match period {
                    Some(seconds) => format!("which runs every {seconds} s and may take as long"),
                    None => "which may take 2 s; for more, give it a timeout".into(),
                };
                notes.on(
                    Level::Change,
                    name,
                    format!("healthcheck is its readiness probe, {timing}"),
                );
                return json!({"command": self.words(name, &command, notes), "periodSeconds": period});
            }
            notes.on(Level::Drop, name, "healthcheck, which no service waits for");
        }
        let is_stock = service.build.is_none()
            && service.command.is_none()
            && service.entrypoint.is_none()
            && service.volumes.iter().all(|it| !it.target.contains("/etc"))
            && service.environment.keys().all(|key| !key.contains("PORT"));
        let is_listed = |number: &u16| {
            self.ports[name].iter().any(|it| it.number == *number && it.via.is_none())
        };
        let database = service.database_port().filter(|it| is_stock && is_listed(it));
        match database.or_else(|| self.port_behind_proxy(name, service)) {
            Some(port) => {
                notes.on(Level::Guess, name, format!("it is ready once port {port} is open"));
                json!({"port": port})
            }
            None => Value::Null,
        }
    }

    /// The one port of an app that a proxy depends on. Until it is open, the proxy answers 502.
    fn port_behind_proxy(&self, name: &str, service: &Service) -> Option<u16> {
        let [port] = &self.ports[name][..] else { return None };
        let has_proxy = self.project.services.iter().any(|(other, it)| {
            // In one pod, they may talk over a socket file or 127.0.0.1, which no probe reaches.
            (it.is_proxy() || other.contains("proxy"))
                && it.depends_on.contains_key(name)
                && !self.layout.share_pod(name, other)
        });
        // With another command, such as a worker's, an image may not listen where it says.
        let mut command = service.entrypoint.iter().chain(&service.command).flatten().peekable();
        let is_usual =
            command.peek().is_none() || command.any(|it| it.contains(&port.number.to_string()));
        let is_declared =
            !service.expose.is_empty() || (service.dockerfile.exposed.len() == 1 && is_usual);
        (has_proxy && is_declared && !port.is_udp && port.via.is_none()).then_some(port.number)
    }
}

/// A healthcheck's timeout, as a probe's `periodSeconds`, which is also the probe's timeout.
fn timeout_seconds(service: &Service) -> Option<i64> {
    let timeout = duration::parse(service.healthcheck["timeout"].as_str()?).ok()?;
    let seconds = (timeout.num_milliseconds() + 999) / 1000;
    (seconds > 0).then(|| seconds.min(3600))
}

/// The port of an HTTP URL on localhost, and what follows it.
fn local_url(text: &str) -> Option<(u16, &str)> {
    let (scheme, rest) = text.split_once("://")?;
    let default = [("http", 80), ("https", 443)].into_iter().find(|(it, _)| *it == scheme)?.1;
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let (host, port) = match authority.split_once(':') {
        Some((host, port)) => (host, port.parse().ok()?),
        None => (authority, default),
    };
    matches!(host, "localhost" | "127.0.0.1").then_some((port, path))
}

/// A container's `command` and `args`.
fn command(name: &str, service: &Service, notes: &mut Notes) -> (Vec<String>, Vec<String>) {
    let args = service.command.clone().unwrap_or_default();
    match &service.entrypoint {
        // A pod cannot clear the image's entrypoint, but it can replace it.
        Some(entrypoint) if entrypoint.concat().is_empty() => {
            if args.is_empty() {
                notes.on(Level::Drop, name, "the empty entrypoint, as there is no command");
            }
            (args, Vec::new())
        }
        entrypoint => (entrypoint.clone().unwrap_or_default(), args),
    }
}

/// Kubernetes would restart a service that exits, so a shell runs it once and then idles.
fn job(name: &str, service: &Service, notes: &mut Notes) -> (Vec<String>, Vec<String>) {
    let (mut entrypoint, mut args) = command(name, service, notes);
    if entrypoint.is_empty() {
        entrypoint = service.dockerfile.entrypoint.clone().unwrap_or_default();
        if args.is_empty() {
            args = service.dockerfile.command.clone().unwrap_or_default();
        }
    }
    if entrypoint.is_empty() && args.is_empty() {
        notes.on(
            Level::Refusal,
            name,
            "it runs once, but only its image knows what; write its entrypoint in the compose file",
        );
    }
    notes.on(Level::Guess, name, "it runs once and then idles, for which its image needs sh");
    if entrypoint.is_empty() && service.entrypoint.is_none() {
        notes.on(Level::Guess, name, "its command needs no entrypoint; if it does, write one");
    }
    let script = format!(r#""$@" || exit; touch {DONE_FILE}; {IDLE}"#);
    let shell = ["sh", "-c", &script, "sh"].map(str::to_owned).to_vec();
    (shell, [entrypoint, args].concat())
}

fn resources(name: &str, service: &Service, notes: &mut Notes) -> Value {
    let limits = &service.deploy["resources"]["limits"];
    let cpus = number::<f64>(&limits["cpus"]).or(number(&service.cpus)).filter(|it| *it > 0.0);
    let bytes =
        number::<u64>(&limits["memory"]).or(number(&service.mem_limit)).filter(|it| *it > 0);
    let mut mebibytes = bytes.map(|it| it.div_ceil(MEBIBYTE));
    let is_large = matches!(service.database_port(), Some(3306 | 9200 | 27017));
    if mebibytes.is_none()
        && (is_large || service.has_browser() || service.mentions(&["jdk", "tomcat"]))
    {
        notes.on(Level::Guess, name, "it may need 1Gi of memory, which is more than the default");
        mebibytes = Some(1024);
    }
    let memory = mebibytes
        .map(|it| if it % 1024 == 0 { format!("{}Gi", it / 1024) } else { format!("{it}Mi") });
    // Kubernetes would reserve the whole of a limit that has no request, which Docker does not.
    json!({
        "limits": {"cpu": cpus.map(|it| format!("{:.0}m", it.max(0.01) * 1000.0)), "memory": memory},
        "requests": {"cpu": cpus.map(|_| "10m"), "memory": mebibytes.map(|it| format!("{}Mi", it.min(32)))},
    })
}
