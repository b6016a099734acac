//! Pods with sidecars and privileges, against Pod Security.

use kimo_core::{ChallengeInstance, Phase};
use serde_json::json;

use crate::fixture::{Sandbox, assert_mentions};

#[tokio::test]
async fn only_a_template_that_asks_for_privileges_fails_pod_security_and_says_so() {
    let sandbox = Sandbox::new().await;
    let restricted = "pod-security.kubernetes.io/enforce=restricted";
    sandbox.kubectl().stdout(["label", "namespace", &sandbox.namespace, restricted]).await.unwrap();
    let key = "--from-literal=key=a-key-that-is-long-enough";
    sandbox.kubectl().stdout(["create", "secret", "generic", "key", key]).await.unwrap();
    let mounts = json!([{"name": "data", "mountPath": "/data"}]);
    let full = json!({
        "flagSecretRef": {"name": "key"},
        "flag": {"perTeam": true, "env": "FLAG", "file": "/flag", "containers": ["db"]},
        "volumes": [{"name": "data", "sizeLimit": "1Mi"}],
        "container": {"volumeMounts": mounts, "security": {"writableRoot": true}},
        "sidecars": [{"name": "db", "image": "example.org/db:1", "volumeMounts": mounts, "readiness": {"port": 5432}, "ports": [{"containerPort": 5432}]}],
        "pod": {"nodeSelector": {"pool": "ctf"}, "tolerations": [{"operator": "Exists"}], "imagePullSecrets": [{"name": "pull"}]},
    });
    sandbox.template("web", full).await;
    sandbox.run_instance("alpha", json!({})).await;

    for (name, container, cause) in [
        ("root", json!({"security": {"runAsUser": 0}}), "runAsUser=0"),
        (
            "job",
            json!({"security": {"capabilities": ["SYS_ADMIN"]}, "restartPolicy": "Never"}),
            "SYS_ADMIN",
        ),
    ] {
        sandbox.template(name, json!({"container": container})).await;
        sandbox.instance(name, json!({"templateRef": name})).await;
        let is_refused =
            |it: &ChallengeInstance| it.status().reason.as_deref() == Some("FailedCreate");
        let refused = sandbox.wait(name, is_refused).await;
        assert_eq!(refused.phase(), Phase::Creating);
        assert_mentions(
            refused.status().message.as_ref().unwrap(),
            &["violates PodSecurity", cause],
        );
    }
}
