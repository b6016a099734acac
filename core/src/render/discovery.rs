//! How the containers of an instance find one another by name.
//!
//! Within a pod, `/etc/hosts` does it. Between pods, a name must stand for the pod's own address, as
//! a cluster IP forwards only the ports that are declared. So the pods share a headless Service,
//! whose domain they search first. Kubernetes publishes each pod's hostname there, and KIMO's own
//! EndpointSlice adds the aliases.

use std::collections::BTreeSet;

use kube::ResourceExt;
use serde_json::{Value, json};

use super::child::Child;
use super::desired::DesiredObject;
use super::metadata::{owned, selector, unique_name};
use super::network_spec::{NetworkSpec, names_of};
use super::revision::revision;
use crate::context::network::NetworkConfig;
use crate::resources::keys::SLICE_LABEL;
use crate::resources::{ChallengeInstance, ChildKind, TemplateSpec};

/// The headless Service, and the EndpointSlice for the aliases of those `children` that have addresses.
///
/// Each revision has its own. After a restart, DNS still has the old pods for some seconds, and a proxy
/// such as nginx keeps the first address that it is told.
pub(crate) fn discovery(
    instance: &ChallengeInstance,
    network_spec: &NetworkSpec,
    children: &[Child],
) -> Vec<DesiredObject> {
    if !network_spec.has_services() {
        return Vec::new();
    }
    let running =
        children.iter().filter(|child| child.can_run()).map(|child| child.revision.clone());
    let revisions: BTreeSet<_> = running.chain([revision(instance)]).collect();
    revisions
        .iter()
        .flat_map(|it| of_revision(instance, it.as_deref(), network_spec, children))
        .collect()
}

fn of_revision(
    instance: &ChallengeInstance,
    revision: Option<&str>,
    network_spec: &NetworkSpec,
    children: &[Child],
) -> Vec<DesiredObject> {
    let name = subdomain(instance, revision);
    let spec = json!({
        "type": "ClusterIP",
        "clusterIP": "None",
        "selector": selector(instance),
        // A pod may need another's name in order to become ready.
        "publishNotReadyAddresses": true,
    });
    let metadata = owned(instance, &NetworkSpec::default(), name.clone());
    let mut objects = vec![DesiredObject::new(ChildKind::Service, &metadata, &spec)];

    let mut aliases = Vec::new();
    for pod in children.iter().filter(|it| it.can_run() && it.revision.as_deref() == revision) {
        let names = network_spec.names(pod.service.as_deref()).iter().skip(1);
        aliases.extend(names.filter_map(|name| Some((name, pod.address()?))));
    }
    aliases.sort();
    if let Some((_, first)) = aliases.first() {
        let family = if first.is_ipv4() { "IPv4" } else { "IPv6" };
        let endpoints = aliases.iter().map(|(name, address)| {
            json!({"hostname": name, "addresses": [address], "conditions": {"ready": true}})
        });
        let mut metadata = metadata;
        metadata.name = Some(format!("{name}.aliases"));
        let labels = [("kubernetes.io/service-name", name.as_str()), SLICE_LABEL];
        metadata.labels.get_or_insert_default().extend(labels.map(|(k, v)| (k.into(), v.into())));
        let mut slice = DesiredObject::new(ChildKind::EndpointSlice, &metadata, &Value::Null);
        slice.object["addressType"] = json!(family);
        slice.object["endpoints"] = endpoints.collect();
        objects.push(slice);
    }
    objects
}

/// Sets the fields of `pod` by which it has its names, and finds the others.
pub(super) fn name_pod(
    pod: &mut Value,
    instance: &ChallengeInstance,
    template: &TemplateSpec,
    service: Option<&str>,
    network: &NetworkConfig,
) {
    let names = names_of(template, service);
    // With services, the first name is the pod's hostname, which the kubelet lists.
    let local = &names[usize::from(!template.services.is_empty()).min(names.len())..];
    if service.is_none()
        && (!template.sidecars.is_empty() || !template.container.aliases.is_empty())
    {
        pod["hostAliases"] = json!([{"ip": "127.0.0.1", "hostnames": local}]);
    }
    if template.services.is_empty() {
        return;
    }
    let subdomain = subdomain(instance, revision(instance).as_deref());
    (pod["hostname"], pod["subdomain"]) = (json!(names.first()), json!(subdomain));
    let domain = network.resolver.as_ref().map_or("cluster.local", |it| &it.cluster_domain);
    let namespace = format!("{}.svc.{domain}", instance.namespace().unwrap_or_default());
    let own = format!("{subdomain}.{namespace}");
    pod["dnsConfig"] = json!({"searches": [own]});
    // The kubelet would put the cluster's domains first, where a Service or a namespace called `db`
    // would hide the instance's own.
    if let Some(resolver) = &network.resolver {
        pod["dnsPolicy"] = json!("None");
        pod["dnsConfig"] = json!({
            "nameservers": resolver.nameservers,
            "searches": [own, namespace, format!("svc.{domain}"), domain],
            "options": [{"name": "ndots", "value": "5"}],
        });
    }
}

fn subdomain(instance: &ChallengeInstance, revision: Option<&str>) -> String {
    unique_name(instance, "pods", &format!("subdomain/{}", revision.unwrap_or_default()))
}
