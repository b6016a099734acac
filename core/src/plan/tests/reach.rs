//! Routes, node ports and flag Secrets through an instance's life.

use super::*;
use crate::context::network::NetworkConfig;

const PUBLIC: &str = "+NetworkPolicy +Service +Ingress +Service +IngressRouteTCP";

fn public() -> Value {
    json!({"container": {"ports": [
        {"containerPort": 9000, "expose": true},
        {"containerPort": 80, "expose": true, "via": "http"},
        {"containerPort": 22, "expose": true, "via": "nodePort"},
        {"containerPort": 1337, "expose": true, "via": "tls"},
    ]}})
}

/// Players hold these hostnames, so their formula must never change.
#[test]
fn each_way_in_exists_before_the_pod_and_gives_what_a_player_pastes() {
    let mut sim = Simulator::new(&policy("Retain"), &public());
    assert_eq!(sim.settle(), format!("{PUBLIC} +Deployment Creating"));
    assert_eq!(sim.status().endpoints, [""; 0]);
    sim.pod(&ready());
    let endpoints = [
        "https://web-61a6fb2c57704648.ctf.example.org",
        "nc nodes.example.org 31337",
        "ncat --ssl web-3b575ac6e56dd3b2.ctf.example.org 443",
        "web-alpha.ctf.svc:9000",
    ];
    assert_eq!(sim.status().endpoints, endpoints);
    assert_eq!(sim.status().endpoint.as_deref(), Some(endpoints[0]));
    assert_eq!(sim.object("Service").unwrap()["spec"]["ports"].as_array().unwrap().len(), 1);

    // Neither an edit of the template nor other settings move an instance that runs.
    sim.template = Some(template(&json!({})));
    assert_eq!(sim.delete("Ingress"), "+Ingress");
    sim.network = NetworkConfig { gateway: "edge/public".parse().ok(), ..NetworkConfig::default() };
    assert_eq!(sim.settle(), "");
    assert_eq!(sim.status().endpoints, endpoints);

    assert!(sim.at(1800).starts_with("Expired"));
    assert!(sim.objects.is_empty() && sim.status().endpoints.is_empty());
}

#[test]
fn the_settings_shape_each_route() {
    let mut sim = Simulator::new(&json!({}), &public());
    (sim.network.ingress_class, sim.network.tls_secret) =
        (Some("edge".into()), Some("wildcard".into()));
    (sim.network.https_port, sim.network.tls_port) = (Some(8443), Some(1337));
    sim.network.route_annotations.insert("example.org/tier".into(), "ctf".into());
    sim.settle();
    sim.pod(&ready());
    let endpoints = &sim.status().endpoints;
    assert!(
        endpoints[0].ends_with(".org:8443") && endpoints[2].ends_with(".org 1337"),
        "{endpoints:?}"
    );
    for (kind, field, expected) in [
        ("Ingress", "/metadata/annotations/example.org~1tier", "ctf"),
        ("Ingress", "/spec/ingressClassName", "edge"),
        ("Ingress", "/metadata/annotations/traefik.ingress.kubernetes.io~1router.tls", "true"),
        ("Ingress", "/spec/tls/0/secretName", "wildcard"),
        ("IngressRouteTCP", "/spec/tls/secretName", "wildcard"),
        (
            "IngressRouteTCP",
            "/spec/routes/0/match",
            "HostSNI(`web-3b575ac6e56dd3b2.ctf.example.org`)",
        ),
    ] {
        assert_eq!(sim.object(kind).unwrap().pointer(field), Some(&json!(expected)), "{field}");
    }

    let mut sim = Simulator::new(&json!({}), &public());
    sim.network.gateway = "edge/public".parse().ok();
    sim.network.discovered.https_listeners =
        [("ctfd", "ctf.example.org"), ("secure", "*.example.org"), ("other", "*.org.example")]
            .map(|(name, hostname)| (name.into(), Some(hostname.into())))
            .into();
    assert!(sim.settle().contains("+HTTPRoute +Service +TLSRoute"));
    let expected = json!({
        "parentRefs": [{"namespace": "edge", "name": "public", "sectionName": "secure"}],
        "hostnames": ["web-61a6fb2c57704648.ctf.example.org"],
        "rules": [{
            "matches": [{"path": {"type": "PathPrefix", "value": "/"}}],
            "backendRefs": [{"name": "web-alpha", "port": 80}],
        }],
    });
    assert_eq!(sim.object("HTTPRoute").unwrap()["spec"], expected);
}

#[test]
fn a_missing_api_holds_up_a_launch_but_no_repair() {
    let mut sim = Simulator::new(&json!({}), &public());
    let served = std::mem::take(&mut sim.network.served);
    assert_eq!((sim.settle().as_str(), sim.reason()), ("Pending", "TemplateNotReady"));
    assert!(sim.message().contains("port 1337 has via: tls, but the cluster serves no"));
    sim.network.served = served;
    sim.settle();
    sim.pod(&ready());
    sim.network = NetworkConfig::default();
    assert_eq!(sim.delete("Deployment"), "+Deployment Unhealthy");
}

#[test]
fn a_route_that_cannot_be_listed_is_presumed_to_exist_and_holds_up_no_end() {
    for kind in [ChildKind::Ingress, ChildKind::IngressRouteTcp] {
        let mut sim = Simulator::running(&policy("Retain"), &public());
        let endpoints = sim.status().endpoints.clone();
        sim.network.unlisted.insert(kind, "forbidden".into());
        assert_eq!(sim.settle(), "");
        // Settings that call for another kind make no second route.
        (sim.network.gateway, sim.network.domain) =
            ("edge/public".parse().ok(), "other.org".parse().ok());
        assert_eq!(sim.settle(), "");
        assert_eq!(sim.delete("Deployment"), "+Deployment Unhealthy");
        assert_eq!(sim.status().endpoints, endpoints);

        assert!(sim.at(1800).starts_with("Expired"));
        assert_eq!(sim.objects.len(), 1, "only the route is left");
        sim.network.unlisted.clear();
        assert_eq!(sim.settle(), format!("-{kind}"));
    }
}

#[test]
fn a_new_workload_closes_what_its_template_no_longer_opens() {
    let open = merged(public(), &json!({"egress": {"internet": true}}));
    let mut sim = Simulator::running(&json!({}), &open);
    sim.template = Some(template(&json!({})));
    sim.delete("Deployment");
    let kinds: Vec<_> = sim.children().iter().map(crate::render::Child::kind).collect();
    assert_eq!(kinds, [ChildKind::NetworkPolicy, ChildKind::Service, ChildKind::Deployment]);
    assert_eq!(sim.object("NetworkPolicy").unwrap()["spec"]["egress"], Value::Null);
}

#[test]
fn a_teams_flag_comes_before_its_pod_and_goes_with_it() {
    let flagged = json!({"flagSecretRef": {"name": "key"}, "flag": {"perTeam": true}});
    let mut sim = Simulator::new(&policy("Retain"), &flagged);
    sim.has_flag_secret = true;
    assert_eq!(sim.settle(), "+NetworkPolicy +Service +Secret +Deployment Creating");
    sim.pod(&ready());
    assert_eq!(sim.delete("Secret"), "+Secret");
    sim.has_flag_secret = false;
    assert_eq!(sim.delete("Secret"), "");
    sim.has_flag_secret = true;
    assert_eq!(sim.settle(), "+Secret");
    assert!(sim.at(1800).contains("-Secret"));
}

#[test]
fn a_restart_makes_the_flag_anew_but_waits_while_its_pod_would_be_worse_off() {
    let flagged = json!({"flagSecretRef": {"name": "key"}, "flag": {"perTeam": true}});
    let mut sim = Simulator::new(&json!({}), &flagged);
    sim.has_flag_secret = true;
    sim.settle();
    sim.pod(&ready());
    sim.has_flag_secret = false;
    assert_eq!(sim.patch(&restart("1")), "Running");
    sim.has_flag_secret = true;
    assert_eq!(sim.settle(), "-Deployment ~Secret +Deployment Unhealthy");

    sim.pod(&ready());
    (sim.template, sim.network) = (Some(template(&public())), NetworkConfig::default());
    assert_eq!(sim.patch(&restart("2")), "Running");
}

#[test]
fn no_edit_of_the_template_takes_a_flag_from_an_instance() {
    let with = |name, flag| json!({"flagSecretRef": {"name": name}, "flag": flag});
    for before in [Value::Null, json!({}), json!({"perTeam": true})] {
        for (after, repair) in [
            (with("a", before.clone()), "+Deployment Unhealthy"),
            (with("b", before.clone()), "~Secret +Deployment Unhealthy"),
            (with("a", json!({"key": "other"})), "~Secret +Deployment Unhealthy"),
            (json!({}), "+Deployment Unhealthy"),
        ] {
            let mut sim = Simulator::new(&json!({}), &with("a", before.clone()));
            sim.has_flag_secret = true;
            assert_eq!(sim.settle(), "+NetworkPolicy +Service +Secret +Deployment Creating");
            sim.pod(&ready());
            sim.template = Some(template(&after));
            assert_eq!(sim.settle(), "", "{after}");
            assert_eq!(sim.delete("Deployment"), repair, "{after}");
        }
    }
}

#[test]
fn a_tcp_route_gets_only_a_class_that_traefik_reads() {
    for (ingress_class, traefik_class, expected) in [
        (None, None, None),
        (Some("traefik"), None, Some("traefik")),
        (Some("edge-traefik"), None, None),
        (Some("traefik"), Some("internal"), Some("internal")),
    ] {
        let mut sim = Simulator::new(&json!({}), &public());
        sim.network.ingress_class = ingress_class.map(str::to_owned);
        sim.network.traefik_class = traefik_class.map(str::to_owned);
        sim.settle();
        let annotations = &sim.object("IngressRouteTCP").unwrap()["metadata"]["annotations"];
        assert_eq!(annotations["kubernetes.io/ingress.class"].as_str(), expected);
    }
}

#[test]
fn an_instance_runs_only_while_its_gateway_accepts_every_route() {
    let mut sim = Simulator::new(&json!({}), &public());
    sim.network.gateway = "edge/public".parse().ok();
    let answer = |sim: &mut Simulator, kind, status| {
        let accepted = json!({"type": "Accepted", "status": status, "reason": "NoMatchingParent"});
        sim.object(kind).unwrap()["status"] = json!({"parents": [{"conditions": [accepted]}]});
        sim.settle()
    };
    sim.settle();
    assert_eq!((sim.pod(&ready()).as_str(), sim.reason()), ("Creating", "RouteNotAccepted"));
    answer(&mut sim, "HTTPRoute", "True");
    assert_eq!(sim.status().started_at, None);
    assert_eq!(answer(&mut sim, "TLSRoute", "True"), "Running");
    assert_eq!(answer(&mut sim, "HTTPRoute", "False"), "Unhealthy");
    assert!(sim.message().ends_with("HTTPRoute: NoMatchingParent"), "{}", sim.message());
}

#[test]
fn pods_are_kept_from_autoscalers_and_on_autopilot_ask_for_their_whole_disk() {
    let extras = json!({
        "priorityClassName": "players",
        "labels": {"cost": "ctf"},
        "annotations": {"karpenter.sh/do-not-disrupt": "false"},
    });
    for (is_autopilot, disk) in [(false, "16Mi"), (true, "1Gi")] {
        let mut sim = Simulator::new(&json!({}), &json!({"pod": extras}));
        sim.network.is_autopilot = is_autopilot;
        sim.settle();
        let pod = &sim.object("Deployment").unwrap()["spec"]["template"];
        for (field, expected) in [
            ("/metadata/annotations/cluster-autoscaler.kubernetes.io~1safe-to-evict", "false"),
            ("/metadata/annotations/karpenter.sh~1do-not-disrupt", "false"),
            ("/metadata/labels/cost", "ctf"),
            ("/spec/priorityClassName", "players"),
            ("/spec/containers/0/resources/requests/ephemeral-storage", disk),
        ] {
            assert_eq!(pod.pointer(field), Some(&json!(expected)), "{field}");
        }
    }
}
