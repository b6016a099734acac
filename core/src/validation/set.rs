//! What is wrong with the spec of a set.

use super::expiry::time_error;
use crate::resources::{SetSchedule, SetSpec};
use crate::values::error::{Code, FieldError, quote};
use crate::values::names;
use crate::values::time::{self};

const START_AT: &str = "spec.schedule.startAt";

pub(crate) const END_AT: &str = "spec.schedule.endAt";

/// What is wrong with a spec in itself. A time that has passed is not: old rounds stay in git.
pub(crate) fn errors(spec: &SetSpec) -> Vec<FieldError> {
    let SetSchedule { start_at, end_at } = &spec.schedule;
    let mut errors = Vec::new();
    for (index, name) in
        spec.challenges.iter().enumerate().filter(|(_, n)| !names::is_object_name(n))
    {
        let problem =
            format!("{} cannot be a template's name; name one in this namespace", quote(name));
        errors.push(FieldError::new(
            Code::InvalidRequest,
            format!("spec.challenges[{index}]"),
            problem,
        ));
    }
    for (path, text) in [(START_AT, start_at), (END_AT, end_at)] {
        errors.extend(time_error(path, Some(text.as_str()).filter(|text| !text.is_empty())));
    }
    if time::parse(start_at)
        .ok()
        .zip(time::parse(end_at).ok())
        .is_some_and(|(start, end)| end <= start)
    {
        let problem =
            format!("{} is not after startAt {}; change one", quote(end_at), quote(start_at));
        errors.push(FieldError::new(Code::InvalidRequest, END_AT, problem));
    }
    errors
}
