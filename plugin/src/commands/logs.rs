//! `kubectl kimo logs`

use std::io::{self, IsTerminal, Write};

use clap::Args;
use kube::core::subresource::LogParams;

use crate::failure::Failure;
use crate::options::Options;
use crate::usage;
use crate::view::logs::Escaper;
use crate::{console, near_miss};

const EXAMPLES: &str = "\
On a terminal, control sequences are spelled out. A pipe or a file gets the bytes as they are.

Examples:
  # The last twenty lines, and then each new one
  kubectl kimo logs web-alpha --tail 20 -f

  # Why did it crash?
  kubectl kimo logs web-alpha --previous";

/// Print the output of an instance's pod
#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Logs {
    /// The instance
    #[arg(value_parser = usage::instance_name())]
    name: String,
    /// A sidecar or a service, in place of the first container
    #[arg(short, long, value_name = "NAME")]
    container: Option<String>,
    /// Keep printing until the container ends
    #[arg(short, long)]
    follow: bool,
    /// The run before the container's last restart
    #[arg(short, long)]
    previous: bool,
    /// Only this many of the last lines; -1 for all
    #[arg(long, value_name = "LINES", allow_negative_numbers = true)]
    #[arg(value_parser = clap::value_parser!(i64).range(-1..))]
    tail: Option<i64>,
}

impl Logs {
    pub(super) async fn run(self, options: &Options) -> Result<(), Failure> {
        let (cluster, seen) = near_miss::look_up(&self.name, options).await?;
        let params = LogParams {
            container: self.container,
            follow: self.follow,
            previous: self.previous,
            tail_lines: self.tail.filter(|lines| *lines >= 0),
            ..LogParams::default()
        };
        let mut log = console::wait_for(cluster.client.logs(&seen.value, params)).await?;

        let mut out = io::stdout();
        let mut escaper = out.is_terminal().then(Escaper::default);
        while let Some(bytes) = log.next().await? {
            match &mut escaper {
                Some(escaper) => out.write_all(escaper.push(&bytes).as_bytes())?,
                None => out.write_all(&bytes)?,
            }
            out.flush()?;
        }
        Ok(console::print(&escaper.map(Escaper::finish).unwrap_or_default())?)
    }
}
