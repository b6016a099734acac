//! How long it takes to print a table of all instances.

use anyhow::{Result, ensure};
use kimo_core::Phase;
use kimo_tests::Cluster;
use serde_json::json;

use crate::figure::Figure;
use crate::fleet::{Fleet, NAMESPACE};
use crate::usage::{self, Span};

const ROUNDS: usize = 9;

/// The two commands run in turns, after one warm-up.
pub(crate) async fn run(size: u16) -> Result<Vec<Figure>> {
    let cluster = Cluster::start().await?;
    eprintln!("Creating {size} instances");
    // They wait for a Secret that never comes, which spares the cluster their pods.
    let waiting = json!({"flagSecretRef": {"name": "missing"}});
    let mut fleet = Fleet::new(&cluster, NAMESPACE, "web", waiting).await?;
    fleet.launch(&fleet.names(size), Phase::Pending).await?;
    usage::settle(&cluster).await?;

    let (mut status, mut get) = (Vec::new(), Vec::new());
    for _ in 0..=ROUNDS {
        status.push(time(&cluster, ["kimo", "status"], size).await?);
        get.push(time(&cluster, ["get", "challengeinstances"], size).await?);
    }
    let spans = [Span::median(status.split_off(1))?, Span::median(get.split_off(1))?];
    Ok(vec![Figure::race(format!("`kubectl kimo status` on {size}"), "`kubectl get`", spans, 0.4)])
}

async fn time(cluster: &Cluster, command: [&str; 2], size: u16) -> Result<Span> {
    Span::of(cluster, async {
        let table = cluster.control_plane().kubectl().stdout(command).await?;
        let rows = table.lines().filter(|line| line.starts_with("web-")).count();
        ensure!(rows == usize::from(size), "{command:?} printed {rows} rows");
        Ok(())
    })
    .await
}
