//! The alert rules and the dashboard.

use std::collections::BTreeSet;

use anyhow::ensure;
use http::StatusCode;
use kimo_tests::receiver::{Answer, Receiver};
use serde_json::{Value, json};
use tokio::process::Command;

use super::{EVERY_OPTION, named, objects, run, stdout};
use crate::fixture::{Sandbox, eventually};

/// Every PromQL expression of the chart's alerts and dashboard.
async fn queries() -> Vec<String> {
    fn collect(value: &Value) -> Vec<String> {
        match value {
            Value::Array(items) => items.iter().flat_map(collect).collect(),
            Value::Object(fields) => match fields.get("expr").and_then(Value::as_str) {
                Some(query) => vec![query.to_owned()],
                None => fields.values().flat_map(collect).collect(),
            },
            _ => Vec::new(),
        }
    }
    let all = objects(EVERY_OPTION).await;
    let dashboard = named(&all, "ConfigMap", "kimo-dashboard")["data"]["kimo.json"].as_str();
    let panels = collect(&serde_json::from_str(dashboard.unwrap()).unwrap());
    let alerts = collect(named(&all, "PrometheusRule", "kimo"));
    assert!(!alerts.is_empty() && !panels.is_empty());
    [alerts, panels].concat()
}

fn metrics_in(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
    words.filter(|word| word.starts_with("kimo_"))
}

#[tokio::test]
async fn every_metric_of_the_alerts_and_the_dashboard_is_served() {
    let queries = queries().await;
    let mut unseen: BTreeSet<_> = queries.iter().flat_map(|query| metrics_in(query)).collect();

    // Most series appear only once there is something to count.
    let sandbox = Sandbox::private().await;
    let http = reqwest::Client::builder().no_proxy().build().unwrap();
    let api = sandbox.cluster.start_api(&sandbox.namespace).await.unwrap();
    http.get(format!("{}/api/v1/health", api.url())).send().await.unwrap();
    let receiver = Receiver::start().await.unwrap();
    receiver.answer(Answer::new(StatusCode::SERVICE_UNAVAILABLE));
    receiver
        .register(&sandbox.client, "down", "whsec_c2hhcmVkIHdpdGggdGhlIGJhY2tlbmQ=")
        .await
        .unwrap();

    let cluster = &sandbox.cluster;
    let servers = [cluster.controller_admin_url(), cluster.webhook_admin_url(), api.admin_url()];
    let mut strike_off = async || {
        for server in &servers {
            let page = http.get(format!("{server}/metrics")).send().await?.text().await?;
            for sample in page.lines().filter(|line| !line.starts_with('#')) {
                unseen.remove(metrics_in(sample).next().unwrap_or_default());
            }
        }
        anyhow::Ok(unseen.clone())
    };
    eventually(async || {
        ensure!(!strike_off().await?.contains("kimo_events_backlog"), "no receiver is known");
        Ok(())
    })
    .await;

    sandbox.template("web", json!({})).await;
    sandbox.run_instance("counted", json!({})).await;
    receiver.wait_until(|requests| requests.len() > 1).await.unwrap();
    strike_off().await.unwrap();
    receiver.unregister(&sandbox.client, "down").await.unwrap();
    eventually(async || {
        let unseen = strike_off().await?;
        ensure!(unseen.is_empty(), "no server has {unseen:?}");
        Ok(())
    })
    .await;
}

#[tokio::test]
#[ignore = "needs promtool on PATH, which conda-forge does not have"]
async fn promtool_accepts_every_query_and_each_alert_fires_when_it_should() {
    let promtool = async |args: &[&str]| stdout(run(Command::new("promtool").args(args)).await);
    promtool(&["check", "rules", "manifests/chart/files/alerts.yaml"]).await;
    promtool(&["test", "rules", "tests/e2e/chart/alert-cases.yaml"]).await;

    // As recording rules, since promtool parses no bare query.
    let rule = |(number, query): (usize, &String)| json!({"record": format!("query{number}"), "expr": query.replace("$__rate_interval", "5m")});
    let rules: Vec<_> = queries().await.iter().enumerate().map(rule).collect();
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, json!({"groups": [{"name": "all", "rules": rules}]}).to_string())
        .unwrap();
    promtool(&["check", "rules", file.path().to_str().unwrap()]).await;
}
