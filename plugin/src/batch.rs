//! Doing the same to many instances at once. No failure stops the rest, nor does a closed pipe.

use std::collections::BTreeSet;
use std::io::{self, IsTerminal, Write};

use futures::{StreamExt, stream};
use kimo_client::{ApiResource, Effect, Error, Move, ObjectMove, Reply};
use kimo_core::Code;
use serde_json::Value;

use crate::failure::Failure;
use crate::options::{Format, Options};
use crate::targets::{CONCURRENCY, Found, Target};
use crate::view::batch::Miss;
use crate::{console, view};

/// What became of one instance.
pub(crate) struct Done {
    /// Rendered, and starts with the name.
    pub(crate) line: String,
    pub(crate) object: Value,
    pub(crate) warnings: Vec<String>,
}

impl Done {
    pub(crate) fn of_instance(Reply { value, warnings, now }: Reply<Move>) -> Self {
        Self {
            line: view::change::render(&value, now),
            object: view::json::moved(&value, now),
            warnings,
        }
    }

    pub(crate) fn of_object(
        resource: &ApiResource,
        Reply { value, warnings, now }: Reply<ObjectMove>,
    ) -> Self {
        let line = view::change::render_object(resource, &value, now);
        Self { line, object: view::marked::moved(resource, &value, now), warnings }
    }

    /// For a target that turned out to need no request.
    pub(crate) fn unchanged(name: &str, why: &str, mut object: Value) -> Self {
        object["changed"] = false.into();
        let line = view::text::escape(&format!("{name}: nothing changed; {why}")) + "\n";
        Self { line, object, warnings: Vec::new() }
    }
}

/// Starts `act` on the targets in their order. Each is reported as soon as it is done, so that
/// someone who interrupts the command knows which were.
pub(crate) async fn run<T>(
    found: &Found<T>,
    effect: Effect,
    options: &Options,
    act: impl AsyncFn(&Target<T>) -> Result<Done, Error>,
) -> Result<(), Failure> {
    let as_json = options.format() == Format::Json;
    let total = found.targets.len() + found.unreadable.len();
    let mut misses: Vec<_> = found.unreadable.iter().map(Miss::unread).collect();
    for miss in &misses {
        console::remark(&miss.line());
    }
    let mut skipped = Vec::new();
    let (mut objects, mut advice, mut output) = (Vec::new(), BTreeSet::new(), Ok(()));

    let act = &act;
    let mut outcomes = stream::iter(found.targets.iter().enumerate())
        .map(|(place, target)| async move { (place, target, act(target).await) })
        .buffer_unordered(CONCURRENCY);
    loop {
        let bar = Bar::show(objects.len() + misses.len() + skipped.len(), total);
        let Some((place, target, outcome)) = outcomes.next().await else { break };
        drop(bar);
        let namespace = options
            .connection
            .all_namespaces
            .then_some(target.namespace.as_str())
            .filter(|name| !name.is_empty());
        let prefix = namespace.map(|namespace| format!("{namespace}/")).unwrap_or_default();
        match outcome {
            Ok(Done { line, object, warnings }) => {
                for warning in warnings {
                    console::warn(&[format!("{prefix}{}: {warning}", target.name)]);
                }
                if !as_json {
                    let line = view::batch::mark(&format!("{prefix}{line}"), effect);
                    output = output.and_then(|()| console::print(&line));
                }
                objects.push((place, object));
            }
            // During an event, some instance of a selection is nearly always waiting to start.
            Err(error @ Error::Refused { code: Code::NotStarted, .. }) if found.is_selection => {
                skipped.push(Miss::of(&target.namespace, &target.name, &prefix, &error));
            }
            Err(error) => {
                let miss = Miss::of(&target.namespace, &target.name, &prefix, &error);
                console::remark(&miss.line());
                misses.push(miss);
                advice.extend(Failure::from(error).advice());
            }
        }
    }

    if as_json {
        objects.sort_by_key(|(place, _)| *place);
        let objects = objects.into_iter().map(|(_, object)| object).collect();
        output = console::print(&view::batch::json(objects, &misses, &skipped));
    }
    advice.into_iter().for_each(console::remark);
    if !skipped.is_empty() {
        console::remark(&view::batch::not_started(&skipped));
    }
    let tried = total - skipped.len();
    if tried > 1 {
        console::remark(&view::batch::summary(tried, found.noun, &misses, effect));
    }
    if misses.is_empty() { Ok(output?) } else { Err(Failure::Reported(1)) }
}

/// A progress bar on standard error, if that is a terminal. Dropping it wipes it.
struct Bar {
    width: usize,
}

impl Bar {
    fn show(done: usize, total: usize) -> Option<Self> {
        let bar = (total > 1 && io::stderr().is_terminal())
            .then(|| view::batch::progress(done, total))?;
        let _ = write!(io::stderr(), "{bar}\r");
        Some(Self { width: bar.len() })
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        let _ = write!(io::stderr(), "{}\r", " ".repeat(self.width));
    }
}
