//! `kubectl kimo validate`: its input, its output and its exit status.

mod agreement;
mod cases;

use std::fs;
use std::path::Path;

use kimo_tests::{Kubectl, Output, Rights};
use serde_json::{Value, json};

use crate::fixture::{Sandbox, assert_mentions, instance, template};

const API_VERSION: &str = "apiVersion: kimo.kimo.io/v1alpha1";

async fn validate(kubectl: &Kubectl, line: &str) -> Output {
    kubectl.run(["kimo", "validate"].into_iter().chain(line.split_whitespace())).await.unwrap()
}

/// A kubectl whose kubeconfig would fail any command that read it.
async fn offline() -> Kubectl {
    Sandbox::new().await.kubectl().kubeconfig("Cargo.toml")
}

fn save(folder: &Path, name: &str, text: impl AsRef<[u8]>) {
    let path = folder.join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

fn stream(objects: &[&Value]) -> String {
    objects.iter().map(|object| object.to_string() + "\n").collect()
}

fn policy(name: &str, labels: &Value, max_lifetime: &str) -> Value {
    json!({
        "apiVersion": "kimo.kimo.io/v1alpha1",
        "kind": "LifecyclePolicy",
        "metadata": {"name": name},
        "spec": {"namespaceSelector": {"matchLabels": labels}, "limits": {"maxLifetime": max_lifetime}},
    })
}

fn namespace(name: &str, labels: &Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}})
}

#[track_caller]
fn assert_says(output: &Output, code: i32, parts: &[&str]) {
    assert_eq!((output.code, output.stderr.as_str()), (code, ""), "{output:#?}");
    assert_mentions(&output.stdout, parts);
}

#[tokio::test]
async fn the_examples_are_valid_with_no_cluster() {
    let output = validate(&offline().await, "-f manifests/examples").await;
    assert_says(&output, 0, &[" valid, 0 invalid", "skipped"]);
    assert!(!output.stdout.contains("no KIMO object"), "{output:#?}");
}

#[tokio::test]
async fn each_format_has_the_file_and_the_line() {
    let (kubectl, folder) = (offline().await, tempfile::tempdir().unwrap());
    let root = folder.path().display();
    let alpha = "kind: ChallengeInstance\nmetadata:\n  name: alpha\nspec:\n  templateRef: web";
    save(
        folder.path(),
        "a/b.yml",
        format!("# Alpha\n{API_VERSION}\n{alpha}\n  ttlOverride: 2days"),
    );
    save(folder.path(), "web.json", template("web", json!({})).to_string());
    save(folder.path(), "values.yaml", "replicas: 2");

    let ttl = "ChallengeInstance/alpha: invalid_ttl: spec.ttlOverride \"2days\"";
    let text = validate(&kubectl, &format!("-f {root} -o text")).await;
    let team = "ChallengeInstance/alpha: invalid_request: spec.team is missing";
    let lines =
        [format!("{root}/a/b.yml:6: error: {team}"), format!("{root}/a/b.yml:8: error: {ttl}")];
    assert_says(&text, 1, &[&lines[0], &lines[1], "1 valid, 1 invalid, 1 other document skipped"]);

    let github = validate(&kubectl, &format!("-f {root} -o github")).await;
    assert_says(&github, 1, &[&format!("::error title=KIMO,file={root}/a/b.yml,line=8::{ttl}")]);

    let output = validate(&kubectl, &format!("-f {root} -n ctf -o json")).await;
    let finding = json!({
        "severity": "error", "code": "invalid_request", "file": format!("{root}/a/b.yml"), "line": 6,
        "kind": "ChallengeInstance", "namespace": "ctf", "name": "alpha", "field": "spec.team",
        "message": "invalid_request: spec.team is missing; name the team",
    });
    let report: Value = serde_json::from_str(&output.stdout).unwrap();
    assert_eq!(
        (output.code, &report["valid"], &report["findings"][0]),
        (1, &json!(false), &finding)
    );

    let other = kubectl.run(["kimo", "extend", "alpha", "1h", "-o", "github"]).await.unwrap();
    assert!(other.code == 2 && other.stderr.contains("no -o github"), "{other:#?}");
}

#[tokio::test]
async fn the_files_bear_on_one_another_in_any_order() {
    let kubectl = offline().await;
    let run = async |objects: &[&Value], flags: &str| {
        validate(&kubectl.clone().stdin(stream(objects)), &format!("-f - {flags}")).await
    };
    let (web, long) = (template("web", json!({})), instance("alpha", json!({"ttlOverride": "2h"})));
    let labels = json!({"tier": "public"});
    let (cap, ctf) = (policy("cap", &labels, "20m"), namespace("ctf", &labels));

    // The template is valid only because the policy brings its default TTL down.
    for order in [[&long, &web, &cap, &ctf], [&ctf, &cap, &web, &long]] {
        let parts = ["alpha: policy_violation: spec.ttlOverride", "2 valid, 1 invalid, 1 other"];
        assert_says(&run(&order, "-n ctf").await, 1, &parts);
    }
    let unlabelled = run(&[&long, &web, &cap, &ctf], "").await;
    assert_says(&unlabelled, 0, &["namespace \"default\" is taken to have no labels"]);
    let by_name = policy("cap", &json!({"kubernetes.io/metadata.name": "default"}), "20m");
    assert_says(&run(&[&long, &web, &by_name], "").await, 1, &["2 valid, 1 invalid\n"]);

    let twice =
        "<stdin>:2: warning: ChallengeTemplate/web: metadata.name is also defined at <stdin>:1";
    assert_says(&run(&[&web, &web], "").await, 0, &[twice]);
    let mut foreign = cap.clone();
    foreign["apiVersion"] = json!("registry.example.org/v1");
    assert_says(&run(&[&ctf, &foreign], "").await, 0, &["no KIMO object", "2 other documents"]);

    let ended = instance("alpha", json!({"expiresAt": "2020-01-01T00:00:00Z"}));
    assert_says(&run(&[&web, &ended], "").await, 1, &["invalid_expires_at", "add --tracked"]);
    assert_says(&run(&[&web, &ended], "--tracked").await, 0, &["the instance is Expired"]);
}

#[tokio::test]
async fn the_cluster_supplies_what_the_files_lack() {
    let sandbox = Sandbox::new().await;
    let name = format!("validate-{}", sandbox.namespace);
    let labels = json!({"validate": sandbox.namespace});
    let env = json!({"container": {"env": [{"name": "LEVEL", "value": "1"}]}});
    sandbox.template("web", env).await;
    let mut round = template("round", json!({}));
    round["kind"] = json!("ChallengeSet");
    round["spec"] = json!({"challenges": ["web"], "schedule": {"startAt": "2999-01-01T00:00:00Z"}});
    let objects = [namespace(&sandbox.namespace, &labels), policy(&name, &labels, "1h"), round];
    sandbox.kubectl().apply(&objects).await.unwrap();
    let run = async |objects: &[&Value], flags: &str| {
        let kubectl = sandbox.kubectl().stdin(stream(objects));
        validate(&kubectl, &format!("-f - --cluster {flags}")).await
    };

    let long =
        instance("alpha", json!({"ttlOverride": "2h", "env": [{"name": "LEVEL", "value": "2"}]}));
    assert_says(&run(&[&long], "").await, 1, &["policy_violation", &name]);
    let raised = policy(&name, &labels, "3h");
    assert_says(&run(&[&long, &raised], "").await, 0, &["starts at 2999", "1 warning\n"]);
    let bare = template("web", json!({}));
    assert_says(&run(&[&long, &raised, &bare], "").await, 1, &["\"LEVEL\" has no literal value"]);
    assert_says(&run(&[&long], "-n absent").await, 0, &["neither the files nor the cluster"]);

    let nobody = sandbox.account("nobody", Rights::Namespace(json!([]))).await;
    for (kubeconfig, code) in [(nobody, "forbidden"), ("Cargo.toml".into(), "bad_kubeconfig")] {
        let kubectl = sandbox.kubectl().kubeconfig(kubeconfig).stdin(long.to_string());
        let output = validate(&kubectl, "-f - --cluster").await;
        assert_eq!((output.code, output.stdout.as_str()), (2, ""), "{output:#?}");
        assert!(output.stderr.starts_with(&format!("error: {code}: ")), "{output:#?}");
    }
}

#[tokio::test]
async fn what_cannot_be_read_gives_status_2_and_the_rest_is_still_judged() {
    let (kubectl, folder) = (offline().await, tempfile::tempdir().unwrap());
    let root = folder.path().display();
    let levels = (0..30).map(|n| format!("- &{} [*{n}, *{n}, *{n}]", n + 1));
    save(folder.path(), "bomb.yaml", format!("- &0 x\n{}", levels.collect::<Vec<_>>().join("\n")));
    save(folder.path(), "deep.json", "{\"a\":".repeat(100_000));
    save(folder.path(), "torn.yaml", "a: 1\nb: c: d");
    save(folder.path(), "web.json", template("web", json!({"ttl": "soon"})).to_string());
    fs::File::create(folder.path().join("huge.yaml")).unwrap().set_len((64 << 20) + 1).unwrap();

    let kubectl = kubectl.stdin(vec![b'#'; (64 << 20) + 1]);
    let output = validate(&kubectl, &format!("-f {root} -f {root}/absent.yaml -f -")).await;
    let parts = [
        "<stdin>: error: it is over 64 MiB",
        "absent.yaml: error: cannot read it",
        "error: aliases expand to too much",
        "deep.json:1: error: lists and maps nest over 100 deep",
        "huge.yaml: error: it is over 64 MiB",
        "torn.yaml:2: error: not YAML",
        "0 valid, 1 invalid, 6 unreadable files",
    ];
    assert_says(&output, 2, &parts);
}
