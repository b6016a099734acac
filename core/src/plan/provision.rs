//! Making the first thing that an instance lacks.

use std::slice;

use super::{Observation, Step, remove};
use crate::children::{self, Child, Health, Kind, Wiring};
use crate::site::Site;
use crate::time::Time;
use crate::{ChallengeTemplate, InstanceStatus, Surroundings, availability};

/// The next step for an instance that has not ended, if it needs one besides its `status`.
pub(super) fn provide(seen: &Observation, status: &InstanceStatus, now: Time) -> Option<Step> {
    if seen.obstacle.is_some() || status.finished_at().is_some() {
        return None;
    }
    if status.launched_at.is_none() && !seen.may_launch(now) {
        // It has a workload only if its window closed in the middle of the launch.
        return remove(seen.children, Child::can_run);
    }
    let no_settings = Site::default();
    let site = seen.around.site.unwrap_or(&no_settings);
    let provider = Provider { seen, site, is_repair: status.launched_at.is_some() };
    // The network follows the workload, which may be older than the template.
    let wiring = seen.workload().and_then(|workload| workload.wiring.clone());
    let wiring = wiring.or_else(|| Some(Wiring::of(&provider.template()?.spec)))?;

    // A launch that cannot be reached should run no pod. Past the start, a Service that is refused
    // must not keep a lost pod from being replaced.
    let reachable_workload = || match status.launched_at.and(status.started_at) {
        None => provider.ways_in(&wiring).or_else(|| provider.workload()),
        Some(_) => provider.workload().or_else(|| provider.ways_in(&wiring)),
    };
    // A pod that runs has its flag already, and needs the Secret only when it restarts.
    let flag = || provider.flag().filter(|_| seen.has_flag_secret);
    provider.policies(&wiring).or_else(reachable_workload).or_else(flag)
}

struct Provider<'a> {
    seen: &'a Observation<'a>,
    site: &'a Site,
    is_repair: bool,
}

impl Provider<'_> {
    /// The template, if a pod may be made of it.
    fn template(&self) -> Option<&ChallengeTemplate> {
        self.template_unless_stopped_by(self.seen.around)
    }

    /// A missing flag Secret or setting holds up launches, but not the repair of what already runs.
    fn template_unless_stopped_by(&self, around: Surroundings) -> Option<&ChallengeTemplate> {
        let has_secret = self.seen.has_flag_secret || self.is_repair;
        let around = Surroundings { site: around.site.filter(|_| !self.is_repair), ..around };
        let template = self.seen.around.template;
        template.filter(|it| availability::obstacle(it, has_secret, around).is_none())
    }

    fn policies(&self, wiring: &Wiring) -> Option<Step> {
        let instance = self.seen.instance;
        if !self.seen.has_standing_policy {
            return Some(Step::Create(children::standing_policy(instance)));
        }
        match self.seen.child(Kind::NetworkPolicy) {
            None => Some(Step::Create(children::instance_policy(instance, wiring, self.site))),
            Some(policy) => remove(slice::from_ref(policy), |it| is_miswired(it, wiring)),
        }
    }

    fn ways_in(&self, wiring: &Wiring) -> Option<Step> {
        let Observation { instance, children, .. } = *self.seen;
        remove(children, |child| child.is_way_in() && is_miswired(child, wiring)).or_else(|| {
            children::missing_way_in(instance, wiring, self.site, children).map(Step::Create)
        })
    }

    fn flag(&self) -> Option<Step> {
        let Observation { instance, children, around, .. } = *self.seen;
        let missing = children::missing_flag(instance, around.template?, children)?;
        // A policy stops new pods, but one that runs on needs its flag when its container restarts.
        self.template_unless_stopped_by(Surroundings { policies: None, ..around })
            .map(|_| Step::Create(missing))
    }

    fn workload(&self) -> Option<Step> {
        let Observation { instance, children, has_flag_secret, .. } = *self.seen;
        if let Some(workload) = self.seen.workload() {
            return remove(slice::from_ref(workload), |it| self.should_replace(it));
        }
        let template = self.template()?;
        // Without the template's Secret, a repair goes on with the flag that the instance has.
        let renewal = || children::renewed_flag(instance, template, children).map(Step::Create);
        let flag = if has_flag_secret { self.flag().or_else(renewal) } else { None };
        flag.or_else(|| Some(Step::Create(children::workload(instance, &template.spec))))
    }

    /// What cannot be made again is better kept, and so is a pod whose successor could not start or
    /// be reached.
    fn should_replace(&self, workload: &Child) -> bool {
        let Observation { instance, around, has_flag_secret, .. } = *self.seen;
        let would_work = |template: &ChallengeTemplate| {
            let has_secret = has_flag_secret || template.spec.flag.is_none();
            availability::obstacle(template, has_secret, around).is_none()
        };
        if workload.health() == Some(&Health::Disrupted) {
            self.template().is_some()
        } else {
            workload.revision != children::revision(instance)
                && self.template().is_some_and(would_work)
        }
    }
}

fn is_miswired(child: &Child, wiring: &Wiring) -> bool {
    child.wiring.as_ref().is_some_and(|own| own != wiring)
}
