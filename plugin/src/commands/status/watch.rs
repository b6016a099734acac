//! `status --watch`: a live view on a terminal, and a line for each change anywhere else.

use std::pin::pin;
use std::time::Duration;

use chrono::{TimeDelta, Utc};
use futures::future::{Fuse, FusedFuture, LocalBoxFuture};
use futures::{FutureExt, Stream, StreamExt, stream};
use kimo_client::{Description, Error, WatchEvent};
use kimo_core::ChallengeInstance;
use kimo_core::time::Time;
use tokio::time::{Instant, Interval, MissedTickBehavior};

use super::args::Status;
use super::board::Board;
use crate::commands::listing::warn_about;
use crate::connection::Cluster;
use crate::failure::Failure;
use crate::options::{Options, Output};
use crate::terminal::{self, Screen};
use crate::view::journal::{self, Entry, Journal};
use crate::view::live::{self, Link};
use crate::view::{json, list, yaml};
use crate::{console, near_miss};

/// How soon a change, a new second or a resize shows.
const TICK: Duration = Duration::from_millis(250);
/// How often the pods, Events and queue of a watched instance are read while it does not change.
const DESCRIBE_INTERVAL: Duration = Duration::from_secs(5);

pub(super) async fn run(
    command: &Status,
    cluster: &Cluster,
    options: &Options,
) -> Result<(), Failure> {
    let name = command.name.as_deref();
    if let Some(name) = name {
        near_miss::find(name, cluster).await?;
    }
    let namespace = (!options.connection.all_namespaces).then_some(cluster.namespace.as_str());
    let mut events =
        Box::pin(cluster.client.watch(namespace, name, &command.selection.filter())?);
    // A cluster that cannot be reached is reported before the screen changes.
    let first = console::wait_for(events.next()).await.transpose()?;
    let events = stream::iter(first.map(Ok)).chain(events);

    let board = Board::new(&command.filter);
    let mut watcher =
        Watcher { command, options, board, link: Link::default(), skew: TimeDelta::zero() };
    if terminal::is_capable() && matches!(options.output, Output::Text | Output::Wide) {
        watcher.draw(events, cluster).await
    } else {
        watcher.log(events).await
    }
}

struct Watcher<'a> {
    command: &'a Status,
    options: &'a Options,
    board: Board<'a>,
    link: Link,
    /// How far the cluster's clock is ahead of this machine's.
    skew: TimeDelta,
}

impl Watcher<'_> {
    fn now(&self) -> Time {
        Utc::now() + self.skew
    }

    fn absorb(&mut self, event: WatchEvent) -> Vec<Entry> {
        let now = self.now();
        match event {
            WatchEvent::Listed(reply) => {
                self.skew = reply.now - Utc::now();
                self.link = Link { lost: None, unreadable: reply.value.unreadable.len() };
                self.board.replace(&reply.value.items, reply.now)
            }
            WatchEvent::Changed(instance) => self.board.put(*instance, now),
            WatchEvent::Deleted(instance) => self.board.delete(&instance),
            WatchEvent::Lost(error) => {
                let since = self.link.lost.take().map_or(now, |(since, _)| since);
                self.link.lost = Some((since, error));
                Vec::new()
            }
        }
    }

    async fn log(
        &mut self,
        mut events: impl Stream<Item = Result<WatchEvent, Error>> + Unpin,
    ) -> Result<(), Failure> {
        let mut journal = Journal::new(self.command.headers.layout(self.options));
        let mut ticks = ticks();
        loop {
            let entries = tokio::select! {
                Some(event) = events.next() => {
                    let event = event?;
                    self.remark_on(&event);
                    self.absorb(event)
                }
                _ = ticks.tick() => self.board.age(self.now()),
            };
            let now = self.now();
            let objects = entries.iter().map(|entry| journal::object(entry, now));
            let text: String = match self.options.output {
                Output::Json => objects.map(|object| json::render_on_one_line(&object)).collect(),
                Output::Yaml => {
                    objects.map(|object| "---\n".to_owned() + &yaml::render(&object)).collect()
                }
                Output::Name => entries.iter().map(|(_, instance)| list::name(instance)).collect(),
                _ => journal.append(&entries, now),
            };
            console::print(&text)?;
        }
    }

    fn remark_on(&self, event: &WatchEvent) {
        match (event, &self.link.lost) {
            (WatchEvent::Lost(error), None) => {
                console::warn(&[format!("the watch broke off, reconnecting: {error}")]);
            }
            (WatchEvent::Listed(reply), lost) => {
                if lost.is_some() {
                    console::remark("Reconnected.");
                }
                warn_about(reply);
            }
            _ => {}
        }
    }

    async fn draw(
        &mut self,
        mut events: impl Stream<Item = Result<WatchEvent, Error>> + Unpin,
        cluster: &Cluster,
    ) -> Result<(), Failure> {
        let mut interruption = pin!(terminal::interruption()?);
        let mut screen = Screen::enter()?;
        let mut ticks = ticks();
        let mut focus = Focus::default();
        let name = self.command.name.as_deref().filter(|_| self.command.wants_detail(self.options));
        let read = async |instance: ChallengeInstance| {
            (cluster.client.describe(&instance).await, instance.metadata.uid)
        };
        let mut reading: Fuse<LocalBoxFuture<(Description, Option<String>)>> = Fuse::terminated();
        loop {
            tokio::select! {
                status = &mut interruption => return Err(Failure::Reported(status)),
                Some(event) = events.next() => {
                    if let Some((_, instance)) = self.absorb(event?).pop() {
                        focus.turn_to(instance);
                    }
                }
                (description, uid) = &mut reading => focus.keep(description, uid.as_deref()),
                _ = ticks.tick() => {
                    self.board.age(self.now());
                    let may_read = name.is_some() && self.link.lost.is_none();
                    if may_read && reading.is_terminated() && let Some(instance) = focus.due() {
                        reading = read(instance).boxed_local().fuse();
                    }
                    self.show(&mut screen, name, &focus)?;
                }
            }
        }
    }

    fn show(&self, screen: &mut Screen, name: Option<&str>, focus: &Focus) -> std::io::Result<()> {
        let now = self.now();
        let shown = self.board.shown(now);
        screen.draw(|size| {
            let body = match (name, shown.first()) {
                (None, _) => {
                    live::list(&shown, self.command.headers.layout(self.options), size, now)
                }
                (Some(_), Some(instance)) => live::detail(instance, &focus.description, size, now),
                (Some(name), None) => live::gone(name, focus.instance.as_ref(), size),
            };
            live::frame(body, &self.link, size, now)
        })
    }
}

/// The instance that changed last, and its description.
#[derive(Default)]
struct Focus {
    instance: Option<ChallengeInstance>,
    description: Description,
    read_at: Option<Instant>,
}

impl Focus {
    fn uid(&self) -> Option<&str> {
        self.instance.as_ref()?.metadata.uid.as_deref()
    }

    fn turn_to(&mut self, instance: ChallengeInstance) {
        if self.uid() != instance.metadata.uid.as_deref() {
            self.description = Description::default();
        }
        (self.instance, self.read_at) = (Some(instance), None);
    }

    /// The instance, if it is time to read its description again.
    fn due(&mut self) -> Option<ChallengeInstance> {
        if self.read_at.is_some_and(|at| at.elapsed() < DESCRIBE_INTERVAL) {
            return None;
        }
        self.read_at = Some(Instant::now());
        self.instance.clone()
    }

    /// Keeps a description, unless it is that of a predecessor.
    fn keep(&mut self, description: Description, uid: Option<&str>) {
        if self.uid() == uid {
            self.description = description;
        }
    }
}

fn ticks() -> Interval {
    let mut ticks = tokio::time::interval(TICK);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
    ticks
}
