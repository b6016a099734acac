//! What objects cost that have nothing to do with the work at hand.

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::Secret;
use kimo_core::extension::Change;
use kimo_core::{ChallengeSet, Code};
use kimo_tests::Cluster;
use kube::Api;
use kube::api::PostParams;
use serde_json::{Value, json};

use crate::figure::Figure;
use crate::fleet::{Fleet, NAMESPACE, concurrently};
use crate::sample::Sample;
use crate::usage;

const SECRETS: u16 = 500;
const ANNOTATION_BYTES: usize = 100 * 1024;
const SETS: u16 = 1000;
const INSTANCES: u16 = 10_000;

pub(crate) async fn run() -> Result<Vec<Figure>> {
    let cluster = Cluster::start().await?;
    Ok(vec![validate(&cluster).await?, refusals(&cluster).await?, secrets(&cluster).await?])
}

fn object(kind: &str, name: &str, spec: &Value) -> Value {
    json!({"apiVersion": "kimo.kimo.io/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

/// A round of twenty other challenges.
fn set(number: u16) -> Value {
    let challenges: Vec<_> = (0..20).map(|it| format!("other{it}")).collect();
    let schedule = json!({"startAt": "2020-01-01T00:00:00Z", "endAt": "2120-01-01T00:00:00Z"});
    object(
        "ChallengeSet",
        &format!("round{number}"),
        &json!({"challenges": challenges, "schedule": schedule}),
    )
}

async fn validate(cluster: &Cluster) -> Result<Figure> {
    let template =
        |name: &str| object("ChallengeTemplate", name, &json!({"container": {"image": "web:1"}}));
    let instance = |number| {
        let name = format!("team{number}");
        object("ChallengeInstance", &name, &json!({"templateRef": "web", "team": name}))
    };
    let time = async |sets: u16| {
        let templates = (0..20).map(|it| template(&format!("other{it}"))).chain([template("web")]);
        let all = templates.chain((0..sets).map(set)).chain((sets..INSTANCES).map(instance));
        let text = all.map(|it| it.to_string()).collect::<Vec<_>>().join("\n---\n");
        let kubectl = cluster.control_plane().kubectl().stdin(text);
        Sample::of(5, async |_| kubectl.stdout(["kimo", "validate", "-f", "-"]).await.map(drop))
            .await
    };
    let (with, without) = (time(SETS).await?, time(0).await?);
    let measure = format!("`validate` on {INSTANCES} objects, {SETS} of them sets");
    Ok(Figure::compare(measure, "with no set", [&with, &without], 50, 1.5))
}

async fn refusals(cluster: &Cluster) -> Result<Figure> {
    let (_fleet, names) = Fleet::running(cluster, 1).await?;
    let client = kimo_client::Client::over(cluster.control_plane().client()?, String::new());
    let refuse = async |_| {
        let outcome = client
            .move_deadline(NAMESPACE, &names[0], Change::ExpireAt("2020-01-01T00:00:00Z".into()))
            .await;
        ensure!(
            outcome.is_err_and(|it| it.code() == Code::InvalidExpiresAt.as_str()),
            "it was not refused"
        );
        Ok(())
    };
    let without = Sample::of(200, &refuse).await?;
    let sets = Api::<ChallengeSet>::namespaced(cluster.control_plane().client()?, NAMESPACE);
    concurrently(0..SETS, async |number| {
        sets.create(&PostParams::default(), &serde_json::from_value(set(number))?).await?;
        Ok(())
    })
    .await?;
    usage::settle(cluster).await?;
    let (with, measure) = (
        Sample::of(200, &refuse).await?,
        format!("A refusal beside {SETS} sets of other challenges"),
    );
    Ok(Figure::compare(measure, "with no set", [&with, &without], 50, 1.5))
}

async fn secrets(cluster: &Cluster) -> Result<Figure> {
    let peak_after_restart = async || {
        cluster.controller().kill();
        cluster.controller().start().await?;
        usage::settle(cluster).await?;
        usage::peak_memory(cluster.controller())
    };
    let without = peak_after_restart().await?;
    let api = Api::<Secret>::namespaced(cluster.control_plane().client()?, NAMESPACE);
    concurrently(0..SECRETS, async |number| {
        let annotations = json!({"example.org/copy": "x".repeat(ANNOTATION_BYTES)});
        let secret =
            json!({"metadata": {"name": format!("other{number}"), "annotations": annotations}});
        api.create(&PostParams::default(), &serde_json::from_value(secret)?).await?;
        Ok(())
    })
    .await?;
    let with = peak_after_restart().await?;
    let figure = Figure::new(
        format!("The controller's memory beside {SECRETS} Secrets with large annotations"),
        format!("{with:.1} MiB ({:.2}×)", with / without),
        format!("with none: {without:.1} MiB"),
    );
    Ok(figure.aiming("≤ 1.5×", with, Some(without), without * 1.5))
}
