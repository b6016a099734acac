//! `cargo demo`: KIMO on a local control plane, from a manifest to an expiry.

mod backend;
mod stage;
mod story;

use anyhow::Result;
use clap::Parser;
use kimo_tests::{Cluster, RestApi};

use backend::Backend;

/// Starts a local Kubernetes control plane, installs KIMO and walks through the lives of instances
/// and of a marked namespace.
#[derive(Parser)]
#[command(name = "cargo demo", bin_name = "cargo demo")]
struct Options {
    /// Keep the cluster up afterwards, until Ctrl-C, and print how to use it
    #[arg(long)]
    keep: bool,
    /// Leave out the walk-through
    #[arg(long, requires = "keep")]
    no_story: bool,
}

#[tokio::main]
async fn main() -> Result<()> {
    let options = Options::parse();
    // Dropping the demo drops the cluster, which stops its processes and removes its files.
    tokio::select! {
        outcome = demo(&options) => outcome,
        interrupt = tokio::signal::ctrl_c() => Ok(interrupt?),
    }
}

async fn demo(options: &Options) -> Result<()> {
    stage::say("Starting etcd, kube-apiserver and kube-controller-manager, and installing KIMO.");
    let cluster = Cluster::start_with_expiry().await?;
    stage::say("There is no kubelet and no container runs: a stand-in marks each pod Ready.");
    let backend = Backend::start(&cluster).await?;
    stage::say("A scoring backend is listening. Each event that it gets is printed after a `<`.");

    let kubectl = cluster.control_plane().kubectl();
    if !options.no_story {
        story::tell(&stage::Stage::new(kubectl.clone()), &backend).await?;
    }
    if !options.keep {
        stage::say("Stopping the cluster. `cargo demo --keep` leaves it up for you.");
        return Ok(());
    }
    stage::say("The cluster stays up until Ctrl-C. In another terminal:");
    let folders = std::env::join_paths(kubectl.folders()?)?;
    println!(
        "export KUBECONFIG={}",
        stage::shell_word(&cluster.control_plane().kubeconfig().to_string_lossy())
    );
    println!("export PATH={}:\"$PATH\"", stage::shell_word(&folders.to_string_lossy()));
    println!("export KIMO_API_KEY={}", RestApi::KEY);
    if options.no_story {
        println!("kubectl apply -f manifests/examples/web.yaml");
    }
    println!("kubectl kimo status");
    println!(
        "curl -X PATCH {}/api/v1/instances/{}/extend \\\n  \
         -H \"Authorization: Bearer $KIMO_API_KEY\" -d '{{\"ttl\": \"2h\"}}'",
        backend.address(),
        story::ALPHA,
    );
    std::future::pending().await
}
