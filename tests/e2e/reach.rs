//! Routes and node ports. No traffic flows here: `cargo real-cluster` shows that it does.

use k8s_openapi::api::core::v1::Service;
use k8s_openapi::api::networking::v1::{Ingress, NetworkPolicy};
use kimo_core::{ChallengeInstance, ChallengeTemplate, Phase};
use kube::ResourceExt;
use kube::api::{DeleteParams, ListParams};
use serde_json::{Value, json};

use crate::fixture::{Sandbox, assert_mentions, eventually, in_phase, signal};

fn exposing(ports: &[(u16, &str)]) -> Value {
    let ports =
        ports.iter().map(|(port, via)| json!({"containerPort": port, "expose": true, "via": via}));
    json!({"lifecycle": {"shutdownPolicy": "Retain"}, "container": {"ports": ports.collect::<Value>()}})
}

async fn wait_unready(sandbox: &Sandbox, name: &str, why: &str) {
    let says = |template: &ChallengeTemplate| {
        template
            .status
            .iter()
            .any(|it| !it.ready && it.message.iter().any(|text| text.contains(why)))
    };
    sandbox.wait(name, says).await;
}

#[tokio::test]
async fn public_ports_get_ways_in_that_keep_their_addresses() {
    let sandbox = Sandbox::new().await;
    let mut spec = exposing(&[(9000, "cluster"), (80, "http"), (1337, "nodePort")]);
    let peers = json!([{"podLabels": {"app": "oracle"}, "ports": [443]}, {"cidr": "192.0.2.0/24"}]);
    spec["egress"] = json!({"internet": true, "peers": peers});
    sandbox.template("web", spec).await;
    let (alpha, beta) = tokio::join!(
        sandbox.run_instance("alpha", json!({})),
        sandbox.run_instance("beta", json!({}))
    );

    let ingress: Ingress = sandbox.get("alpha.80").await;
    let host = json!(ingress.spec)["rules"][0]["host"].as_str().unwrap().to_owned();
    let own = ListParams::default().labels("kimo.io/instance=alpha");
    let services = sandbox.api::<Service>().list(&own).await.unwrap();
    let ports = services.into_iter().flat_map(|service| service.spec.unwrap().ports.unwrap());
    let public: Vec<_> = ports.filter_map(|port| Some((port.port, port.node_port?))).collect();
    let [(1337, node_port)] = public[..] else { panic!("{public:?} are public") };
    let inside = format!("alpha.{}.svc:9000", sandbox.namespace);
    let endpoints =
        [format!("https://{host}"), format!("nc nodes.example.org {node_port}"), inside];
    assert_eq!(alpha.status().endpoints, endpoints);
    assert_eq!(alpha.status().endpoint.as_ref(), endpoints.first());
    assert_ne!(beta.status().endpoint, alpha.status().endpoint);
    // The API server has kept every rule: two for DNS, two peers and both families of addresses.
    assert_eq!(sandbox.get::<NetworkPolicy>("alpha").await.spec.unwrap().egress.unwrap().len(), 6);

    sandbox.api::<Ingress>().delete("alpha.80", &DeleteParams::default()).await.unwrap();
    let repaired = sandbox.wait("alpha.80", |it: &Ingress| it.uid() != ingress.uid()).await;
    assert_eq!(repaired.spec, ingress.spec);

    sandbox.cut_short("alpha").await;
    sandbox.wait_no_leftovers(&alpha).await;
    sandbox.api::<ChallengeInstance>().delete("alpha", &DeleteParams::default()).await.unwrap();
    let successor = sandbox.run_instance("alpha", json!({})).await;
    assert_ne!(successor.status().endpoint, alpha.status().endpoint);
}

#[tokio::test]
async fn a_template_waits_for_the_setting_or_the_api_that_it_needs() {
    let sandbox = Sandbox::private().await;
    sandbox.template("web", exposing(&[(1337, "tls"), (80, "http")])).await;
    sandbox.template("raw", exposing(&[(22, "nodePort")])).await;
    wait_unready(&sandbox, "web", "serves no IngressRouteTCP").await;
    sandbox.instance("early", json!({})).await;
    let waiting = sandbox.wait("early", in_phase(Phase::Pending)).await;
    assert_mentions(waiting.status().message.as_ref().unwrap(), &["install Traefik's CRDs"]);
    sandbox.define("IngressRouteTCP", "traefik.io", "v1alpha1").await;
    let early = sandbox.wait("early", in_phase(Phase::Running)).await;
    assert!(early.status().endpoints[0].starts_with("ncat --ssl web-"), "{early:?}");

    let flags = [("domain", "play.example.net"), ("gateway", "edge/public"), ("tls-port", "1337")];
    let _rival = sandbox.cluster.start_rival(&flags).await.unwrap();
    signal(sandbox.cluster.controller(), "TERM");
    wait_unready(&sandbox, "raw", "network.nodeAddress").await;
    wait_unready(&sandbox, "web", "serves no TLSRoute").await;
    for kind in ["HTTPRoute", "TLSRoute"] {
        sandbox.define(kind, "gateway.networking.k8s.io", "v1").await;
    }
    sandbox.instance("late", json!({})).await;
    let is_unserved =
        |it: &ChallengeInstance| it.status().reason.as_deref() == Some("RouteNotAccepted");
    assert_eq!(sandbox.wait("late", is_unserved).await.phase(), Phase::Creating);
    let accepted =
        json!({"status": {"parents": [{"conditions": [{"type": "Accepted", "status": "True"}]}]}});
    for route in ["httproute/late.80", "tlsroute/late.1337"] {
        let patch =
            ["patch", route, "--subresource=status", "--type=merge", "-p", &accepted.to_string()];
        sandbox.kubectl().stdout(patch).await.unwrap();
    }
    let late = sandbox.wait("late", in_phase(Phase::Running)).await;
    assert!(late.status().endpoints[0].ends_with(".play.example.net 1337"), "{late:?}");
    assert_eq!(sandbox.get::<ChallengeInstance>("early").await.status, early.status);

    let routes = async || {
        let kinds = "ingresses,ingressroutetcps,httproutes,tlsroutes";
        sandbox
            .kubectl()
            .stdout(["get", kinds, "--output=jsonpath={.items[*].metadata.name}"])
            .await
    };
    assert_eq!(routes().await.unwrap(), "early.80 early.1337 late.80 late.1337");
    tokio::join!(sandbox.cut_short("early"), sandbox.cut_short("late"));
    eventually(async || {
        let left = routes().await?;
        anyhow::ensure!(left.is_empty(), "{left} are left");
        Ok(())
    })
    .await;
}

#[tokio::test]
async fn the_internet_leaves_out_an_api_server_with_a_public_address() {
    let sandbox = Sandbox::private().await;
    sandbox.template("web", json!({"egress": {"internet": true}})).await;
    sandbox.run_instance("alpha", json!({})).await;
    let slice = json!({
        "apiVersion": "discovery.k8s.io/v1",
        "kind": "EndpointSlice",
        "metadata": {"name": "kubernetes", "namespace": "default"},
        "addressType": "IPv4",
        "endpoints": [{"addresses": ["203.0.113.10"]}],
    });
    sandbox.kubectl().apply(&[slice]).await.unwrap();
    let excepts_it = |policy: &NetworkPolicy| {
        let rules = json!(policy.spec)["egress"].as_array().unwrap().clone();
        rules
            .iter()
            .any(|it| it["to"][0]["ipBlock"]["except"].to_string().contains("203.0.113.10/32"))
    };
    sandbox.wait("alpha", excepts_it).await;
}
