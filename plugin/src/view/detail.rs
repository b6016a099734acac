//! One instance: the cause first, then the time, then the rest.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Event;
use kimo_client::{Description, Gap};
use kimo_core::policy::{self, Allowance};
use kimo_core::time::{self, Time};
use kimo_core::{ChallengeInstance, Phase, RuleContext};
use kube::ResourceExt;

use super::life::{self, Life};
use super::line::{Line, Style};
use super::{cause, sections, table, text, violation};

const BAR_COLUMNS: usize = 20;

pub(crate) fn render(
    instance: &ChallengeInstance,
    description: &Description,
    now: Time,
) -> Vec<Line> {
    [cause::render(instance, description), facts(instance, description, now)].concat()
}

/// All that follows the cause, with an empty line before each section.
pub(super) fn facts(
    instance: &ChallengeInstance,
    description: &Description,
    now: Time,
) -> Vec<Line> {
    let ctx =
        description.policies.as_ref().map(|all| RuleContext::status_only().with_policies(all));
    let violations = ctx.map(|ctx| policy::audit_instance(instance, ctx, now)).unwrap_or_default();
    let sections = [
        violation::lines(&violations),
        fields(instance, description, now),
        sections::deadlines(instance, now),
        sections::owned(instance, description),
        sections::events(&description.events, now),
        gaps(&description.gaps),
    ];
    spaced(sections)
}

/// The sections that are not empty, each after an empty line.
pub(super) fn spaced(sections: impl IntoIterator<Item = Vec<Line>>) -> Vec<Line> {
    let filled = sections.into_iter().filter(|lines| !lines.is_empty());
    filled.flat_map(|lines| std::iter::once(Line::default()).chain(lines)).collect()
}

/// How the last instance that these Events are about ended, if they tell.
pub(crate) fn ending(events: &[Event], now: Time) -> Option<String> {
    let uid = &events.iter().max_by_key(|event| sections::time_of(event))?.involved_object.uid;
    events.iter().filter(|event| event.involved_object.uid == *uid).find_map(|event| {
        let verb = match event.reason.as_deref()? {
            "Expired" => "expired",
            "Failed" => "failed",
            "Deleted" => "ended",
            _ => return None,
        };
        let ago = text::span(now - sections::time_of(event)?);
        Some(format!("it {verb} {ago} ago: {}", event.message.as_ref()?))
    })
}

fn fields(instance: &ChallengeInstance, description: &Description, now: Time) -> Vec<Line> {
    let (spec, status) = (&instance.spec, instance.status());
    let ago = |at: Time| format!("{} ({} ago)", time::format(at), text::span(now - at));
    let ending = if instance.phase() == Phase::Failed { "Clean-up" } else { "Deadline" };
    let ttl = life::ttl(instance).filter(|ttl| !life::is_zero(ttl));
    // Until admission has seen the template, its default is not known.
    let shutdown = (spec.lifecycle.shutdown_policy.as_ref())
        .map(|_| RuleContext::status_only().shutdown_policy(instance).to_string());
    let [extensions, opens, latest] = allowance(instance, description, now);
    // One endpoint needs no name to tell it from others.
    let labelled = |endpoint: &String| match status
        .named_endpoints
        .iter()
        .find(|named| named.endpoint == *endpoint)
    {
        Some(named) if status.endpoints.len() > 1 => format!("{endpoint} ({})", named.name),
        _ => endpoint.clone(),
    };
    let more: Vec<_> = status.endpoints.iter().skip(1).map(labelled).collect();
    let outdated = life::is_outdated(instance).then(|| {
        let (changes, name) = (status.outdated.join(", "), instance.name_any());
        format!("{changes}; update it with `kubectl kimo restart {name}`")
    });
    let fields = [
        ("Outdated", outdated),
        ("Endpoint", status.endpoint.as_ref().map(labelled)),
        ("Also at", Some(more.join(", ")).filter(|more| !more.is_empty())),
        ("Life", life_used(instance, now)),
        (ending, life::deadline(instance).map(time::format)),
        ("Started", status.started_at.map(ago)),
        ("Finished", status.finished_at().map(ago)),
        ("TTL", ttl.map(|ttl| format!("{ttl} from the start"))),
        ("Extensions", extensions),
        ("Extend from", opens),
        ("At the latest", latest),
        ("At the end", shutdown),
        ("Challenge", Some(spec.template_ref.clone())),
        ("Team", Some(spec.team.clone())),
        ("Player", Some(spec.player.clone()).filter(|player| !player.is_empty())),
        ("Pod", status.pod_name.clone().filter(|_| description.pods.is_empty())),
        ("Namespace", instance.namespace()),
    ];
    table::fields(fields)
}

fn life_used(instance: &ChallengeInstance, now: Time) -> Option<String> {
    Some(match (Life::of(instance, now), instance.status().started_at) {
        (Life::Left(left), Some(start)) => {
            let used = (now - start).num_milliseconds().max(0);
            let percent = (used * 100).checked_div(used + left.num_milliseconds()).unwrap_or(100);
            let full = usize::try_from(percent).unwrap_or_default() * BAR_COLUMNS / 100;
            let bar = "█".repeat(full) + &"░".repeat(BAR_COLUMNS - full);
            format!("{bar} {percent}% used, {} left", text::span(left))
        }
        (Life::Left(left), None) => format!("not started, {} left", text::span(left)),
        (Life::Overdue, _) => "over, yet it has not ended; check that kimo-controller runs".into(),
        (Life::NotStarted, _) => "not started; its TTL counts from when the pod is ready".into(),
        (Life::Endless, _) => "unlimited".into(),
        (Life::Ended, _) => return None,
    })
}

/// How many extensions are left, from when they can be had, and how far they can go.
fn allowance(
    instance: &ChallengeInstance,
    description: &Description,
    now: Time,
) -> [Option<String>; 3] {
    if Life::of(instance, now) == Life::Ended {
        return [None, None, None];
    }
    let used = policy::extensions_used(instance);
    let Some(policies) = &description.policies else {
        return [Some(format!("{used} used")), None, None];
    };
    let allowance =
        Allowance::of(instance, RuleContext::status_only().with_policies(policies), now);
    let left = (allowance.extensions_left).map_or("no limit".to_owned(), |left| {
        format!("{} left (policy {})", left.value, left.policy)
    });
    let opens =
        allowance.opens_at.map(|at| format!("{} (policy {})", time::format(at.value), at.policy));
    let latest = allowance.latest.map(|it| format!("{} ({})", time::format(it.at), it.source));
    [Some(format!("{used} used, {left}")), opens, latest]
}

pub(super) fn gaps(gaps: &[Gap]) -> Vec<Line> {
    let mut by_code = BTreeMap::<_, Vec<_>>::new();
    for gap in gaps {
        by_code.entry(gap.code).or_default().push(gap.part);
    }
    let note = |(code, parts): (_, Vec<_>)| format!("Not read ({code}): {}", parts.join(", "));
    by_code.into_iter().map(|gap| Style::Faint.on(note(gap)).into()).collect()
}
