//! The `kimo-webhook` program.

use clap::Parser;

fn main() -> std::process::ExitCode {
    kimo_runtime::run(kimo_webhook::run(kimo_webhook::Options::parse()))
}
