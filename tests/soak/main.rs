//! `cargo soak`: random launches, extensions and deletions while everything around them fails.

mod checker;
mod faults;
mod history;
mod load;
mod marks;
mod proxy;

use std::time::Duration;

use anyhow::{Result, ensure};
use clap::{Parser, value_parser};
use fastrand::Rng;
use kimo_tests::Cluster;
use kimo_tests::receiver::Receiver;
use serde_json::json;

use faults::Stage;
use history::History;
use proxy::Proxy;

const NAMESPACE: &str = "default";
const TEMPLATE: &str = "web";
const CAP: usize = 6;
const TTL_SECONDS: u64 = 8;
/// How the name of each marked ConfigMap starts, and the label that it has.
const MARKED_PREFIX: &str = "marked-";
const MARKED_LABEL: &str = "example.org/marked";

/// Runs KIMO on a local control plane under faults, and checks its promises against etcd's history.
///
/// The seed fixes the order of the faults and each caller's choices, but not how they interleave.
#[derive(Parser)]
#[command(name = "cargo soak", bin_name = "cargo soak")]
struct Options {
    /// Rounds of about 70 seconds. Each has every kind of fault once
    #[arg(long, default_value_t = 1, value_parser = value_parser!(u32).range(1..=500))]
    rounds: u32,
    /// Where the random choices start
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Strip the conditions from Expired writes and deletes of marked objects. The checks should then fail
    #[arg(long)]
    sabotage: bool,
}

#[tokio::main]
async fn main() -> Result<()> {
    let Options { rounds, seed, sabotage } = Options::parse();
    let mut random = Rng::with_seed(seed);
    let cluster = Cluster::start_with_expiry().await?;
    let plane = cluster.control_plane();
    let receiver = Receiver::start().await?;
    receiver.register(&plane.client()?, "soak", "shared").await?;
    let template = json!({
        "apiVersion": "kimo.kimo.io/v1alpha1",
        "kind": "ChallengeTemplate",
        "metadata": {"name": TEMPLATE, "namespace": NAMESPACE},
        "spec": {"ttl": format!("{TTL_SECONDS}s"), "maxInstances": CAP, "container": {
            "image": "example.org/web:1",
            "ports": [{"containerPort": 8080, "expose": true}],
        }, "services": [{"name": "db", "image": "example.org/db:1", "aliases": ["database"]}]},
    });
    plane.kubectl().apply(&[template]).await?;
    let history = History::follow(plane.etcd_url()).await?;

    let account = plane.kubeconfig_of("kimo-system", "kimo-controller").await?;
    let controllers = Proxy::start(&account, random.fork(), sabotage).await?;
    let callers = Proxy::start(plane.kubeconfig(), random.fork(), false).await?;
    let stage = Stage::set(&cluster, &controllers, &receiver, &history).await?;

    let load = load::start(callers.config().await?, random.fork())?;
    let marking = marks::load::start(callers.config().await?, random.fork())?;
    controllers.misbehave(true);
    callers.misbehave(true);
    for _ in 0..rounds {
        stage.round(&mut random).await?;
    }
    controllers.misbehave(false);
    callers.misbehave(false);
    let (deeds, mark_deeds) = tokio::try_join!(load.finish(), marking.finish())?;

    let leftovers = checker::settle(&cluster, Duration::from_mins(3)).await;
    let (lives, marked) = (history.instances.lives()?, history.marked.lives()?);
    let faults = [
        leftovers,
        checker::check(&lives, &deeds, &receiver.requests()),
        marks::checker::check(&marked, &mark_deeds),
    ]
    .concat();
    println!(
        "{}; {}; {} calls were tampered with.",
        checker::summary(&lives, &deeds),
        marks::checker::summary(&marked, &mark_deeds),
        controllers.tampered() + callers.tampered()
    );
    ensure!(
        faults.is_empty(),
        "seed {seed} broke {} promises:\n{}",
        faults.len(),
        faults.join("\n")
    );
    println!("Every promise held.");
    Ok(())
}
