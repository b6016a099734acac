//! What a set must be like.

use std::collections::HashSet;

use super::{Mutated, Write, introduced};
use crate::deadline::time_fault;
use crate::refusal::quote;
use crate::time::{self, Time};
use crate::{ChallengeSet, Code, Fault, Refusal, SetSchedule, SetSpec, Surroundings};
use crate::{names, suggest};

const START_AT: &str = "spec.schedule.startAt";
const END_AT: &str = "spec.schedule.endAt";
/// Looking for a near miss compares a name with that of every template.
const MAX_NAME_WARNINGS: usize = 20;

/// What is wrong with a spec in itself. A time that has passed is not: old rounds stay in git.
pub(crate) fn faults(spec: &SetSpec) -> Vec<Fault> {
    let SetSchedule { start_at, end_at } = &spec.schedule;
    let mut faults = Vec::new();
    for (index, name) in
        spec.challenges.iter().enumerate().filter(|(_, n)| !names::is_object_name(n))
    {
        let problem =
            format!("{} cannot be a template's name; name one in this namespace", quote(name));
        faults.push(Fault::new(Code::InvalidRequest, format!("spec.challenges[{index}]"), problem));
    }
    for (path, text) in [(START_AT, start_at), (END_AT, end_at)] {
        faults.extend(time_fault(path, Some(text.as_str()).filter(|text| !text.is_empty())));
    }
    if time::parse(start_at)
        .ok()
        .zip(time::parse(end_at).ok())
        .is_some_and(|(start, end)| end <= start)
    {
        let problem =
            format!("{} is not after startAt {}; change one", quote(end_at), quote(start_at));
        faults.push(Fault::new(Code::InvalidRequest, END_AT, problem));
    }
    faults
}

#[expect(clippy::unnecessary_wraps, reason = "the rules of every kind have one signature")]
pub(super) fn mutate(write: Write, _: Surroundings, _: Time) -> Result<Mutated, Refusal> {
    Ok(Mutated { object: write.object.clone(), warnings: Vec::new() })
}

pub(super) fn validate(
    write: Write,
    around: Surroundings,
    now: Time,
) -> Result<Vec<String>, Refusal> {
    let (new, old) = write.versions::<ChallengeSet>()?;
    Refusal::unless_empty(introduced(
        faults(&new.spec),
        old.as_ref().map(|old| faults(&old.spec)),
    ))?;

    let end_at = &new.spec.schedule.end_at;
    let is_new = old.as_ref().is_none_or(|old| old.spec.schedule.end_at != *end_at);
    let has_passed = is_new && time::parse(end_at).is_ok_and(|end| end <= now);
    let warning = || {
        format!(
            "{END_AT} {} has passed; any instance that is in this round ends at once",
            quote(end_at)
        )
    };
    let mut warnings = unknown_challenges(&new.spec, old.as_ref().map(|old| &old.spec), around);
    warnings.extend(has_passed.then(warning));
    Ok(warnings)
}

/// A misspelt name would leave the real challenge open at all times. It is no fault, as the template
/// may come later in the same apply.
fn unknown_challenges(new: &SetSpec, old: Option<&SetSpec>, around: Surroundings) -> Vec<String> {
    let Some(templates) = around.template_names else { return Vec::new() };
    let known: HashSet<_> =
        templates.iter().chain(old.iter().flat_map(|it| &it.challenges)).collect();
    let unknown = new.challenges.iter().enumerate().filter(|(_, name)| !known.contains(name));
    let warning = |(index, name): (usize, &String)| {
        let advice = match suggest::closest(name, templates.iter().map(String::as_str)) {
            Some(meant) => format!("did you mean {}?", quote(meant)),
            None => "check its spelling".to_owned(),
        };
        format!("spec.challenges[{index}] {} has no template; {advice}", quote(name))
    };
    unknown.take(MAX_NAME_WARNINGS).map(warning).collect()
}
