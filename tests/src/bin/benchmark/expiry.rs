//! How long after its deadline a watcher sees an instance Expired.

use anyhow::{Result, ensure};
use chrono::{SubsecRound, TimeDelta, Utc};
use clap::value_parser;
use futures::future::try_join_all;
use kimo_core::time::Time;
use kimo_core::{ChallengeTemplate, Phase};
use kimo_tests::Cluster;
use kube::Api;
use kube::api::{Patch, PatchParams};
use serde_json::json;

use crate::figure::Figure;
use crate::fleet::{Fleet, NAMESPACE, concurrently, sleep_until};
use crate::sample::Sample;

/// Leaves time to set the deadlines.
const LEAD: TimeDelta = TimeDelta::seconds(10);
/// From a deadline to the bare writes, so that they have the same load but not each other's.
const OFFBEAT: TimeDelta = TimeDelta::milliseconds(500);
/// The kinds of deadline, which take turns, and the field that sets each. One that a longer TTL in
/// the template would move costs a read of the template.
const KINDS: [(&str, &str); 2] =
    [("A template's deadline", "extendedUntil"), ("Its own deadline", "lifecycle.shutdownTime")];

#[derive(clap::Args)]
pub(crate) struct Options {
    /// How many instances are live; twice as many are launched in the rush
    #[arg(long, default_value_t = 1000, value_parser = value_parser!(u16).range(1..=10_000))]
    instances: u16,
    /// How many of them expire in each of the two parts, at most
    #[arg(long, default_value_t = 400, value_parser = value_parser!(u16).range(1..))]
    expiries: u16,
    /// How many share each deadline; deadlines are a second apart
    #[arg(long, default_value_t = 3, value_parser = value_parser!(u16).range(1..))]
    per_second: u16,
}

pub(crate) async fn run(
    Options { instances, expiries, per_second }: Options,
) -> Result<Vec<Figure>> {
    let expiries = expiries.min(instances / 2);
    ensure!(expiries > per_second, "{expiries} expiries at {per_second} a second are one deadline");
    let cluster = Cluster::start().await?;
    let mut fleet = Fleet::new(&cluster, NAMESPACE, "web", json!({"ttl": "1s"})).await?;
    fleet.ttl_override = Some("8h");
    let names = fleet.fill(&cluster, instances).await?;
    let mut parts = names.chunks(expiries.into());
    // These wait for a Secret, and so have a status but no pod.
    let waiting = json!({"flagSecretRef": {"name": "missing"}});
    let mut probes = Fleet::new(&cluster, NAMESPACE, "probe", waiting).await?;
    probes.launch(&probes.names(per_second), Phase::Pending).await?;
    let mut rush = Fleet::new(&cluster, NAMESPACE, "rush", json!({})).await?;

    eprintln!("Timing expiries");
    let (first, calm) = (Utc::now().trunc_subsecs(0) + LEAD, parts.next().unwrap_or_default());
    let series = Series::time(&mut fleet, &mut probes, calm, first, per_second).await?;
    let mut figures = series.figures(&format!("{instances} live"), Time::MAX_UTC)?;

    eprintln!("Timing expiries in a rush");
    let (first, busy) = (Utc::now().trunc_subsecs(0) + LEAD, parts.next().unwrap_or_default());
    let launch = async {
        sleep_until(first - TimeDelta::seconds(2)).await;
        rush.launch(&rush.names(instances * 2), Phase::Running).await.map(|()| Utc::now())
    };
    let (series, launched) =
        tokio::try_join!(Series::time(&mut fleet, &mut probes, busy, first, per_second), launch)?;
    figures.extend(series.figures(&format!("while {} launch", instances * 2), launched)?);
    Ok(figures)
}

/// When each thing was due, and when the watcher saw it.
struct Series {
    expiries: Vec<(Time, Time)>,
    /// Those that follow a template's deadline read the template first, as the controller must.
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
        let set = async |(name, at): (&String, &Time)| fleet.set_time(name, kind(*at).1, *at).await;
        concurrently(names.iter().zip(&deadlines), set).await?;

        let mut bare_writes = Vec::new();
        for batch in deadlines.chunks(per_second.into()) {
            sleep_until(batch[0] + OFFBEAT).await;
            bare_writes.extend(write_bare(probes, per_second, batch[0]).await?);
        }
        let seen = fleet.reached(names, Phase::Expired).await?;
        let expiries: Vec<_> = deadlines.into_iter().zip(seen).collect();
        ensure!(expiries.iter().all(|(due, seen)| seen >= due), "an instance expired early");
        Ok(Self { expiries, bare_writes })
    }

    /// For each kind of deadline, of all that was due before `end`.
    fn figures(&self, load: &str, end: Time) -> Result<Vec<Figure>> {
        let samples = |times: &[(Time, Time)]| {
            KINDS.map(|wanted| {
                let counted = times.iter().filter(|(due, _)| *due < end && kind(*due) == wanted);
                Sample::new(counted.map(|(due, seen)| *seen - *due).collect())
            })
        };
        let ([inherited, own], [after_read, bare]) =
            (samples(&self.expiries), samples(&self.bare_writes));
        let (inherited, own, after_read, bare) = (inherited?, own?, after_read?, bare?);
        let figure = |index: usize, rival, samples| {
            Figure::compare(
                format!("{} to Expired, {load}", KINDS[index].0),
                rival,
                samples,
                99,
                1.2,
            )
        };
        let limit =
            figure(0, "a read and then a bare write", [&inherited, &after_read]).without_target();
        Ok(vec![
            figure(1, "a bare status write", [&own, &bare]),
            figure(0, "a bare status write", [&inherited, &bare]),
            limit,
        ])
    }
}

fn kind(deadline: Time) -> (&'static str, &'static str) {
    KINDS[usize::from(deadline.timestamp() % 2 == 1)]
}

/// The least that an expiry could take: from sending a status write until the watcher sees it.
/// The times are as if it had been sent at `deadline`.
async fn write_bare(probes: &mut Fleet, at_once: u16, deadline: Time) -> Result<Vec<(Time, Time)>> {
    let (names, sent, params) = (probes.names(at_once), Utc::now(), PatchParams::default());
    let mark = sent.to_rfc3339();
    let patch = Patch::Merge(json!({"status": {"message": mark}}));
    if kind(deadline) == KINDS[0] {
        let client = probes.api.clone().into_client();
        Api::<ChallengeTemplate>::namespaced(client, NAMESPACE).get("probe").await?;
    }
    try_join_all(names.iter().map(|name| probes.api.patch_status(name, &params, &patch))).await?;
    let seen = probes
        .first_seen(&names, |it| it.is_some_and(|it| it.status().message.as_ref() == Some(&mark)))
        .await?;
    Ok(seen.into_iter().map(|seen| (deadline, deadline + (seen - sent))).collect())
}
