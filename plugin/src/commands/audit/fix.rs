//! `audit --fix`: sooner deadlines for lives that are too long.

use kimo_client::{Client, Effect, Error, PolicyIndex};
use kimo_core::extension::Change;
use kimo_core::policy::{FIX_GRACE_PERIOD, Fix};
use kimo_core::time::{self, Time};
use kimo_core::{Code, RuleContext};
use kube::ResourceExt;
use kube::api::ObjectMeta;

use crate::batch::{self, Done};
use crate::failure::Failure;
use crate::marked::MarkedObject;
use crate::options::Options;
use crate::targets::{Found, Target};
use crate::view::audit::{Report, Subject};
use crate::{console, question, view};

/// How often an object is read again when it changes between the read and the request.
const ATTEMPTS: usize = 5;

pub(super) struct Fixer<'a> {
    pub(super) client: &'a Client,
    pub(super) index: &'a PolicyIndex,
    /// The namespace that KIMO is installed in.
    pub(super) home: &'a str,
}

impl Fixer<'_> {
    /// Shows the changes, asks, and makes them. Returns how many violations it had to leave.
    pub(super) async fn run(
        &self,
        report: &Report<'_>,
        is_confirmed: bool,
        now: Time,
        options: &Options,
    ) -> Result<usize, Failure> {
        let (mut targets, mut left) = (Vec::new(), 0);
        for finding in report.findings() {
            let place = finding.label(options.connection.all_namespaces);
            match Fix::suits(&finding.violation).and_then(|()| self.plan(finding.subject, now)) {
                Ok(fix) => {
                    console::remark(&view::audit::proposal(&place, fix, now));
                    let name = match finding.subject {
                        Subject::Object(object) => object.reference(),
                        _ => finding.name.to_owned(),
                    };
                    let namespace = finding.namespace.to_owned();
                    targets.push(Target { namespace, name, seen: finding.subject });
                }
                Err(why) => {
                    left += 1;
                    console::remark(&format!(
                        "Cannot fix {place} ({}): {why}",
                        finding.violation.limit
                    ));
                }
            }
        }
        let lives = if targets.len() == 1 {
            "1 life".to_owned()
        } else {
            format!("{} lives", targets.len())
        };
        if !targets.is_empty() && !is_confirmed && !question::confirm("Shorten", &lives)? {
            console::remark("Nothing was changed.");
            return Err(Failure::Reported(1));
        }
        let act = async |target: &Target<Subject>| {
            for _ in 1..ATTEMPTS {
                match self.apply(target.seen).await {
                    Err(error) if error.is_conflict() => {}
                    outcome => return outcome,
                }
            }
            self.apply(target.seen).await
        };
        match batch::run(&Found::objects(targets), Effect::Store, options, act).await {
            // A closed pipe is no error, so it must not hide what is left.
            Err(Failure::Output(_)) if left > 0 => Ok(left),
            outcome => outcome.map(|()| left),
        }
    }

    fn plan(&self, subject: Subject, now: Time) -> Result<Fix, String> {
        match subject {
            Subject::Instance(instance, template) => {
                let policies = self.index.of(&instance.namespace().unwrap_or_default());
                let ctx = RuleContext::status_only().with_policies(&policies);
                Fix::of_instance(instance, ctx.with_template(template), now)
            }
            Subject::Object(object) if object.ignored.is_some() => {
                Err("its mark is ignored, so it has no lifetime to shorten".to_owned())
            }
            Subject::Object(object) => {
                let policies = self.index.of_object(&object.resource.id(), &object.meta);
                Fix::of_object(
                    object.life.as_ref(),
                    object.marks().next().is_some(),
                    &policies,
                    now,
                )
            }
            Subject::Template => Err("it is a template; change its manifest".to_owned()),
            Subject::Team => Err("stop some of its instances".to_owned()),
        }
    }

    /// Plans again on what is stored now, as the question may have waited for long, and writes only to
    /// that version. So the grace period is whole, and no deadline that came forward meanwhile moves back.
    async fn apply(&self, subject: Subject<'_>) -> Result<Done, Error> {
        let change = |fix: Fix| Change::ExpireAt(time::format(fix.to));
        let (fix, mut done) = match subject {
            Subject::Instance(seen, template) => {
                let namespace = seen.namespace().unwrap_or_default();
                let fresh = self.client.instance(&namespace, &seen.name_any()).await?;
                require_same(&seen.metadata, &fresh.value.metadata)?;
                let fix = match self.plan(Subject::Instance(&fresh.value, template), fresh.now) {
                    Ok(fix) => fix,
                    Err(why) => {
                        let object = view::json::object(&fresh.value, fresh.now);
                        return Ok(Done::unchanged(&seen.name_any(), &why, object));
                    }
                };
                let reply =
                    self.client.move_deadline_if_unchanged(&fresh.value, change(fix)).await?;
                (fix, Done::of_instance(reply))
            }
            Subject::Object(seen) => {
                let reply = self.client.metadata_of(seen.at()).await?;
                require_same(&seen.meta, &reply.value)?;
                let fresh =
                    MarkedObject::new(seen.resource, reply.value, self.home, Some(self.index));
                let fix = match self.plan(Subject::Object(&fresh), reply.now) {
                    Ok(fix) => fix,
                    Err(why) => {
                        let object = view::marked::object(&fresh, reply.now);
                        return Ok(Done::unchanged(&seen.reference(), &why, object));
                    }
                };
                let version = fresh.meta.resource_version.as_deref();
                let request = self.client.move_object_deadline(
                    seen.at(),
                    version,
                    change(fix),
                    Effect::Store,
                );
                (fix, Done::of_object(seen.resource, request.await?))
            }
            Subject::Template | Subject::Team => {
                let message = "it has no deadline to move".to_owned();
                return Err(Error::Refused { code: Code::InvalidRequest, message });
            }
        };
        let grace = view::text::span(FIX_GRACE_PERIOD);
        done.warnings.extend(
            fix.is_grace
                .then(|| format!("it got {grace} from now, and breaks the policy until then")),
        );
        Ok(done)
    }
}

/// The user agreed to change one object, and not a successor of its name.
fn require_same(seen: &ObjectMeta, fresh: &ObjectMeta) -> Result<(), Error> {
    if seen.uid != fresh.uid {
        return Err(Error::Gone(
            "it was replaced meanwhile, and the new one was not touched".to_owned(),
        ));
    }
    Ok(())
}
