//! `forbid` and `allowedRegistries`, at admission and in the plugin.

use super::*;

#[tokio::test]
async fn admission_validate_and_audit_know_the_same_restrictions() {
    let sandbox = Sandbox::new().await;
    let risky = json!({"container": {"image": "example.net/web:1", "security": {"runAsUser": 0}}});
    sandbox.template("old", risky.clone()).await;
    let limits = json!({"forbid": ["root"], "allowedRegistries": ["example.org"]});
    sandbox.impose("main", json!({"limits": limits})).await;
    let both = ["forbids root", "\"example.net/web:1\" is from elsewhere"];

    let new = template("new", risky);
    assert_mentions(sandbox.create(new.clone()).await.refused("policy_violation"), &both);
    sandbox.template("tame", json!({})).await;
    sandbox.set_template_ttl("old", "1h").await;

    let audit = sandbox.kubectl().run(["kimo", "audit"]).await.unwrap();
    assert_eq!(audit.code, 1);
    assert_mentions(&audit.stdout, &both);
    let shown = sandbox.kubectl().stdout(["kimo", "policy"]).await.unwrap();
    assert_mentions(shown, &["allowedRegistries", "example.org", "root"]);

    let policy = json!({
        "apiVersion": "kimo.kimo.io/v1alpha1",
        "kind": "LifecyclePolicy",
        "metadata": {"name": "main"},
        "spec": {"limits": limits},
    });
    let offline = sandbox.kubectl().kubeconfig("Cargo.toml").stdin(format!("{policy}\n{new}"));
    let validated = offline.run(["kimo", "validate", "-f", "-"]).await.unwrap();
    assert_eq!(validated.code, 1);
    assert_mentions(validated.stdout + &validated.stderr, &both);
}
