//! What a set must be like.

use std::collections::HashSet;

use super::write::{Mutated, Write, introduced};
use crate::context::RuleContext;
use crate::resources::{ChallengeSet, SetSpec};
use crate::validation::set::{END_AT, errors};
use crate::values::error::{Denial, quote};
use crate::values::suggest;
use crate::values::time::{self, Time};

/// Looking for a near miss compares a name with that of every template.
const MAX_NAME_WARNINGS: usize = 20;

#[expect(clippy::unnecessary_wraps, reason = "the rules of every kind have one signature")]
pub(super) fn mutate(write: Write, _: RuleContext, _: Time) -> Result<Mutated, Denial> {
    Ok(Mutated { object: write.object.clone(), warnings: Vec::new() })
}

pub(super) fn validate(write: Write, ctx: RuleContext, now: Time) -> Result<Vec<String>, Denial> {
    let (new, old) = write.versions::<ChallengeSet>()?;
    Denial::unless_empty(introduced(errors(&new.spec), old.as_ref().map(|old| errors(&old.spec))))?;

    let end_at = &new.spec.schedule.end_at;
    let is_new = old.as_ref().is_none_or(|old| old.spec.schedule.end_at != *end_at);
    let has_passed = is_new && time::parse(end_at).is_ok_and(|end| end <= now);
    let warning = || {
        format!(
            "{END_AT} {} has passed; any instance that is in this round ends at once",
            quote(end_at)
        )
    };
    let mut warnings = unknown_challenges(&new.spec, old.as_ref().map(|old| &old.spec), ctx);
    warnings.extend(has_passed.then(warning));
    Ok(warnings)
}

/// A misspelt name would leave the real challenge open at all times. It is no error, as the template
/// may come later in the same apply.
fn unknown_challenges(new: &SetSpec, old: Option<&SetSpec>, ctx: RuleContext) -> Vec<String> {
    let Some(templates) = ctx.template_names else { return Vec::new() };
    let listed: HashSet<_> = old.iter().flat_map(|it| &it.challenges).collect();
    let is_known = |name| templates.contains(name) || listed.contains(name);
    let unknown = new.challenges.iter().enumerate().filter(|(_, name)| !is_known(*name));
    let warning = |(index, name): (usize, &String)| {
        let advice = match suggest::closest(name, templates.iter().map(String::as_str)) {
            Some(meant) => format!("did you mean {}?", quote(meant)),
            None => "check its spelling".to_owned(),
        };
        format!("spec.challenges[{index}] {} has no template; {advice}", quote(name))
    };
    unknown.take(MAX_NAME_WARNINGS).map(warning).collect()
}
