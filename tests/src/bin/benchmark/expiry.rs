//! How long after its deadline a watcher sees an instance Expired.

use anyhow::{Result, ensure};
use chrono::{SubsecRound, TimeDelta, Utc};
use clap::value_parser;
use futures::future::try_join_all;
use kimo_core::Phase;
use kimo_core::time::Time;
use kimo_tests::Cluster;
use kube::api::{Patch, PatchParams};
use serde_json::json;

use crate::figure::Figure;
use crate::fleet::{Fleet, NAMESPACE, concurrently, sleep_until};
use crate::sample::Sample;

/// Leaves time to set the deadlines.
const LEAD: TimeDelta = TimeDelta::seconds(10);
/// From a deadline to the bare writes, so that they have the same load but not each other's.
const OFFBEAT: TimeDelta = TimeDelta::milliseconds(500);

#[derive(clap::Args)]
pub(crate) struct Options {
    /// How many instances are live; twice as many are launched in the rush
    #[arg(long, default_value_t = 1000, value_parser = value_parser!(u16).range(1..=10_000))]
    instances: u16,
    /// How many of them expire in each of the two parts, at most
    #[arg(long, default_value_t = 300, value_parser = value_parser!(u16).range(1..))]
    expiries: u16,
    /// How many share each deadline; deadlines are a second apart
    #[arg(long, default_value_t = 3, value_parser = value_parser!(u16).range(1..))]
    per_second: u16,
}

pub(crate) async fn run(
    Options { instances, expiries, per_second }: Options,
) -> Result<Vec<Figure>> {
    let cluster = Cluster::start().await?;
    let (mut fleet, names) = Fleet::running(&cluster, instances.max(2)).await?;
    let mut parts = names.chunks(usize::from(expiries).min(names.len() / 2));
    // These wait for a Secret, and so have a status but no pod.
    let waiting = json!({"flagSecretRef": {"name": "missing"}});
    let mut probes = Fleet::new(&cluster, NAMESPACE, "probe", waiting).await?;
    probes.launch(&probes.names(per_second), Phase::Pending).await?;
    let mut rush = Fleet::new(&cluster, NAMESPACE, "rush", json!({})).await?;

    eprintln!("Timing expiries");
    let (first, calm) = (Utc::now().trunc_subsecs(0) + LEAD, parts.next().unwrap_or_default());
    let series = Series::time(&mut fleet, &mut probes, calm, first, per_second).await?;
    let measure = format!("Deadline to Expired, {instances} live");
    let calm = series.figure(measure, Time::MAX_UTC, 50.0)?;

    eprintln!("Timing expiries in a rush");
    let (first, busy) = (Utc::now().trunc_subsecs(0) + LEAD, parts.next().unwrap_or_default());
    let launch = async {
        sleep_until(first - TimeDelta::seconds(2)).await;
        rush.launch(&rush.names(instances * 2), Phase::Running).await.map(|()| Utc::now())
    };
    let (series, launched) =
        tokio::try_join!(Series::time(&mut fleet, &mut probes, busy, first, per_second), launch)?;
    let measure = format!("Deadline to Expired, while {} more launch", instances * 2);
    Ok(vec![calm, series.figure(measure, launched, 250.0)?])
}

/// When each thing was due, and when the watcher saw it.
struct Series {
    expiries: Vec<(Time, Time)>,
    bare_writes: Vec<(Time, Time)>,
}

impl Series {
    async fn time(
        fleet: &mut Fleet,
        probes: &mut Fleet,
        names: &[String],
        first: Time,
        per_second: u16,
    ) -> Result<Self> {
        let deadline = |index: i64| first + TimeDelta::seconds(index / i64::from(per_second));
        let deadlines: Vec<_> = (0..).map(deadline).take(names.len()).collect();
        let set = async |(name, at): (&String, &Time)| fleet.set_time(name, "expiresAt", *at).await;
        concurrently(names.iter().zip(&deadlines), set).await?;

        let mut bare_writes = Vec::new();
        for batch in deadlines.chunks(per_second.into()) {
            sleep_until(batch[0] + OFFBEAT).await;
            bare_writes.extend(write_bare(probes, per_second).await?);
        }
        let seen = fleet.reached(names, Phase::Expired).await?;
        let expiries: Vec<_> = deadlines.into_iter().zip(seen).collect();
        ensure!(expiries.iter().all(|(due, seen)| seen >= due), "an instance expired early");
        Ok(Self { expiries, bare_writes })
    }

    /// Of all that was due before `end`.
    fn figure(&self, measure: String, end: Time, limit: f64) -> Result<Figure> {
        let sample = |times: &[(Time, Time)]| {
            let counted = times.iter().filter(|(due, _)| *due < end);
            Sample::new(counted.map(|(due, seen)| *seen - *due).collect())
        };
        let (kimo, bare) = (sample(&self.expiries)?, sample(&self.bare_writes)?);
        let figure = Figure::new(measure, &kimo, format!("a bare status write: {bare}"));
        let [kimo, bare] = [kimo, bare].map(|sample| sample.percentile(99));
        Ok(figure.aiming(&format!("p99 ≤ {limit} ms"), kimo, Some(bare), limit))
    }
}

/// The least that an expiry could take: from sending a status write until the watcher sees it.
async fn write_bare(probes: &mut Fleet, at_once: u16) -> Result<Vec<(Time, Time)>> {
    let (names, sent, params) = (probes.names(at_once), Utc::now(), PatchParams::default());
    let mark = sent.to_rfc3339();
    let patch = Patch::Merge(json!({"status": {"message": mark}}));
    try_join_all(names.iter().map(|name| probes.api.patch_status(name, &params, &patch))).await?;
    let seen = probes
        .first_seen(&names, |it| it.is_some_and(|it| it.status().message.as_ref() == Some(&mark)))
        .await?;
    Ok(seen.into_iter().map(|seen| (sent, seen)).collect())
}
