//! `cargo benchmark`: KIMO's figures on the local control plane, each beside a baseline.

mod admission;
mod chart;
mod clutter;
mod expiry;
mod extension;
mod figure;
mod fleet;
mod herd;
mod launch;
mod listing;
mod marks;
mod rest;
mod sample;
mod scale;
mod usage;
mod writes;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::{Args, Parser, Subcommand, value_parser};

use figure::Figure;

/// Prints KIMO's figures as Markdown tables. With no command it runs them all, which takes about
/// an hour on two cores. All load is on loopback.
#[derive(Parser)]
#[command(name = "cargo benchmark", bin_name = "cargo benchmark")]
struct Options {
    #[command(subcommand)]
    only: Option<Benchmark>,
    /// Also draw the figures, as SVG
    #[arg(long, global = true, value_name = "FILE")]
    chart: Option<PathBuf>,
}

#[derive(Subcommand)]
enum Benchmark {
    /// Polls, launches and extensions through the REST API, beside a long queue
    Rest {
        /// How many players poll; twice as many instances wait, and ten times as many in the end
        #[arg(long, default_value_t = 1000, value_parser = value_parser!(u16).range(10..=2000))]
        players: u16,
    },
    /// What many sets and large Secrets cost that have nothing to do with an instance
    Clutter,
    /// How late instances expire, in calm and in a rush of launches
    Expiry(expiry::Options),
    /// How long instances with one deadline take to go
    Herd(Size),
    /// How long instances that are launched together take to run
    Launch(Size),
    /// What the webhooks add to a create
    Admission(Size),
    /// What the controller writes in an instance's life
    Writes,
    /// The rate of launches, memory, idle writes, a restart and a failover, with many instances
    Scale {
        /// How many instances there are in the end; a tenth of them at first
        #[arg(long, default_value_t = 10_000, value_parser = value_parser!(u16).range(100..=20_000))]
        instances: u16,
    },
    /// How long `kubectl kimo status` takes, beside `kubectl get`
    Status {
        /// How many instances there are
        #[arg(long, default_value_t = 3000, value_parser = value_parser!(u16).range(1..=10_000))]
        instances: u16,
    },
    /// How long `kubectl kimo extend --all` takes
    Extend(Size),
    /// How late marked objects are deleted, beside a bare conditional delete
    MarkLateness {
        /// How many marked ConfigMaps expire, three a second
        #[arg(long, default_value_t = 600, value_parser = value_parser!(u16).range(1..=10_000))]
        objects: u16,
    },
    /// The controller's memory with many marked objects
    MarkMemory {
        /// How many marked ConfigMaps there are, among five times as many unmarked ones
        #[arg(long, default_value_t = 10_000, value_parser = value_parser!(u16).range(1..=20_000))]
        objects: u16,
    },
}

#[derive(Args)]
struct Size {
    /// How many instances there are
    #[arg(long, default_value_t = 1000, value_parser = value_parser!(u16).range(2..=10_000))]
    instances: u16,
}

impl Benchmark {
    /// Each with its defaults.
    fn all() -> Vec<Self> {
        [
            "rest",
            "clutter",
            "expiry",
            "herd",
            "launch",
            "admission",
            "writes",
            "scale",
            "status",
            "extend",
            "mark-lateness",
            "mark-memory",
        ]
        .into_iter()
        .filter_map(|name| Options::parse_from(["", name]).only)
        .collect()
    }

    async fn run(self) -> Result<Vec<Figure>> {
        match self {
            Self::Rest { players } => rest::run(players).await,
            Self::Clutter => clutter::run().await,
            Self::Expiry(options) => expiry::run(options).await,
            Self::Herd(size) => herd::run(size.instances).await,
            Self::Launch(size) => launch::run(size.instances).await,
            Self::Admission(size) => admission::run(size.instances).await,
            Self::Writes => writes::run().await,
            Self::Scale { instances } => scale::run(instances).await,
            Self::Status { instances } => listing::run(instances).await,
            Self::Extend(size) => extension::run(size.instances).await,
            Self::MarkLateness { objects } => marks::lateness(objects).await,
            Self::MarkMemory { objects } => marks::memory(objects).await,
        }
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let Options { only, chart } = Options::parse();
    let (mut figures, mut failures) = (Vec::new(), 0);
    println!("{}", Figure::HEAD);
    for benchmark in only.map_or_else(Benchmark::all, |only| vec![only]) {
        let outcome = Box::pin(benchmark.run()).await;
        if let Err(error) = &outcome {
            eprintln!("That failed: {error:#}");
            failures += 1;
        }
        for figure in outcome.unwrap_or_default() {
            println!("{figure}");
            figures.push(figure);
        }
    }
    print!("{}", usage::table(&figures));
    if let Some(path) = chart {
        let written = std::fs::write(&path, chart::draw(&figures));
        written.with_context(|| format!("cannot write {}", path.display()))?;
    }
    ensure!(failures == 0, "{failures} of the benchmarks failed");
    Ok(())
}
