//! What KIMO's servers write, by the API server's own record.

use std::collections::BTreeMap;

use anyhow::Result;
use chrono::Utc;
use kimo_core::Phase;
use kimo_core::time::Time;
use kimo_tests::receiver::Receiver;
use kimo_tests::{Cluster, Write};
use serde_json::json;

use crate::figure::Figure;
use crate::fleet::{Fleet, NAMESPACE};
use crate::usage;

pub(crate) async fn run() -> Result<Vec<Figure>> {
    let cluster = Cluster::start().await?;
    let mut fleet = Fleet::new(&cluster, NAMESPACE, "web", json!({"ttl": "8s"})).await?;
    let names = fleet.names(3);
    eprintln!("Counting writes");
    // The first instance of a namespace also gets it the standing NetworkPolicy.
    life(&cluster, &mut fleet, &names[..1]).await?;
    let alone = life(&cluster, &mut fleet, &names[1..2]).await?;
    let receiver = Receiver::start().await?;
    receiver.register(&cluster.control_plane().client()?, "benchmark", "shared").await?;
    let reported = life(&cluster, &mut fleet, &names[2..]).await?;
    Ok(vec![
        Figure::new("Writes in an instance's life", tally(&alone), ""),
        Figure::new("The same with a receiver of events", tally(&reported), ""),
    ])
}

/// All but the renewals of the leader's Lease, which go on whatever instances there are.
pub(crate) fn since(cluster: &Cluster, began: Time) -> Result<Vec<Write>> {
    let mut writes = cluster.control_plane().writes()?;
    writes.retain(|write| write.at >= began && write.resource != "leases");
    Ok(writes)
}

async fn life(cluster: &Cluster, fleet: &mut Fleet, name: &[String]) -> Result<Vec<Write>> {
    usage::settle(cluster).await?;
    let began = Utc::now();
    fleet.launch(name, Phase::Expired).await?;
    tokio::time::sleep(std::time::Duration::from_secs(5)).await;
    since(cluster, began)
}

fn tally(writes: &[Write]) -> String {
    let mut counts = BTreeMap::<_, usize>::new();
    for write in writes {
        let kind = match (write.resource.as_str(), write.verb.as_str()) {
            ("challengeinstances/status", _) => "status",
            ("challengeinstances", "patch") => "checkpoint",
            ("challengeinstances", "delete") => "delete",
            ("challengetemplates/status", _) => "template status",
            ("events", _) => "Events",
            ("configmaps", _) => "ledger",
            (_, "create") => "children",
            _ => "other",
        };
        *counts.entry(kind).or_default() += 1;
    }
    let parts: Vec<_> = counts.iter().map(|(kind, count)| format!("{count} {kind}")).collect();
    format!("{}: {}", writes.len(), parts.join(", "))
}
