//! What the two webhooks add to a create.

use anyhow::{Context, Result};
use axum::{Json, routing};
use chrono::{TimeDelta, Utc};
use kimo_tests::{Cluster, serve_webhook};
use serde_json::{Value, json};

use crate::figure::Figure;
use crate::fleet::{Fleet, NAMESPACE};
use crate::sample::Sample;
use crate::usage::{self, Span};

/// The two sides take turns, so that neither gets the fuller etcd.
const ROUNDS: u16 = 4;
const METRIC: &str = "kimo_admission_duration_seconds";

pub(crate) async fn run(creates: u16) -> Result<Vec<Figure>> {
    let cluster = Cluster::start().await?;
    let fleet = Fleet::new(&cluster, NAMESPACE, "web", json!({})).await?;
    cluster.controller().kill();
    eprintln!("Timing {creates} creates with KIMO's webhooks, and as many with idle ones");
    let idle_webhook = serve_webhook(routing::post(allow)).await?;
    let (mut checked, mut unchecked) = (Vec::new(), Vec::new());
    let (mut busy, mut idle) = (Vec::new(), Vec::new());
    let names = fleet.names(creates * 2);
    for round in names.chunks(usize::from(creates.div_ceil(ROUNDS)) * 2) {
        let (with, without) = round.split_at(round.len() / 2);
        busy.push(one_by_one(&cluster, &fleet, with, &mut checked).await?);
        cluster.redirect_admission(&idle_webhook).await?;
        idle.push(one_by_one(&cluster, &fleet, without, &mut unchecked).await?);
        cluster.restore_admission().await?;
    }
    let (kimo, bare) = (Sample::new(checked)?, Sample::new(unchecked)?);
    let measure = "A create through both webhooks".to_owned();
    let mut create = Figure::compare(measure, "two that do nothing", [&kimo, &bare], 50, 1.1);
    create.spans = Some([Span::sum(&busy), Span::sum(&idle)]);
    Ok(vec![create, handler(&cluster).await?])
}

async fn allow(Json(review): Json<Value>) -> Json<Value> {
    let response = json!({"uid": review["request"]["uid"], "allowed": true});
    Json(json!({"apiVersion": review["apiVersion"], "kind": review["kind"], "response": response}))
}

async fn one_by_one(
    cluster: &Cluster,
    fleet: &Fleet,
    names: &[String],
    times: &mut Vec<TimeDelta>,
) -> Result<Span> {
    usage::settle(cluster).await?;
    Span::of(cluster, async {
        for name in names {
            let began = Utc::now();
            fleet.create(name).await?;
            times.push(Utc::now() - began);
        }
        Ok(())
    })
    .await
}

/// From the webhook's own histogram, so the percentile is the upper bound of a bucket.
async fn handler(cluster: &Cluster) -> Result<Figure> {
    let client = reqwest::Client::builder().no_proxy().build()?;
    let url = format!("{}/metrics", cluster.webhook_admin_url());
    let metrics = client.get(url).send().await?.text().await?;
    let total = |series: &str| -> f64 {
        let lines = metrics.lines().filter(|line| line.starts_with(&format!("{METRIC}{series}")));
        lines.filter_map(|line| line.rsplit(' ').next()?.parse::<f64>().ok()).sum()
    };
    let bounds = metrics.split("le=\"").filter_map(|rest| rest.split('"').next());
    let p99 = bounds
        .filter(|bound| total(&format!("_bucket{{le=\"{bound}\"")) >= 0.99 * total("_count"))
        .find_map(|bound| bound.parse::<f64>().ok())
        .context("the webhook has no histogram")?
        * 1000.0;
    let mean = total("_sum") / total("_count") * 1000.0;
    let result = format!("mean {mean:.2} ms, p99 ≤ {p99} ms");
    Ok(Figure::new("One call of a webhook's handler", result, ""))
}
