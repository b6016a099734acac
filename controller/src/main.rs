//! The `kimo-controller` program.

use clap::Parser;

fn main() -> std::process::ExitCode {
    kimo_runtime::run(kimo_controller::run(kimo_controller::Options::parse()))
}
