//! What the cluster's processes use, as Linux reports it.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use kimo_tests::{Cluster, Daemon};

use crate::figure::Figure;

/// The unit of times in /proc, whatever the kernel's own rate is.
const TICKS_PER_SECOND: f64 = 100.0;
/// The share of one core that an idle cluster stays under.
const CALM: f64 = 0.2;

/// A stretch of time, and the processor seconds that each server used in it.
#[derive(Clone, Copy)]
pub(crate) struct Span {
    pub(crate) seconds: f64,
    used: [f64; 5],
}

impl Span {
    pub(crate) async fn of(
        cluster: &Cluster,
        work: impl Future<Output = Result<()>>,
    ) -> Result<Self> {
        let (before, began) = (used_so_far(cluster), Instant::now());
        work.await?;
        let (seconds, after) = (began.elapsed().as_secs_f64(), used_so_far(cluster));
        Ok(Self { seconds, used: std::array::from_fn(|index| after[index] - before[index]) })
    }

    pub(crate) fn sum(spans: &[Self]) -> Self {
        Self {
            seconds: spans.iter().map(|span| span.seconds).sum(),
            used: std::array::from_fn(|index| spans.iter().map(|span| span.used[index]).sum()),
        }
    }

    pub(crate) fn median(mut spans: Vec<Self>) -> Result<Self> {
        spans.sort_by(|one, other| one.seconds.total_cmp(&other.seconds));
        spans.get(spans.len() / 2).copied().context("nothing was measured")
    }
}

/// Waits until the cluster has worked off all that came before.
pub(crate) async fn settle(cluster: &Cluster) -> Result<()> {
    for _ in 0..600 {
        let second = async {
            tokio::time::sleep(Duration::from_secs(1)).await;
            Ok(())
        };
        if Span::of(cluster, second).await?.used.iter().sum::<f64>() < CALM {
            return Ok(());
        }
    }
    bail!("the cluster is still busy after ten minutes")
}

/// Like [`settle`], after a rush of launches. Its Events begin up to five seconds after its end.
pub(crate) async fn settle_after_rush(cluster: &Cluster) -> Result<()> {
    tokio::time::sleep(Duration::from_secs(6)).await;
    settle(cluster).await
}

/// The most that has been resident at once, in MiB.
pub(crate) fn peak_memory(server: &Daemon) -> Result<f64> {
    let status = read(server, "status").with_context(|| format!("{} is down", server.name()))?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).context("no VmHWM")?;
    Ok(line.trim().trim_end_matches(" kB").parse::<f64>()? / 1024.0)
}

/// Where the time went in each comparison, as Markdown.
pub(crate) fn table(figures: &[Figure]) -> String {
    let row = |figure: &Figure| {
        let [kimo, baseline] = figure.spans?;
        let cells = kimo.used.iter().zip(baseline.used).map(|(a, b)| format!("{a:.1} ({b:.1})"));
        Some(format!("| {} | {} |\n", figure.measure, cells.collect::<Vec<_>>().join(" | ")))
    };
    let rows: String = figures.iter().filter_map(row).collect();
    if rows.is_empty() {
        return rows;
    }
    format!(
        "\n| Processor seconds (baseline) | etcd | API server | Controller manager | \
         KIMO's controller | KIMO's webhook |\n|---|---|---|---|---|---|\n{rows}"
    )
}

/// Zero for a server that is down.
fn used_so_far(cluster: &Cluster) -> [f64; 5] {
    let [etcd, api_server, manager] = cluster.control_plane().servers();
    [etcd, api_server, manager, cluster.controller(), cluster.webhook()].map(|server| {
        let stat = read(server, "stat").unwrap_or_default();
        // User and system time are the 12th and 13th fields after the name.
        let fields = stat.rsplit(") ").next().unwrap_or_default().split(' ').skip(11).take(2);
        fields.filter_map(|ticks| ticks.parse::<f64>().ok()).sum::<f64>() / TICKS_PER_SECOND
    })
}

fn read(server: &Daemon, file: &str) -> Option<String> {
    std::fs::read_to_string(format!("/proc/{}/{file}", server.pid()?)).ok()
}
