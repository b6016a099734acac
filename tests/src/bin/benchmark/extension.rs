//! How long it takes to extend every instance.

use anyhow::{Result, ensure};
use chrono::{TimeDelta, Utc};
use kimo_tests::Cluster;

use crate::figure::Figure;
use crate::fleet::{Fleet, concurrently};
use crate::usage::{self, Span};

const ROUNDS: i64 = 3;

/// The two sides take turns. Both go through the webhooks, and the controller follows both.
pub(crate) async fn run(size: u16) -> Result<Vec<Figure>> {
    let cluster = Cluster::start().await?;
    let (fleet, names) = Fleet::running(&cluster, size).await?;
    let (mut kimo, mut bare) = (Vec::new(), Vec::new());
    for round in 1..=ROUNDS {
        eprintln!("Timing {size} extensions");
        let extend = async {
            let command = ["kimo", "extend", "--all", "--by", "10m"];
            let lines = cluster.control_plane().kubectl().stdout(command).await?.lines().count();
            ensure!(lines == names.len(), "{command:?} printed {lines} lines");
            Ok(())
        };
        kimo.push(Span::of(&cluster, extend).await?);
        usage::settle(&cluster).await?;

        let until = Utc::now() + TimeDelta::days(round);
        let patch = async |name: &String| fleet.set_time(name, "extendedUntil", until).await;
        bare.push(Span::of(&cluster, concurrently(&names, patch)).await?);
        usage::settle(&cluster).await?;
    }
    let spans = [Span::median(kimo)?, Span::median(bare)?];
    Ok(vec![Figure::race(format!("`extend --all` on {size}"), "bare patches", spans, 1.3)])
}
