//! The `kimo-api` program.

use clap::Parser;

fn main() -> std::process::ExitCode {
    kimo_runtime::run(kimo_api::run(kimo_api::Options::parse()))
}
