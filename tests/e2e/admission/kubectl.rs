//! The resources as plain `kubectl` shows them.

use kimo_core::{Phase, time};
use serde_json::json;

use crate::fixture::{Sandbox, assert_mentions, in_phase};

#[tokio::test]
async fn the_examples_apply_and_run() {
    let sandbox = Sandbox::new().await;
    let kubectl = sandbox.kubectl();
    let applied = kubectl.run(["apply", "-f", "manifests/examples"]).await.unwrap();
    // The example policy is for namespaces that a user has yet to label.
    let warning = "Warning: spec.namespaceSelector selects no namespace\n";
    assert_eq!((applied.code, applied.stderr.as_str()), (0, warning));

    let names: Vec<_> = (applied.stdout.lines())
        .filter_map(|line| line.strip_prefix("challengeinstance.kimo.kimo.io/"))
        .filter_map(|line| line.strip_suffix(" created"))
        .collect();
    assert!(!names.is_empty(), "{applied:?}");
    for name in names {
        sandbox.wait(name, in_phase(Phase::Running)).await;
    }

    // Applying them again changes no spec.
    let generations = ["get", "kimo", "--output=jsonpath={.items[*].metadata.generation}"];
    kubectl.stdout(["apply", "-f", "manifests/examples"]).await.unwrap();
    let generations = kubectl.stdout(generations).await.unwrap();
    assert!(generations.split(' ').all(|generation| generation == "1"), "{generations}");
}

#[tokio::test]
async fn get_shows_challenge_team_phase_endpoint_and_expiry() {
    let sandbox = Sandbox::new().await;
    sandbox.template("web", json!({})).await;
    sandbox.instance("alpha", json!({"team": "red"})).await;
    let alpha = sandbox.wait("alpha", in_phase(Phase::Running)).await;

    let table = sandbox.kubectl().stdout(["get", "challengeinstances"]).await.unwrap();
    let rows: Vec<Vec<_>> = table.lines().map(|row| row.split_whitespace().collect()).collect();
    let endpoint = format!("alpha.{}.svc:8080", sandbox.namespace);
    let expiry = time::format(alpha.status().expires_at.unwrap());
    assert_eq!(rows[0], ["NAME", "CHALLENGE", "TEAM", "PHASE", "ENDPOINT", "EXPIRES", "AGE"]);
    assert_eq!(rows[1][..6], ["alpha", "web", "red", "Running", &endpoint, &expiry]);

    let all = sandbox.kubectl().stdout(["get", "kimo"]).await.unwrap();
    let both = ["challengeinstance.kimo.kimo.io/alpha", "challengetemplate.kimo.kimo.io/web"];
    assert_mentions(all, &both);
}

#[tokio::test]
async fn explain_describes_the_fields() {
    let sandbox = Sandbox::new().await;
    for (path, parts) in [
        ("challengeinstance.spec", ["ttlOverride", "Never together with expiresAt"]),
        ("challengeinstance.spec.lifecycle", ["shutdownPolicy", "DeleteForeground"]),
        ("challengeinstance.status", ["startedAt", "The TTL counts from here"]),
        ("challengetemplate.spec", ["startupTimeout", "a duration"]),
        ("challengetemplate.spec.container", ["restartPolicy", "Deployment"]),
    ] {
        let text = sandbox.kubectl().stdout(["explain", path]).await.unwrap();
        let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
        assert_mentions(&text, &parts);
        assert!(!text.contains("<no description>"), "{text}");
    }
}
