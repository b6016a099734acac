//! Children are kept as they should be.

use super::*;

fn running(template: &Value) -> Simulator {
    Simulator::running(&json!({}), template)
}

fn node_ports(numbers: &[u16]) -> Value {
    let port = |number| json!({"containerPort": number, "expose": true, "via": "nodePort"});
    json!({"container": {"ports": numbers.iter().map(port).collect::<Value>()}})
}

#[test]
fn a_kept_field_is_put_back_and_any_other_is_left() {
    let image =
        json!({"template": {"spec": {"containers": [{"name": "challenge", "image": "hotfix"}]}}});
    for (kind, spec, is_kept) in [
        ("NetworkPolicy", json!({"egress": [{}]}), true),
        ("NetworkPolicy", json!({"policyTypes": ["Ingress"]}), true),
        ("NetworkPolicy", json!({"podSelector": {"matchLabels": {"no": "pod"}}}), true),
        ("Service", json!({"type": "LoadBalancer"}), true),
        ("Service", json!({"selector": {"no": "pod"}}), true),
        ("Service", json!({"ports": [{"name": "http", "port": 8080, "targetPort": 22}]}), true),
        ("Service", json!({"sessionAffinity": "ClientIP"}), false),
        ("Deployment", json!({"replicas": 0}), true),
        ("Deployment", json!({"replicas": 2}), true),
        ("Deployment", image, false),
    ] {
        let mut sim = running(&json!({}));
        sim.tamper(kind, &json!({"metadata": {"annotations": {"example.org/note": "stays"}}}));
        let before = sim.object(kind).unwrap().clone();
        let log = sim.tamper(kind, &json!({"spec": spec}));
        assert_eq!(log, if is_kept { format!("~{kind}") } else { String::new() }, "{spec}");
        let after = merged(json!({}), sim.object(kind).unwrap());
        assert_eq!(after == merged(json!({}), &before), is_kept, "{spec}");
    }
}

#[test]
fn the_default_deny_policy_is_repaired_before_a_launch_and_under_a_running_instance() {
    for (mut sim, expected) in [
        (Simulator::new(&json!({}), &json!({})), format!("~default-deny {LAUNCH}")),
        (running(&json!({})), "~default-deny".to_owned()),
    ] {
        sim.others[0]["spec"]["egress"] = json!([{}]);
        assert_eq!(sim.settle(), expected);
        assert_eq!(sim.others[0]["spec"]["egress"], Value::Null);
    }
}

#[test]
fn new_cluster_ranges_reach_an_instance_that_they_concern() {
    for (egress, expected) in
        [(json!({"internet": true}), "~NetworkPolicy"), (json!({"dns": true}), "")]
    {
        let mut sim = running(&json!({"egress": egress}));
        sim.network.cluster_ranges = vec!["198.51.100.0/24".parse().unwrap()];
        assert_eq!(sim.settle(), expected);
        let policy = sim.object("NetworkPolicy").unwrap().to_string();
        assert_eq!(policy.contains("198.51.100.0/24"), !expected.is_empty());
    }
}

#[test]
fn a_restart_keeps_the_address_of_each_port_that_stays() {
    let mut sim = running(&node_ports(&[22]));
    for (attempt, (spec, outer)) in [
        (merged(node_ports(&[22]), &json!({"egress": {"dns": true}})), &[31337][..]),
        (node_ports(&[23, 22]), &[31338, 31337]),
        (node_ports(&[23]), &[31338]),
    ]
    .into_iter()
    .enumerate()
    {
        sim.template = Some(template(&spec));
        assert_eq!(sim.settle(), "");
        let log = sim
            .patch(&json!({"metadata": {"annotations": {"kimo.io/restart": attempt.to_string()}}}));
        // A new port needs its address before the pod can be told of it.
        let order = if outer.len() > 1 {
            "~Service ~Service +Deployment"
        } else {
            "+Deployment ~Service ~Service"
        };
        assert_eq!(log, format!("-Deployment ~NetworkPolicy {order} Unhealthy"));
        let endpoints: Vec<_> =
            outer.iter().map(|port| format!("nc nodes.example.org {port}")).collect();
        assert_eq!(sim.status().endpoints, endpoints);
    }
}

#[test]
fn a_port_that_is_reached_in_another_way_gets_another_route() {
    let via =
        |via| json!({"container": {"ports": [{"containerPort": 80, "expose": true, "via": via}]}});
    let mut sim = running(&via("http"));
    sim.template = Some(template(&via("tls")));
    assert!(sim.delete("Deployment").ends_with("+IngressRouteTCP -Ingress Unhealthy"));
    assert!(sim.status().endpoints[0].starts_with("ncat --ssl"));
}

#[test]
fn what_a_webhook_makes_of_a_write_is_accepted_and_a_later_edit_is_not() {
    let mut sim = Simulator::new(&json!({}), &json!({}));
    sim.others.clear();
    sim.webhook = |object| match object["kind"].as_str().unwrap() {
        "NetworkPolicy" => object["spec"]["egress"] = json!([{"ports": [{"port": 15012}]}]),
        "Deployment" => object["spec"]["replicas"] = json!(2),
        _ => {}
    };
    assert_eq!(sim.settle(), format!("+default-deny {LAUNCH}"));
    assert_eq!(sim.pod(&ready()), "Running");

    assert_eq!(sim.tamper("NetworkPolicy", &json!({"spec": {"egress": [{}]}})), "~NetworkPolicy");
    assert_eq!(
        sim.object("NetworkPolicy").unwrap()["spec"]["egress"][0]["ports"][0]["port"],
        15012
    );
    assert_eq!(sim.tamper("Deployment", &json!({"spec": {"replicas": 0}})), "~Deployment");
    assert_eq!(sim.settle(), "");
}

#[test]
fn someone_elses_object_with_the_instances_labels_is_left_alone() {
    let mut sim = running(&json!({}));
    for kind in ["Service", "Deployment"] {
        let metadata =
            json!({"name": "copy", "uid": format!("copy-{kind}"), "ownerReferences": null});
        let copy = merged(sim.object(kind).unwrap().clone(), &json!({"metadata": metadata}));
        sim.objects.push(copy);
    }
    assert_eq!(sim.settle(), "");
}
