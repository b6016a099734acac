//! Has core's admission judge the template, as `validate` would.

use std::collections::BTreeMap;

use kimo_core::RuleContext;
use kimo_core::admission::Write;
use kimo_core::context::Policies;
use kimo_core::time::Time;
use serde_json::Value;

use super::layout::Layout;
use super::names::Names;
use crate::import::notes::{Level, Notes};

/// Adds a refusal for each error, under the name of the service that it is about.
pub(super) fn check(template: &Value, layout: &Layout, names: &Names, notes: &mut Notes) {
    let policies = Policies::of([], &BTreeMap::new());
    // No rule for a new template depends on the time.
    let (ctx, now) = (RuleContext::status_only().with_policies(&policies), Time::default());
    let stamped = Write::new(template, None).mutate(ctx, now);
    let Err(denial) = stamped.and_then(|it| Write::new(&it.object, None).validate(ctx, now)) else {
        return;
    };
    for error in denial.errors() {
        let text = format!("change the compose file, as the template would be refused: {error}");
        let container = container_of(template, &error.field);
        match layout.0.iter().find(|(name, _)| container == Some(names.container(name))) {
            Some((service, _)) => notes.on(Level::Refusal, service, text),
            None => notes.add(Level::Refusal, text),
        }
    }
}

/// The name of the container that has a field such as `spec.services[1].aliases`.
fn container_of<'a>(template: &'a Value, field: &str) -> Option<&'a str> {
    let part = field.split('.').nth(1)?;
    if part == "container" {
        return Some(kimo_core::defaults::CONTAINER_NAME);
    }
    let (list, index) = part.strip_suffix(']')?.split_once('[')?;
    template["spec"][list][index.parse::<usize>().ok()?]["name"].as_str()
}
