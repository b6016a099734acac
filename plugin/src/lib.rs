//! kubectl kimo: run an event of challenge instances.
//!
//! Each file in `commands` is one command. It fetches through `kimo_client`, hands the data and the
//! cluster's `now` to a pure function in `view`, and prints the text through `console`.

mod background;
mod batch;
mod cli;
mod commands;
mod completion;
mod connection;
mod console;
mod diagnosis;
mod failure;
mod import;
mod manifests;
mod marked;
mod near_miss;
mod options;
mod question;
mod redirect;
mod selection;
mod targets;
mod terminal;
mod usage;
mod view;

use std::ffi::OsString;
use std::process::ExitCode;

use failure::Failure;

/// Runs a command line, whose first word is the name of the program.
pub async fn run(args: Vec<OsString>) -> ExitCode {
    if let [_, request, words @ ..] = args.as_slice()
        && request == "__complete"
    {
        return completion::run(words).await;
    }
    let outcome = match cli::parse(&args) {
        Ok(cli) => cli.command.run(&cli.options).await,
        Err(usage) => Err(usage.into()),
    };
    outcome.map_or_else(Failure::report, |()| ExitCode::SUCCESS)
}

/// The fuzzer's way in: the objects in a file, unless it is refused.
#[cfg(feature = "fuzz")]
#[doc(hidden)]
pub fn fuzz(bytes: &[u8]) -> Option<Vec<serde_json::Value>> {
    Some(manifests::parse(bytes).ok()?.manifests.into_iter().map(|it| it.object).collect())
}

/// Property tests that try the same cases on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}
