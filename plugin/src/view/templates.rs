//! Templates, and how full they are.

use std::collections::HashMap;

use kimo_client::PolicyIndex;
use kimo_core::context::schedule::Schedule;
use kimo_core::policy::{self, Violation};
use kimo_core::time::{self, Time};
use kimo_core::{ChallengeInstance, ChallengeSet, ChallengeTemplate, RuleContext};
use kube::ResourceExt;
use serde_json::{Value, json};

use super::line::{Line, Span, Style, plain};
use super::list::{Layout, or_dash};
use super::{json, life, table, violation};

/// A template, with the counts of its instances.
pub(crate) struct Usage<'a> {
    template: &'a ChallengeTemplate,
    live: i64,
    waiting: Option<i64>,
    outdated: i64,
    /// `None` if the rounds could not be read.
    schedule: Option<Schedule>,
    violations: Vec<Violation>,
}

/// Without the instances, the live and the outdated are as the controller last counted, and the
/// waiting unknown.
pub(crate) fn count<'a>(
    templates: &'a [ChallengeTemplate],
    instances: Option<&[ChallengeInstance]>,
) -> Vec<Usage<'a>> {
    let mut counts = HashMap::<_, (i64, i64, i64)>::new();
    for instance in instances.unwrap_or_default() {
        let key = (instance.namespace(), instance.spec.template_ref.clone());
        let (live, waiting, outdated) = counts.entry(key).or_default();
        *live += i64::from(instance.is_live());
        *waiting += i64::from(instance.is_waiting());
        *outdated += i64::from(life::is_outdated(instance));
    }
    let usage = |template: &'a ChallengeTemplate| {
        let key = (template.namespace(), template.name_any());
        let counted = instances.map(|_| counts.get(&key).copied().unwrap_or_default());
        let recorded = template.status.as_ref().map(|it| (it.instance_count, it.outdated_count));
        let (live, outdated) =
            counted.map(|(live, _, outdated)| (live, outdated)).or(recorded).unwrap_or_default();
        Usage {
            template,
            live,
            waiting: counted.map(|(_, waiting, _)| waiting),
            outdated,
            schedule: None,
            violations: Vec::new(),
        }
    };
    templates.iter().map(usage).collect()
}

/// The columns that a table has only if some row has something to say in them.
#[derive(Clone, Copy)]
struct Extras {
    has_outdated: bool,
    has_round: bool,
}

pub(crate) fn render(usages: &[Usage], layout: Layout) -> Vec<Line> {
    let extras = Extras {
        has_outdated: usages.iter().any(Usage::has_outdated),
        has_round: usages.iter().flat_map(|usage| &usage.schedule).any(Schedule::has_rounds),
    };
    let mut headings = Vec::from_iter(layout.has_namespace.then_some("NAMESPACE"));
    headings.extend(["NAME", "READY", "MODE", "TTL", "LIVE", "WAITING"]);
    headings.extend(extras.has_outdated.then_some("OUTDATED"));
    headings.extend(extras.has_round.then_some("ROUND"));
    if layout.is_wide {
        headings.extend(["CATEGORY", "DIFFICULTY", "POINTS", "IMAGE"]);
    }
    headings.push("PROBLEM");
    let headings = layout.has_headers.then(|| table::headings(headings));
    table::align(headings.into_iter().chain(usages.iter().map(|usage| usage.row(layout, extras))))
}

impl Usage<'_> {
    /// Finds out which policies the template breaks, for its row to show.
    pub(crate) fn judge(&mut self, index: &PolicyIndex) {
        let policies = index.of(&self.template.namespace().unwrap_or_default());
        let ctx = RuleContext::status_only().with_policies(&policies);
        self.violations = policy::audit_template(self.template, ctx);
    }

    /// Finds out when the template is open, from the `sets` of any namespaces.
    pub(crate) fn schedule(&mut self, sets: &[ChallengeSet], now: Time) {
        let own =
            sets.iter().filter(|it| it.metadata.namespace == self.template.metadata.namespace);
        self.schedule = Some(Schedule::of(&self.template.name_any(), own, now));
    }

    pub(crate) fn has_outdated(&self) -> bool {
        self.outdated > 0
    }

    pub(crate) fn name(&self) -> String {
        super::list::name(self.template)
    }

    pub(crate) fn object(&self) -> Value {
        let mut object = json::stored(self.template);
        object["live"] = json!(self.live);
        object["waiting"] = json!(self.waiting);
        object["outdated"] = json!(self.outdated);
        let schedule = self.schedule.as_ref();
        object["open"] = json!(schedule.map(Schedule::is_open));
        object["opens_at"] = json!(schedule.and_then(Schedule::next_opening).map(time::format));
        object
    }

    fn round(&self) -> Span {
        let Some(schedule) = &self.schedule else { return plain("?") };
        if let Some(opening) = schedule.next_opening() {
            Style::Busy.on(format!("closed, opens {}", time::format(opening)))
        } else if let Some(end) = schedule.closed_since() {
            Style::Faint.on(format!("closed since {}", time::format(end)))
        } else if let Some(end) = schedule.next_turn() {
            Style::Good.on(format!("open until {}", time::format(end)))
        } else {
            Style::Good.on("open")
        }
    }

    fn row(&self, layout: Layout, extras: Extras) -> Vec<Span> {
        let (template, live) = (self.template, self.live);
        let (spec, status) = (&template.spec, template.status.clone().unwrap_or_default());
        let mut row = Vec::from_iter(layout.has_namespace.then(|| or_dash(template.namespace())));
        row.extend([
            plain(template.name_any()),
            if status.ready { Style::Good.on("yes") } else { Style::Bad.on("no") },
            or_dash(spec.instance_mode.clone()),
            or_dash(spec.ttl.clone()),
            match spec.max_instances.filter(|cap| *cap > 0) {
                Some(cap) if live >= cap => Style::Urgent.on(format!("{live}/{cap}")),
                Some(cap) => plain(format!("{live}/{cap}")),
                None => plain(live.to_string()),
            },
            plain(self.waiting.map_or("?".to_owned(), |count| count.to_string())),
        ]);
        if extras.has_outdated {
            let style = if self.has_outdated() { Style::Urgent } else { Style::Plain };
            row.push(style.on(self.outdated.to_string()));
        }
        row.extend(extras.has_round.then(|| self.round()));
        if layout.is_wide {
            let (points, image) =
                (spec.points.map(|p| p.to_string()), spec.container.image.clone());
            let more = [spec.category.clone(), spec.difficulty.clone(), points, Some(image)];
            row.extend(more.map(or_dash));
        }
        let unseen = (!status.ready).then(|| "the controller has not seen it yet".to_owned());
        let mut problems = Vec::from_iter(status.message.or(unseen));
        for problem in self.violations.iter().map(violation::problem) {
            // The controller names those that keep it from launching.
            if !problems.iter().any(|known| known.contains(&problem)) {
                problems.push(problem);
            }
        }
        row.push(or_dash(Some(problems.join("; "))));
        row
    }
}
