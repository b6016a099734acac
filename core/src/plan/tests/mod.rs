mod admitting;
mod backups;
mod desired;
mod ending;
mod health;
mod history;
mod invariants;
mod launch;
mod life;
mod outdated;
mod policies;
mod prerequisites;
mod properties;
mod reach;
mod restarts;
mod rounds;
mod services;
mod simulator;
mod slots;
mod stuck;
mod unwritable;

use serde_json::{Value, json};

use self::simulator::Simulator;
use super::{Obstacle, Slot};
use crate::fixtures::kubelet::*;
use crate::fixtures::{at, later, merged, template};
use crate::quota::Full;
use crate::resources::ChildKind;

const LAUNCH: &str = "+NetworkPolicy +Service +Deployment Creating";
const REMOVE_ALL: &str = "-NetworkPolicy -Service -Deployment";

/// A template whose pod runs to completion.
fn job() -> Value {
    json!({"container": {"restartPolicy": "Never"}})
}

/// The patch that asks for a new pod.
fn restart(id: &str) -> Value {
    json!({"metadata": {"annotations": {"kimo.io/restart": id}}})
}

fn policy(name: &str) -> Value {
    json!({"lifecycle": {"shutdownPolicy": name}})
}
