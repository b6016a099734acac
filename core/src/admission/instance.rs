//! What an instance must be like, and how it may change.

use std::collections::HashSet;

use super::write::{Write, introduced, verdict};
use crate::context::RuleContext;
use crate::context::schedule::Schedule;
use crate::instance::deadline;
use crate::instance::extension;
use crate::lifetime::extension::past_error;
use crate::policy::{limits, stored};
use crate::resources::defaults::TEMPLATE_TIMEOUT;
use crate::resources::keys::{self, RESTART_ANNOTATION};
use crate::resources::{ChallengeInstance, InstanceSpec, ShutdownPolicy, tracking};
use crate::validation::expiry;
use crate::validation::instance::{env_path, errors};
use crate::values::error::{Code, Denial, FieldError, quote};
use crate::values::keyword::Keyword;
use crate::values::names;
use crate::values::time::{self, Time};

pub(super) fn validate(write: Write, ctx: RuleContext, now: Time) -> Result<Vec<String>, Denial> {
    let (new, old) = (write.instance(write.object)?, write.old_instance()?);
    let mut review = Review {
        new: &new,
        old: old.as_ref(),
        tracked: tracking::is_tracked(&new.metadata),
        ctx,
        now,
        errors: Vec::new(),
        warnings: Vec::new(),
    };
    let moves_deadline = review.still_in_time();
    review.fixed_fields();
    review.syntax();
    let mut violations = Vec::new();
    if moves_deadline {
        review.future_times();
        violations = limits::of_instance(&new, old.as_ref(), ctx, write.requester, now);
    }
    if old.is_none() && write.manager == Some(names::FIELD_MANAGER) {
        review.round_is_left();
    }
    review.template();
    review.restart();
    review.env();
    review.shutdown_policy();
    verdict(review.errors, violations, review.warnings)
}

struct Review<'a> {
    new: &'a ChallengeInstance,
    old: Option<&'a ChallengeInstance>,
    tracked: bool,
    ctx: RuleContext<'a>,
    now: Time,
    errors: Vec<FieldError>,
    warnings: Vec<String>,
}

impl Review<'_> {
    /// The first of the fields that bear on the deadline that this update changes.
    fn changed_expiry_field(&self) -> Option<&'static str> {
        let (old, new) = (&self.old?.spec, &self.new.spec);
        let times = expiry::time_fields(old).into_iter().zip(expiry::time_fields(new));
        let seconds = |spec: &InstanceSpec| spec.lifecycle.ttl_seconds_after_finished;
        std::iter::once(("spec.ttlOverride", old.ttl_override != new.ttl_override))
            .chain(times.map(|(old, new)| (new.0, old != new)))
            .chain([("spec.lifecycle.ttlSecondsAfterFinished", seconds(old) != seconds(new))])
            .find_map(|(path, changed)| changed.then_some(path))
    }

    /// Whether this write sets a deadline that will count. None does once the instance has ended.
    fn still_in_time(&mut self) -> bool {
        let Some(old) = self.old else {
            let (phase, key) = (self.new.phase(), keys::CHECKPOINT_ANNOTATION);
            if phase.is_terminal() {
                self.warnings.push(format!(
                    "the instance is restored as {phase}; to run it again, remove the annotation {key}"
                ));
            }
            return !phase.is_terminal();
        };
        let Some(path) = self.changed_expiry_field() else { return false };
        let Some(error) = extension::too_late(path, old, self.ctx, self.now) else {
            return true;
        };

        let extended_until = &self.new.spec.extended_until;
        let extends = extended_until.is_some() && *extended_until != old.spec.extended_until;
        match self.moot_edit(path) {
            Some(warning) if !extends => self.warnings.push(warning),
            _ => self.errors.push(error),
        }
        false
    }

    /// The warning for an edit to `path`, if the instance is tracked and has ended. A refusal would
    /// block the sync of everything else for good.
    fn moot_edit(&self, path: &str) -> Option<String> {
        let phase = self.old?.phase();
        (self.tracked && phase.is_terminal())
            .then(|| format!("{path} has no effect, as the instance is {phase}"))
    }

    fn fixed_fields(&mut self) {
        let Some(ChallengeInstance { spec: old, .. }) = self.old else { return };
        let new = &self.new.spec;
        for (path, old, new) in [
            ("spec.templateRef", &old.template_ref, &new.template_ref),
            ("spec.team", &old.team, &new.team),
            ("spec.player", &old.player, &new.player),
        ] {
            if old != new {
                let (old, new) = (quote(old), quote(new));
                let problem = format!(
                    "cannot change from {old} to {new}; create an instance under another name"
                );
                self.errors.push(FieldError::new(Code::FixedField, path, problem));
            }
        }
    }

    fn syntax(&mut self) {
        let mut excused = self.old.map(|old| errors(&old.spec));
        // One bad expiry field voids the others, so a new deadline beside it would be accepted
        // and then ignored.
        if let Some(excused) = &mut excused
            && self.changed_expiry_field().is_some()
        {
            let voiding = expiry::errors(&self.new.spec);
            excused.retain(|error| !voiding.contains(error));
        }
        self.errors.extend(introduced(errors(&self.new.spec), excused));

        // The other of the two may be in no manifest, which leaves nothing there to remove.
        let has_base = |old: &&ChallengeInstance| deadline::has_own_base(&old.spec);
        let is_clash = |error: &&mut FieldError| {
            (error.code, &*error.field) == (Code::InvalidRequest, "spec.ttlOverride")
        };
        if let Some((clash, _)) =
            self.errors.iter_mut().find(is_clash).zip(self.old.filter(has_base))
        {
            clash.problem.push_str(", with kubectl patch if an extension wrote it");
        }
    }

    fn future_times(&mut self) {
        let before = self.old.map(|old| expiry::time_fields(&old.spec));
        let timeline = deadline::timeline(self.new, self.ctx);
        // A backup has the times that the instance had, and an extension outlives its `expiresAt`.
        let is_restored = self.old.is_none() && self.new.status().phase.is_some();
        let is_extended = self.old.is_none() && timeline.extended_until > Some(self.now);
        let mut has_passed = false;
        for field @ (path, text) in expiry::time_fields(&self.new.spec) {
            let is_old = is_restored || (is_extended && path == "spec.expiresAt");
            let is_new = !is_old && before.is_none_or(|before| !before.contains(&field));
            let Some(text) = text.filter(|_| is_new) else { continue };
            let Some(error) = past_error(path, text, self.now) else { continue };
            has_passed = true;
            // A cluster must be rebuildable from git, in which old instances have old times. On one
            // that holds someone's work, such a time is more likely a typo.
            if self.tracked
                && self.new.status().started_at.is_none()
                && path != "spec.extendedUntil"
            {
                self.warnings
                    .push(format!("{path} {} has passed; the instance is Expired", quote(text)));
            } else {
                self.errors.push(error);
            }
        }
        let deadline = timeline.winner().filter(|end| end.at <= self.now);
        if let Some(deadline) = deadline.filter(|_| !has_passed) {
            let (source, at) = (deadline.source.describe(), time::format(deadline.at));
            self.warnings.push(format!("{source} at {at} has passed; the instance ends at once"));
        }
    }

    /// For a launch through KIMO's client. A manifest passes, as its round may be in the same apply.
    fn round_is_left(&mut self) {
        if let Some(end) = self.ctx.schedule.and_then(Schedule::closed_since) {
            let (name, end) = (quote(&self.new.spec.template_ref), time::format(end));
            let problem = format!("{name} is closed, as its last round ended at {end}");
            self.errors.push(FieldError::new(Code::RoundOver, "the challenge", problem));
        }
    }

    /// Stored now, a restart would take the pod by surprise once the template was mended.
    fn restart(&mut self) {
        let id = |it: &ChallengeInstance| {
            keys::annotation(&it.metadata, RESTART_ANNOTATION).map(str::to_owned)
        };
        if self.old.is_some_and(|old| id(old) != id(self.new))
            && let Some(template) = self.ctx.template
            && let Err(denial) = stored::check_template(template, self.ctx)
            && let Some(FieldError { field, problem, .. }) = denial.errors().first()
        {
            let problem = format!("cannot be made again, as the template's {field} {problem}");
            self.errors.push(FieldError::new(Code::PolicyViolation, "the pod", problem));
        }
    }

    fn template(&mut self) {
        if self.old.is_none() && self.ctx.template.is_none() {
            let name = quote(&self.new.spec.template_ref);
            self.warnings.push(format!(
                "template {name} does not exist; the instance fails unless it appears within {}s",
                TEMPLATE_TIMEOUT.num_seconds(),
            ));
        }
    }

    fn env(&mut self) {
        let spec = &self.new.spec;
        if self.old.is_some_and(|old| old.spec.env != spec.env)
            && let Some(warning) = self.moot_edit("spec.env")
        {
            self.warnings.push(warning);
            return;
        }
        let Some(template) = self.ctx.template else { return };
        let before: HashSet<_> = self.old.iter().flat_map(|old| &old.spec.env).collect();
        for (index, var) in spec.env.iter().enumerate().filter(|(_, var)| !before.contains(var)) {
            if !template.spec.container.allows_override_of(&var.name) {
                let name = quote(&var.name);
                let problem =
                    format!("{name} has no literal value in the template; give it one there");
                self.errors.push(FieldError::new(Code::InvalidRequest, env_path(index), problem));
            }
        }
    }

    fn shutdown_policy(&mut self) {
        let overruled = |instance: &ChallengeInstance| {
            ShutdownPolicy::of(instance.spec.lifecycle.shutdown_policy.as_ref())
                .filter(|own| *own != self.ctx.shutdown_policy(instance))
        };
        if let Some(own) =
            overruled(self.new).filter(|own| self.old.and_then(overruled) != Some(*own))
        {
            self.warnings.push(format!(
                "spec.lifecycle.shutdownPolicy {own} is treated as Retain, as {} would bring \
                 a deleted instance back",
                tracking::tool(&self.new.metadata).unwrap_or_default(),
            ));
        }
    }
}
