//! What the two webhooks add to a create.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result};
use axum::extract::State;
use axum::{Json, routing};
use chrono::{TimeDelta, Utc};
use k8s_openapi::ByteString;
use kimo_tests::{Cluster, serve_webhook};
use serde_json::{Value, json};

use crate::figure::Figure;
use crate::fleet::{Fleet, NAMESPACE};
use crate::sample::Sample;
use crate::usage::{self, Span};

/// The sides take turns, so that none gets the fuller etcd.
const ROUNDS: u16 = 4;
const METRIC: &str = "kimo_admission_duration_seconds";

pub(crate) async fn run(creates: u16) -> Result<Vec<Figure>> {
    let cluster = Cluster::start().await?;
    let fleet = Fleet::new(&cluster, NAMESPACE, "web", json!({})).await?;
    cluster.controller().kill();
    eprintln!("Timing {creates} creates with KIMO's webhooks, and with each baseline");
    let stamps = Arc::new(Stamps { patch: patch_of(&fleet).await?, is_on: AtomicBool::new(false) });
    let idle_webhook = serve_webhook(routing::post(allow).with_state(Arc::clone(&stamps))).await?;
    let (mut checked, mut unchecked, mut stamped) = (Vec::new(), Vec::new(), Vec::new());
    let (mut busy, mut idle, mut stamping) = (Vec::new(), Vec::new(), Vec::new());
    let names = fleet.names(creates * 3);
    for round in names.chunks(usize::from(creates.div_ceil(ROUNDS)) * 3) {
        let side = |index: usize| &round[round.len() / 3 * index..][..round.len() / 3];
        busy.push(one_by_one(&cluster, &fleet, side(0), &mut checked).await?);
        cluster.redirect_admission(&idle_webhook).await?;
        idle.push(one_by_one(&cluster, &fleet, side(1), &mut unchecked).await?);
        stamps.is_on.store(true, Ordering::SeqCst);
        stamping.push(one_by_one(&cluster, &fleet, side(2), &mut stamped).await?);
        stamps.is_on.store(false, Ordering::SeqCst);
        cluster.restore_admission().await?;
    }
    let kimo = Sample::new(checked)?;
    let figure = |rival, times, spans: &[Span]| {
        let measure = "A create through both webhooks".to_owned();
        let mut figure = Figure::compare(measure, rival, [&kimo, &Sample::new(times)?], 50, 1.1);
        figure.spans = Some([Span::sum(&busy), Span::sum(spans)]);
        anyhow::Ok(figure)
    };
    let limit = figure("two that return a fixed patch", stamped, &stamping)?.without_target();
    Ok(vec![figure("two that do nothing", unchecked, &idle)?, limit, handler(&cluster).await?])
}

/// What the benchmark's own webhook may answer with. That shows what stamping defaults costs the API
/// server, whoever decides on them.
struct Stamps {
    patch: ByteString,
    is_on: AtomicBool,
}

/// A JSON patch that adds what KIMO stamps on an instance.
async fn patch_of(fleet: &Fleet) -> Result<ByteString> {
    fleet.create("model").await?;
    let model = json!(fleet.api.get("model").await?);
    let patch = ["/metadata/labels", "/metadata/annotations", "/spec/lifecycle"]
        .map(|path| json!({"op": "add", "path": path, "value": model.pointer(path)}));
    Ok(ByteString(serde_json::to_vec(&patch)?))
}

async fn allow(State(stamps): State<Arc<Stamps>>, Json(review): Json<Value>) -> Json<Value> {
    let request = &review["request"];
    let mut response = json!({"uid": request["uid"], "allowed": true});
    // The validating call comes second, and so finds the stamps.
    if stamps.is_on.load(Ordering::SeqCst) && request["object"]["metadata"]["annotations"].is_null()
    {
        response["patchType"] = json!("JSONPatch");
        response["patch"] = json!(stamps.patch);
    }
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
