//! Judging a write that touches a mark, and the creation of an object that a policy is about.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use super::life::{Life, SigningKey};
use super::limits;
use super::object::{self, Object, Standing, mark_of};
use crate::context::{Policies, Requester};
use crate::lifetime::extension::{self, Change, Move, past_error};
use crate::lifetime::request::Request;
use crate::resources::PolicyMode;
use crate::resources::keys::{
    self, EXPIRES_AT_MARK, LIFETIME_ANNOTATION, RECEIPTS_ANNOTATION, REQUEST_ANNOTATION, TTL_MARK,
};
use crate::validation::expiry::{duration_error, time_error};
use crate::values::duration;
use crate::values::error::{Code, Denial, FieldError, quote};
use crate::values::time::{self, Time};

/// The annotations that admission may change.
const ANNOTATIONS: [&str; 5] =
    [TTL_MARK, EXPIRES_AT_MARK, LIFETIME_ANNOTATION, RECEIPTS_ANNOTATION, REQUEST_ANNOTATION];

/// A create or an update of an object of a kind that can be marked.
#[derive(Clone, Copy, Debug)]
pub struct Write<'a> {
    /// Its plural and its group, such as `deployments.apps`.
    pub kind: &'a str,
    /// The namespace that KIMO is installed in.
    pub home: &'a str,
    /// The metadata as it was sent, with the namespace filled in.
    pub meta: &'a ObjectMeta,
    /// The metadata as it is stored, if this is an update.
    pub old: Option<&'a ObjectMeta>,
    /// Who asks for it.
    pub requester: Requester<'a>,
    /// The field manager that the client named.
    pub manager: Option<&'a str>,
}

/// What becomes of a write that is not refused.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Verdict {
    /// The metadata to store. Only KIMO's annotations differ from what was sent.
    pub meta: ObjectMeta,
    /// What the user should know.
    pub warnings: Vec<String>,
    /// The refusal that applies unless the requester may delete the object.
    pub unless_may_delete: Option<Denial>,
}

impl Write<'_> {
    /// Whether there is anything to judge.
    pub fn is_relevant(&self, policies: &Policies) -> bool {
        let has_any = |meta| ANNOTATIONS.iter().any(|key| keys::annotation(meta, key).is_some());
        has_any(self.meta) || self.old.is_some_and(has_any) || policies.iter().next().is_some()
    }

    /// Judges a manifest as if it were created now, for a program that has no key. Returns the warnings.
    pub fn review(&self, policies: &Policies, now: Time) -> Result<Vec<String>, Denial> {
        Ok(self.judge(None, policies, now)?.verdict.warnings)
    }

    /// Turns the marks and any request into a signed life.
    pub fn admit(
        &self,
        policies: &Policies,
        key: &SigningKey,
        now: Time,
    ) -> Result<Verdict, Denial> {
        let old = self.old.map(Object::of);
        let before = match old.as_ref().map(|old| old.standing(self.kind, self.home, Some(key))) {
            Some(Standing::Accepted(life)) => Some(life),
            _ => None,
        };
        let Review { mut verdict, life, .. } = self.judge(before, policies, now)?;
        if let Some(life) = life.filter(|life| Some(life) != before) {
            // Whatever UID a new object is sent with, it gets another.
            let uid = self.old.and_then(|old| old.uid.clone());
            let name = self.meta.name.clone().filter(|name| !name.is_empty());
            let subject = uid.or(name).or(self.meta.generate_name.clone()).unwrap_or_default();
            let namespace = self.meta.namespace.as_deref().unwrap_or_default();
            let signed = Life { subject, ..life }.signed(self.kind, namespace, key);
            set(&mut verdict.meta, LIFETIME_ANNOTATION, Some(&signed));
        }
        Ok(verdict)
    }

    fn judge(
        &self,
        before: Option<&Life>,
        policies: &Policies,
        now: Time,
    ) -> Result<Review<'_>, Denial> {
        let verdict =
            Verdict { meta: self.meta.clone(), warnings: Vec::new(), unless_may_delete: None };
        let mut review = Review {
            write: *self,
            verdict,
            life: before.cloned(),
            had_life: before.is_some(),
            now,
        };
        let is_bound = self.protection().is_none()
            && !self.requester.is_kubernetes()
            && !(self.old.is_none() && self.requester.is_account_in(self.home));
        let is_child = self.requester.is_program() && object::advice_for_child(self.meta).is_some();
        review.restore(&[LIFETIME_ANNOTATION, RECEIPTS_ANNOTATION]);
        set(&mut review.verdict.meta, REQUEST_ANNOTATION, None);
        if is_child && self.request().is_none() {
            // A controller has copied these from the owner, and that is nobody's wish for the child.
            if before.is_some() {
                review.restore(&[TTL_MARK, EXPIRES_AT_MARK]);
            }
        } else {
            if self.old.is_none() && is_bound {
                review.stamp_default(policies);
            }
            review.take_mark()?;
            if let Some(request) = self.request() {
                review.take_request(request)?;
            }
        }
        // An owner or a GitOps label is only the sender's word, so neither lifts a limit.
        if is_bound {
            review.enforce(before, policies)?;
        }
        Ok(review)
    }

    fn request(&self) -> Option<&str> {
        let stored = self.old.and_then(|old| keys::annotation(old, REQUEST_ANNOTATION));
        keys::annotation(self.meta, REQUEST_ANNOTATION)
            .filter(|it| self.old.is_some() && Some(*it) != stored)
    }

    /// Why the object is never deleted, by where it is.
    fn protection(&self) -> Option<&'static str> {
        let [namespace, name] =
            [&self.meta.namespace, &self.meta.name].map(|it| it.as_deref().unwrap_or_default());
        object::protection(self.kind, (namespace, name), self.home)
    }
}

struct Review<'a> {
    write: Write<'a>,
    verdict: Verdict,
    life: Option<Life>,
    had_life: bool,
    now: Time,
}

impl Review<'_> {
    fn restore(&mut self, annotations: &[&str]) {
        for key in annotations {
            set(
                &mut self.verdict.meta,
                key,
                self.write.old.and_then(|old| keys::annotation(old, key)),
            );
        }
    }

    fn life(&mut self) -> &mut Life {
        let now = time::round_down(self.now);
        let mark = mark_of(&self.verdict.meta);
        self.life.get_or_insert_with(|| Life {
            since: now,
            marked_at: now,
            mark,
            ..Life::default()
        })
    }

    fn stamp_default(&mut self, policies: &Policies) {
        let meta = &self.verdict.meta;
        if mark_of(meta).is_none()
            && object::advice_for_tracked(meta).is_none()
            && let Some((ttl, policy)) = policies.default_mark()
        {
            set(&mut self.verdict.meta, TTL_MARK, Some(&ttl));
            self.life().is_default = true;
            self.verdict
                .warnings
                .push(format!("policy {} sets {TTL_MARK} to {ttl}", quote(policy)));
        }
    }

    /// Gives the life the deadline of a mark that is new, has changed or is gone.
    fn take_mark(&mut self) -> Result<(), Denial> {
        let (Write { old, manager, .. }, now) = (self.write, self.now);
        let old_mark = old.and_then(mark_of);
        let is_stamp = self.life.as_ref().is_some_and(|life| life.is_default);
        let meta = &mut self.verdict.meta;
        // No manifest has a stamped mark, so none means to keep it beside its own, or to remove it.
        if is_stamp && old.is_some() && keys::annotation(meta, EXPIRES_AT_MARK).is_some() {
            if keys::annotation(meta, TTL_MARK) == old_mark.as_deref() {
                set(meta, TTL_MARK, None);
            }
        } else if is_stamp && mark_of(meta).is_none() && manager == Some("kubectl-replace") {
            set(meta, TTL_MARK, old_mark.as_deref());
        }
        let mark = mark_of(meta);
        let is_same_key =
            |key| old.is_some_and(|old| keys::annotation(old, key) == keys::annotation(meta, key));
        if (old.is_none() && mark.is_none())
            || [TTL_MARK, EXPIRES_AT_MARK].into_iter().all(is_same_key)
        {
            return Ok(());
        }
        let (field, end) = read_mark(meta, now)?;
        if mark.is_some() {
            self.check_open(field)?;
        }
        if let Some(advice) =
            object::advice_for_tracked(self.write.meta).filter(|_| self.life.is_none())
        {
            self.verdict.warnings.extend(end.map(|_| format!("{field} has no effect: {advice}")));
            return Ok(());
        }
        if mark.is_none() && self.life.is_none() {
            set(&mut self.verdict.meta, LIFETIME_ANNOTATION, None);
            return Ok(());
        }
        let text = keys::annotation(&self.verdict.meta, EXPIRES_AT_MARK);
        Denial::unless_empty(text.and_then(|it| past_error(field, it, now)).into_iter().collect())?;
        let is_default = is_stamp && old.is_none();
        if end.is_some() && !is_default {
            self.require_delete(field);
        }
        let life = self.life();
        (life.mark, life.is_default, life.marked_at) = (mark, is_default, time::round_down(now));
        life.deadline = end.map(|end| end.max(life.granted.unwrap_or(end)));
        if let Some(kept) = life.deadline.filter(|kept| Some(*kept) != end) {
            let kept = time::format(kept);
            self.verdict.warnings.push(format!(
                "an extension keeps it until {kept}; use set-expiry to end it sooner"
            ));
        }
        Ok(())
    }

    fn take_request(&mut self, text: &str) -> Result<(), Denial> {
        let (request, now) = (Request::parse(text)?, self.now);
        if request.receipt(&self.verdict.meta).is_some() {
            return Ok(());
        }
        self.check_open("the deadline")?;
        let change = request.change.clone().normalized();
        let refuse = |problem: String| {
            Err(FieldError::new(Code::InvalidRequest, "the deadline", problem).into())
        };
        if change == Change::Stop {
            return refuse("cannot be stopped; delete the object".to_owned());
        }
        if let Some(advice) =
            object::advice_for_tracked(self.write.meta).filter(|_| self.life.is_none())
        {
            return refuse(format!("cannot be set: {advice}"));
        }
        let is_unchanged_without = self.life.is_none() && mark_of(&self.verdict.meta).is_none();
        let life = self.life();
        let from = life.deadline;
        // What is overdue and still here is held up, and more time for it counts from now.
        let timeline =
            Life { deadline: from.map(|at| at.max(time::round_down(now))), ..life.clone() }
                .timeline();
        let to = match extension::resolve(&change, &timeline, now)? {
            None => from,
            Some(Move::Never) => None,
            Some(Move::ExtendUntil(at)) => Some(at),
            Some(Move::ExpireAt(text)) => time::parse(&text).ok().map(time::round_up),
        };
        if to == from {
            self.life.take_if(|_| is_unchanged_without);
            return Ok(());
        }
        (life.deadline, life.granted) = (to, to);
        if to.is_some_and(|to| from.is_none_or(|from| to < from)) {
            self.require_delete("the deadline");
        }
        let receipts = request.record(&self.verdict.meta, (from, to), now)?;
        set(&mut self.verdict.meta, RECEIPTS_ANNOTATION, Some(&receipts));
        Ok(())
    }

    /// Refuses to change the deadline of what is never deleted, or is being deleted already.
    fn check_open(&self, field: &str) -> Result<(), FieldError> {
        let is_kimos = !self.had_life
            && [Some(self.write.meta), self.write.old].into_iter().flatten().any(object::is_kimos);
        if let Some(why) = self.write.protection().or(is_kimos.then_some(object::PART_OF_KIMO)) {
            return Err(FieldError::new(
                Code::InvalidRequest,
                field,
                format!("cannot be set: {why}"),
            ));
        }
        if self.write.old.is_some_and(|old| old.deletion_timestamp.is_some()) {
            let problem = "cannot change, as the object is being deleted";
            return Err(FieldError::new(Code::InstanceExpired, field, problem));
        }
        Ok(())
    }

    fn require_delete(&mut self, field: &str) {
        let problem = "would delete the object, which you may not do; ask someone who may";
        self.verdict.unless_may_delete =
            Some(FieldError::new(Code::PolicyViolation, field, problem).into());
    }

    fn enforce(&mut self, before: Option<&Life>, policies: &Policies) -> Result<(), Denial> {
        let Write { old, requester, .. } = self.write;
        let ttl = keys::annotation(&self.verdict.meta, TTL_MARK);
        let new_ttl = ttl.filter(|_| ttl != old.and_then(|old| keys::annotation(old, TTL_MARK)));
        let step =
            limits::Step { before, after: self.life.as_ref(), new_ttl, is_new: old.is_none() };
        let mut errors = Vec::new();
        for violation in step.violations(policies, requester, self.now) {
            match violation.mode {
                PolicyMode::Enforce => errors.push(violation.error),
                PolicyMode::Warn => self.verdict.warnings.push(violation.error.to_string()),
            }
        }
        let is_counted = step.is_counted(policies, requester);
        if let Some((before, life)) = before.zip(self.life.as_mut()) {
            life.extensions += u64::from(is_counted);
            let latest = before.latest.max(before.deadline);
            life.latest = latest.filter(|latest| life.deadline.is_none_or(|at| at < *latest));
        }
        Denial::unless_empty(errors)
    }
}

/// The mark that an object has, and when it ends by that if it is set `now`.
fn read_mark(meta: &ObjectMeta, now: Time) -> Result<(&'static str, Option<Time>), FieldError> {
    match [TTL_MARK, EXPIRES_AT_MARK].map(|key| keys::annotation(meta, key)) {
        [Some(ttl), Some(at)] => {
            let problem = format!(
                "{} and {EXPIRES_AT_MARK} {} exclude each other; remove one",
                quote(ttl),
                quote(at)
            );
            Err(FieldError::new(Code::InvalidRequest, TTL_MARK, problem))
        }
        [None, at @ Some(text)] => match time_error(EXPIRES_AT_MARK, at) {
            Some(error) => Err(error),
            None => Ok((EXPIRES_AT_MARK, time::parse(text).ok().map(time::round_up))),
        },
        [ttl, None] => {
            let span =
                ttl.and_then(|text| duration::parse(text).ok()).filter(|span| !span.is_zero());
            duration_error(TTL_MARK, ttl)
                .map_or(Ok((TTL_MARK, span.map(|it| time::after(now, it)))), Err)
        }
    }
}

fn set(meta: &mut ObjectMeta, key: &str, value: Option<&str>) {
    match (value, &mut meta.annotations) {
        (Some(value), all) => {
            drop(all.get_or_insert_default().insert(key.to_owned(), value.to_owned()));
        }
        (None, Some(all)) => drop(all.remove(key)),
        (None, None) => {}
    }
}
