//! Is a controller at work? What it has left undone tells first, then its Lease, then what it has done.

use chrono::TimeDelta;
use k8s_openapi::api::coordination::v1::Lease;
use kimo_core::time::{self, Time};
use kimo_core::{ChallengeInstance, ChallengeTemplate};
use kube::api::ObjectMeta;

use super::{Finding, Verdict, first_few};
use crate::view::text::span;

/// A controller that is only busy, or restarting, catches up within this.
const GRACE: TimeDelta = TimeDelta::seconds(30);
/// An older write says nothing about the present.
const RECENT: TimeDelta = TimeDelta::minutes(2);
const REVIVE: &str =
    "Start kimo-controller, or read its log. No instance starts or ends without it.";
const PROVOKE: &str = "To find out, apply a template or launch an instance, and ask again.";

pub(crate) fn judge(
    instances: &[ChallengeInstance],
    templates: &[ChallengeTemplate],
    now: Time,
) -> Finding {
    let unended = instances.iter().filter(|it| !it.phase().is_terminal() && !it.is_deleted());
    let of_instances = unended.filter_map(|instance| {
        let (metadata, status) = (&instance.metadata, instance.status());
        let overdue = status.expires_at.map(|end| now - end).filter(|late| *late > GRACE);
        let fault = (overdue.map(|late| format!("is {} past its deadline", span(late))))
            .or_else(|| unseen(metadata, status.observed_generation, now))?;
        Some(format!("the instance {} {fault}", name(metadata)))
    });
    let of_templates = templates.iter().filter_map(|template| {
        let seen = template.status.as_ref().and_then(|status| status.observed_generation);
        let fault = unseen(&template.metadata, seen, now)?;
        Some(format!("the template {} {fault}", name(&template.metadata)))
    });
    let neglected: Vec<_> = of_instances.chain(of_templates).collect();
    if !neglected.is_empty() {
        return Finding::new(Verdict::Failed, "it has left work undone")
            .with_details(first_few(neglected))
            .with_remedy(REVIVE);
    }

    let all =
        instances.iter().map(|it| &it.metadata).chain(templates.iter().map(|it| &it.metadata));
    let summary = match all.filter_map(|metadata| last_write(metadata, "status")).max() {
        Some(at) if now - at <= RECENT => {
            return Finding::ok(format!(
                "nothing is overdue, and it wrote a status {} ago",
                span(now - at)
            ));
        }
        Some(at) => {
            format!("no evidence: nothing is overdue, and it last wrote {} ago", span(now - at))
        }
        None => "no evidence: nothing is overdue, and it has written nothing here".to_owned(),
    };
    Finding::new(Verdict::Unknown, summary).with_remedy(PROVOKE)
}

/// Goes by the API server's note of the last write, and not by the holder's clock.
pub(crate) fn judge_lease(lease: &Lease, now: Time) -> Finding {
    let holder = lease.spec.as_ref().and_then(|spec| spec.holder_identity.as_deref());
    let silence = last_write(&lease.metadata, "").map(|at| now - at).unwrap_or_default();
    match holder {
        _ if silence > GRACE => {
            let summary = format!("none has held the Lease for {}", span(silence));
            Finding::new(Verdict::Failed, summary).with_remedy(REVIVE)
        }
        Some(holder) => Finding::ok(format!("{holder} leads")),
        None => Finding::new(Verdict::Unknown, "the leader has just stopped")
            .with_remedy("Ask again: a standby takes over within seconds."),
    }
}

fn unseen(metadata: &ObjectMeta, seen: Option<i64>, now: Time) -> Option<String> {
    let created = metadata.creation_timestamp.as_ref().map(time::from_kubernetes);
    let waited = now - last_write(metadata, "").max(created)?;
    (seen < metadata.generation && waited > GRACE && metadata.deletion_timestamp.is_none())
        .then(|| format!("has waited {} to be seen", span(waited)))
}

/// The API server notes when each manager last changed the object, or a subresource of it.
fn last_write(metadata: &ObjectMeta, subresource: &str) -> Option<Time> {
    (metadata.managed_fields.iter().flatten())
        .filter(|entry| entry.subresource.as_deref().unwrap_or_default() == subresource)
        .filter_map(|entry| entry.time.as_ref().map(time::from_kubernetes))
        .max()
}

fn name(metadata: &ObjectMeta) -> String {
    [&metadata.namespace, &metadata.name].map(|part| part.as_deref().unwrap_or_default()).join("/")
}
