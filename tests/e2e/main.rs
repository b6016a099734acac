//! KIMO's end-to-end tests, against a real API server. They are one program, because each further
//! one would cost a link and a cluster. `docs/internals/testing.md` shows how to add a test.

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used, reason = "all of this is tests")]

mod fixture;

mod admission;
mod api;
mod backups;
mod certificates;
mod challenges;
mod chart;
mod children;
mod desired_state;
mod docs;
mod ending;
mod events;
mod gitops;
mod harness;
mod import;
mod leadership;
mod marks;
mod outdated;
mod ownership;
mod phases;
mod plugin;
mod pods;
mod policy;
mod queue;
mod quiet;
mod race;
mod reach;
mod restart;
mod rounds;
mod route_kinds;
mod stored;
mod templates;
mod unchecked;
mod unwritable;
mod validate;
