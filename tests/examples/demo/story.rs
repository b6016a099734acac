//! The walk-through. Each step checks its outcome, so a demo that ends well has shown the truth.

use anyhow::Result;
use http::{Method, StatusCode};

use crate::backend::Backend;
use crate::stage::{Stage, say};

pub(crate) const ALPHA: &str = "demo-web-team-alpha";
const BETA: &str = "demo-web-team-beta";
const GAMMA: &str = "demo-web-team-gamma";
const DELTA: &str = "demo-web-team-delta";
const PREVIEW: &str = "\
apiVersion: v1
kind: Namespace
metadata: {name: pr-123, annotations: {kimo.io/ttl: 10s}}
";

pub(crate) async fn tell(stage: &Stage, backend: &Backend) -> Result<()> {
    let wait = async |name: &str, until: &str| {
        stage.run(&format!("wait challengeinstance/{name} --for={until} --timeout=90s")).await
    };
    let phase = |phase: &str| format!("jsonpath={{.status.phase}}={phase}");

    say("An organiser applies a template, and an instance of it for one team.");
    stage.run("apply -f manifests/examples/web.yaml").await?;
    wait(ALPHA, "condition=Ready").await?;
    stage.run("wait challengetemplate/demo-web --for=jsonpath={.status.instanceCount}=1").await?;
    stage.run("get kimo").await?;

    say("Admission stamped the labels and the shutdown policy that the manifest left out.");
    let stamps = "custom-columns=LABELS:.metadata.labels,POLICY:.spec.lifecycle.shutdownPolicy";
    stage.run(&format!("get challengeinstance {ALPHA} -o {stamps}")).await?;

    say("It refuses a TTL together with an absolute expiry.");
    let both = instance("beta", "ttlOverride: 2h, expiresAt: \"2099-01-01T00:00:00Z\"");
    stage.refused("invalid_request", "apply -f -", Some(&both)).await?;

    say("Two more teams start, with short lives.");
    let (beta, gamma) =
        (instance("beta", "ttlOverride: 75s"), instance("gamma", "ttlOverride: 35s"));
    stage.apply(&format!("{beta}---\n{gamma}")).await?;
    wait(BETA, "condition=Ready").await?;
    stage.run("kimo status").await?;

    say("The backend launches one more through the REST API, and hears when it is ready.");
    let launch = r#"{"template": "demo-web", "team": "team-delta", "ttl": "80s"}"#;
    backend.call(Method::POST, "instances", launch, StatusCode::CREATED).await?;
    backend.await_event(DELTA, "instance.running").await?;

    // Its life passes while the story waits for the instances.
    say("Other kinds can have a lifetime too. A preview namespace is marked, and then extended.");
    stage.apply(PREVIEW).await?;
    stage.run("kimo extend namespace/pr-123 --by 10s").await?;
    stage.run("kimo status --kind namespaces").await?;

    say("In 15 seconds, team beta enters its last minute.");
    wait(BETA, &phase("Expiring")).await?;
    stage.run(&format!("kimo status {BETA}")).await?;

    say("An extension rescues it, with the same pod.");
    stage.run(&format!("kimo extend {BETA} --by 30m")).await?;
    wait(BETA, &phase("Running")).await?;
    stage.run("kimo status").await?;

    say("The backend is warned of team delta's last minute, and extends it. Then it stops it.");
    let delta = format!("instances/{DELTA}");
    backend.await_event(DELTA, "instance.expiring").await?;
    let extend = format!("{delta}/extend");
    backend.call(Method::PATCH, &extend, r#"{"by": "30m"}"#, StatusCode::OK).await?;
    backend.await_event(DELTA, "instance.running").await?;
    backend.call(Method::DELETE, &delta, "", StatusCode::NO_CONTENT).await?;
    backend.await_event(DELTA, "instance.deleted").await?;

    say("Nobody extends team gamma, so in 15 seconds it ends and takes what it owns with it.");
    backend.await_event(GAMMA, "instance.expired").await?;
    wait(GAMMA, "delete").await?;
    stage.run(&format!("events --for challengeinstance/{GAMMA}")).await?;
    stage.run("get challengeinstances,deployments").await?;

    say("Now an extension is too late.");
    stage.refused("not_found", &format!("kimo extend {GAMMA} --by 30m"), None).await?;

    say("The preview namespace has ended meanwhile, at its new deadline. Its Events outlast it.");
    stage.run("wait namespace/pr-123 --for=delete --timeout=90s").await?;
    stage.run("events --for namespace/pr-123").await
}

fn instance(team: &str, expiry: &str) -> String {
    format!(
        "apiVersion: kimo.kimo.io/v1alpha1\n\
         kind: ChallengeInstance\n\
         metadata: {{name: demo-web-team-{team}}}\n\
         spec: {{templateRef: demo-web, team: team-{team}, {expiry}}}\n"
    )
}
