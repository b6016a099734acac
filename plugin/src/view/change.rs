//! What a request did to a deadline, in one line.

use chrono::TimeDelta;
use kimo_client::{ApiResource, Move, ObjectMove};
use kimo_core::duration;
use kimo_core::time::{self, Time};
use kube::ResourceExt;

use super::{life, text};

pub(crate) fn render(moved: &Move, now: Time) -> String {
    let unchanged = (!moved.changed).then(|| "nothing changed".to_owned());
    let clauses: Vec<_> =
        [unchanged, before_start(moved, now), deadline(moved, now)].into_iter().flatten().collect();
    text::escape(&format!("{}: {}", moved.instance.name_any(), clauses.join("; "))) + "\n"
}

/// The life to come, for an instance whose TTL has not begun to count.
fn before_start(Move { instance, changed, .. }: &Move, now: Time) -> Option<String> {
    let ttl = life::ttl(instance).unwrap_or_else(|| "its template's".to_owned());
    // The life cannot start sooner than now, so such an extension adds nothing to the TTL.
    let is_covered = |until: &str| match (time::parse(until), duration::parse(&ttl)) {
        (Ok(until), Ok(ttl)) => until - now <= ttl + TimeDelta::seconds(1),
        _ => false,
    };
    let life = match &instance.spec.extended_until {
        Some(until) if !is_covered(until) => {
            format!("its TTL is {ttl}, extended to at least {until}")
        }
        _ if *changed => format!("its TTL is now {ttl}"),
        _ => format!("its TTL is {ttl}"),
    };
    life::awaits_start(instance).then(|| format!("not started yet; {life}"))
}

pub(crate) fn render_object(resource: &ApiResource, moved: &ObjectMove, now: Time) -> String {
    let name = resource.reference(moved.meta.name.as_deref().unwrap_or_default());
    let unchanged = if moved.from == moved.to { "nothing changed; " } else { "" };
    text::escape(&format!("{name}: {unchanged}{}", movement(moved.from, moved.to, now))) + "\n"
}

fn deadline(Move { instance, from, to, .. }: &Move, now: Time) -> Option<String> {
    (from.or(*to).is_some() || !life::awaits_start(instance)).then(|| movement(*from, *to, now))
}

pub(super) fn movement(from: Option<Time>, to: Option<Time>, now: Time) -> String {
    let spell = |deadline: Option<Time>| deadline.map_or("none".to_owned(), time::format);
    let left = to.map_or(String::new(), |to| format!(" ({} left)", text::span(to - now)));
    match to {
        _ if from != to => format!("deadline {} -> {}{left}", spell(from), spell(to)),
        Some(_) => format!("the deadline stays {}{left}", spell(to)),
        None => "it has no deadline".to_owned(),
    }
}
