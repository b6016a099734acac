//! The commands, one to a file.

mod audit;
mod change;
mod doctor;
mod exec;
mod extend;
mod fork;
mod history;
mod import;
mod launch;
mod listing;
mod logs;
mod policy;
mod restart;
mod restore;
mod rounds;
mod set_expiry;
mod snapshot;
mod start;
mod status;
mod stop;
mod templates;
mod validate;
mod version;

use clap::Subcommand;

use crate::failure::Failure;
use crate::options::Options;

#[derive(Debug, Subcommand)]
pub(crate) enum Command {
    Status(status::Status),
    Templates(templates::Templates),
    Rounds(rounds::Rounds),
    History(history::History),
    Extend(extend::Extend),
    SetExpiry(set_expiry::SetExpiry),
    Launch(launch::Launch),
    Stop(stop::Stop),
    Restart(restart::Restart),
    Logs(logs::Logs),
    Exec(exec::Exec),
    Fork(fork::Fork),
    Snapshot(snapshot::Snapshot),
    Restore(restore::Restore),
    Policy(policy::Policy),
    Audit(audit::Audit),
    Import(import::Import),
    Validate(validate::Validate),
    Doctor(doctor::Doctor),
    Version(version::Version),
}

impl Command {
    pub(crate) async fn run(self, options: &Options) -> Result<(), Failure> {
        match self {
            Self::Status(command) => command.run(options).await,
            Self::Templates(command) => command.run(options).await,
            Self::Rounds(command) => command.run(options).await,
            Self::History(command) => command.run(options).await,
            Self::Extend(command) => command.run(options).await,
            Self::SetExpiry(command) => command.run(options).await,
            Self::Launch(command) => command.run(options).await,
            Self::Stop(command) => command.run(options).await,
            Self::Restart(command) => command.run(options).await,
            Self::Logs(command) => command.run(options).await,
            Self::Exec(command) => command.run(options).await,
            Self::Fork(command) => command.run(options).await,
            Self::Snapshot(command) => command.run(options).await,
            Self::Restore(command) => command.run(options).await,
            Self::Policy(command) => command.run(options).await,
            Self::Audit(command) => command.run(options).await,
            Self::Import(command) => command.run(options),
            Self::Validate(command) => command.run(options).await,
            Self::Doctor(command) => command.run(options).await,
            Self::Version(_) => version::run(options),
        }
    }
}
