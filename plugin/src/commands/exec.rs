//! `kubectl kimo exec`

use std::ffi::OsString;
use std::process::Command;

use clap::Args;
use kimo_core::defaults::CONTAINER_NAME;

use crate::failure::Failure;
use crate::options::Options;
use crate::{console, near_miss, usage};

const EXAMPLES: &str = "\
This finds the pod and runs `kubectl exec`, whose output and exit status are passed on as they are.

Examples:
  # What has a team left behind?
  kubectl kimo exec web-alpha -- ls -l /tmp

  # A shell in the service db
  kubectl kimo exec web-alpha -c db -it -- sh";

/// Run a command in an instance's pod
#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Exec {
    /// The instance
    #[arg(value_parser = usage::instance_name())]
    name: String,
    /// A sidecar or a service, in place of the first container
    #[arg(short, long)]
    container: Option<String>,
    /// Pass standard input to the command
    #[arg(short = 'i', long)]
    stdin: bool,
    /// Give the command a terminal
    #[arg(short, long)]
    tty: bool,
    /// The command and its arguments
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

impl Exec {
    pub(super) async fn run(self, options: &Options) -> Result<(), Failure> {
        let (cluster, seen) = near_miss::look_up(&self.name, options).await?;
        let container = self.container.as_deref().unwrap_or(CONTAINER_NAME);
        let pod = console::wait_for(cluster.client.pod_with(&seen.value, container)).await?;

        let mut kubectl = Command::new("kubectl");
        kubectl.args(["exec", &pod, "--namespace", &cluster.namespace]);
        kubectl.arg(format!("--container={container}")).args(options.connection.kubectl_flags());
        kubectl.args(self.stdin.then_some("--stdin")).args(self.tty.then_some("--tty"));
        hand_over(kubectl.arg("--").args(&self.command))
    }
}

/// Becomes kubectl, which then gets the terminal and every signal.
#[cfg(unix)]
fn hand_over(kubectl: &mut Command) -> Result<(), Failure> {
    Err(Failure::Kubectl(std::os::unix::process::CommandExt::exec(kubectl)))
}

/// Runs kubectl, and ends with its exit status.
#[cfg(not(unix))]
fn hand_over(kubectl: &mut Command) -> Result<(), Failure> {
    match kubectl.status().map_err(Failure::Kubectl)?.code() {
        Some(0) => Ok(()),
        code => Err(Failure::Reported(code.and_then(|code| code.try_into().ok()).unwrap_or(1))),
    }
}
