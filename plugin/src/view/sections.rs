//! The tables in the view of one instance: its deadlines, what it owns, and its Events.

use k8s_openapi::api::core::v1::{Event, Pod};
use kimo_client::Description;
use kimo_core::deadline::{self, Candidate, Source};
use kimo_core::history::{DEADLINE_CHANGED, RESTARTED};
use kimo_core::time::{self, Time};
use kimo_core::{ChallengeInstance, ChildKind, RuleContext, names};
use kube::ResourceExt;
use kube::core::ObjectMeta;

use super::line::{Line, Span, Style, plain};
use super::list::or_dash;
use super::{table, text};

const RECENT_EVENTS: usize = 8;

/// Every candidate deadline, the earliest first, with the winner marked.
pub(super) fn deadlines(instance: &ChallengeInstance, now: Time) -> Vec<Line> {
    let (mut candidates, winner) = deadline::candidates(instance, RuleContext::status_only());
    candidates.sort_by_key(|candidate| candidate.at);
    let row = |candidate: Candidate| {
        let at = candidate.at;
        let when = if at > now {
            format!("in {:6}", text::span(at - now))
        } else {
            format!("{} ago", text::span(now - at))
        };
        let mut row = Vec::from([source(instance, candidate), time::format(at), when].map(plain));
        row.extend((Some(candidate) == winner).then(|| Style::Urgent.on("<- wins")));
        row
    };
    section(["DEADLINE", "AT", "WHEN"], candidates.into_iter().map(row).collect())
}

fn source(instance: &ChallengeInstance, candidate: Candidate) -> String {
    match (candidate.source, &instance.status().window) {
        (Source::Ttl, _) => "start + TTL".into(),
        (Source::ExpiresAt, _) => "expiresAt".into(),
        (Source::ExtendedUntil, _) => "extendedUntil".into(),
        (Source::ShutdownTime, _) => "shutdownTime".into(),
        (Source::AfterFinished, _) => "ttlSecondsAfterFinished".into(),
        (Source::Round, Some(window)) => format!("end of the round {}", window.set),
        (Source::Stop, _) => "stopped".into(),
        _ => "last known".into(),
    }
}

pub(super) fn owned(instance: &ChallengeInstance, description: &Description) -> Vec<Line> {
    let deployments = description.deployments.iter().map(|deployment| {
        let ready = deployment.status.as_ref().and_then(|status| status.ready_replicas);
        let wanted = deployment.spec.as_ref().and_then(|spec| spec.replicas);
        let state = format!("{}/{} ready", ready.unwrap_or(0), wanted.unwrap_or(1));
        child(ChildKind::Deployment, &deployment.metadata, Some(state))
    });
    let pods =
        description.pods.iter().map(|pod| child(ChildKind::Pod, &pod.metadata, pod_state(pod)));
    let services = description.services.iter().map(|service| {
        let address = service.spec.as_ref().and_then(|spec| spec.cluster_ip.as_deref());
        let state = address.map(|it| if it == "None" { "headless" } else { it }.to_owned());
        child(ChildKind::Service, &service.metadata, state)
    });
    let policies = (description.network_policies.iter())
        .map(|policy| child(ChildKind::NetworkPolicy, &policy.metadata, None));
    let routes = description.routes.iter().map(|(kind, route)| child(*kind, route, None));
    let secrets = description.secrets.clone().unwrap_or_else(|| used_secret(instance, description));
    let secrets = secrets.iter().map(|secret| child(ChildKind::Secret, secret, None));
    let rows = deployments.chain(pods).chain(services).chain(routes).chain(policies).chain(secrets);
    section(["OWNS", "NAME", "STATE"], rows.collect())
}

/// The flag Secret, if a pod refers to it. That shows without the right to list Secrets.
fn used_secret(instance: &ChallengeInstance, description: &Description) -> Vec<ObjectMeta> {
    let name = names::flag_secret_name(&instance.name_any());
    let is_used = description.pods.iter().flat_map(|pod| &pod.spec).any(|spec| {
        let containers = spec.containers.iter().chain(spec.init_containers.iter().flatten());
        let variables = containers.flat_map(|container| container.env.iter().flatten());
        let by_variable =
            variables.filter_map(|it| Some(&it.value_from.as_ref()?.secret_key_ref.as_ref()?.name));
        let by_file =
            spec.volumes.iter().flatten().filter_map(|it| it.secret.as_ref()?.secret_name.as_ref());
        by_variable.chain(by_file).any(|used| *used == name)
    });
    Vec::from_iter(is_used.then(|| ObjectMeta { name: Some(name), ..ObjectMeta::default() }))
}

fn child(kind: ChildKind, meta: &ObjectMeta, state: Option<String>) -> Vec<Span> {
    let terminating = meta.deletion_timestamp.as_ref().map(|_| "Terminating".to_owned());
    vec![plain(kind.as_str()), or_dash(meta.name.clone()), or_dash(terminating.or(state))]
}

fn pod_state(pod: &Pod) -> Option<String> {
    let status = pod.status.as_ref()?;
    let containers = || status.container_statuses.iter().flatten();
    let waiting = containers().find_map(|c| c.state.as_ref()?.waiting.as_ref()?.reason.clone());
    let restarts = match containers().map(|container| container.restart_count).max() {
        None | Some(0) => None,
        Some(1) => Some("1 restart".to_owned()),
        Some(count) => Some(format!("{count} restarts")),
    };
    let node = pod.spec.as_ref().and_then(|spec| Some(format!("on {}", spec.node_name.as_ref()?)));
    let parts = [waiting.or_else(|| status.phase.clone()), restarts, node];
    Some(parts.into_iter().flatten().collect::<Vec<_>>().join(", "))
}

/// The latest Events and all that say who did what. The newest is first, so that a short screen
/// cuts off the oldest.
pub(super) fn events(events: &[Event], now: Time) -> Vec<Line> {
    let mut events: Vec<_> = events.iter().collect();
    events.sort_by_key(|event| std::cmp::Reverse(time_of(event)));
    let row = |event: &Event| {
        let style =
            if event.type_.as_deref() == Some("Warning") { Style::Bad } else { Style::Plain };
        vec![
            style.on(event.reason.as_deref().unwrap_or("-")),
            or_dash(time_of(event).map(|at| format!("{:6}", text::span(now - at)))),
            or_dash(event.message.clone()),
        ]
    };
    let shown = events.into_iter().enumerate().filter(|(place, event)| {
        *place < RECENT_EVENTS
            || matches!(event.reason.as_deref(), Some(DEADLINE_CHANGED | RESTARTED))
    });
    section(["EVENT", "AGE", "MESSAGE"], shown.map(|(_, event)| row(event)).collect())
}

/// KIMO's Events have the precise `eventTime`, and those of older programs do not.
pub(super) fn time_of(event: &Event) -> Option<Time> {
    let coarse = event.last_timestamp.as_ref().or(event.metadata.creation_timestamp.as_ref());
    (event.event_time.as_ref().and_then(|at| Time::from_timestamp_micros(at.0.as_microsecond())))
        .or_else(|| coarse.map(time::from_kubernetes))
}

fn section(headings: [&str; 3], rows: Vec<Vec<Span>>) -> Vec<Line> {
    if rows.is_empty() {
        return Vec::new();
    }
    table::align(std::iter::once(table::headings(headings)).chain(rows))
}
