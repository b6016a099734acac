//! An instance with several pods.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::simulator::Simulator;
use crate::fixtures::kubelet::{completed, crash_looping, ready, unready};
use crate::fixtures::merged;

fn shop() -> Value {
    let port = |name| json!([{"name": name, "containerPort": 80, "expose": true, "via": "http"}]);
    json!({
        "container": {"aliases": ["proxy"], "ports": port("shop")},
        "services": [
            {"name": "db", "image": "db", "aliases": ["mysql"]},
            {"name": "bot", "image": "bot", "ports": port("report")},
        ],
    })
}

fn running(template: &Value) -> Simulator {
    let mut sim = Simulator::creating(&json!({}), template);
    for name in ["db", "bot", "challenge"] {
        sim.pod_named(name, &ready());
    }
    assert_eq!(sim.reason(), "Ready");
    sim
}

fn count(sim: &Simulator, kind: &str) -> usize {
    sim.objects.iter().filter(|object| object["kind"] == kind).count()
}

#[test]
fn the_first_pod_waits_for_the_addresses_of_the_others_and_the_start_for_all_to_be_ready() {
    let mut sim = Simulator::creating(&json!({}), &shop());
    assert_eq!(count(&sim, "Deployment"), 2);
    assert_eq!(sim.pod_named("db", &crash_looping("10s")), "+EndpointSlice Creating");
    assert!(sim.message().starts_with("service db: the container keeps crashing"));
    assert_eq!(sim.pod_named("bot", &ready()), "+Deployment");
    sim.pod_named("challenge", &ready());
    assert_eq!(sim.status().started_at, None);

    assert_eq!(sim.pod_named("db", &ready()), "Running");
    assert_eq!(sim.pod_named("bot", &unready()), "Unhealthy");
    assert!(sim.message().starts_with("service bot: "));
}

#[test]
fn two_pods_may_publish_one_port_and_every_container_knows_both_addresses() {
    let sim = running(&shop());
    let named = &sim.status().named_endpoints;
    assert_eq!(named.iter().map(|it| &*it.name).collect::<Vec<_>>(), ["shop", "report"]);
    assert_ne!(named[0].endpoint, named[1].endpoint);
    for deployment in sim.objects.iter().filter(|it| it["kind"] == "Deployment") {
        let env =
            deployment["spec"]["template"]["spec"]["containers"][0]["env"].as_array().unwrap();
        for (name, value) in [
            ("KIMO_PUBLIC_URL", named[0].endpoint.as_str()),
            ("KIMO_PUBLIC_HOST_REPORT", &named[1].endpoint["https://".len()..]),
            ("KIMO_PUBLIC_PORT", "443"),
        ] {
            assert!(env.contains(&json!({"name": name, "value": value})), "{name}: {env:?}");
        }
    }
}

#[test]
fn a_pod_is_told_its_node_ports_from_its_first_start() {
    let port = |name, protocol| json!({"name": name, "containerPort": 53, "protocol": protocol, "expose": true, "via": "nodePort"});
    let ports = json!([port("zone", "TCP"), port("query", "UDP")]);
    let mut sim = Simulator::running(&json!({}), &json!({"container": {"ports": ports}}));
    assert_eq!(
        sim.status().endpoints,
        ["nc nodes.example.org 31337", "nc -u nodes.example.org 31338"]
    );
    let pod = sim.object("Deployment").unwrap().to_string();
    assert!(
        pod.contains("tcp://nodes.example.org:31337")
            && pod.contains("udp://nodes.example.org:31338")
    );
}

#[test]
fn an_alias_follows_its_pod() {
    let mut sim = running(&shop());
    let address_of_mysql = |sim: &mut Simulator| {
        let endpoints = sim.object("EndpointSlice").unwrap()["endpoints"].as_array().unwrap();
        endpoints.iter().find(|it| it["hostname"] == "mysql").map(|it| it["addresses"].clone())
    };
    let before = address_of_mysql(&mut sim).unwrap();
    sim.objects.retain(|it| it["kind"] != "Pod" || it["metadata"]["labels"]["kimo.io/pod"] != "db");
    assert_eq!(sim.settle(), "~EndpointSlice Unhealthy");
    assert_eq!(
        (address_of_mysql(&mut sim), sim.message()),
        (None, "service db: the pod is not ready")
    );
    assert_eq!(sim.pod_named("db", &ready()), "~EndpointSlice Running");
    assert_ne!(address_of_mysql(&mut sim).unwrap(), before);
}

#[test]
fn all_pods_restart_as_one_and_keep_their_endpoints() {
    let mut sim = running(&shop());
    let before = sim.status().endpoints.clone();
    sim.patch(&json!({"metadata": {"annotations": {"kimo.io/restart": "1"}}}));
    assert_eq!((count(&sim, "Pod"), count(&sim, "Deployment")), (0, 2));
    for name in ["db", "bot", "challenge"] {
        sim.pod_named(name, &ready());
    }
    assert_eq!((sim.reason(), &sim.status().endpoints), ("Ready", &before));
}

#[test]
fn after_a_restart_the_pods_look_one_another_up_where_no_old_pod_ever_was() {
    let subdomains = |sim: &Simulator| {
        let is_for_names = |it: &&Value| it["kind"] == "Service" && it["spec"]["ports"].is_null();
        let headless = sim.objects.iter().filter(is_for_names);
        let of_pods = sim.objects.iter().map(|it| &it["spec"]["template"]["spec"]["subdomain"]);
        let names = headless.map(|it| &it["metadata"]["name"]).chain(of_pods);
        names.filter_map(Value::as_str).map(str::to_owned).collect::<BTreeSet<_>>()
    };
    let mut sim = running(&shop());
    let before = subdomains(&sim);
    sim.patch(&json!({"metadata": {"annotations": {"kimo.io/restart": "1"}}}));
    let after = subdomains(&sim);
    assert!((before.len(), after.len()) == (1, 1) && before != after, "{before:?} {after:?}");
}

#[test]
fn an_edit_of_the_template_changes_nothing_until_a_restart_and_then_leaves_nothing_behind() {
    let mut sim = running(&shop());
    sim.template.as_mut().unwrap().spec.services.clear();
    assert_eq!(sim.settle(), "");
    sim.patch(&json!({"metadata": {"annotations": {"kimo.io/restart": "1"}}}));
    let mut kinds: Vec<_> = sim.objects.iter().map(|it| it["kind"].as_str().unwrap()).collect();
    kinds.sort_unstable();
    assert_eq!(kinds, ["Deployment", "Ingress", "NetworkPolicy", "Service"]);
}

#[test]
fn the_services_end_when_the_first_container_has_run_to_completion() {
    let mut sim = running(&merged(shop(), &json!({"container": {"restartPolicy": "Never"}})));
    assert!(sim.pod_named("challenge", &completed(0)).starts_with("Finished"));
    assert_eq!((count(&sim, "Pod"), count(&sim, "Deployment")), (1, 0));
}

#[test]
fn a_service_is_headless_unless_the_settings_say_otherwise_and_then_stays_as_it_is() {
    let ports = json!({"container": {"ports": [{"containerPort": 80, "expose": true}]}});
    for (has_cluster_ips, address) in [(false, json!("None")), (true, Value::Null)] {
        let mut sim = Simulator::new(&json!({}), &ports);
        sim.network.has_cluster_ips = has_cluster_ips;
        sim.settle();
        let spec = &sim.objects.iter().find(|it| it["kind"] == "Service").unwrap()["spec"];
        assert_eq!(spec["clusterIP"], address);
        assert_eq!(spec["publishNotReadyAddresses"] == true, !has_cluster_ips);

        sim.network.has_cluster_ips = !has_cluster_ips;
        assert_eq!(sim.settle(), "");
    }
}
