//! Conversions of JSON in the shape that `docker compose config` prints.

mod flags;
mod mounts;
mod services;

use std::collections::BTreeMap;

use clap::Parser;
use serde_json::{Value, json};

use super::convert::convert;
use super::dockerfile::Dockerfile;
use super::model::{Challenge, Content, File, Project};
use super::notes::Notes;
use super::settings::Settings;

const FOLDER: &str = "/ctf/misc/My Shop/src";

#[derive(Parser)]
struct Line {
    #[command(flatten)]
    settings: Settings,
}

struct Outcome {
    manifests: Vec<Value>,
    spec: Value,
    commands: Vec<String>,
    notes: String,
}

impl Outcome {
    #[track_caller]
    fn assert_says(&self, part: &str) {
        assert!(self.notes.contains(part), "{part} is not in:\n{}", self.notes);
    }
}

fn file(text: impl Into<Vec<u8>>, mode: u32) -> File {
    File { bytes: text.into(), mode, is_private: false }
}

fn bind(name: &str, target: &str) -> Value {
    json!({"type": "bind", "source": format!("{FOLDER}/{name}"), "target": target})
}

fn read_only(mut volume: Value) -> Value {
    volume["read_only"] = true.into();
    volume
}

fn built(dockerfile: &str) -> Value {
    json!({"context": FOLDER, "dockerfile_inline": dockerfile})
}

fn import(services: &Value) -> Outcome {
    import_with(services, &[], "")
}

fn import_with(services: &Value, contents: &[(&str, Content)], options: &str) -> Outcome {
    let mut project = Project::from_json(json!({"services": services})).unwrap();
    for service in project.services.values_mut() {
        if let Some(text) = service.build.as_mut().and_then(|it| it.dockerfile_inline.take()) {
            service.dockerfile = Dockerfile::parse(&text, None, &BTreeMap::new());
        }
    }
    let contents =
        contents.iter().map(|(name, it)| (format!("{FOLDER}/{name}").into(), it.clone()));
    let (folder, working_dir) = (FOLDER.into(), FOLDER.into());
    let contents: BTreeMap<std::path::PathBuf, _> = contents.collect();
    let mut texts = BTreeMap::new();
    for (path, content) in &contents {
        match content {
            Content::File(file) => texts.extend([(path.clone(), file.clone())]),
            Content::Folder(files) => {
                texts.extend(files.iter().map(|(name, it)| (path.join(name), it.clone())));
            }
            _ => {}
        }
    }
    let challenge = Challenge { folder, working_dir, project, contents, texts };
    let line = format!("import --registry example.org/ctf {options}");
    let mut notes = Notes::default();
    let imported =
        convert(&challenge, &Line::parse_from(line.split_whitespace()).settings, &mut notes);
    let spec = imported.manifests.last().unwrap()["spec"].clone();
    Outcome {
        manifests: imported.manifests,
        spec,
        commands: imported.commands,
        notes: notes.lines().join("\n"),
    }
}

#[test]
fn a_dockerfile_gives_the_port_the_way_to_it_and_the_profile() {
    for (dockerfile, port, via, profile) in [
        ("FROM nginx:1", 80, "http", "docker"),
        ("FROM python\nARG P=5000\nexpose $P/tcp\nCMD gunicorn app", 5000, "http", "docker"),
        (
            "FROM debian\r\nCMD socat \\\r\n TCP-LISTEN:8080,fork EXEC:/a",
            8080,
            "nodePort",
            "docker",
        ),
        (
            "FROM debian AS app\nEXPOSE 1\nFROM pwn.red/jail\nCOPY --from=app / /srv",
            5000,
            "nodePort",
            "privileged",
        ),
        ("FROM pwn.red/jail\nENV JAIL_PORT 9000", 9000, "nodePort", "privileged"),
        ("FROM debian AS a\nEXPOSE 7\nFROM a\n# no nsjail here", 7, "nodePort", "docker"),
        ("FROM example.org/nsjail:1", 1337, "nodePort", "jail"),
        ("FROM nginx\nEXPOSE 443", 443, "nodePort", "docker"),
        ("FROM nginx\nEXPOSE 8080/udp", 8080, "nodePort", "docker"),
    ] {
        let container = &import(&json!({"a": {"build": built(dockerfile)}})).spec["container"];
        let first = &container["ports"][0];
        let found = json!([first["containerPort"], first["via"], container["security"]["profile"]]);
        assert_eq!(found, json!([port, via, profile]), "{dockerfile}");
    }
}

#[test]
fn privileges_become_the_least_profile_that_has_them() {
    for (service, security) in [
        (json!({"image": "a", "privileged": true}), json!({"profile": "privileged"})),
        (json!({"image": "pwn.red/jail", "privileged": true}), json!({"profile": "privileged"})),
        (json!({"image": "pwn.red/jail", "cap_add": ["SYS_ADMIN"]}), json!({"profile": "jail"})),
        (json!({"image": "nsjail", "privileged": true}), json!({"profile": "privileged"})),
        (
            json!({"image": "gcr.io/kctf-docker/challenge", "privileged": true}),
            json!({"profile": "jail"}),
        ),
        (json!({"image": "ghcr.io/hackctf/web"}), json!({"profile": "docker"})),
        (json!({"build": built("FROM a\nENV A=kctf{no_nsjail}")}), json!({"profile": "docker"})),
        (json!({"image": "a", "security_opt": ["seccomp:unconfined"]}), json!({"profile": "jail"})),
        (json!({"image": "a", "security_opt": ["seccomp=./a.json"]}), json!({"profile": "docker"})),
        (
            json!({"image": "a", "security_opt": ["apparmor=unconfined"]}),
            json!({"profile": "docker"}),
        ),
        (json!({"image": "a", "cap_add": ["CAP_SYS_ADMIN"]}), json!({"profile": "jail"})),
        (
            json!({"image": "a", "cap_add": ["chown", "sys_ptrace"]}),
            json!({"profile": "docker", "capabilities": ["SYS_PTRACE"]}),
        ),
        (
            json!({"image": "a", "user": "7:8", "cap_add": ["NET_RAW"]}),
            json!({"profile": "docker", "runAsUser": 7, "runAsGroup": 8}),
        ),
    ] {
        assert_eq!(import(&json!({"a": service})).spec["container"]["security"], security);
    }
}

#[test]
fn ports_for_debugging_stay_private_unless_they_are_asked_for() {
    let services = json!({
        "app": {"image": "a", "ports": [{"target": 80}, {"target": 81, "host_ip": "127.0.0.1"}]},
        "db": {"image": "postgres:17", "ports": [{"target": 5432}]},
    });
    let spec = import(&services).spec;
    let web = json!({"name": "http", "containerPort": 80, "expose": true, "via": "http"});
    assert_eq!(spec["container"]["ports"], json!([web, {"containerPort": 81}]));
    assert_eq!(spec["services"][0]["ports"], json!([{"containerPort": 5432}]));
    assert_eq!(spec["services"][0]["readiness"], json!({"port": 5432}));

    let spec = import_with(&services, &[], "--expose 5432=tls").spec;
    assert_eq!(spec["container"]["ports"][0]["via"], "tls");
    import_with(&services, &[], "--expose ap:80").assert_says("SERVICE is one of app, db");
}

#[test]
fn variables_keep_their_meaning() {
    for (key, given, expected) in [
        ("A", "$$HOME $$(id) $$$$", "$HOME $$(id) $$$"),
        ("DB_HOST", "my_db", "my-db"),
        ("DB_NAME", "my_db", "my_db"),
        ("DSN", "mysql://my_db:1@my_db:3306/my_db", "mysql://my_db:1@my-db:3306/my_db"),
        ("OTHER", "http://my_db2:80", "http://my_db2:80"),
        ("PUBLIC_URL", "http://localhost:8080/a", "$(KIMO_PUBLIC_URL)/a"),
        ("BOT_URL", "http://localhost:8080/a", "http://localhost:8080/a"),
        ("CFLAGS", "-O2", "-O2"),
        ("FLAG_PATH", "/flag", "/flag"),
        ("FEATURE_FLAG", "beta", "beta"),
        ("GREETING", "hello{name}", "hello{name}"),
    ] {
        let ports = json!([{"target": 8080, "published": "8080"}]);
        let app = json!({"image": "a", "ports": ports, "environment": {key: given}});
        let spec = import(&json!({"app": app, "my_db": {"image": "b"}})).spec;
        assert_eq!(spec["container"]["env"], json!([{"name": key, "value": expected}]));
    }
}

#[test]
fn every_name_of_a_service_is_kept_or_made_a_free_label() {
    let spec = import(&json!({
        "app": {"image": "a", "ports": [{"target": 80}], "container_name": "App", "links": ["a_b:store"]},
        "a_b": {"image": "a", "networks": {"default": {"aliases": ["db"]}}},
        "a-b": {"image": "a", "container_name": "db"},
    }))
    .spec;
    assert_eq!(spec["container"]["aliases"], json!(["app"]));
    let names = |at: usize| json!([spec["services"][at]["name"], spec["services"][at]["aliases"]]);
    assert_eq!([names(0), names(1)], [json!(["a-b", ["db"]]), json!(["a-b-2", ["store"]])]);
}

#[test]
fn no_flag_stays_in_the_template() {
    let services = json!({
        "app": {"image": "a", "ports": [{"target": 80}], "environment": {"FLAG": "ctf{one}"}},
        "bot": {"image": "a", "environment": {"COOKIE": "ctf{one}", "FLAG_2": "two"}},
    });
    let outcome = import(&services);
    assert_eq!(outcome.manifests[0]["stringData"], json!({"flag": "ctf{one}", "flag-2": "two"}));
    assert_eq!(outcome.spec["flag"], json!({"env": "FLAG", "containers": ["challenge"]}));
    assert_eq!(outcome.spec["flagSecretRef"]["name"], "my-shop-flag");
    for text in [outcome.spec.to_string(), outcome.notes] {
        assert!(!text.contains("ctf{one}") && !text.contains("two"), "{text}");
    }
    import_with(&services, &[], "--per-team-flag")
        .assert_says("FLAG_2 stays the same for all teams");
}

#[test]
fn a_flag_for_each_team_replaces_a_mounted_one_and_needs_no_secret() {
    let services = json!({"a": {"image": "a", "volumes": [bind("flag", "/flag.txt")]}});
    let outcome = import_with(
        &services,
        &[("flag", Content::File(file("ctf{x}\n", 0o644)))],
        "--per-team-flag",
    );
    let flag = json!({"file": "/flag.txt", "mode": "0444", "perTeam": true, "format": "ctf{%s}", "containers": ["challenge"]});
    assert_eq!((&outcome.spec["flag"], outcome.manifests.len()), (&flag, 1));
    import_with(&json!({"a": {"image": "a"}}), &[], "--per-team-flag").assert_says("found no flag");
}

#[test]
fn small_mounts_become_files_and_others_an_image() {
    let folder =
        [("a/run.sh".into(), file("#!/bin/sh\n", 0o755)), ("run.sh".into(), file([255], 0o644))];
    let contents = [
        ("init", Content::Folder(folder.into())),
        ("page", Content::File(file("<".repeat(50_000), 0o644))),
        ("large", Content::Unfit),
    ];
    let volumes =
        [bind("init", "/init/"), bind("page", "/page"), bind("large", "/srv")].map(read_only);
    let outcome = import_with(
        &json!({"a": {"image": "php:8", "user": "www", "volumes": volumes}}),
        &contents,
        "",
    );
    let items = json!([{"key": "run.sh", "path": "a/run.sh", "mode": "0755"}, {"key": "run.sh-2", "path": "run.sh"}]);
    let files = json!([{"configMap": "my-shop-challenge", "mountPath": "/init", "items": items}]);
    assert_eq!(outcome.spec["container"]["files"], files);
    assert_eq!(outcome.manifests[0]["binaryData"], json!({"run.sh-2": "/w=="}));
    let image = "example.org/ctf/my-shop-derived:latest";
    let lines = r#"'FROM php:8' 'COPY ["page","/page"]' 'COPY ["large","/srv"]' 'USER www'"#;
    let build = format!(r"printf '%s\n' {lines} | docker build -t {image} -f - .");
    assert_eq!(outcome.commands, [build, format!("docker push {image}")]);
}

#[test]
fn services_that_share_a_volume_share_a_pod() {
    let volumes = json!([{"type": "volume", "source": "up_loads", "target": "/up"}]);
    let service =
        |port: u16| json!({"image": "a", "volumes": volumes, "expose": [port.to_string()]});
    let proxy = json!({"image": "nginx", "ports": [{"target": 80}]});
    let spec = import(&json!({"a": service(1), "b": service(2), "proxy": proxy})).spec;
    assert_eq!([&spec["sidecars"][1]["name"], &spec["services"][0]["name"]], ["b", "proxy"]);
    assert_eq!(spec["volumes"], json!([{"name": "up-loads"}]));
    import(&json!({"a": service(1), "b": service(1)})).assert_says("two use port 1");
}

#[test]
fn a_service_that_runs_once_idles_and_is_then_ready() {
    let app = json!({"image": "a", "depends_on": {"job": {"condition": "service_completed_successfully"}}});
    let spec = import(&json!({"app": app, "job": {"image": "a", "command": ["./fill"]}})).spec;
    let job = &spec["services"][0];
    assert_eq!(
        json!([job["command"][0], job["args"], job["readiness"]["command"][0]]),
        json!(["sh", ["./fill"], "test"])
    );
    import(&json!({"app": app, "job": {"image": "a"}}))
        .assert_says("not_importable: job: it runs once");
}

#[test]
fn what_reaches_the_node_is_refused_and_other_keys_are_listed() {
    for (key, value, part) in [
        ("network_mode", json!("host"), "not_importable: a: network_mode"),
        ("pid", json!("host"), "not_importable: a: pid"),
        ("devices", json!([{"source": "/dev/kvm"}]), "not_importable: a: devices"),
        (
            "volumes",
            json!([{"type": "bind", "source": "/run/docker.sock"}]),
            "would hand players the node",
        ),
        ("ulimits", json!({"nofile": 9}), "Dropped: a: ulimits"),
        ("deploy", json!({"replicas": 2}), "Dropped: a: deploy.replicas"),
    ] {
        import(&json!({"a": {"image": "a", key: value}})).assert_says(part);
    }
}
