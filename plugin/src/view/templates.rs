//! Templates, and how full they are.

use std::collections::HashMap;

use kimo_client::PolicyIndex;
use kimo_core::policy::{self, Violation};
use kimo_core::{ChallengeInstance, ChallengeTemplate, RuleContext};
use kube::ResourceExt;
use serde_json::{Value, json};

use super::line::{Line, Span, Style, plain};
use super::list::{Layout, or_dash};
use super::{json, table, violation};

/// A template, with the counts of its instances.
pub(crate) struct Usage<'a> {
    template: &'a ChallengeTemplate,
    live: i64,
    waiting: Option<i64>,
    violations: Vec<Violation>,
}

/// Without the instances, the live ones are as the controller last counted, and the rest unknown.
pub(crate) fn count<'a>(
    templates: &'a [ChallengeTemplate],
    instances: Option<&[ChallengeInstance]>,
) -> Vec<Usage<'a>> {
    let mut counts = HashMap::<_, (i64, i64)>::new();
    for instance in instances.unwrap_or_default() {
        let key = (instance.namespace(), instance.spec.template_ref.clone());
        let (live, waiting) = counts.entry(key).or_default();
        *live += i64::from(instance.is_live());
        *waiting += i64::from(instance.is_waiting());
    }
    let usage = |template: &'a ChallengeTemplate| {
        let key = (template.namespace(), template.name_any());
        let counted = instances.map(|_| counts.get(&key).copied().unwrap_or_default());
        let recorded = template.status.as_ref().map_or(0, |status| status.instance_count);
        let live = counted.map_or(recorded, |(live, _)| live);
        Usage {
            template,
            live,
            waiting: counted.map(|(_, waiting)| waiting),
            violations: Vec::new(),
        }
    };
    templates.iter().map(usage).collect()
}

pub(crate) fn render(usages: &[Usage], layout: Layout) -> Vec<Line> {
    let mut headings = Vec::from_iter(layout.has_namespace.then_some("NAMESPACE"));
    headings.extend(["NAME", "READY", "MODE", "TTL", "LIVE", "WAITING"]);
    if layout.is_wide {
        headings.extend(["CATEGORY", "DIFFICULTY", "POINTS", "IMAGE"]);
    }
    headings.push("PROBLEM");
    let headings = layout.has_headers.then(|| table::headings(headings));
    table::align(headings.into_iter().chain(usages.iter().map(|usage| usage.row(layout))))
}

impl Usage<'_> {
    /// Finds out which policies the template breaks, for its row to show.
    pub(crate) fn judge(&mut self, index: &PolicyIndex) {
        let policies = index.of(&self.template.namespace().unwrap_or_default());
        let ctx = RuleContext::status_only().with_policies(&policies);
        self.violations = policy::audit_template(self.template, ctx);
    }

    pub(crate) fn object(&self) -> Value {
        let mut object = json::stored(self.template);
        object["live"] = json!(self.live);
        object["waiting"] = json!(self.waiting);
        object
    }

    fn row(&self, layout: Layout) -> Vec<Span> {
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
