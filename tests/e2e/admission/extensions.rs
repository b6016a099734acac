//! How an extension is stored, and what later updates do to it.

use kimo_core::extension::{Change, Request};
use kimo_core::keys::REQUEST_ANNOTATION;
use kimo_core::{ChallengeInstance, Phase, time};
use kube::ResourceExt;
use serde_json::{Value, json};

use crate::fixture::{Sandbox, from_now, in_phase, instance};

async fn running(spec: Value) -> (Sandbox, ChallengeInstance) {
    let sandbox = Sandbox::new().await;
    sandbox.template("web", json!({})).await;
    sandbox.instance("alpha", spec).await;
    let alpha = sandbox.wait("alpha", in_phase(Phase::Running)).await;
    (sandbox, alpha)
}

/// Sends a request as a script would, and returns the instance as stored.
async fn request(sandbox: &Sandbox, id: &str, change: Change) -> ChallengeInstance {
    let annotation = format!("{REQUEST_ANNOTATION}={}", Request::new(id, change).to_annotation());
    let args = ["annotate", "challengeinstance", "alpha", &annotation, "--output=json"];
    let args = args.into_iter().chain(["--show-managed-fields"]);
    serde_json::from_str(&sandbox.kubectl().stdout(args).await.unwrap()).unwrap()
}

#[tokio::test]
async fn an_extension_outlives_a_replace_whatever_its_ttl() {
    let (sandbox, _) = running(json!({"ttlOverride": "1h"})).await;
    let until = from_now(5 * 3600);
    sandbox.edit("alpha", json!({"extendedUntil": time::format(until)})).await;

    for (ttl, is_shorter) in [("1h", false), ("2h", false), ("90m", true)] {
        let manifest = instance("alpha", json!({"ttlOverride": ttl})).to_string();
        let output = sandbox.kubectl().stdin(manifest).run(["replace", "-f", "-"]).await.unwrap();
        assert_eq!(output.code, 0, "{output:?}");
        // Also waits out the status write, which the next replace would conflict with.
        let alpha = sandbox.edit("alpha", json!({})).await;
        assert_eq!(alpha.spec.extended_until, Some(time::format(until)), "{ttl}");
        assert_eq!(alpha.status().expires_at, Some(until), "{ttl}");
        assert_eq!(output.stderr.contains("extendedUntil keeps"), is_shorter, "{output:?}");
    }
}

#[tokio::test]
async fn an_extension_is_managed_by_kimo_whoever_sent_it() {
    let (sandbox, _) = running(json!({})).await;
    for (field, change) in
        [("ttlOverride", Change::Ttl("2h".into())), ("extendedUntil", Change::By("30m".into()))]
    {
        let stored = request(&sandbox, field, change).await;
        let managers = stored
            .managed_fields()
            .iter()
            .filter(|entry| json!(entry.fields_v1)["f:spec"].get(format!("f:{field}")).is_some());
        let managers: Vec<_> = managers.filter_map(|entry| entry.manager.as_deref()).collect();
        assert_eq!(managers, ["kimo"], "{field}");
        assert!(!stored.annotations().contains_key(REQUEST_ANNOTATION));
    }
}

#[tokio::test]
async fn a_request_that_changes_nothing_stores_nothing() {
    let (sandbox, _) = running(json!({})).await;
    let by = Change::By("30m".into());
    request(&sandbox, "first", by.clone()).await;
    let before = sandbox.edit("alpha", json!({})).await;
    let deadline = time::format(before.status().expires_at.unwrap());

    for (id, change) in [("first", by), ("second", Change::Until(deadline))] {
        let after = request(&sandbox, id, change).await;
        assert_eq!(after.resource_version(), before.resource_version(), "{id}");
    }
}
