//! Which ports the services listen on, which of them players reach, and how.

use std::collections::{BTreeMap, BTreeSet};

use super::text::{slug, unique};
use crate::import::model::{Challenge, Project, Service, number};
use crate::import::notes::{Level, Notes};
use crate::import::settings::Exposure;

/// The ports of databases and debuggers.
const INTERNAL_PORTS: [u16; 10] = [1433, 3306, 5005, 5432, 6379, 9200, 9222, 9229, 11211, 27017];
const ADMIN_IMAGES: [&str; 4] = ["adminer", "phpmyadmin", "mongo-express", "pgadmin4"];
const WEB_PORTS: [u16; 9] = [3000, 3001, 4200, 8000, 8001, 8080, 8081, 8545, 8888];
const WEB_SERVERS: [&str; 18] = [
    "nginx",
    "apache",
    "httpd",
    "openresty",
    "caddy",
    "tomcat",
    "wordpress",
    "flask",
    "gunicorn",
    "uvicorn",
    "uwsgi",
    "django",
    "runserver",
    "rails",
    "php -s",
    "http.server",
    "npm ",
    "yarn ",
];
/// More than this for each instance is worth a warning.
const FEW_NODE_PORTS: usize = 4;
const SOCKET_SERVERS: [&str; 6] = ["socat", "inetd", "ynetd", "tcpserver", "ncat -", "nc -l"];

/// Each service's ports.
pub(super) type Ports = BTreeMap<String, Vec<Port>>;

#[derive(Debug, Default)]
pub(super) struct Port {
    pub(super) number: u16,
    pub(super) is_udp: bool,
    /// The port of the host on which Compose publishes it.
    pub(super) published: Option<u16>,
    /// Set, as is the name, only if players reach it.
    pub(super) via: Option<&'static str>,
    pub(super) name: Option<String>,
    audience: Audience,
}

/// How likely it is that a port is meant for players, from most to least.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Audience {
    Published,
    Loopback,
    /// Not published, on a service that no other depends on.
    Entrance,
    /// Published by a database or a debugger.
    Debugging,
    #[default]
    Private,
}

pub(super) fn of(challenge: &Challenge, wanted: &[Exposure], notes: &mut Notes) -> Ports {
    let project = &challenge.project;
    let mut ports: Ports =
        project.services.keys().map(|it| (it.clone(), listed(project, it))).collect();
    prefer_app_to_bot(challenge, &mut ports);
    let audiences = ports.values().flatten().map(|port| port.audience);
    let best = audiences.filter(|it| *it != Audience::Private && wanted.is_empty()).min();
    let mut guesses: BTreeMap<_, Vec<u16>> = BTreeMap::new();
    for (name, port) in each(&mut ports) {
        let number = port.number;
        if Some(port.audience) == best {
            let (via, why) = guess_via(challenge, &project.services[name], port);
            port.via = Some(via);
            guesses.entry((name.clone(), via, why)).or_default().push(number);
        } else if wanted.is_empty()
            && matches!(port.audience, Audience::Loopback | Audience::Debugging)
        {
            let text = format!("port {number} was published for debugging, and stays private");
            notes.on(Level::Guess, name, text);
        }
    }
    for ((name, via, why), numbers) in guesses {
        let text = format!("players reach {} via {via}, as {why}", spell(numbers));
        notes.on(Level::Guess, &name, text);
    }
    for exposure in wanted {
        expose(challenge, &mut ports, exposure, notes);
    }
    if best.is_none() && wanted.is_empty() {
        notes.add(Level::Warning, "found no port for players; name one with --expose PORT");
    }
    let node_ports = ports.values().flatten().filter(|it| it.via == Some("nodePort")).count();
    if node_ports > FEW_NODE_PORTS {
        let text = format!(
            "each instance takes {node_ports} node ports, of 2768 in a default cluster, and players \
             get other numbers than these; name those that they need with --expose"
        );
        notes.add(Level::Warning, text);
    }
    name_public(&mut ports);
    ports
}

/// Such as `port 80`, or `ports 21, 30000-30100`.
fn spell(mut numbers: Vec<u16>) -> String {
    numbers.sort_unstable();
    let runs = numbers.chunk_by(|a, b| b - a == 1).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    let noun = if numbers.len() == 1 { "port" } else { "ports" };
    format!("{noun} {}", runs.collect::<Vec<_>>().join(", "))
}

/// A bot is never the whole challenge. If only bots are published to all, then what is published
/// on 127.0.0.1 is for players too, through a proxy on the author's host.
fn prefer_app_to_bot(challenge: &Challenge, ports: &mut Ports) {
    let is_bot = |name: &str, port: &Port| {
        let service = &challenge.project.services[name];
        let mut words = name.split(|c: char| !c.is_alphabetic());
        words.any(|it| matches!(it, "bot" | "adminbot" | "xssbot"))
            || (service.has_browser() && guess_via(challenge, service, port).0 != "http")
    };
    if each(ports).any(|(name, port)| port.audience == Audience::Published && !is_bot(name, port)) {
        return;
    }
    let has_bot = each(ports).any(|(_, port)| port.audience == Audience::Published);
    for (name, port) in each(ports).filter(|(_, it)| has_bot && it.audience == Audience::Loopback) {
        if !is_bot(name, port) {
            port.audience = Audience::Published;
        }
    }
}

fn each(ports: &mut Ports) -> impl Iterator<Item = (&String, &mut Port)> {
    ports.iter_mut().flat_map(|(name, ports)| ports.iter_mut().map(move |port| (name, port)))
}

fn expose(challenge: &Challenge, ports: &mut Ports, wanted: &Exposure, notes: &mut Notes) {
    let (number, is_alone) = (wanted.port, ports.len() == 1);
    let mut owners = ports.iter_mut().filter(|(name, ports)| match &wanted.service {
        Some(service) => service == *name,
        None => is_alone || ports.iter().any(|port| port.number == number),
    });
    let (Some((name, ports)), None) = (owners.next(), owners.next()) else {
        let known = challenge.project.services.keys().cloned().collect::<Vec<_>>().join(", ");
        let text = format!("write --expose SERVICE:{number}, where SERVICE is one of {known}");
        return notes.add(Level::Refusal, text);
    };
    if ports.iter().all(|port| port.number != number) {
        ports.push(Port { number, ..Port::default() });
    }
    for port in ports.iter_mut().filter(|port| port.number == number) {
        let (guess, why) = guess_via(challenge, &challenge.project.services[name], port);
        let given = wanted.via.filter(|via| !port.is_udp || *via == "cluster");
        port.via = Some(given.unwrap_or(guess));
        if given.is_none() {
            notes.on(
                Level::Guess,
                name,
                format!("players reach port {number} via {guess}, as {why}"),
            );
        }
    }
}

/// What is published, or else what the service seems to listen on.
fn listed(project: &Project, name: &str) -> Vec<Port> {
    let service = &project.services[name];
    let is_internal = |number: u16| {
        INTERNAL_PORTS.contains(&number)
            || service.database_port().is_some()
            || ADMIN_IMAGES.contains(&service.base())
    };
    let mut ports = Vec::new();
    for it in &service.ports {
        let audience = match it.host_ip.as_str() {
            _ if is_internal(it.target) => Audience::Debugging,
            ip if ip.starts_with("127.") || ip == "::1" => Audience::Loopback,
            _ => Audience::Published,
        };
        let (published, is_udp) = (number(&it.published), it.protocol == "udp");
        ports.push(Port { number: it.target, is_udp, published, audience, ..Port::default() });
    }
    // Whoever lends another its network namespace lists the ports of both.
    let is_guest = service.network_mode.as_ref().is_some_and(|it| it.starts_with("service:"));
    if ports.is_empty() && !is_guest {
        let is_needed = project.services.values().any(|it| it.depends_on.contains_key(name));
        for (number, is_udp) in listening(service) {
            let is_private = is_needed || is_internal(number);
            let audience = if is_private { Audience::Private } else { Audience::Entrance };
            ports.push(Port { number, is_udp, audience, ..Port::default() });
        }
    }
    ports.sort_by_key(|port| port.audience);
    let mut seen = BTreeSet::new();
    ports.retain(|port| port.number != 0 && seen.insert((port.number, port.is_udp)));
    ports
}

/// The ports that a service declares, or else that its command or image suggests.
fn listening(service: &Service) -> Vec<(u16, bool)> {
    let exposed =
        service.expose.iter().map(|it| it.as_str().map_or_else(|| it.to_string(), Into::into));
    let declared = exposed.chain(service.dockerfile.exposed.clone()).filter_map(|text| {
        let (number, protocol) = text.split_once('/').unwrap_or((&text, "tcp"));
        Some((number.parse().ok()?, protocol.eq_ignore_ascii_case("udp")))
    });
    let declared: Vec<_> = declared.collect();
    if !declared.is_empty() {
        return declared;
    }
    let port = service
        .database_port()
        .or_else(|| port_in_command(service))
        .or_else(|| port_of_image(service));
    port.map(|number| (number, false)).into_iter().collect()
}

fn port_in_command(service: &Service) -> Option<u16> {
    const LEADS: [&str; 7] =
        ["-listen:", "tcp-l:", "0.0.0.0:", "--port=", "--port ", "ynetd -p ", "runserver "];
    let entrypoint = service.entrypoint.as_ref().or(service.dockerfile.entrypoint.as_ref());
    let command = service.command.as_ref().or(service.dockerfile.command.as_ref());
    let words: Vec<_> = entrypoint.into_iter().chain(command).flatten().cloned().collect();
    let line = words.join(" ").to_lowercase();
    let mut after = LEADS.iter().filter_map(|lead| Some(line.split_once(lead)?.1));
    let variable = |key| {
        service.environment.get(key).and_then(Option::as_ref).or(service.dockerfile.env.get(key))
    };
    after
        .find_map(|rest| rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok())
        .or_else(|| ["JAIL_PORT", "PORT"].into_iter().find_map(|key| variable(key)?.parse().ok()))
}

fn port_of_image(service: &Service) -> Option<u16> {
    match service.base() {
        "jail" => Some(5000),
        "nginx" | "httpd" | "openresty" | "caddy" | "wordpress" => Some(80),
        "php" if service.mentions(&["apache"]) => Some(80),
        "tomcat" | "nginx-unprivileged" => Some(8080),
        _ if service.is_jail() => Some(1337),
        _ => None,
    }
}

/// A node port carries any protocol, so it is the answer unless something speaks for HTTP.
fn guess_via(
    challenge: &Challenge,
    service: &Service,
    port: &Port,
) -> (&'static str, &'static str) {
    let is_filed_under = |words: &[&str]| {
        let mut folders =
            challenge.folder.iter().rev().take(4).map(|it| it.to_string_lossy().to_lowercase());
        folders.any(|it| it.split(|c: char| !c.is_alphabetic()).any(|word| words.contains(&word)))
    };
    match port.number {
        _ if port.is_udp => ("nodePort", "it is UDP"),
        443 | 8443 => ("nodePort", "it seems to speak TLS itself"),
        80 => ("http", "that is HTTP's port"),
        number if number < 1024 || number == 2222 || INTERNAL_PORTS.contains(&number) => {
            ("nodePort", "that is another protocol's port")
        }
        _ if service.is_jail() || service.mentions(&SOCKET_SERVERS) => {
            ("nodePort", "it seems to serve plain TCP")
        }
        number
            if WEB_PORTS.contains(&number)
                && !is_filed_under(&["pwn", "crypto", "rev", "jail"]) =>
        {
            ("http", "that is a common port for HTTP")
        }
        // Bots are often built with a web server's tools, and yet take a URL over plain TCP.
        _ if service.mentions(&WEB_SERVERS) && !service.has_browser() => {
            ("http", "it runs a web server")
        }
        _ if is_filed_under(&["web"]) && !service.has_browser() => {
            ("http", "it is filed under web")
        }
        _ => ("nodePort", "nothing shows that it is HTTP"),
    }
}

/// Players see these names: the service's if several have public ports, or else the protocol's.
fn name_public(ports: &mut Ports) {
    let is_public = |ports: &&Vec<Port>| ports.iter().any(|port| port.via.is_some());
    let by_service = ports.values().filter(is_public).count() > 1;
    let mut taken = BTreeSet::new();
    for (service, port) in each(ports).filter(|(_, port)| port.via.is_some()) {
        let label = slug(service, 11);
        let wanted = match port.via {
            _ if by_service && label.contains(char::is_alphabetic) => &label,
            Some("http") => "http",
            _ if port.is_udp => "udp",
            _ => "tcp",
        };
        let name = unique(wanted, |it| taken.contains(it));
        taken.insert(name.clone());
        port.name = Some(name);
    }
}
