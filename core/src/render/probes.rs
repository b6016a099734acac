//! The probes of a container.

use serde_json::{Value, json};

use crate::resources::{Container, Probe, ProbeType};

/// The default of ten seconds would add five to the average launch.
const READINESS_PERIOD: i64 = 2;
const LIVENESS_PERIOD: i64 = 10;
/// An ingress controller learns of a pod only once that has an address, and Traefik then takes up to 2 s
/// to load it. A pod that was ready at once would be handed out with a dead endpoint.
const ROUTE_DELAY: i64 = 4;

pub(super) fn readiness(container: &Container) -> Option<Value> {
    let mut probe = render(&container.readiness_probe()?, container, READINESS_PERIOD)?;
    let threshold = container.unhealthy_threshold.filter(|count| *count > 0);
    probe["failureThreshold"] = json!(threshold.unwrap_or(Container::DEFAULT_UNHEALTHY_THRESHOLD));
    if container.exposed_ports().any(|port| port.via().is_routed()) {
        probe["initialDelaySeconds"] = json!(ROUTE_DELAY);
    }
    Some(probe)
}

pub(super) fn liveness(container: &Container) -> Option<Value> {
    render(container.liveness.as_ref()?, container, LIVENESS_PERIOD)
}

/// Holds the liveness probe back until it has passed once. `startupTimeout` limits the wait.
pub(super) fn startup(container: &Container) -> Option<Value> {
    let mut probe = liveness(container)?;
    (probe["periodSeconds"], probe["failureThreshold"]) =
        (json!(READINESS_PERIOD), json!(i32::MAX));
    Some(probe)
}

fn render(probe: &Probe, container: &Container, default_period: i64) -> Option<Value> {
    let port = probe.target(&container.ports);
    let path = Some(probe.path.as_str()).filter(|path| !path.is_empty()).unwrap_or("/");
    let (handler, action) = match probe.probe_type(&container.ports) {
        ProbeType::None => return None,
        ProbeType::Tcp => ("tcpSocket", json!({"port": port?})),
        ProbeType::Http => ("httpGet", json!({"port": port?, "path": path})),
        ProbeType::Exec => ("exec", json!({"command": probe.command})),
    };
    let period = probe.period_seconds.unwrap_or(default_period);
    Some(json!({handler: action, "periodSeconds": period, "timeoutSeconds": period}))
}
